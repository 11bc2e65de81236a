//! A workflow file as it is written, before any check beyond its shape.

use std::num::NonZeroUsize;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::inputs::Input;
use crate::{Missed, Overlap, Period};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WorkflowFile {
    pub(super) name: Option<String>,
    pub(super) description: Option<String>,
    pub(super) title: Option<String>,
    #[serde(default)]
    pub(super) on: Triggers,
    #[serde(default)]
    pub(super) inputs: IndexMap<String, Input>,
    pub(super) parallel: Option<NonZeroUsize>,
    pub(super) good_outcomes: Option<Vec<String>>,
    pub(super) concurrency: Option<ConcurrencyFile>,
    #[serde(default)]
    pub(super) secrets: Vec<String>,
    #[serde(default)]
    pub(super) steps: IndexMap<String, StepFile>,
}

/// What starts a workflow without a person.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Triggers {
    pub cron: Option<String>,
    pub timezone: Option<String>,
    pub every: Option<Period>,
    #[serde(default)]
    pub missed: Missed,
    #[serde(default)]
    pub overlap: Overlap,
    /// A kind of signal.
    pub signal: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StepFile {
    #[serde(rename = "description")]
    _description: Option<String>,
    pub(super) uses: Option<String>,
    pub(super) run: Option<Run>,
    pub(super) env: Option<toml::Table>,
    pub(super) with: Option<toml::Table>,
    #[serde(default)]
    pub(super) needs: Vec<String>,
    #[serde(rename = "if")]
    pub(super) condition: Option<String>,
    #[serde(default)]
    pub(super) always: bool,
    #[serde(default)]
    pub(super) retry: Retry,
    pub(super) timeout: Option<Period>,
    pub(super) redo: Option<RedoFile>,
    #[serde(default)]
    pub(super) interrupted: Interrupted,
    pub(super) for_each: Option<toml::Value>,
    pub(super) parallel: Option<NonZeroUsize>,
    #[serde(default)]
    pub(super) rerun: bool,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`concurrency` is a number from 1, or a table such as { limit = 1, key = \"{{ inputs.region }}\" }"
)]
pub(super) enum ConcurrencyFile {
    Limit(NonZeroUsize),
    Keyed { limit: Option<NonZeroUsize>, key: Option<String> },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`run` is a string for `sh -c`, or an array of strings")]
pub(super) enum Run {
    Script(String),
    Argv(Vec<String>),
}

#[derive(Debug, Clone, Copy, Deserialize)]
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { from = \"build\", times = 2 }")]
pub(super) struct RedoFile {
    pub(super) from: String,
    pub(super) times: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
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
