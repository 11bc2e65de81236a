//! `[budget]` in `mendloop.toml`.

use std::time::Duration;

use mendloop_engine::Period;
use mendloop_steps::Mistake;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `[budget]`: what repairs may use up. Cost is in US dollars, and time is an agent's.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct BudgetSettings {
    /// For all of one run. A table that you write replaces its default whole.
    pub(crate) run: Allowance,
    /// For each UTC day.
    pub(crate) day: Allowance,
    /// For all of one incident's runs.
    pub(crate) incident: Allowance,
    /// At this many, a repair waits.
    pub(crate) open_pull_requests: usize,
    /// Repairs that are being edited or verified at once.
    pub building: usize,
    /// A larger patch is not run, and goes back to the agent.
    pub patch_files: usize,
    /// The same, in lines added plus removed.
    pub patch_lines: usize,
}

/// A limit on cost and on time. Either may be left out.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table such as { cost = 5.0, time = \"1h\" }")]
pub(crate) struct Allowance {
    /// In US dollars.
    pub(crate) cost: Option<f64>,
    /// How long agents ran.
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

impl BudgetSettings {
    pub fn mistake(&self) -> Option<Mistake> {
        for (key, allowance) in [("run", self.run), ("day", self.day), ("incident", self.incident)]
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
            ("open_pull_requests", self.open_pull_requests),
            ("building", self.building),
            ("patch_files", self.patch_files),
            ("patch_lines", self.patch_lines),
        ];
        if let Some((key, _)) = counts.into_iter().find(|(_, count)| *count == 0) {
            return Some((
                ["budget", key],
                format!("with `{key}` at 0, no repair could finish"),
                "use 1 or more",
            ));
        }
        None
    }
}
