//! An incident: one failure or request, across all of its occurrences and runs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{RunId, Timestamp};

const RUNS_KEPT: usize = 100;

/// Its key is its fingerprint. Every occurrence rewrites it, so its samples are in another row.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub fingerprint: String,
    /// Its latest runs, oldest first.
    pub runs: Vec<RunId>,
    /// The repair that last took it. While that run is unfinished, no other may.
    pub taken_by: Option<RunId>,
    /// How many of its pull requests were merged or closed. Each recurrence gets one issue.
    pub recurrence: u32,
    pub kind: String,
    pub title: String,
    pub count: u64,
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
    pub history: History,
    /// Some occurrence had more than a message.
    pub evidence: bool,
    /// Some occurrence needed no repeat to be believed.
    pub conclusive: bool,
    /// Hashes of the samples that are kept.
    pub sampled: Vec<u64>,
    /// The latest releases that it was seen in.
    pub releases: Vec<String>,
    pub requesters: Vec<String>,
    /// The URLs that its signals gave, unless it is a failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
    /// Where its latest occurrence came from.
    pub origin: Origin,
    /// How many signals, each from a run of the one before, led to that occurrence.
    pub depth: u32,
    pub muted: Option<Mute>,
    /// The fingerprint that takes its occurrences from now on.
    pub merged_into: Option<String>,
    pub fix: Option<Fix>,
    /// A person turned its last repair down. This outlives that run's record.
    pub declined: bool,
    /// The gate's latest answer.
    pub verdict: Option<IntakeDecision>,
    pub admission: Option<Admission>,
    /// How often it was forgotten. Each time, what was counted before may count again.
    pub epoch: u64,
    /// When its alert stopped firing, unless it has fired since.
    #[serde(default)]
    pub resolved: Option<Timestamp>,
}

/// Where signals came from. It is given by mendloop or its configuration, and never by a signal.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// A source's name, or a file's.
    pub source: Option<String>,
    /// A command for `sh -c` that fails while the failure is there.
    pub reproduce: Option<String>,
    /// The run that emitted them.
    pub run: Option<RunId>,
}

/// A person's wish to hear no more of an incident. It is still counted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mute {
    pub by: String,
    pub at: Timestamp,
    pub until: Option<Timestamp>,
    pub note: Option<String>,
}

/// The merged repair of an incident, and what has happened since.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fix {
    pub commit: Option<String>,
    /// When mendloop learned of the merge.
    pub at: Timestamp,
    /// The releases that failed before it.
    pub releases: Vec<String>,
    /// Occurrences that it should have prevented.
    pub returned: u64,
    /// Occurrences that arrived after it, but are older or come from a release without it.
    pub stale: u64,
}

/// One answer of the intake gate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IntakeDecision {
    pub at: Timestamp,
    pub admitted: bool,
    pub checks: Vec<Check>,
}

/// One rule of the intake gate, with the figures that decided it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub rule: String,
    pub met: bool,
    pub detail: String,
}

/// The last time that an incident was let through, and how large it was then.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Admission {
    pub verdict: IntakeDecision,
    pub runs: Vec<RunId>,
    pub count: u64,
    pub requesters: usize,
}

/// A row of [`crate::Table::Seen`]: hashes of occurrences that were counted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// When it was last added to.
    pub at: Timestamp,
    pub marks: Vec<u64>,
}

/// Counts over time. Buckets widen as they grow many, so its size is bounded and no count is lost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct History {
    hours: u64,
    /// By the hour, since 1970, at which the bucket starts.
    counts: BTreeMap<u64, u64>,
}

impl Incident {
    /// An incident with no occurrence and no repair yet.
    pub fn new(fingerprint: &str) -> Self {
        Self { fingerprint: fingerprint.to_owned(), kind: "failure".into(), ..Self::default() }
    }

    /// A short id for people, which follows from the fingerprint.
    pub fn id(&self) -> String {
        blake3::hash(self.fingerprint.as_bytes()).to_hex()[..12].to_owned()
    }

    /// Makes `run` its repair.
    pub fn give_to(&mut self, run: &RunId) {
        self.taken_by = Some(run.clone());
        self.declined = false;
        self.list(run);
    }

    /// Counts `run` among its runs.
    pub fn list(&mut self, run: &RunId) {
        if !self.runs.contains(run) {
            self.runs.push(run.clone());
            self.runs.drain(..self.runs.len().saturating_sub(RUNS_KEPT));
        }
    }

    /// Counts an occurrence.
    pub fn occur(&mut self, at: Timestamp) {
        self.count += 1;
        self.resolved.take_if(|resolved| *resolved <= at);
        self.first_seen = Some(self.first_seen.map_or(at, |first| first.min(at)));
        self.last_seen = self.last_seen.max(Some(at));
        self.history.add(at, 1);
    }

    /// Its mute, unless that has run out.
    pub fn mute_at(&self, now: Timestamp) -> Option<&Mute> {
        self.muted.as_ref().filter(|mute| mute.until.is_none_or(|until| now < until))
    }
}

impl IntakeDecision {
    /// Why the gate said no.
    pub fn unmet(&self) -> Vec<String> {
        self.checks.iter().filter(|check| !check.met).map(|check| check.detail.clone()).collect()
    }
}

impl Default for History {
    fn default() -> Self {
        Self { hours: 1, counts: BTreeMap::new() }
    }
}

impl History {
    const BUCKETS: usize = 120;
    const HOUR_MILLIS: u64 = 3_600_000;

    /// How long a bucket is.
    pub fn bucket_seconds(&self) -> u64 {
        self.hours * 3600
    }

    /// The start and the count of each bucket that is not empty, oldest first.
    pub fn buckets(&self) -> impl Iterator<Item = (Timestamp, u64)> {
        let start = |hour: &u64| Timestamp::from_millis(hour * Self::HOUR_MILLIS);
        self.counts.iter().map(move |(hour, count)| (start(hour), *count))
    }

    /// Adds all of another's counts.
    pub fn absorb(&mut self, other: &Self) {
        while self.hours < other.hours {
            self.widen();
        }
        other.buckets().for_each(|(at, count)| self.add(at, count));
    }

    fn add(&mut self, at: Timestamp, count: u64) {
        let hour = at.millis() / Self::HOUR_MILLIS;
        *self.counts.entry(hour - hour % self.hours).or_default() += count;
        while self.counts.len() > Self::BUCKETS {
            self.widen();
        }
    }

    /// Each width is a multiple of the last, so no bucket is ever split.
    fn widen(&mut self) {
        self.hours *= match self.hours {
            1 => 4,
            4 => 6,
            24 => 7,
            _ => 4,
        };
        for (hour, count) in std::mem::take(&mut self.counts) {
            *self.counts.entry(hour - hour % self.hours).or_default() += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_year_of_hourly_occurrences_fits_in_weekly_buckets_and_loses_none() {
        let mut year = Incident::new("a");
        let mut hour = Incident::new("b");
        for at in 0..365 * 24 {
            year.occur(Timestamp::from_millis(at * History::HOUR_MILLIS));
        }
        hour.occur(Timestamp::from_millis(5));
        hour.history.absorb(&year.history);
        assert_eq!(hour.history.bucket_seconds(), 7 * 24 * 3600);
        assert_eq!(hour.history.buckets().next(), Some((Timestamp::default(), 7 * 24 + 1)));
        assert_eq!(hour.history.buckets().map(|(_, count)| count).sum::<u64>(), year.count + 1);
    }
}
