//! `[agent]` in `mendloop.toml`, and the scopes that it grants.

use std::time::Duration;

use mendloop_engine::Period;
use mendloop_steps::Mistake;
use mendloop_steps::sandbox::Endpoint;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Usage;
use crate::repo::WITHHELD;

pub const WRITE: &str = "repo:write";
pub(super) const NETWORK: &str = "network";
pub(super) const SECRET: &str = "secret:";

/// `[agent]`: who triages and edits.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct AgentSettings {
    /// `builtin` needs no model.
    pub kind: AgentKind,
    /// The program. `claude` and `codex` need it only if theirs is not on `PATH`.
    pub(crate) command: Vec<String>,
    /// Arguments that follow mendloop's own.
    pub(crate) args: Vec<String>,
    /// The default is the program's own.
    pub(crate) model: Option<String>,
    /// For each call.
    pub(crate) timeout: Period,
    /// The longest silence: 10 minutes, or none for `command`. Waiting for a command adds `repo.timeout`.
    pub(crate) stall: Option<Period>,
    /// Variables that the agent gets and the repository's commands do not.
    pub env: Vec<String>,
    /// Hosts that are open to the agent alone.
    #[schemars(with = "Vec<String>")]
    pub(crate) network: Vec<Endpoint>,
    /// What is granted: also `network` and `secret:NAME`.
    pub(crate) scopes: Vec<String>,
    /// US dollars for a million tokens, where no cost is reported.
    pub(crate) price: Price,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            kind: AgentKind::Builtin,
            command: Vec::new(),
            args: Vec::new(),
            model: None,
            timeout: Period(Duration::from_secs(30 * 60)),
            stall: None,
            env: Vec::new(),
            network: Vec::new(),
            scopes: ["repo:read", WRITE, "shell"].map(String::from).into(),
            price: Price::default(),
        }
    }
}

/// US dollars for a million tokens, for where an agent reports tokens and no cost.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    default,
    expecting = "a table such as { input = 3.0, cached = 0.3, output = 15.0 }"
)]
pub(crate) struct Price {
    /// Tokens read.
    pub(crate) input: f64,
    /// Tokens read from the cache.
    pub(crate) cached: f64,
    /// Tokens written.
    pub(crate) output: f64,
}

impl Default for Price {
    fn default() -> Self {
        Self { input: 3.0, cached: 0.3, output: 15.0 }
    }
}

impl Price {
    pub(super) fn of(self, input_tokens: u64, cached_tokens: u64, output_tokens: u64) -> Usage {
        let cost = input_tokens as f64 * self.input
            + cached_tokens as f64 * self.cached
            + output_tokens as f64 * self.output;
        Usage { cost: cost / 1e6, input_tokens, cached_tokens, output_tokens, ..Usage::default() }
    }
}

/// `agent.kind`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AgentKind {
    Builtin,
    Claude,
    Codex,
    Command,
    Acp,
}

impl std::fmt::Display for AgentKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The variables that `secret:NAME` scopes name.
pub(super) fn secrets_in(scopes: &[String]) -> impl Iterator<Item = &str> {
    scopes.iter().filter_map(|scope| scope.strip_prefix(SECRET))
}

impl AgentSettings {
    /// The program to start, with any arguments that come before mendloop's own.
    pub(super) fn launcher(&self) -> Vec<String> {
        if self.command.is_empty() { vec![self.kind.to_string()] } else { self.command.clone() }
    }

    /// Those of `scopes` that are not granted.
    pub fn missing<'a>(&self, scopes: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let missing = scopes.into_iter().filter(|scope| !self.scopes.contains(scope));
        Vec::from_iter(missing.cloned().collect::<std::collections::BTreeSet<_>>())
    }

    pub fn mistake(&self) -> Option<Mistake> {
        let mistake = |key, cause: &str, hint| Some((["agent", key], cause.to_owned(), hint));
        let named = self.env.iter().map(|name| ("env", name.as_str()));
        let mut named = named.chain(secrets_in(&self.scopes).map(|name| ("scopes", name)));
        if let Some((key, name)) = named.find(|(_, name)| WITHHELD.contains(name)) {
            let cause = format!("{name} would let an agent publish or approve its own work");
            return mistake(key, &cause, "give the agent a weaker token under another name");
        }
        let Price { input, cached, output } = self.price;
        if ![input, cached, output].iter().all(|price| (0.0..1e9).contains(price)) {
            return mistake("price", "a price is out of range", "give dollars, 0 or more");
        }
        for (key, period) in [("timeout", Some(self.timeout)), ("stall", self.stall)] {
            if period.is_some_and(|period| period.0.is_zero()) {
                return mistake(
                    key,
                    "every call would be ended at once",
                    "give a time such as \"10m\"",
                );
            }
        }
        match (self.kind, self.command.is_empty()) {
            (AgentKind::Command, true) => mistake(
                "kind",
                "a `command` agent needs a command",
                "add command = [\"sh\", \"agent.sh\"]",
            ),
            (AgentKind::Acp, true) => mistake(
                "kind",
                "an `acp` agent needs a command",
                "add command = [\"opencode\", \"acp\"]",
            ),
            (AgentKind::Builtin, false) => {
                mistake("command", "this command would never run", "add kind = \"command\"")
            }
            _ => None,
        }
    }
}
