//! Does the failure show on a fresh checkout of the base, and how often?

use std::time::{Duration, Instant};

use mendloop_adapters::repo::RepoSettings;
use mendloop_steps::error::Result;

use super::{CommandResult, Evidence, Investigation, Progress, Rate};

const REPRODUCTIONS: usize = 3;
/// With `--repeat`, up to this many failures in a row are asked for before a command is called steady.
const SUSPICIOUS_RUNS: usize = 20;
/// How often a failure that has not come back is waited for, unless `--repeat` asks for more.
const HUNT: usize = 60;
/// A rate is estimated from this many failures, or from what this many runs give.
const SAMPLE: Rate = Rate { runs: 1000, failures: 10 };

/// How often a pull request's command is run, if that takes no longer than this.
const PULL_RUNS: usize = 12;
const PULL_TIME: Duration = Duration::from_secs(120);

impl Progress {
    fn count(&self) -> Rate {
        let failures = self.exits.iter().filter(|exit| !exit.passed()).count();
        Rate { runs: self.exits.len(), failures }
    }
}

impl Investigation<'_> {
    /// Fills in what the evidence says of the base.
    pub(super) async fn reproduce(
        &self,
        progress: &mut Progress,
        evidence: &mut Evidence,
    ) -> Result<()> {
        let repeat = self.target.repeat.unwrap_or(1);
        let first = repeat.clamp(REPRODUCTIONS, SUSPICIOUS_RUNS);
        let is_steady = |count: Rate| count.failures.is_multiple_of(count.runs.max(1));
        self.run_while(progress, |count| count.runs < first && is_steady(count)).await?;

        // Nobody has seen a pull request's failure here, so a flake must show itself in these runs.
        let is_pull = self.target.pull.is_some();
        let affordable =
            PULL_TIME.div_duration_f64(progress.took / progress.exits.len().max(1) as u32) as usize;
        self.run_while(progress, |count| {
            is_pull && is_steady(count) && count.runs < affordable.min(PULL_RUNS)
        })
        .await?;
        let seen = evidence.seen.as_ref();
        if let Some((seen, base)) = seen.zip(progress.base.as_ref())
            && is_steady(progress.count())
            && !progress.compared
            && !seen.shows(base, &progress.unsteady)
        {
            evidence.likely_cause = self.explain(seen, base).await?;
            progress.compared = evidence.likely_cause.is_none();
        }
        if evidence.likely_cause.is_none() && (seen.is_some() || repeat > 1) {
            let runs = HUNT.max(repeat.saturating_mul(3)).min(SAMPLE.runs.max(repeat));
            self.run_while(progress, |count| count.failures == 0 && count.runs < runs).await?;
        }
        if !is_steady(progress.count()) {
            let wants_more = |count: Rate| {
                count.failures < SAMPLE.failures
                    && count.runs < if is_pull { HUNT } else { SAMPLE.runs }
            };
            self.run_while(progress, wants_more).await?;
        }

        let count = progress.count();
        let is_theirs = seen
            .zip(progress.base.as_ref())
            .is_none_or(|(seen, base)| seen.shows(base, &progress.unsteady));
        if !is_theirs && is_steady(count) && evidence.likely_cause.is_none() {
            evidence.likely_cause = self.blame_sandbox().await?;
        }
        let is_unexplained = evidence.likely_cause.is_none();
        evidence.flaky =
            !is_steady(count) || (count.failures == 0 && seen.is_some() && is_unexplained);
        evidence.passes_needed =
            (evidence.flaky && count.failures > 0).then(|| count.passes_needed());
        // A rare failure of a slow command would take too long to prove gone.
        let budget = self.mirror.env.project.settings::<RepoSettings>().bisect_budget.0;
        let is_provable = evidence.passes_needed.is_none_or(|passes| {
            passes <= 5 * SAMPLE.runs
                && progress.took.mul_f64(passes as f64 / count.runs as f64) <= budget
        });
        evidence.reproduced = count.failures > 0 && is_theirs && is_unexplained && is_provable;
        evidence.runs = count.runs;
        evidence.failures = count.failures;
        evidence.base.clone_from(&progress.base);
        Ok(())
    }

    /// Runs the command on the base. Past the first few runs, it gets half of the bisection's budget.
    async fn run_while(
        &self,
        progress: &mut Progress,
        wants_more: impl Fn(Rate) -> bool,
    ) -> Result<()> {
        let env = self.mirror.env;
        let place = self.place();
        let budget = env.project.settings::<RepoSettings>().bisect_budget.0 / 2;
        while wants_more(progress.count())
            && (progress.exits.len() < REPRODUCTIONS || progress.took < budget)
        {
            let Rate { runs, failures } = progress.count();
            let began = Instant::now();
            if runs < REPRODUCTIONS {
                env.say(format!("Reproducing on {place}, {} of {REPRODUCTIONS}.", runs + 1));
            } else if runs.is_multiple_of(10) || runs == REPRODUCTIONS {
                env.say(format!("It has failed {failures} of {runs} times. Running it again."));
            }
            self.reset().await?;
            let run = CommandResult::from(self.run_command(&place).await?);
            progress.exits.push(run.code);
            progress.took += began.elapsed();
            match &progress.base {
                Some(first) if !first.code.passed() && run.code == first.code => {
                    progress.unsteady.extend(first.unsteady_beside(&run));
                }
                Some(first) if !first.code.passed() || run.code.passed() => {}
                _ => progress.base = Some(run),
            }
            if runs < REPRODUCTIONS || runs.is_multiple_of(10) {
                self.context.save(progress).await?;
            }
        }
        Ok(())
    }
}
