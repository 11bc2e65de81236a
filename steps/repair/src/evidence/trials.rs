//! Runs the failing command on commits, within the budget, and remembers how each tree ended.
//!
//! A search asks here for all that it knows. So no tree is run twice for one answer, and a search
//! that starts again after a crash gets back to where it was without running anything.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mendloop_adapters::repo::RepoSettings;
use mendloop_steps::error::Result;
use serde::{Deserialize, Serialize};

use super::findings::GoodRun;
use super::{CommandResult, Investigation, Progress, Rate};

/// A flaky command is run hundreds of times, and each checkpoint stays in the journal.
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// How the command has ended on one tree.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tally {
    /// It ran, and these failures were the one that is being repaired.
    Ran(Rate),
    /// With the line that says what else went wrong.
    Skipped(String),
}

impl Tally {
    pub(super) fn passes(&self) -> bool {
        matches!(self, Self::Ran(Rate { failures: 0, .. }))
    }

    pub(super) fn fails(&self) -> bool {
        matches!(self, Self::Ran(Rate { failures: 1.., .. }))
    }
}

/// All that a search has learned.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub(super) trees: BTreeMap<String, Tally>,
    pub(super) last_pass: Option<GoodRun>,
    pub(super) spent: Duration,
}

pub(super) struct Trials<'a> {
    pub(super) case: &'a Investigation<'a>,
    pub(super) progress: &'a mut Progress,
    pub(super) failure: CommandResult,
    /// The base's count, if the command is flaky.
    pub(super) rate: Option<Rate>,
    /// Whether the budget has kept a try from being made.
    pub(super) is_late: bool,
    saved: Instant,
}

impl<'a> Trials<'a> {
    pub(super) fn new(
        case: &'a Investigation<'a>,
        progress: &'a mut Progress,
        failure: CommandResult,
        rate: Option<Rate>,
    ) -> Self {
        Self { case, progress, failure, rate, is_late: false, saved: Instant::now() }
    }

    /// What is known of a commit, after one more run if `wants_more` says that it is too little.
    /// Gives `None` once the budget is spent.
    pub(super) async fn tally(
        &mut self,
        commit: &str,
        place: &str,
        wants_more: impl Fn(Rate) -> bool,
    ) -> Result<Option<Tally>> {
        let id = commit.to_owned();
        let base = self.case.target.base.clone();
        let trees = self.case.mirror.objects(move |objects| {
            Ok((objects.commit(&id)?.tree_id(), objects.commit(&base)?.tree_id()))
        });
        let (tree, base) = trees.await?;
        let known = self.progress.bisecting.trees.get(&tree.to_string()).cloned();
        let known = known.or((tree == base).then_some(Tally::Ran(Rate { runs: 1, failures: 1 })));
        let before = match known {
            Some(Tally::Ran(count)) if wants_more(count) => count,
            Some(known) => return Ok(Some(known)),
            None => Rate::default(),
        };
        let env = self.case.mirror.env;
        if self.progress.bisecting.spent >= env.project.settings::<RepoSettings>().bisect_budget.0 {
            self.is_late = true;
            return Ok(None);
        }
        let began = Instant::now();
        let (tally, words) = match self.run(commit, place.trim_end_matches(',')).await? {
            Ok(failed) => {
                let failures = before.failures + usize::from(failed);
                let tally = Tally::Ran(Rate { runs: before.runs + 1, failures });
                (tally, if failed { "fails".into() } else { "passes".into() })
            }
            Err(why) => (Tally::Skipped(why.clone()), format!("is skipped: {why}")),
        };
        self.progress.bisecting.trees.insert(tree.to_string(), tally.clone());
        self.progress.bisecting.spent += began.elapsed();
        if self.rate.is_none() || self.saved.elapsed() > SAVE_EVERY {
            self.case.context.save(&*self.progress).await?;
            self.saved = Instant::now();
        }
        env.say(format!("Bisecting: {place} {words}."));
        Ok(Some(tally))
    }

    /// Runs a commit until it fails, or has passed too often for that to be likely luck.
    pub(super) async fn settle(&mut self, commit: &str, place: &str) -> Result<Option<Tally>> {
        let enough = self.rate.map_or(1, Rate::passes_to_expect_a_failure);
        let wants_more = |count: Rate| count.failures == 0 && count.runs < enough;
        loop {
            match self.tally(commit, place, wants_more).await? {
                Some(Tally::Ran(count)) if wants_more(count) => {}
                settled => return Ok(settled),
            }
        }
    }

    /// Whether the command shows the failure on a commit, or else why that cannot be told.
    async fn run(
        &mut self,
        commit: &str,
        place: &str,
    ) -> Result<std::result::Result<bool, String>> {
        let Investigation { checkout, mirror, .. } = self.case;
        match checkout.switch(commit).await {
            // An old commit may name a submodule's commit that is long gone.
            Err(cause) if !mirror.env.cancel.is_cancelled() => {
                return Ok(Err(cause.to_string().lines().next().unwrap_or_default().into()));
            }
            switched => switched?,
        }
        if let Some(setup) = checkout.set_up(place).await? {
            return Ok(Err(format!("repo.setup: {}", CommandResult::from(setup).headline(None))));
        }
        let run = CommandResult::from(self.case.run_command(place).await?);
        Ok(if run.code.passed() {
            self.progress.bisecting.last_pass = Some(GoodRun { commit: commit.to_owned(), run });
            Ok(false)
        } else if run.shows(&self.failure, &self.progress.unsteady) {
            // Even 127 or a timeout, if that is the very failure: a renamed tool, a hang.
            Ok(true)
        } else {
            Err(run.headline(Some(&self.failure)))
        })
    }
}
