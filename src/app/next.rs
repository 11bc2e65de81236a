//! Takes up labelled issues, and drives the oldest repairs until one pull request has opened.

use mendloop_adapters::forge::labelled_issues;
use mendloop_engine::{Drive, RunView, StepStatus};
use mendloop_repair::intake::Delivery;
use mendloop_state::{RunStatus, RunSummary};

use super::{App, brief, inbox};
use crate::failure::{Failure, Result};

/// A run counts as a repair if its workflow has a step of this name.
const PULL_REQUEST: &str = "pull_request";
/// What one run waits for here, every later one would too.
const HOLD_UPS: [&str; 4] = ["checkout", "forge", "rate-limit", "budget"];

fn has_passed(run: &RunView, name: &str) -> bool {
    run.steps.iter().any(|step| step.name == name && step.status == StepStatus::Succeeded)
}

/// A pull request that was sent back to its action is still open.
fn has_pull_request(run: &RunView) -> bool {
    run.steps.iter().any(|step| step.name == "outcome" && step.attempts > 0)
        || run.steps.iter().any(|step| step.name == PULL_REQUEST && step.output["number"].is_u64())
}

impl App {
    /// Gives the runs that it moved, and whether the last of them opened a pull request. `news` hears
    /// how each earlier pull request stands. With `until`, every repair goes only as far as that step.
    pub(crate) async fn next(
        &self,
        until: Option<String>,
        news: impl Fn(&RunSummary),
    ) -> Result<(Vec<RunView>, bool)> {
        let tasks = labelled_issues(&self.project).await.map_err(Failure::broken)?;
        let submitted = self.intake().submit(tasks, Delivery::default()).await?;
        for task in submitted.incidents.iter().filter(|task| task.open_run.is_none()) {
            let title = brief(&task.title);
            self.say(format!("Skipping \"{title}\": `mendloop why {}` says why.", task.id));
        }
        let mut repairs = Vec::new();
        for summary in self.engine.unfinished().await? {
            let run = self.engine.load(&summary.id).await?;
            if run.workflow().find_step(PULL_REQUEST).is_ok() {
                until.as_ref().map(|step| run.workflow().find_step(step)).transpose()?;
                repairs.push(run.view());
            }
        }
        repairs.retain(|run| until.as_ref().is_none_or(|step| !has_passed(run, step)));
        // Open pull requests come first: one that was merged makes room for another.
        repairs.sort_by_key(|run| !has_pull_request(run));

        let how = Drive { until, ..self.how() };
        let mut driven = Vec::new();
        for before in repairs {
            let id = &before.summary.id;
            let title = before.summary.title.as_deref().unwrap_or_default();
            self.say(format!("Run {id}: {}", brief(title)));
            let run = self.resume(id, &how).await?;
            // A failure is most often of the set-up, which would fail the others too.
            let is_held = run.summary.status == RunStatus::Failed
                || run.waits.iter().any(|wait| HOLD_UPS.contains(&&*wait.what));
            if !has_pull_request(&before) && has_pull_request(&run) {
                driven.push(run);
                return Ok((driven, true));
            }
            let is_routine =
                has_pull_request(&before) && (inbox::awaits_merge(&run.summary) || run.good);
            // A person's closing of an earlier pull request is news, and no failure of this call.
            if is_routine
                || (has_pull_request(&before) && run.summary.outcome.as_deref() == Some("closed"))
            {
                news(&run.summary);
            } else {
                driven.push(run);
            }
            if is_held || self.shutdown.is_cancelled() {
                break;
            }
        }
        if driven.is_empty() {
            inbox::stopped_short(self).await?.into_iter().for_each(|line| self.say(line));
        }
        Ok((driven, false))
    }
}
