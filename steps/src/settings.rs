//! The tables of `mendloop.toml` that steps read.

use std::path::{Component, Path};
use std::time::Duration;

use mendloop_engine::Period;
use serde::{Deserialize, Serialize};

use crate::agent::AgentSettings;
use crate::checkout::WITHHELD;
use crate::forge::ForgeSettings;
use crate::intake::{IntakeSettings, Source};

/// The key that is wrong, the cause and a hint.
pub type Mistake = ([&'static str; 2], String, &'static str);

/// What a project's configuration says to its steps.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub repo: RepoSettings,
    pub agent: AgentSettings,
    pub sandbox: crate::SandboxSettings,
    pub forge: ForgeSettings,
    pub approval: ApprovalSettings,
    pub budget: BudgetSettings,
    pub intake: IntakeSettings,
    pub signals: mendloop_signals::Rules,
    pub sources: Vec<Source>,
    pub fetch: FetchSettings,
}

/// `[fetch]`: what a cited URL may reach.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct FetchSettings {
    /// Hosts that may have a private address.
    pub(crate) private_hosts: Vec<String>,
}

/// `[repo]`: how to build and check the repository.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct RepoSettings {
    /// The branch that unattended runs repair.
    pub(crate) base: Option<String>,
    pub(crate) setup: Option<String>,
    pub(crate) check: Option<String>,
    /// For each command.
    pub(crate) timeout: Period,
    pub(crate) bisect_budget: Period,
    pub(crate) protect: Vec<String>,
    pub(crate) copy: Vec<String>,
    pub(crate) cache: Vec<String>,
    pub(crate) env: Vec<String>,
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

/// `[budget]`: what repairs may use up. Cost is in US dollars, and time is an agent's.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct BudgetSettings {
    pub(crate) run: Allowance,
    /// For each UTC day.
    pub(crate) day: Allowance,
    /// Over an incident's whole life.
    pub(crate) incident: Allowance,
    pub(crate) open_pull_requests: usize,
    /// Repairs that are being edited or verified at once.
    pub(crate) building: usize,
    pub(crate) patch_files: usize,
    pub(crate) patch_lines: usize,
}

/// A limit on cost and on time. Either may be left out.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table such as { cost = 5.0, time = \"1h\" }")]
pub(crate) struct Allowance {
    pub(crate) cost: Option<f64>,
    pub(crate) time: Option<Period>,
}

impl Default for BudgetSettings {
    fn default() -> Self {
        let allow = |cost, hours: u64| Allowance {
            cost: Some(cost),
            time: Some(Period(Duration::from_secs(hours * 3600))),
        };
        Self {
            run: allow(10.0, 2),
            day: allow(50.0, 12),
            incident: allow(25.0, 6),
            open_pull_requests: 5,
            building: 1,
            patch_files: 50,
            patch_lines: 2000,
        }
    }
}

/// `[approval]`: when a person must approve a proposal.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct ApprovalSettings {
    pub(crate) require: Require,
}

/// `approval.require`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Require {
    #[default]
    Always,
    /// Unless the risk is low.
    Risky,
    Never,
}

impl Settings {
    /// Whether agents, or the commands that run their code, are given this variable.
    pub fn passes_on(&self, variable: &str) -> bool {
        let listed = self.repo.env.iter().chain(&self.agent.env).map(String::as_str);
        listed.chain(self.agent.secrets()).any(|name| name == variable)
    }

    /// Finds what types cannot: the key, the cause and a hint for the first mistake.
    pub fn mistake(&self) -> Option<Mistake> {
        let (repo, budget) = (&self.repo, &self.budget);
        if let Some(mistake) = self.agent.mistake().or_else(|| self.forge.mistake()) {
            return Some(mistake);
        }
        if let Some(mistake) = Source::mistake(&self.sources) {
            return Some(mistake);
        }
        if let Some(name) = repo.env.iter().find(|name| WITHHELD.contains(&name.as_str())) {
            let cause = format!("{name} would let an agent's code publish or approve its own work");
            return Some((
                ["repo", "env"],
                cause,
                "give the commands a weaker token under another name",
            ));
        }
        for (key, allowance) in
            [("run", budget.run), ("day", budget.day), ("incident", budget.incident)]
        {
            if allowance.cost.is_some_and(|cost| cost.is_nan() || cost < 0.0) {
                return Some((
                    ["budget", key],
                    "this cost is out of range".into(),
                    "give dollars, 0 or more",
                ));
            }
        }
        let counts = [
            ("open_pull_requests", budget.open_pull_requests),
            ("building", budget.building),
            ("patch_files", budget.patch_files),
            ("patch_lines", budget.patch_lines),
        ];
        if let Some((key, _)) = counts.into_iter().find(|(_, count)| *count == 0) {
            return Some((
                ["budget", key],
                format!("with `{key}` at 0, no repair could finish"),
                "use 1 or more",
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
