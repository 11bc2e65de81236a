//! A workflow file as it is written, before any check beyond its shape.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::inputs::Input;
use crate::{Missed, Overlap, Period};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WorkflowFile {
    /// The default is the file's name.
    pub(super) name: Option<String>,
    /// What it is for.
    pub(super) description: Option<String>,
    /// A template that names each run.
    pub(super) title: Option<String>,
    #[serde(default)]
    pub(super) on: Triggers,
    /// What `--input` may set.
    #[schemars(with = "BTreeMap<String, Input>")]
    #[serde(default)]
    pub(super) inputs: IndexMap<String, Input>,
    /// How many steps may run at once.
    pub(super) parallel: Option<NonZeroUsize>,
    /// The outcomes that exit with 0. The default is all.
    pub(super) good_outcomes: Option<Vec<String>>,
    /// How many runs may be active at once.
    pub(super) concurrency: Option<ConcurrencyFile>,
    /// Environment variables that `secrets.NAME` may read.
    #[serde(default)]
    pub(super) secrets: Vec<String>,
    /// The steps, by name.
    #[schemars(with = "BTreeMap<String, StepFile>")]
    #[serde(default)]
    pub(super) steps: IndexMap<String, StepFile>,
}

/// What starts a workflow without a person.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Triggers {
    /// A crontab line.
    pub cron: Option<String>,
    /// The zone of `cron`.
    pub timezone: Option<String>,
    /// A period.
    pub every: Option<Period>,
    #[serde(default)]
    pub missed: Missed,
    #[serde(default)]
    pub overlap: Overlap,
    /// A kind of signal, or a list of them.
    #[serde(default, deserialize_with = "Signals::list")]
    #[schemars(with = "Option<Signals>")]
    pub signal: Vec<String>,
}

impl Triggers {
    /// Whether a signal of this kind starts the workflow.
    pub fn takes(&self, kind: &str) -> bool {
        self.signal.iter().any(|taken| taken.eq_ignore_ascii_case(kind))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a kind of signal, or a list of them")]
enum Signals {
    One(String),
    Many(Vec<String>),
}

impl Signals {
    fn list<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
        Ok(match Self::deserialize(from)? {
            Self::One(kinds) => kinds.split(',').map(|kind| kind.trim().to_owned()).collect(),
            Self::Many(kinds) => kinds,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StepFile {
    #[serde(rename = "description")]
    _description: Option<String>,
    /// The kind of step.
    pub(super) uses: Option<String>,
    /// A script for `sh -c`, which is never a template, or an array of templates.
    pub(super) run: Option<Run>,
    /// Variables for `run`.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    pub(super) env: Option<toml::Table>,
    /// The kind's settings.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    pub(super) with: Option<toml::Table>,
    /// The steps that must finish first.
    #[serde(default)]
    pub(super) needs: Vec<String>,
    /// An expression. The step is skipped unless it is true.
    #[serde(rename = "if")]
    pub(super) condition: Option<String>,
    /// Runs also after a failure, a stop or a cancel.
    #[serde(default)]
    pub(super) always: bool,
    #[serde(default)]
    pub(super) retry: Retry,
    /// The limit for each attempt.
    pub(super) timeout: Option<Period>,
    /// Goes back to an earlier step if this one does not pass.
    pub(super) redo: Option<RedoFile>,
    #[serde(default)]
    pub(super) interrupted: Interrupted,
    /// A list. The step runs once for each `item` of it.
    #[schemars(with = "Option<Value>")]
    pub(super) for_each: Option<toml::Value>,
    /// How many items may run at once.
    pub(super) parallel: Option<NonZeroUsize>,
    /// It is safe to run while a repair is verified.
    #[serde(default)]
    pub(super) rerun: bool,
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
    pub(crate) attempts: u32,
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
    pub(super) from: String,
    pub(super) times: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Interrupted {
    #[default]
    Repeat,
    Ask,
}

/// A TOML value as JSON, in which a date is text.
pub(super) fn to_json(value: &toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(flag) => (*flag).into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.iter().map(to_json).collect(),
        toml::Value::Table(table) => table.iter().map(|(key, item)| (key, to_json(item))).collect(),
    }
}
