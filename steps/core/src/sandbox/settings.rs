//! `[sandbox]` in `mendloop.toml`.

use serde::{Deserialize, Serialize};

/// `[sandbox]`: what agents, and commands in checkouts, can reach. Paths may start with `~/`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct SandboxSettings {
    pub mode: Mode,
    /// Whether to use a mount namespace as well as Landlock.
    pub(crate) namespace: bool,
    /// More files and folders to write to, and Unix sockets to connect to.
    pub(crate) write: Vec<String>,
    /// More to hide.
    pub(crate) hide: Vec<String>,
    /// What is hidden by default and should not be.
    pub(crate) read: Vec<String>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        let (write, hide, read) = Default::default();
        Self { mode: Mode::Auto, namespace: true, write, hide, read }
    }
}

/// `sandbox.mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Whatever this machine offers.
    Auto,
    /// Without Landlock, nothing is run.
    Required,
    Off,
}

impl SandboxSettings {
    /// `MENDLOOP_SANDBOX=off` is for one machine, and cannot overrule a project that requires it.
    pub fn is_off(&self) -> bool {
        let is_asked = || std::env::var_os("MENDLOOP_SANDBOX").is_some_and(|mode| mode == "off");
        self.mode == Mode::Off || (self.mode == Mode::Auto && is_asked())
    }
}
