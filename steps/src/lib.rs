//! mendloop's kinds of step, and the adapters that they use: processes, git, checkouts, agents
//! and the forge.

#![warn(unreachable_pub)]

pub mod agent;
mod bench;
mod checkout;
mod citation;
pub mod doctor;
mod error;
mod evidence;
pub mod forge;
mod git;
mod incident;
pub mod intake;
mod kind;
pub mod memory;
mod process;
mod project;
mod proof;
mod routine;
mod sandbox;
mod settings;
mod sweep;
mod target;
mod text;
mod web;

pub use evidence::Sighting;
pub use incident::open_repair;
pub use kind::kinds;
pub use project::Project;
pub use proof::{Proof, Repeated, Trial, Verification};
pub use sandbox::SandboxSettings;
use settings::{Allowance, Require};
pub use settings::{
    ApprovalSettings, BudgetSettings, FetchSettings, Mistake, RepoSettings, Settings,
};
pub use sweep::{Kept, Swept, sweep};
pub use target::Target;
