//! Power cuts, replayed from a system-call trace of the real binary.
//!
//! At a cut, a file has what was synced, and any of the sectors that were written since. A folder has the
//! names that were synced, and those that came after up to some point, as a journalling file system leaves them.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use mendloop_state::{Event, LocalStore, RunId, Store};

use crate::project::{MENDLOOP, Project, Ran};

const SECTOR: usize = 512;
const CALLS: &str = "trace=openat,write,pwrite64,fsync,fdatasync,ftruncate,fallocate,rename,renameat,renameat2,linkat,unlink,unlinkat";

#[derive(Clone, Default)]
struct File {
    synced: Vec<u8>,
    /// Each at an offset. With no bytes, the file's new length.
    unsynced: Vec<(usize, Option<Vec<u8>>)>,
    len: usize,
}

impl File {
    fn after_cut(&self, mut lands: impl FnMut() -> bool) -> Vec<u8> {
        let mut bytes = self.synced.clone();
        for (offset, written) in &self.unsynced {
            let Some(written) = written else {
                bytes.resize(if lands() { *offset } else { bytes.len() }, 0);
                continue;
            };
            let end = offset + written.len();
            for sector in (offset / SECTOR..end.div_ceil(SECTOR)).filter(|_| lands()) {
                let part = (sector * SECTOR).max(*offset)..((sector + 1) * SECTOR).min(end);
                bytes.resize(bytes.len().max(part.end), 0);
                bytes[part.clone()]
                    .copy_from_slice(&written[part.start - offset..part.end - offset]);
            }
        }
        bytes
    }
}

/// The file that each name now leads to, if any.
type Renaming = Vec<(PathBuf, Option<usize>)>;

#[derive(Default)]
struct Disk {
    root: PathBuf,
    files: Vec<File>,
    names: HashMap<PathBuf, usize>,
    /// Every change of names, and whether its folder has been synced since.
    naming: Vec<(Renaming, bool)>,
    /// For each run, how many entries it has gone on from. It begins a commit only after the last.
    acknowledged: Vec<(RunId, usize)>,
}

/// What `strace -xx` prints, which is all `\xNN`.
fn unescape(text: &str) -> Vec<u8> {
    let digit = |byte: u8| (byte as char).to_digit(16).unwrap() as u8;
    text.as_bytes().chunks_exact(4).map(|hex| digit(hex[2]) << 4 | digit(hex[3])).collect()
}

impl Disk {
    fn name(&mut self, changes: Vec<(PathBuf, Option<usize>)>) {
        for (path, file) in &changes {
            match file {
                Some(file) => self.names.insert(path.clone(), *file),
                None => self.names.remove(path),
            };
        }
        self.naming.push((changes, false));
    }

    /// Says whether the call touched the store.
    fn replay(&mut self, line: &str) -> bool {
        let (call, arguments) =
            line.split_once(' ').unwrap().1.trim_start().split_once('(').unwrap();
        let (arguments, result) = arguments.rsplit_once(") = ").unwrap_or_default();
        let path = |hex: &str| {
            PathBuf::from_iter(Path::new(&String::from_utf8(unescape(hex)).unwrap()).components())
        };
        let texts: Vec<&str> = arguments.split('"').skip(1).step_by(2).collect();
        let numbers: Vec<usize> = arguments.split(", ").filter_map(|it| it.parse().ok()).collect();
        if call == "write" && arguments.starts_with("2<") {
            let said = String::from_utf8(unescape(texts[0])).unwrap();
            if let Some((_, rest)) = said.trim_end().split_once(" committing run=") {
                let [run, position, ..] = Vec::from_iter(rest.split(" "))[..] else {
                    panic!("{said}")
                };
                let run = RunId::parse(run).unwrap();
                self.acknowledged.retain(|(known, _)| *known != run);
                let entries: usize = position.strip_prefix("position=").unwrap().parse().unwrap();
                self.acknowledged.extend((entries > 0).then_some((run, entries)));
            }
            return false;
        }
        let target = match call.contains("link") || call.contains("rename") || call == "openat" {
            true => path(texts[0]),
            false => path(arguments.split(['<', '>']).nth(1).unwrap_or_default()),
        };
        if !target.starts_with(&self.root) {
            return false;
        }
        match (call, self.names.get(&target).copied()) {
            ("openat", None) if arguments.contains("O_CREAT") => {
                self.files.push(File::default());
                self.name(vec![(target, Some(self.files.len() - 1))]);
            }
            ("fsync", None) => {
                let is_here = |changes: &[(PathBuf, _)]| {
                    changes.iter().any(|(path, _)| path.parent() == Some(&target))
                };
                self.naming
                    .iter_mut()
                    .for_each(|(changes, is_synced)| *is_synced |= is_here(changes));
            }
            ("rename" | "renameat" | "renameat2", file) => {
                self.name(vec![(target, None), (path(texts[1]), file)])
            }
            ("linkat", file) => self.name(vec![(path(texts[1]), file)]),
            ("unlink" | "unlinkat", _) => self.name(vec![(target, None)]),
            (_, None) => return false,
            (_, Some(file)) => {
                let file = &mut self.files[file];
                let (offset, bytes) = match call {
                    "write" | "pwrite64" => {
                        let offset = numbers.get(1).copied().unwrap_or(file.len);
                        (offset, Some(unescape(texts[0])[..result.parse().unwrap()].to_vec()))
                    }
                    "openat" if arguments.contains("O_TRUNC") => (0, None),
                    "ftruncate" => (numbers[0], None),
                    "fallocate" => (file.len.max(numbers.iter().sum()), None),
                    "fsync" | "fdatasync" => {
                        *file = File {
                            synced: file.after_cut(|| true),
                            unsynced: Vec::new(),
                            len: file.len,
                        };
                        return true;
                    }
                    _ => return false,
                };
                file.len =
                    bytes.as_ref().map_or(offset, |bytes| file.len.max(offset + bytes.len()));
                file.unsynced.push((offset, bytes));
            }
        }
        true
    }

    fn cut(&self, random: &mut Rng, into: &Path) {
        let first_lost = match random.bool() {
            true => random.usize(..=self.naming.len()),
            false => self.naming.len().saturating_sub(random.usize(..8)),
        };
        let kept = self
            .naming
            .iter()
            .enumerate()
            .filter(|(at, (_, is_synced))| *is_synced || *at < first_lost);
        let names: BTreeMap<_, _> = kept.flat_map(|(_, (changes, _))| changes.clone()).collect();
        for (path, file) in names.into_iter().filter_map(|(path, file)| Some((path, file?))) {
            let share = [0.0, 0.5, 0.5, 0.9, 1.0][random.usize(..5)];
            let copy = into.join(path.strip_prefix(&self.root).unwrap());
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            std::fs::write(copy, self.files[file].after_cut(|| random.f32() < share)).unwrap();
        }
    }
}

async fn check(
    folder: &Path,
    acknowledged: &[(RunId, usize)],
) -> Result<(), Box<dyn std::error::Error>> {
    let store = LocalStore::open_marked(&folder.join("store"), &folder.join("store.mark")).await?;
    for (run, expected) in acknowledged {
        let entries = store.journal(run, 0).await?;
        let events = || entries.iter().flat_map(|entry| &entry.events);
        let Some(Event::Created(created)) = events().next() else {
            return Err(format!("run {run} is lost").into());
        };
        if std::fs::metadata(store.fetch(&created.definition).await?)?.len()
            != created.definition.size
        {
            return Err(format!("the definition of run {run} is cut short").into());
        }
        if entries.len() < *expected {
            return Err(format!("run {run} has {} of {expected} entries", entries.len()).into());
        }
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs strace"]
async fn no_power_cut_loses_what_was_acknowledged_or_gets_a_store_refused() {
    let cuts: usize = std::env::var("MENDLOOP_CUTS").map_or(1000, |cuts| cuts.parse().unwrap());
    // Enough for sled to fill and reuse its segments, with a value now and then that is too large for it.
    let step = |n: usize| {
        let needs = if n == 0 { String::new() } else { format!("'s{}'", n - 1) };
        let bytes = if n % 10 == 3 { 6000 } else { 3000 };
        format!(
            "steps.s{n} = {{ uses = 'set', needs = [{needs}], with.text = \"{{{{ 'x' * {bytes} }}}}\" }}\n"
        )
    };
    let project = Project::with_workflow(&String::from_iter((0..30).map(step)));
    let mut trace = String::new();
    for _ in 0..4 {
        let options = [
            "-f",
            "-y",
            "-z",
            "-xx",
            "-qq",
            "-s",
            "2000000",
            "-o",
            "trace",
            "-e",
            "signal=none",
            "-e",
            CALLS,
        ];
        Ran::of(project.command("strace").args(options).args([MENDLOOP, "-v", "run", "w.toml"]))
            .exits(0);
        trace += &project.read("trace");
    }
    let blank = || Disk { root: project.root.join(".mendloop"), ..Disk::default() };
    let mut disk = blank();
    let moments = trace.lines().filter(|line| disk.replay(line)).count();
    assert_eq!(Vec::from_iter(disk.acknowledged.iter().map(|(_, entries)| *entries)), [30; 4]);
    let sled = disk.root.join("store/sled/db");
    assert!(
        disk.files[disk.names[&sled]].after_cut(|| true) == std::fs::read(sled).unwrap(),
        "the replay is not true to the run"
    );

    let mut disk = blank();
    let mut seeds = 0..cuts as u64;
    let mut moment = 0;
    let mut failures = Vec::new();
    for line in trace.lines() {
        moment += usize::from(disk.replay(line));
        while (seeds.start as usize) < cuts * moment / moments {
            let seed = seeds.next().unwrap();
            let folder = tempfile::tempdir_in("/dev/shm").unwrap();
            disk.cut(&mut Rng::with_seed(seed), folder.path());
            if let Err(cause) = check(folder.path(), &disk.acknowledged).await {
                let kept = tempfile::tempdir().unwrap().keep();
                disk.cut(&mut Rng::with_seed(seed), &kept);
                failures.push(format!("{kept:?}, at moment {moment} of {moments}: {cause}"));
            }
        }
    }
    assert!(seeds.is_empty() && failures.is_empty(), "{failures:#?}");
}
