//! The index row of a run, which lets a listing skip the journals.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{RunId, Timestamp};

/// Where a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    Pending,
    Running,
    Waiting,
    Paused,
    Succeeded,
    Failed,
    Cancelled,
}

impl RunStatus {
    /// Whether only `retry` can move the run again.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A run at a glance. It is written in the same commit as the events that change it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    pub id: RunId,
    pub workflow: String,
    pub title: Option<String>,
    pub status: RunStatus,
    pub waiting_for: Option<String>,
    pub outcome: Option<String>,
    pub needs_person: bool,
    pub created: Timestamp,
    pub ended: Option<Timestamp>,
}

impl RunSummary {
    /// What a run waits for from a cancel to its end.
    pub const CLEAN_UP: &str = "clean-up";

    /// A key that orders runs by age.
    pub fn age_key(&self) -> String {
        format!("{:015}{}", self.created.millis(), self.id)
    }
}
