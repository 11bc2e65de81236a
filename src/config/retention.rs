//! `[retention]`.

use std::time::Duration;

use mendloop_engine::Period;
use mendloop_steps::Mistake;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct RetentionSettings {
    /// How long a finished run is kept, or "forever".
    #[serde(deserialize_with = "period_or_forever")]
    pub runs: Period,
    /// How often a server collects.
    pub every: Period,
}

impl Default for RetentionSettings {
    fn default() -> Self {
        Self { runs: Period(Duration::from_hours(90 * 24)), every: Period(Duration::from_hours(6)) }
    }
}

impl RetentionSettings {
    pub(crate) fn mistake(&self) -> Option<Mistake> {
        (self.every.0 < Duration::from_secs(1)).then(|| {
            let hint = "to keep every run, set `runs = \"forever\"`";
            (["retention", "every"], "`every` must be at least 1s".into(), hint)
        })
    }
}

fn period_or_forever<'de, D: Deserializer<'de>>(from: D) -> Result<Period, D::Error> {
    match serde_json::Value::deserialize(from)? {
        serde_json::Value::String(word) if word.trim().eq_ignore_ascii_case("forever") => {
            Ok(Period(Duration::MAX))
        }
        other => Period::deserialize(other).map_err(D::Error::custom),
    }
}
