//! What outlives a run: the failure that it was about, and what was learned.

use serde::{Deserialize, Serialize};

use crate::RunId;

/// One failure, across all of its occurrences and repairs. Its key is its fingerprint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub fingerprint: String,
    /// Its repairs, oldest first.
    pub runs: Vec<RunId>,
    /// The repair that last took it. While that run is unfinished, no other may.
    pub taken_by: Option<RunId>,
    /// How many of its pull requests were merged or closed. Each recurrence gets one issue.
    pub recurrence: u32,
}

impl Incident {
    /// An incident with no repair yet.
    pub fn new(fingerprint: &str) -> Self {
        Self { fingerprint: fingerprint.to_owned(), ..Self::default() }
    }

    /// Makes `run` its repair.
    pub fn give_to(&mut self, run: &RunId) {
        self.taken_by = Some(run.clone());
        if !self.runs.contains(run) {
            self.runs.push(run.clone());
        }
    }
}
