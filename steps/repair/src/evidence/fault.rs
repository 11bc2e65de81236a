//! Whose fault a red pull request is: its own, its base's, or nobody's, because the command is flaky.

use mendloop_adapters::git::{Objects, short};
use mendloop_adapters::target::RedPull;
use mendloop_steps::error::Result;
use serde::Serialize;

use super::trials::{Tally, Trials};
use super::{CommandResult, Evidence, Investigation, Progress, Rate};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Whose {
    PullRequest,
    Base,
    Flake,
    /// The budget ran out.
    Unknown,
}

#[derive(Debug, Serialize)]
pub(super) struct Fault {
    pub whose: Whose,
    /// In sentences that follow the command.
    why: String,
}

fn fault(whose: Whose, why: String) -> Fault {
    Fault { whose, why }
}

impl Investigation<'_> {
    pub(super) async fn whose_fault(
        &self,
        pull: &RedPull,
        progress: &mut Progress,
        evidence: &Evidence,
    ) -> Result<Fault> {
        let Evidence { runs, failures, flaky, .. } = *evidence;
        let Some(failure) = evidence.base.clone().filter(|_| failures > 0) else {
            return self.when_merged(pull, progress, runs).await;
        };
        let here = format!("fails {failures} of {runs} times on this pull request");
        if !evidence.reproduced {
            return Ok(fault(
                Whose::Flake,
                format!("{here}, which is too seldom to blame a commit."),
            ));
        }
        let mut trials =
            Trials::new(self, progress, failure, flaky.then_some(Rate { runs, failures }));
        let before = format!("the base at {}", short(&pull.fork_point));
        Ok(match trials.settle(&pull.fork_point, &before).await? {
            None => fault(
                Whose::Unknown,
                format!("{here}. `repo.bisect_budget` ran out before the base was tried."),
            ),
            Some(tally) if tally.fails() && flaky => fault(
                Whose::Flake,
                format!("{here}, and also fails now and then on {before}, without it."),
            ),
            Some(tally) if tally.fails() => {
                let is_mended = trials
                    .settle(&pull.tip, "the base as it is now")
                    .await?
                    .is_some_and(|it| it.passes());
                let since =
                    if is_mended { " The base passes by now, so update this branch." } else { "" };
                fault(
                    Whose::Base,
                    format!("fails in the same way on {before}, without this pull request.{since}"),
                )
            }
            Some(Tally::Skipped(_)) => fault(
                Whose::PullRequest,
                format!("{here}. On {before} it fails too, but in another way."),
            ),
            Some(_) => fault(Whose::PullRequest, format!("{here}, and passes on {before}.")),
        })
    }

    /// It passes by itself. CI may have tried it merged into its base.
    async fn when_merged(
        &self,
        pull: &RedPull,
        progress: &mut Progress,
        runs: usize,
    ) -> Result<Fault> {
        let passes = format!("passed {runs} of {runs} times on this pull request");
        let flake = fault(
            Whose::Flake,
            format!("{passes}. It is flaky, or needs something that only CI has."),
        );
        let commits = [pull.fork_point.clone(), pull.tip.clone(), self.target.base.clone()];
        let merge = move |objects: &Objects| {
            let tree = objects.merged_tree(&commits[0], &commits[1], &commits[2])?;
            tree.map(|tree| {
                objects.commit_tree(&commits[2], &tree.to_string(), "Merged with its base")
            })
            .transpose()
        };
        let Some(merged) =
            self.mirror.objects(merge).await?.filter(|merged| *merged != self.target.base)
        else {
            return Ok(flake);
        };
        let mut failure = None;
        // Once could be the flake itself.
        for _ in 0..3 {
            self.checkout.switch(&merged).await?;
            let place = "the pull request, merged with its base";
            let failed_set_up = self.checkout.set_up(place).await?;
            let run = CommandResult::from(if let Some(failed) = failed_set_up {
                failed
            } else {
                self.run_command(place).await?
            });
            if run.code.passed() {
                return Ok(flake);
            }
            failure = Some(run);
        }
        let Some(failure) = failure else { return Ok(flake) };
        let now = format!("the base at {}", short(&pull.tip));
        Ok(match Trials::new(self, progress, failure, None).settle(&pull.tip, &now).await? {
            Some(tally) if tally.fails() => fault(
                Whose::Base,
                format!("{passes}, and fails on {now}, which CI merges it into."),
            ),
            _ => fault(
                Whose::PullRequest,
                format!(
                    "{passes}, and fails once that is merged with {now}. Update this branch, so that it can be repaired."
                ),
            ),
        })
    }
}
