//! Agents, which make the judgments and the edits. Code decides what is accepted of either.

pub(crate) mod builtin;
pub(crate) mod command;
mod report;
mod settings;

pub(crate) use command::Call;
pub(crate) use report::Report;
pub use settings::{AgentKind, AgentSettings};
