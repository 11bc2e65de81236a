//! How each workflow has fared. It is brought up to date as runs end, so reading it costs one row.

use std::collections::VecDeque;

use mendloop_state::{Commit, Json, RunId, RunStatus, Table, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use crate::failure::Result;

const KEPT: usize = 30;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct TrackRecord {
    /// Its latest ended runs, newest first.
    pub recent: VecDeque<Ending>,
    pub last_success: Option<Timestamp>,
    /// How many runs have failed in all.
    pub failures: u64,
    /// How many have since the last that succeeded. Child runs do not count: their parents tell of them.
    pub failures_in_a_row: u64,
    pub skipped_ticks: u64,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Ending {
    pub run: RunId,
    pub status: RunStatus,
    pub outcome: Option<String>,
    pub ended: Timestamp,
    /// From its first step on.
    pub seconds: f64,
}

impl Ending {
    fn has_succeeded(&self) -> bool {
        counted(self.status, self.outcome.as_deref()) == RunStatus::Succeeded
    }
}

/// A run whose approval expired has done no more than one that was rejected.
pub(super) fn counted(status: RunStatus, outcome: Option<&str>) -> RunStatus {
    match (status, outcome) {
        (RunStatus::Succeeded, Some(mendloop_engine::EXPIRED)) => RunStatus::Cancelled,
        _ => status,
    }
}

fn key(workflow: &str) -> String {
    format!("track record of {workflow}")
}

impl TrackRecord {
    /// Reads it, and makes `commit` depend on that.
    pub(super) async fn read(app: &App, commit: &mut Commit, workflow: &str) -> Result<Self> {
        let stored: Option<Json> =
            app.store().read_for(commit, Table::Notes, &key(workflow)).await?;
        Ok(stored.map(|it| serde_json::from_value(it.0)).transpose()?.unwrap_or_default())
    }

    pub(super) fn write(&self, commit: &mut Commit, workflow: &str) -> Result<()> {
        Ok(commit.put(Table::Notes, &key(workflow), &Json(serde_json::to_value(self)?))?)
    }

    pub(super) fn add(&mut self, ending: Ending) {
        self.failures += u64::from(ending.status == RunStatus::Failed);
        if ending.has_succeeded() {
            self.last_success = Some(ending.ended);
        }
        self.recent.retain(|earlier| earlier.run != ending.run);
        self.recent.push_front(ending);
        self.recent.truncate(KEPT);
    }

    /// The median of the recent runs that succeeded.
    pub(crate) fn usual_seconds(&self) -> Option<f64> {
        let passed = self.recent.iter().filter(|ending| ending.has_succeeded());
        let mut times = Vec::from_iter(passed.map(|ending| ending.seconds));
        times.sort_by(f64::total_cmp);
        times.get(times.len() / 2).copied()
    }
}

impl App {
    pub(crate) async fn track_record(&self, workflow: &str) -> Result<TrackRecord> {
        TrackRecord::read(self, &mut Commit::default(), workflow).await
    }
}
