//! What the evidence found that a proof must go by.
//!
//! It travels through the store and not through a workflow's wiring, so that no copy of a workflow
//! can prove a flaky failure with a single pass.

use mendloop_engine::Context;
use mendloop_state::{Commit, Json, Table};
use mendloop_steps::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CommandResult;

/// Half of the 1 in 1,000 goes to misjudging the rate, and half to a run of lucky passes.
const LUCK: f64 = 0.0005;
/// The normal distribution has [`LUCK`] of its mass above this.
const DEVIATIONS: f64 = 3.29;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Findings {
    pub(crate) good: Option<GoodRun>,
    /// Set if the command fails only some of the time.
    pub(crate) rate: Option<Rate>,
}

/// The last commit on which the command passed, with the reproduction in it, and that pass.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct GoodRun {
    pub(crate) commit: String,
    pub(crate) run: CommandResult,
}

/// How often a command failed on one tree.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Rate {
    pub(crate) runs: usize,
    pub(crate) failures: usize,
}

impl Rate {
    /// How many passes in a row an unmended command manages less than once in 1,000 times.
    pub(crate) fn passes_needed(self) -> usize {
        (LUCK.ln() / (1.0 - self.at_least()).ln()).ceil() as usize
    }

    /// How many passes in a row make it likely, though not proven, that a commit lacks the failure.
    pub(super) fn passes_to_expect_a_failure(self) -> usize {
        let rate = self.failures as f64 / (self.runs + 1) as f64;
        (0.02_f64.ln() / (1.0 - rate).ln()).ceil() as usize
    }

    /// The lower end of Wilson's interval: the true rate is all but surely above it.
    fn at_least(self) -> f64 {
        let runs = self.runs.max(1) as f64;
        let seen = self.failures.max(1) as f64 / runs;
        let slack = DEVIATIONS.powi(2) / runs;
        let spread = (slack * seen * (1.0 - seen) + slack.powi(2) / 4.0).sqrt();
        (seen + slack / 2.0 - spread) / (1.0 + slack)
    }
}

fn key(context: &Context) -> String {
    format!("findings/{}", context.run())
}

impl Findings {
    /// They are empty for a run that has no `evidence` step.
    pub(crate) async fn load(context: &Context) -> Result<Self> {
        match context.store().read::<Json>(Table::Notes, &key(context)).await? {
            Some(stored) => Ok(serde_json::from_value(stored.value.0)?),
            None => Ok(Self::default()),
        }
    }

    pub(super) async fn save(&self, context: &Context) -> Result<()> {
        let mut commit = Commit::default();
        commit.put(Table::Notes, &key(context), &Json(serde_json::to_value(self)?))?;
        Ok(context.store().commit(commit).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn luck_passes_a_proof_less_than_once_in_a_thousand_times_whatever_the_sample_showed() {
        let mut random = fastrand::Rng::with_seed(3);
        for truth in [0.05_f64, 0.3, 0.7, 0.95] {
            let luck = (0..2000).map(|_| {
                let mut rate = Rate::default();
                while rate.failures < 10 {
                    rate.runs += 1;
                    rate.failures += usize::from(random.f64() < truth);
                }
                (1.0 - truth).powi(rate.passes_needed() as i32)
            });
            assert!(luck.sum::<f64>() / 2000.0 < 0.001, "{truth}");
        }
        assert!(Rate { runs: 33, failures: 10 }.passes_needed() < 70);
    }
}
