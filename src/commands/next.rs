//! `mendloop next`.

use mendloop_engine::{Drive, RunView, StepStatus};
use mendloop_state::RunStatus;
use mendloop_steps::forge::labelled_issues;
use mendloop_steps::intake::Delivery;

use super::resume::resume;
use crate::app::App;
use crate::failure::{Exit, Failure, Result};
use crate::ui::{self, Ui};

/// A run counts as a repair if its workflow has a step of this name.
const PULL_REQUEST: &str = "pull_request";
/// What one run waits for here, every later one would too.
const HOLD_UPS: [&str; 4] = ["checkout", "forge", "rate-limit", "budget"];

/// Take up labelled issues, and drive the oldest repairs until one pull request has opened
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop ingest tasks.jsonl && mendloop next")]
pub(crate) struct Args {
    /// Instead take each repair, in order, only as far as this step
    #[arg(long, value_name = "STEP")]
    until: Option<String>,
}

fn has_passed(run: &RunView, name: &str) -> bool {
    run.steps.iter().any(|step| step.name == name && step.status == StepStatus::Succeeded)
}

/// A pull request that was sent back to its action is still open.
fn has_pull_request(run: &RunView) -> bool {
    run.steps.iter().any(|step| step.name == "outcome" && step.attempts > 0)
        || run.steps.iter().any(|step| step.name == PULL_REQUEST && step.output["number"].is_u64())
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?.catch_signals()?;
        let tasks = labelled_issues(&app.project).await.map_err(Failure::broken)?;
        let submitted = app.intake().submit(tasks, Delivery::default()).await?;
        for task in submitted.incidents.iter().filter(|task| task.open_run.is_none()) {
            let title = ui::brief(&task.title);
            ui.say(format!("Skipping \"{title}\": `mendloop why {}` says why.", task.id));
        }
        let mut repairs = Vec::new();
        for summary in app.engine.unfinished().await? {
            let run = app.engine.load(&summary.id).await?;
            if run.workflow().find_step(PULL_REQUEST).is_ok() {
                self.until.as_ref().map(|step| run.workflow().find_step(step)).transpose()?;
                repairs.push(run.view());
            }
        }
        repairs.retain(|run| self.until.as_ref().is_none_or(|step| !has_passed(run, step)));
        // Open pull requests come first: one that was merged makes room for another.
        repairs.sort_by_key(|run| !has_pull_request(run));

        let (how, mut driven) = (Drive { until: self.until.clone(), ..app.how() }, Vec::new());
        for before in repairs {
            let (id, title) =
                (&before.summary.id, before.summary.title.as_deref().unwrap_or_default());
            ui.say(format!("Run {id}: {}", ui::brief(title)));
            let run = resume(&app, id, &how).await?;
            // A failure is most often of the set-up, which would fail the others too.
            let is_held = run.summary.status == RunStatus::Failed
                || run.waits.iter().any(|wait| HOLD_UPS.contains(&&*wait.what));
            if !has_pull_request(&before) && has_pull_request(&run) {
                driven.push(run);
                return app.report_all(&driven).map(|_| Exit::Done);
            }
            let is_routine = has_pull_request(&before)
                && (run.summary.waiting_for.as_deref() == Some("merge") || run.good);
            // A person's closing of an earlier pull request is news, and no failure of this call.
            if is_routine
                || (has_pull_request(&before) && run.summary.outcome.as_deref() == Some("closed"))
            {
                ui.say(format!(
                    "It is {}.",
                    ui::run::status(&run.summary).replace("ended as ", "")
                ));
            } else {
                driven.push(run);
            }
            if is_held || app.shutdown.is_cancelled() {
                break;
            }
        }
        if driven.is_empty() {
            crate::inbox::stopped_short(&app).await?.into_iter().for_each(|line| ui.say(line));
        }
        app.report_all(&driven)
    }
}
