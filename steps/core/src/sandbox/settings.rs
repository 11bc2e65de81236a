//! `[sandbox]` in `mendloop.toml`.

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Endpoint;
use crate::Mistake;

/// `[sandbox]`: what agents, and commands in checkouts, can reach. Paths start at the project's root, `~/` or `/`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct SandboxSettings {
    /// On a machine with no sandbox, `auto` runs only the project's own code, and `required` nothing.
    pub mode: Mode,
    /// `false` uses Landlock and seccomp alone.
    pub(crate) namespace: bool,
    /// More to read. Credentials inside stay hidden, unless an entry names them.
    pub(crate) read: Vec<String>,
    /// More to really write, and Unix sockets to connect to.
    pub(crate) write: Vec<String>,
    /// What to leave out of the places that are shown.
    pub(crate) hide: Vec<String>,
    /// More hosts, each with or without a port. `"*"` opens all.
    #[schemars(with = "Vec<String>")]
    pub network: Vec<Endpoint>,
    /// For one command with all that it starts.
    pub(crate) max_processes: u64,
    /// The same, as in "8 GiB". The default is nine tenths of the machine's.
    #[schemars(with = "Option<String>")]
    pub(crate) max_memory: Option<ByteSize>,
    /// For each file.
    #[schemars(with = "String")]
    pub(crate) max_file_size: ByteSize,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            mode: Mode::Auto,
            namespace: true,
            read: Vec::new(),
            write: Vec::new(),
            hide: Vec::new(),
            network: Vec::new(),
            max_processes: 2048,
            max_memory: None,
            max_file_size: ByteSize::gib(32),
        }
    }
}

/// `sandbox.mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// On a machine with no sandbox, only the project's own code is run.
    Auto,
    /// There, nothing is.
    Required,
    Off,
}

impl SandboxSettings {
    /// `MENDLOOP_SANDBOX=off` is for one machine, and cannot overrule a project that requires it.
    pub fn is_off(&self) -> bool {
        let is_asked = || std::env::var_os("MENDLOOP_SANDBOX").is_some_and(|mode| mode == "off");
        self.mode == Mode::Off || (self.mode == Mode::Auto && is_asked())
    }

    pub fn mistake(&self) -> Option<Mistake> {
        let limits = [
            ("max_processes", self.max_processes),
            ("max_memory", self.max_memory.map_or(1, |size| size.0)),
            ("max_file_size", self.max_file_size.0),
        ];
        let (key, _) = limits.into_iter().find(|(_, limit)| *limit == 0)?;
        Some((["sandbox", key], "no command could run".into(), "give a limit above 0"))
    }
}
