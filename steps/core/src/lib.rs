//! What any step stands on: the project, processes, the sandbox and HTTP. Also the general kinds of
//! step. Nothing here knows of git or of repairs.
//!
//! This crate serves the `mendloop` program, and its items may change. To embed, use `mendloop-engine`.

#![warn(unreachable_pub)]

pub mod error;
pub mod health;
mod kind;
pub mod process;
mod project;
pub mod sandbox;
pub mod step_env;
pub mod text;
pub mod web;

pub use kind::{has_bash, kinds, variables_in};
pub use project::{Mistake, Project, Settings, inside};
pub use step_env::StepEnv;
