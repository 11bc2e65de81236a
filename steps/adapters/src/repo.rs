//! `[repo]` in `mendloop.toml`.

use std::time::Duration;

use mendloop_engine::Period;
use mendloop_steps::{Mistake, inside};
use schemars::JsonSchema;
use serde::Deserialize;

/// What could publish or approve. No setting passes these on.
pub(crate) const WITHHELD: [&str; 7] = [
    "GITHUB_APP_PRIVATE_KEY",
    "MENDLOOP_WEBHOOK_SECRET",
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "MENDLOOP_TOKEN",
    "MENDLOOP_STORE",
];

/// `[repo]`: how to build and check the repository.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct RepoSettings {
    /// The branch that unattended runs repair.
    pub base: Option<String>,
    /// Runs first on each commit: a build that the tests load, or an install.
    pub setup: Option<String>,
    /// Must pass on every fix. `--check` overrides it.
    pub check: Option<String>,
    /// For each command.
    pub timeout: Period,
    /// For a whole bisection. Measuring a flaky failure's rate gets half as much again.
    pub bisect_budget: Period,
    /// More globs that a proof may not rest on.
    pub protect: Vec<String>,
    /// Untracked files that each checkout needs. They are never committed.
    pub copy: Vec<String>,
    /// Folders to copy in for a quicker build, such as `target`.
    pub(crate) cache: Vec<String>,
    /// More variables for the commands.
    pub env: Vec<String>,
}

impl Default for RepoSettings {
    fn default() -> Self {
        Self {
            base: None,
            setup: None,
            check: None,
            timeout: Period(Duration::from_secs(20 * 60)),
            bisect_budget: Period(Duration::from_secs(30 * 60)),
            protect: Vec::new(),
            copy: Vec::new(),
            cache: Vec::new(),
            env: Vec::new(),
        }
    }
}

impl RepoSettings {
    pub fn mistake(&self) -> Option<Mistake> {
        if let Some(name) = self.env.iter().find(|name| WITHHELD.contains(&name.as_str())) {
            let cause = format!("{name} would let an agent's code publish or approve its own work");
            return Some((
                ["repo", "env"],
                cause,
                "give the commands a weaker token under another name",
            ));
        }
        for (key, paths) in [("copy", &self.copy), ("cache", &self.cache)] {
            if let Some(path) = paths.iter().find(|path| inside(path).is_none()) {
                let cause = format!("`{path}` is not a path inside the repository");
                return Some((["repo", key], cause, "write it from the root, without `..`"));
            }
        }
        for (key, command) in [("setup", &self.setup), ("check", &self.check)] {
            if command.as_ref().is_some_and(|command| command.trim().is_empty()) {
                return Some((
                    ["repo", key],
                    format!("`{key}` is empty"),
                    "give a command, or remove the line",
                ));
            }
        }
        let glob = self.protect.iter().find_map(|pattern| globset::Glob::new(pattern).err())?;
        Some((["repo", "protect"], glob.to_string(), "write a glob such as \"fixtures/**\""))
    }
}
