//! A system-call trace of the real binary: whenever it starts a step or prints a result, every
//! write to the store, and every new name in it, has been synced.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::project::{MENDLOOP, Project, Ran};

const CALLS: &str =
    "trace=write,pwrite64,writev,fsync,fdatasync,rename,renameat,renameat2,link,linkat,execve";

/// Whether recovery reads this file. The rest are locks, the owner's address, the mark, which may
/// lag, and sled's own cache of its log. A small log is copied into its commit.
fn is_data(path: &str) -> bool {
    let inside = path.split_once("mendloop/store/").map_or("", |(_, inside)| inside);
    ["sled/db", "sled/blobs", "values", "artifacts"].iter().any(|part| inside.starts_with(part))
        || path.ends_with("-1-1.log")
}

/// Checks a trace, and counts its acknowledgements and the kinds of file that it synced.
fn check(trace: &str) -> (usize, BTreeSet<String>) {
    let mut dirty = BTreeSet::new();
    let mut synced = BTreeSet::new();
    let mut begun = HashMap::new();
    let mut acknowledgements = 0;
    for line in trace.lines() {
        let (thread, call) = line.split_once(' ').unwrap();
        let mut call = call.trim_start();
        // A sync counts when it returns, and anything else when it begins.
        if call.contains("sync(") && call.ends_with("<unfinished ...>") {
            begun.insert(thread, call);
            continue;
        } else if call.starts_with("<...") {
            call = begun.remove(thread).unwrap_or_default();
        }
        let (name, arguments) = call.split_once('(').unwrap_or_default();
        let file = arguments.split(['<', '>']).nth(1).unwrap_or_default();
        match name {
            "execve" if arguments.contains("a-step") => acknowledgements += 1,
            "write" if arguments.starts_with("1<") && arguments.contains("Run ") => {
                acknowledgements += 1
            }
            "fsync" | "fdatasync" => {
                if dirty.remove(file) {
                    synced.insert(file.rsplit('/').next().unwrap().to_owned());
                }
                continue;
            }
            _ => {
                let target = arguments
                    .split('"')
                    .nth(3)
                    .filter(|_| name.starts_with("rename") || name.starts_with("link"));
                let folder = target
                    .filter(|target| is_data(target))
                    .and_then(|target| Path::new(target).parent()?.to_str());
                dirty.extend(
                    folder.or(Some(file).filter(|file| name.contains("write") && is_data(file))),
                );
                continue;
            }
        }
        assert!(dirty.is_empty(), "{dirty:?} had not been synced at: {line}");
    }
    (acknowledgements, synced)
}

#[test]
#[ignore = "needs strace"]
fn every_acknowledgement_follows_a_sync_of_all_that_it_covers() {
    let step = |name: &str, needs: &str, lines: u32| {
        format!(
            "[steps.{name}]\nneeds = [{needs}]\nrun = ['/bin/sh', '-c', ': a-step; seq {lines}']\n"
        )
    };
    let project = Project::with_workflow(
        &[
            step("a", "", 1),
            step("b", "'a'", 50_000),
            "[steps.c]\nuses = 'approval'\nneeds = ['b']\n".into(),
            step("d", "'c'", 0),
        ]
        .concat(),
    );

    let trace = |arguments: &str, code: i32| {
        Ran::of(
            project
                .command("strace")
                .args(["-f", "-y", "-o", "trace", "-e", CALLS, MENDLOOP])
                .args(arguments.split(' ')),
        )
        .exits(code);
        check(&project.read("trace"))
    };
    let (acknowledgements, synced) = trace("run w.toml", 3);
    assert_eq!(acknowledgements, 3);
    for kind in ["db", ".pack", "artifacts"] {
        assert!(synced.iter().any(|file| file.ends_with(kind)), "{synced:?}");
    }
    assert_eq!(
        trace(&format!("approve --no-wait {}", project.id()), 0),
        (1, ["db".to_owned()].into())
    );
    assert_eq!(project.sh("ls .mendloop/store/sled/blobs"), "", "sled never syncs these");
}
