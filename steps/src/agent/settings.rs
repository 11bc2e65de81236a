//! `[agent]` in `mendloop.toml`.

use std::time::Duration;

use mendloop_engine::Period;
use serde::{Deserialize, Serialize};

use crate::settings::Mistake;

/// `[agent]`: who triages and edits.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct AgentSettings {
    pub kind: AgentKind,
    pub command: Vec<String>,
    /// For each call.
    pub timeout: Period,
    /// Variables that the agent gets and the repository's commands do not.
    pub env: Vec<String>,
    /// What a proposal may ask for without a review.
    pub scopes: Vec<String>,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            kind: AgentKind::Builtin,
            command: Vec::new(),
            timeout: Period(Duration::from_secs(30 * 60)),
            env: Vec::new(),
            scopes: ["repo:read", "repo:write", "shell"].map(String::from).into(),
        }
    }
}

/// `agent.kind`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AgentKind {
    Builtin,
    Command,
}

impl AgentSettings {
    pub(crate) fn mistake(&self) -> Option<Mistake> {
        match (self.kind == AgentKind::Command, self.command.is_empty()) {
            (true, true) => Some((
                ["agent", "kind"],
                "a `command` agent needs a command".into(),
                "add command = [\"sh\", \"agent.sh\"]",
            )),
            (false, false) => Some((
                ["agent", "command"],
                "this command would never run".into(),
                "add kind = \"command\"",
            )),
            _ => None,
        }
    }
}
