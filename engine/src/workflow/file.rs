//! A workflow file as it is written, before any check beyond its shape.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::inputs::Input;
use crate::one_or_many::{OneOrMany, one_or_many};
use crate::{Period, Triggers};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WorkflowFile {
    /// The default is the file's. A built-in's name replaces the built-in.
    pub name: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// A template that names each run.
    pub title: Option<String>,
    /// What starts it without a person.
    #[serde(default)]
    pub on: Triggers,
    /// What `--input` may set; `{}` is a required one. A signal or a schedule gives the defaults.
    #[schemars(with = "BTreeMap<String, Input>")]
    #[serde(default)]
    pub inputs: IndexMap<String, Input>,
    /// How many steps may run at once. The default is 16.
    pub parallel: Option<NonZeroUsize>,
    /// The outcomes that exit with 0. The default is all.
    pub good_outcomes: Option<Vec<String>>,
    /// How many runs may be active at once.
    pub concurrency: Option<ConcurrencyFile>,
    /// Environment variables that `secrets.NAME` may read.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// Variables for every `run` step.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    pub env: Option<toml::Table>,
    /// Files of `NAME=value` lines for them, from the project's root. They may hold the `secrets`, but not for templates.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany<String>>")]
    pub env_file: Vec<String>,
    /// For a whole run from its first step on, waits included. Past it the run has failed.
    pub timeout: Option<Period>,
    /// The steps, by name.
    #[schemars(with = "BTreeMap<String, StepFile>")]
    #[serde(default)]
    pub steps: IndexMap<String, StepFile>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StepFile {
    /// What it is for.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// The kind of step.
    pub uses: Option<String>,
    /// A script, which is never a template, or a program and its arguments, which are.
    pub run: Option<Run>,
    /// Variables for `run`.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    pub env: Option<toml::Table>,
    /// The folder for `run`, from the project's root or from `~`.
    pub cwd: Option<String>,
    /// What runs the script, in place of bash.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany<String>>")]
    pub shell: Vec<String>,
    /// What the exit codes of `run` mean.
    pub exit_codes: Option<ExitCodes>,
    /// The kind's settings.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    pub with: Option<toml::Table>,
    /// The steps that must finish first.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany<String>>")]
    pub needs: Vec<String>,
    /// An expression, without braces. A step is also skipped when all of its needs were.
    #[serde(rename = "if")]
    pub condition: Option<String>,
    /// Runs also after a failure, a stop or a cancel.
    #[serde(default)]
    pub always: bool,
    /// Runs only if the run has failed. Without `needs`, it waits for every other step.
    #[serde(default)]
    pub on_failure: bool,
    /// If it fails, the run goes on as if it had passed.
    #[serde(default)]
    pub continue_on_error: bool,
    /// Runs it again until its output is as wanted, holding no worker in between.
    pub poll: Option<PollFile>,
    /// Tries again after a failure.
    #[serde(default)]
    pub retry: Retry,
    /// For each attempt. An `approval` or a `wait` has `with.deadline` instead.
    pub timeout: Option<Period>,
    /// If this step fails or its gate says no, goes back. Templates see why in `run.redo.reason`.
    pub redo: Option<RedoFile>,
    /// After a crash, `ask` has a person decide whether it runs again.
    #[serde(default)]
    pub interrupted: Interrupted,
    /// A list, or a table of lists. The step runs once for each `item`, or each combination.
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
    Keyed {
        /// The default is 1.
        limit: Option<NonZeroUsize>,
        /// A template. Each of its values has a limit of its own.
        key: Option<String>,
        /// `false` gives the slot up while the run is paused or waits for a person.
        hold: Option<bool>,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`run` is a script, or an array of strings")]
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
    /// In all.
    pub attempts: u32,
    /// The first pause, which then doubles.
    backoff: Period,
    /// The longest pause.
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
    /// The step to go back to.
    pub from: String,
    /// How often.
    pub times: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Interrupted {
    #[default]
    Repeat,
    Ask,
}

#[derive(serde::Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { ok = [0, 1], skip = [78] }")]
pub(super) struct ExitCodes {
    /// The step passes. The default is 0 alone.
    pub ok: Option<Vec<u8>>,
    /// The step counts as skipped.
    #[serde(default)]
    pub skip: Vec<u8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { until = \"this.json.ready\", every = \"10s\" }"
)]
pub(super) struct PollFile {
    /// An expression on the step's output, `this`. The default is that the step passes.
    pub until: Option<String>,
    /// The pause between two looks. The default is 10 seconds.
    pub every: Option<Period>,
    /// When the step gives up and fails. The default is an hour.
    pub deadline: Option<Period>,
}
