//! `[intake]`: the gate's figures.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

use mendloop_engine::Period;
use schemars::JsonSchema;
use serde::Deserialize;

use super::FAILURE;

/// `[intake]`: which incidents get a run.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct IntakeSettings {
    /// After a run ends, repeats start no other for this long.
    window: Period,
    /// Occurrences that every failure needs. Unset, it is three, or one with good evidence.
    threshold: Option<NonZeroU64>,
    /// Whether a failure needs more than a message.
    evidence: bool,
    /// Failures that may get a run in one UTC day.
    per_day: u32,
    /// How long a chain of runs and their signals may be.
    depth: u32,
    /// How long after a merge a failure with no `release` may still come from the old code.
    pub(super) deploy_within: Period,
    /// The first four, for one kind of signal.
    kind: BTreeMap<String, Overrides>,
}

/// `[intake.kind.NAME]`.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Overrides {
    /// For this kind.
    window: Option<Period>,
    /// The default is 1.
    threshold: Option<NonZeroU64>,
    /// The default is no.
    evidence: Option<bool>,
    /// The default is no limit.
    per_day: Option<u32>,
}

/// The figures for one kind of signal.
#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    /// How long after a run has ended a repeat is still its duplicate.
    pub(super) window: Period,
    /// `None` leaves it to the evidence.
    pub(super) threshold: Option<u64>,
    pub(super) evidence: bool,
    /// Incidents that may pass in one UTC day.
    pub(super) per_day: Option<u32>,
    pub(super) depth: u32,
}

impl Default for IntakeSettings {
    fn default() -> Self {
        Self {
            window: Period(Duration::from_secs(24 * 3600)),
            threshold: None,
            evidence: true,
            per_day: 100,
            depth: 3,
            deploy_within: Period(Duration::from_hours(24)),
            kind: BTreeMap::new(),
        }
    }
}

impl IntakeSettings {
    pub(super) fn limits(&self, kind: &str) -> Limits {
        let own = self.kind.iter().find(|(name, _)| name.to_lowercase() == kind);
        let own = own.map(|(_, own)| *own).unwrap_or_default();
        let failure = kind == FAILURE;
        let threshold = if failure { self.threshold } else { Some(NonZeroU64::MIN) };
        Limits {
            window: own.window.unwrap_or(self.window),
            threshold: own.threshold.or(threshold).map(NonZeroU64::get),
            evidence: own.evidence.unwrap_or(failure && self.evidence),
            per_day: own.per_day.or(failure.then_some(self.per_day)),
            depth: self.depth,
        }
    }
}
