//! Tests of the crate's public interface.

mod consoles;
mod exports;
mod fingerprints;
mod limits;
mod loggers;
mod mutations;
mod reading;
mod redaction;
mod rules;
mod webhooks;

use std::fs;
use std::path::Path;

use mendloop_signals::{Event, Failure, Options, ProblemKind, Report, Scan, read};
use serde_json::Value;

const TRACEBACK: &str = "Traceback (most recent call last):
  File \"/app/shop.py\", line 9, in total
    return row['price']
KeyError: 'price'";

fn events_with(options: &Options, log: impl AsRef<[u8]>) -> Vec<Event> {
    let mut events = Vec::new();
    read(log.as_ref(), options, |event| events.push(event)).unwrap();
    events
}

fn events(log: impl AsRef<[u8]>) -> Vec<Event> {
    events_with(&Options::default(), log)
}

fn failures(log: impl AsRef<[u8]>) -> Vec<Failure> {
    let failure = |event| match event {
        Event::Failure(failure) => Some(*failure),
        Event::Problem(_) => None,
    };
    events(log).into_iter().filter_map(failure).collect()
}

#[track_caller]
fn only_failure(log: impl AsRef<[u8]>) -> Failure {
    let mut failures = failures(log);
    assert_eq!(failures.len(), 1, "{failures:#?}");
    failures.remove(0)
}

fn problems(log: impl AsRef<[u8]>) -> Vec<(u64, ProblemKind)> {
    scan(log).problems.into_iter().map(|(_, problem)| (problem.line, problem.kind)).collect()
}

fn scan_with(options: &Options, log: impl AsRef<[u8]>) -> Report {
    let mut scan = Scan::new(true);
    scan.read("log", log.as_ref(), options).unwrap();
    scan.finish()
}

fn scan(log: impl AsRef<[u8]>) -> Report {
    scan_with(&Options::default(), log)
}

/// Each group as the first lines of its records, in the order of the log.
fn groups(report: &Report) -> Vec<Vec<u64>> {
    let mut groups: Vec<_> = report.groups.iter().map(|group| group.lines.clone()).collect();
    groups.sort();
    groups
}

fn fingerprints(log: impl AsRef<[u8]>) -> Vec<String> {
    failures(log).iter().map(|failure| failure.fingerprint.to_string()).collect()
}

fn failure_of(signal: Value) -> Failure {
    Failure::from_json(signal, &Options::default()).unwrap().unwrap()
}

/// The captured logs, by name.
fn captured() -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logs");
    let mut logs = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if let Some(name) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".log") {
            logs.push((name.to_owned(), fs::read_to_string(&path).unwrap()));
        }
    }
    logs.sort();
    assert!(!logs.is_empty());
    logs
}
