//! Confines agents, and every command that runs a checkout's code.
//!
//! On Linux there are two layers, and each works without the other. Landlock allows writes only to
//! a list of places. A mount namespace makes the project read-only and hides the store, even where
//! those are inside such a place, as a project in `/tmp` is.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod mounts;
mod policy;
mod settings;

use std::path::PathBuf;

use mendloop_engine::StepError;
use tokio::process::Command;

use crate::Project;
use crate::error::Result;
#[cfg(target_os = "linux")]
use linux as system;
use policy::Policy;
pub use settings::Mode;
pub use settings::SandboxSettings;

/// Added to the error number of a failure to enter the sandbox, to tell it from the program's own.
const UNCONFINED: i32 = 1 << 16;

/// What is one process's own.
#[derive(Debug, Clone)]
pub struct Cell {
    pub writable: Vec<PathBuf>,
    /// Stands in for the system's temporary folder, if that cannot be opened up.
    pub temp: PathBuf,
    /// The project's repository, which a linked worktree keeps outside itself.
    pub repository: Option<PathBuf>,
}

/// What this machine and the configuration provide.
#[derive(Debug, Clone, Copy, Default)]
pub struct Layers {
    /// Landlock's ABI version.
    pub landlock: Option<u32>,
    pub namespace: bool,
}

impl Layers {
    pub fn of(settings: &SandboxSettings) -> Self {
        if settings.is_off() { Self::default() } else { system::layers(settings) }
    }

    pub fn any(self) -> bool {
        self.landlock.is_some() || self.namespace
    }
}

/// Makes `command` start inside the sandbox, or not at all.
pub(crate) fn confine(project: &Project, cell: &Cell, command: &mut Command) -> Result<()> {
    let settings = project.settings::<SandboxSettings>();
    let layers = Layers::of(settings);
    if settings.mode == Mode::Required && layers.landlock.is_none() {
        return Err(StepError::fatal(
            "`sandbox.mode` is \"required\", and this machine has no Landlock; see `mendloop doctor`",
        ));
    }
    if !layers.any() {
        return Ok(());
    }
    system::confine(&Policy::new(project, cell)?, layers, command).map_err(unconfined)
}

/// The error to stop with, if a process did not start because it could not be confined.
pub(crate) fn refusal(cause: &std::io::Error) -> Option<StepError> {
    let number = cause.raw_os_error().filter(|number| *number >= UNCONFINED)?;
    Some(unconfined(std::io::Error::from_raw_os_error(number - UNCONFINED)))
}

fn unconfined(cause: std::io::Error) -> StepError {
    StepError::fatal(format!(
        "the sandbox could not be set up, so the command was not run: {cause}; see `mendloop doctor`"
    ))
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::{Command, Layers, Policy, SandboxSettings};

    pub(super) fn layers(_: &SandboxSettings) -> Layers {
        Layers::default()
    }

    pub(super) fn confine(_: &Policy, _: Layers, _: &mut Command) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
