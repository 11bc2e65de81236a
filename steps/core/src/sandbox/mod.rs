//! Confines agents, and every command that runs a checkout's code.
//!
//! A command gets a [`view`] of the files, and a network that ends at our [`gateway`]. Linux holds those
//! lines with namespaces, or else with Landlock and seccomp. Nothing weaker counts as a sandbox.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod endpoint;
mod gateway;
#[cfg(target_os = "linux")]
mod linux;
mod names;
mod places;
mod policy;
mod refusals;
mod registries;
mod settings;
mod toolchains;
mod view;

use std::path::PathBuf;

use mendloop_engine::StepError;
use tokio::process::Command;

use crate::Project;
use crate::error::Result;
pub use endpoint::Endpoint;
#[cfg(target_os = "linux")]
use linux as system;
use policy::Policy;
pub use refusals::Refusals;
pub use settings::{Mode, SandboxSettings};
pub(crate) use system::Confined;

/// Added to the error number of a failure to enter the sandbox, to tell it from the program's own.
const UNCONFINED: i32 = 1 << 16;

/// What is one process's own.
#[derive(Debug, Clone, Default)]
pub struct Cell {
    /// Keeps its home, its temporary folders and its writes to caches, for the next process with this folder.
    pub private: PathBuf,
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    /// The user's programs, and folders of them, to show with what they were installed with.
    pub programs: Vec<PathBuf>,
    /// The project's repository, which a linked worktree keeps outside itself.
    pub repository: Option<PathBuf>,
    /// Variables that the configuration passes on. The hosts in them are open.
    pub passed: Vec<String>,
    pub hosts: Vec<Endpoint>,
    /// Whether every public host is open.
    pub web: bool,
    /// Whether it gets the registries' credentials. No code of a model's may have run with this `private`.
    pub signs_in: bool,
    /// Whether to follow its system calls, which is slower, to learn what it was refused.
    pub is_watched: bool,
}

/// How a machine holds the sandbox's lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Namespaces,
    Landlock,
}

impl Method {
    /// There is none if the sandbox is off, or this machine cannot hold it.
    pub fn of(settings: &SandboxSettings) -> Option<Self> {
        if settings.is_off() { None } else { system::method(settings) }
    }
}

/// Refuses to go on with a model, or with its code, on a machine that cannot confine it.
pub fn require(project: &Project) -> Result<()> {
    let settings = project.settings::<SandboxSettings>();
    if settings.is_off() || Method::of(settings).is_some() {
        return Ok(());
    }
    Err(StepError::fatal(
        "this machine cannot confine an agent or its code: that takes Linux 5.12 with user namespaces, \
         or Linux 6.2 with Landlock; to run them with all your rights and files, set \
         `sandbox.mode = \"off\"` in mendloop.toml",
    ))
}

/// Whether this user's tools have a credential that only [`Cell::signs_in`] gives them.
pub fn withholds_credentials(project: &Project) -> bool {
    Method::of(project.settings()).is_some() && registries::has_credentials(&project.root)
}

/// Makes `command` start inside the sandbox, or not at all.
pub(crate) fn confine(
    project: &Project,
    cell: &Cell,
    command: &mut Command,
) -> Result<Option<Confined>> {
    let settings = project.settings::<SandboxSettings>();
    let Some(method) = Method::of(settings) else {
        return if settings.mode == Mode::Required { require(project) } else { Ok(()) }
            .map(|()| None);
    };
    let policy = Policy::new(project, cell, command)?;
    Confined::prepare(policy, method, command).map(Some).map_err(unconfined)
}

/// The error to stop with, if a process did not start because it could not be confined.
pub(crate) fn refusal(cause: &std::io::Error) -> Option<StepError> {
    let number = cause.raw_os_error().filter(|number| *number >= UNCONFINED)?;
    Some(unconfined(std::io::Error::from_raw_os_error(number - UNCONFINED)))
}

pub(crate) fn unconfined(cause: std::io::Error) -> StepError {
    StepError::fatal(format!(
        "the sandbox could not be set up, so the command was not run: {cause}; see `mendloop doctor`"
    ))
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;

    use super::{Command, Method, Policy, Refusals, SandboxSettings};

    pub(super) fn method(_: &SandboxSettings) -> Option<Method> {
        None
    }

    pub(crate) enum Confined {}

    impl Confined {
        pub(super) fn prepare(_: Policy, _: Method, _: &mut Command) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub(crate) fn attend(&self) -> io::Result<()> {
            match *self {}
        }

        pub(crate) fn finish(self, _: Option<&str>) -> Refusals {
            match self {}
        }
    }
}
