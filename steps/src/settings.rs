//! The tables of `mendloop.toml` that steps read.

use std::path::{Component, Path};
use std::time::Duration;

use mendloop_engine::Period;
use serde::{Deserialize, Serialize};

/// What a project's configuration says to its steps.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub repo: RepoSettings,
    pub agent: AgentSettings,
    pub approval: ApprovalSettings,
}

/// `[repo]`: how to build and check the repository.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct RepoSettings {
    /// The branch that unattended runs repair.
    pub base: Option<String>,
    pub setup: Option<String>,
    pub check: Option<String>,
    /// For each command.
    pub timeout: Period,
    pub bisect_budget: Period,
    pub protect: Vec<String>,
    pub copy: Vec<String>,
    pub cache: Vec<String>,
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

/// `[agent]`: who triages and edits.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct AgentSettings {
    pub kind: AgentKind,
    pub command: Vec<String>,
    /// For each call.
    pub timeout: Period,
    /// Variables that the agent gets and the repository's commands do not.
    pub env: Vec<String>,
    /// What a proposal may ask for without a review.
    pub scopes: Vec<String>,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            kind: AgentKind::Builtin,
            command: Vec::new(),
            timeout: Period(Duration::from_secs(30 * 60)),
            env: Vec::new(),
            scopes: ["repo:read", "repo:write", "shell"].map(String::from).into(),
        }
    }
}

/// `agent.kind`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AgentKind {
    Builtin,
    Command,
}

/// `[forge]`: where issues and pull requests go.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ForgeSettings {
    #[serde(rename = "kind")]
    _kind: ForgeKind,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ForgeKind {
    #[default]
    Local,
}

/// `[approval]`: when a person must approve a proposal.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct ApprovalSettings {
    pub require: Require,
}

/// `approval.require`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Require {
    #[default]
    Always,
    /// Unless the risk is low.
    Risky,
    Never,
}

impl Settings {
    /// Finds what types cannot: the key, the cause and a hint for the first mistake.
    pub fn mistake(&self) -> Option<([&'static str; 2], String, &'static str)> {
        let (repo, agent) = (&self.repo, &self.agent);
        if agent.kind == AgentKind::Command && agent.command.is_empty() {
            return Some((
                ["agent", "kind"],
                "a `command` agent needs a command".into(),
                "add command = [\"sh\", \"agent.sh\"]",
            ));
        }
        if agent.kind != AgentKind::Command && !agent.command.is_empty() {
            return Some((
                ["agent", "command"],
                "this command would never run".into(),
                "add kind = \"command\"",
            ));
        }
        for (key, paths) in [("copy", &repo.copy), ("cache", &repo.cache)] {
            if let Some(path) = paths.iter().find(|path| inside(path).is_none()) {
                let cause = format!("`{path}` is not a path inside the repository");
                return Some((["repo", key], cause, "write it from the root, without `..`"));
            }
        }
        for (key, command) in [("setup", &repo.setup), ("check", &repo.check)] {
            if command.as_ref().is_some_and(|command| command.trim().is_empty()) {
                return Some((
                    ["repo", key],
                    format!("`{key}` is empty"),
                    "give a command, or remove the line",
                ));
            }
        }
        let glob = repo.protect.iter().find_map(|pattern| globset::Glob::new(pattern).err())?;
        Some((["repo", "protect"], glob.to_string(), "write a glob such as \"fixtures/**\""))
    }
}

/// A path as git spells it, if it names something inside the repository and outside `.git`.
pub(crate) fn inside(path: &str) -> Option<String> {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir).map(
        |part| match part {
            Component::Normal(name) if name != ".git" => name.to_str(),
            _ => None,
        },
    );
    parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty()).map(|parts| parts.join("/"))
}
