//! A workflow file as it is written, before any check beyond its shape.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::inputs::Input;
use crate::{Period, Triggers};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WorkflowFile {
    /// The default is the file's name.
    pub name: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// A template that names each run.
    pub title: Option<String>,
    #[serde(default)]
    pub on: Triggers,
    /// What `--input` may set.
    #[schemars(with = "BTreeMap<String, Input>")]
    #[serde(default)]
    pub inputs: IndexMap<String, Input>,
    /// How many steps may run at once.
    pub parallel: Option<NonZeroUsize>,
    /// The outcomes that exit with 0. The default is all.
    pub good_outcomes: Option<Vec<String>>,
    /// How many runs may be active at once.
    pub concurrency: Option<ConcurrencyFile>,
    /// Environment variables that `secrets.NAME` may read.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// The steps, by name.
    #[schemars(with = "BTreeMap<String, StepFile>")]
    #[serde(default)]
    pub steps: IndexMap<String, StepFile>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StepFile {
    #[serde(rename = "description")]
    _description: Option<String>,
    /// The kind of step.
    pub uses: Option<String>,
    /// A script for `sh -c`, which is never a template, or an array of templates.
    pub run: Option<Run>,
    /// Variables for `run`.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    pub env: Option<toml::Table>,
    /// The kind's settings.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    pub with: Option<toml::Table>,
    /// The steps that must finish first.
    #[serde(default)]
    pub needs: Vec<String>,
    /// An expression. The step is skipped unless it is true.
    #[serde(rename = "if")]
    pub condition: Option<String>,
    /// Runs also after a failure, a stop or a cancel.
    #[serde(default)]
    pub always: bool,
    #[serde(default)]
    pub retry: Retry,
    /// The limit for each attempt.
    pub timeout: Option<Period>,
    /// Goes back to an earlier step if this one does not pass.
    pub redo: Option<RedoFile>,
    #[serde(default)]
    pub interrupted: Interrupted,
    /// A list. The step runs once for each `item` of it.
    #[schemars(with = "Option<Value>")]
    pub for_each: Option<toml::Value>,
    /// How many items may run at once.
    pub parallel: Option<NonZeroUsize>,
    /// It is safe to run while a repair is verified.
    #[serde(default)]
    pub rerun: bool,
    /// For a stored step, why a key of it can no longer be read.
    #[serde(skip)]
    pub unreadable: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`concurrency` is a number from 1, or a table such as { limit = 1, key = \"{{ inputs.region }}\" }"
)]
pub(super) enum ConcurrencyFile {
    Limit(NonZeroUsize),
    Keyed { limit: Option<NonZeroUsize>, key: Option<String> },
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`run` is a string for `sh -c`, or an array of strings")]
pub(super) enum Run {
    Script(String),
    Argv(Vec<String>),
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    default,
    expecting = "a table such as { attempts = 3, backoff = \"2s\" }"
)]
pub(crate) struct Retry {
    pub attempts: u32,
    backoff: Period,
    max_backoff: Period,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: 1,
            backoff: Period(Duration::from_secs(1)),
            max_backoff: Period(Duration::from_secs(600)),
        }
    }
}

impl Retry {
    /// The pause after the `failures`th failure. It doubles, and `seed` adds up to a quarter.
    pub(crate) fn pause(&self, failures: u32, seed: u8) -> Duration {
        let doubled = self.backoff.0.saturating_mul(2u32.saturating_pow(failures - 1));
        let pause = doubled.min(self.max_backoff.0.max(self.backoff.0));
        pause.saturating_add(pause / 1024 * u32::from(seed))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { from = \"build\", times = 2 }")]
pub(super) struct RedoFile {
    pub from: String,
    pub times: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Interrupted {
    #[default]
    Repeat,
    Ask,
}
