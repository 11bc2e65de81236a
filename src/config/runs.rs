//! `[runs]`.

use std::time::Duration;

use mendloop_engine::Period;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct RunsSettings {
    /// Whether a run that fails for good emits a signal.
    pub report_failures: bool,
    /// A run that waits this long for one thing emits a `blocked` signal.
    pub blocked_after: Period,
}

impl Default for RunsSettings {
    fn default() -> Self {
        Self { report_failures: true, blocked_after: Period(Duration::from_secs(24 * 3600)) }
    }
}
