//! `[intake]`: the gate's figures.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

use mendloop_engine::Period;
use serde::Deserialize;

use super::FAILURE;

/// `[intake]`. `threshold`, `evidence` and `per_day` are for failures; see `kind` for the rest.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct IntakeSettings {
    window: Period,
    threshold: Option<NonZeroU64>,
    evidence: bool,
    per_day: u32,
    depth: u32,
    /// How long after a merge a failure with no `release` may still come from the old code.
    pub(super) deploy_within: Period,
    kind: BTreeMap<String, Overrides>,
}

/// `[intake.kind.NAME]`.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Overrides {
    window: Option<Period>,
    threshold: Option<NonZeroU64>,
    evidence: Option<bool>,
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
