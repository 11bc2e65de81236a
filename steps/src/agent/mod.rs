//! Agents, which make the judgments and the edits. Code decides what is accepted of either.

mod budget;
pub(crate) mod builtin;
mod call;
mod claude;
mod codex;
mod command;
mod conversation;
mod diagnose;
mod driver;
mod rename;
mod report;
mod schema;
mod settings;
mod usage;

pub(crate) use budget::over_budget;
pub(crate) use call::Call;
pub use diagnose::installed;
pub(crate) use diagnose::{diagnose, how_to_set_up};
pub(crate) use report::Report;
pub(crate) use schema::Schema;
use settings::Price;
pub(crate) use settings::WRITE;
pub use settings::{AgentKind, AgentSettings};
pub use usage::{Account, Usage, spent, usage};
