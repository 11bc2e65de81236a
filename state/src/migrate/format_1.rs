//! Format 1, as it was released. It stored incidents and lessons by position, so these copies of their
//! types never change. Written out with their fields' names, they are what later formats read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Artifact, Awaited, Event, RunId, StepEvent, Timestamp, Watched};

/// It stored these three waits as plain polls, and told them apart by their word.
pub(super) fn name_what_is_watched(event: &mut Event) {
    let (Event::Queued(Some(wait)) | Event::Step(_, StepEvent::Waiting { wait, .. })) = event
    else {
        return;
    };
    wait.on = match (&wait.on, wait.what.as_str()) {
        (Awaited::Poll(at), "slot") => Awaited::Watch(Watched::Slot, *at),
        (Awaited::Poll(at), "child") => Awaited::Watch(Watched::Child, *at),
        (Awaited::Poll(at), "merge") => Awaited::Watch(Watched::Person, *at),
        _ => return,
    };
}

#[derive(Serialize, Deserialize)]
pub(super) struct Incident {
    fingerprint: String,
    runs: Vec<RunId>,
    taken_by: Option<RunId>,
    recurrence: u32,
    kind: String,
    title: String,
    count: u64,
    first_seen: Option<Timestamp>,
    last_seen: Option<Timestamp>,
    history: History,
    evidence: bool,
    conclusive: bool,
    sampled: Vec<u64>,
    releases: Vec<String>,
    requesters: Vec<String>,
    origin: Origin,
    depth: u32,
    muted: Option<Mute>,
    merged_into: Option<String>,
    fix: Option<Fix>,
    declined: bool,
    verdict: Option<IntakeDecision>,
    admission: Option<Admission>,
    epoch: u64,
}

#[derive(Serialize, Deserialize)]
struct History {
    hours: u64,
    counts: BTreeMap<u64, u64>,
}

#[derive(Serialize, Deserialize)]
struct Origin {
    source: Option<String>,
    reproduce: Option<String>,
    run: Option<RunId>,
}

#[derive(Serialize, Deserialize)]
struct Mute {
    by: String,
    at: Timestamp,
    until: Option<Timestamp>,
    note: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Fix {
    commit: Option<String>,
    at: Timestamp,
    releases: Vec<String>,
    returned: u64,
    stale: u64,
}

#[derive(Serialize, Deserialize)]
struct IntakeDecision {
    at: Timestamp,
    admitted: bool,
    checks: Vec<Check>,
}

#[derive(Serialize, Deserialize)]
struct Check {
    rule: String,
    met: bool,
    detail: String,
}

#[derive(Serialize, Deserialize)]
struct Admission {
    verdict: IntakeDecision,
    runs: Vec<RunId>,
    count: u64,
    requesters: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Lesson {
    run: RunId,
    at: Timestamp,
    workflow: String,
    fingerprint: String,
    failure: String,
    detail: Option<String>,
    outcome: String,
    reason: Option<String>,
    pattern: Option<String>,
    cause: Option<String>,
    fix: Option<String>,
    risk: Option<String>,
    files: Vec<String>,
    base: Option<String>,
    commit: Option<String>,
    merged_as: Option<String>,
    patch: Option<Artifact>,
    proof: Option<String>,
    approver: Option<String>,
    cost: Option<f64>,
    began: Timestamp,
    findings: Vec<String>,
    sources: Vec<Artifact>,
    history: Vec<OutcomeChange>,
}

#[derive(Serialize, Deserialize)]
struct OutcomeChange {
    at: Timestamp,
    outcome: String,
    reason: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_waits_still_say_what_they_watch() {
        for (stored, watched) in [
            (&b"\x05merge"[..], Some(Watched::Person)),
            (b"\x05child", Some(Watched::Child)),
            (b"\x04slot", Some(Watched::Slot)),
            (b"\x05forge", None),
        ] {
            let entry = [b"\x01\x00\x01\x09\x01", stored, b"\x00\x01\x07"].concat();
            let Event::Queued(Some(wait)) = &crate::migrate::entry(&entry).unwrap().events[0]
            else {
                panic!("{entry:?}");
            };
            assert_eq!(wait.watched(), watched);
        }
    }
}
