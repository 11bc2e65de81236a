//! Agents, which make the judgments and the edits. Code decides what is accepted of either.

pub(crate) mod builtin;
pub(crate) mod command;
mod report;

pub(crate) use report::Report;
