//! Agents, which make the judgments and the edits. Code decides what is accepted of either.

mod acp;
mod budget;
mod call;
mod claude;
mod codex;
mod command;
mod conversation;
mod diagnose;
mod driver;
mod schema;
mod settings;
mod sign_in;
mod usage;

use std::sync::Arc;

use mendloop_steps::error::Result;
use mendloop_steps::{Project, sandbox};

pub use budget::over_budget;
pub use call::Call;
pub use diagnose::installed;
pub use diagnose::{diagnose, how_to_set_up};
pub use schema::Schema;
use settings::Price;
pub use settings::WRITE;
pub use settings::{AgentKind, AgentSettings};
pub use usage::{Account, Usage, spent, usage};

impl AgentKind {
    /// One for each start of the program.
    fn driver(self) -> Option<Arc<dyn driver::Driver>> {
        Some(match self {
            Self::Builtin => return None,
            Self::Claude => Arc::new(claude::Claude),
            Self::Codex => Arc::new(codex::Codex),
            Self::Command => Arc::new(command::Command),
            Self::Acp => Arc::new(acp::Acp::default()),
        })
    }
}

impl AgentSettings {
    /// The variables that `secret:NAME` scopes grant.
    pub fn granted_variables(&self) -> impl Iterator<Item = &str> {
        settings::secrets_in(&self.scopes)
    }

    /// What an agent may be given, and must never be shown or stored.
    pub fn secrets(&self) -> Vec<String> {
        let granted = self.granted_variables().flat_map(std::env::var);
        granted.chain(sign_in::SignIn::of(self).secrets()).collect()
    }
}

/// Refuses to run a model, or what it wrote, on a machine that cannot confine it.
pub fn require_sandbox(project: &Project) -> Result<()> {
    match project.settings::<AgentSettings>().kind {
        AgentKind::Builtin => Ok(()),
        _ => sandbox::require(project),
    }
}
