//! A workflow's `on` table, as it is written.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Missed, Overlap};
use crate::Period;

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
    pub(crate) missed: Missed,
    #[serde(default)]
    pub(crate) overlap: Overlap,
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
