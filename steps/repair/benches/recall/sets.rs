//! The labelled sets. Each text starts with its title.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use mendloop_signals::{Event, Options};

#[derive(Default)]
pub(crate) struct Set {
    pub(crate) lessons: Vec<String>,
    /// Each with the lessons that answer it.
    pub(crate) queries: Vec<(String, Vec<usize>)>,
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("the folder can be read");
    let paths = entries.flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    files.sort();
    files
}

/// The `hadoop` folder of av9ash/gitbugs. Of two duplicates, the later is the query. A report
/// is its title and the first 4,000 characters of its body.
pub(crate) fn gitbugs(folder: &Path) -> Set {
    let rows = |file: &str| -> Vec<BTreeMap<String, String>> {
        let mut reader = csv::Reader::from_path(folder.join(file)).expect("the file can be read");
        reader.deserialize().map(|row| row.expect("it is CSV")).collect()
    };
    let id = |text: &str| text.trim().parse::<u64>().expect("an id is a number");
    let report = |row: BTreeMap<String, String>| {
        (
            id(&row["Issue id"]),
            format!("{}\n{:.4000}", row["Summary"], row["Description"].replace('\r', "")),
        )
    };
    let reports: BTreeMap<u64, String> = rows("hadoop_bugs.csv").into_iter().map(report).collect();
    let mut originals = BTreeMap::<u64, BTreeSet<u64>>::new();
    for row in rows("hadoop_bugs-combined.csv") {
        let one = id(&row["Issue id"]);
        for other in row["Duplicate id"].split(',').map(id) {
            if one != other && reports.contains_key(&one) && reports.contains_key(&other) {
                originals.entry(one.max(other)).or_default().insert(one.min(other));
            }
        }
    }
    let indexed: Vec<u64> =
        reports.keys().filter(|id| !originals.contains_key(id)).copied().collect();
    let query = |(duplicate, originals): (&u64, &BTreeSet<u64>)| {
        let wanted: Vec<usize> =
            originals.iter().filter_map(|id| indexed.binary_search(id).ok()).collect();
        (!wanted.is_empty()).then(|| (reports[duplicate].clone(), wanted))
    };
    let queries = originals.iter().filter_map(query).collect();
    Set { lessons: indexed.iter().map(|id| reports[id].clone()).collect(), queries }
}

/// Files of `{message, group}` lines. A group's first message is its lesson, and its last, if that
/// differs, a query. `wants` is given each file's name.
pub(crate) fn loghub(folder: &Path, wants: impl Fn(&str) -> bool) -> Set {
    let mut set = Set::default();
    for file in files(folder, "jsonl") {
        if !file.file_stem().is_some_and(|name| wants(&name.to_string_lossy())) {
            continue;
        }
        let mut groups = BTreeMap::<String, Vec<String>>::new();
        for line in fs::read_to_string(file).expect("the file can be read").lines() {
            let record: BTreeMap<String, String> = serde_json::from_str(line).expect("it is JSON");
            groups.entry(record["group"].clone()).or_default().push(record["message"].clone());
        }
        for messages in groups.into_values() {
            let last = messages.last().filter(|last| **last != messages[0]);
            set.queries.extend(last.map(|last| (last.clone(), vec![set.lessons.len()])));
            set.lessons.push(messages[0].clone());
        }
    }
    set
}

/// A set for each captured log, in which five bugs fail in one release and then in the next.
pub(crate) fn captured() -> Vec<Set> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../signals/tests/logs");
    let set = |file: PathBuf| {
        let mut lessons = Vec::new();
        let log = fs::File::open(file).expect("the log can be read");
        let sink = |event| {
            if let Event::Failure(failure) = event {
                lessons.push(failure.sample());
            }
        };
        mendloop_signals::read(log, &Options::default(), sink).expect("the log can be read");
        let again = lessons.split_off(lessons.len() / 2);
        Set {
            lessons,
            queries: again.into_iter().zip(0..).map(|(text, bug)| (text, vec![bug])).collect(),
        }
    };
    files(&folder, "log").into_iter().map(set).collect()
}
