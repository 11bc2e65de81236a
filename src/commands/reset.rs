//! `mendloop reset`.

use mendloop_engine::Request;
use mendloop_state::RunId;
use mendloop_steps::forge::{Leftover, Sweep};
use serde::Serialize;

use crate::app::App;
use crate::failure::{Exit, Failure, Result};
use crate::ui::{self, Ui};

/// Close mendloop's open issues and pull requests, delete its branches and cancel their runs
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop reset")]
pub(crate) struct Args {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize)]
pub(crate) struct Plan {
    #[serde(flatten)]
    sweep: Sweep,
    /// The unfinished runs that published any of it.
    runs: Vec<RunId>,
    done: bool,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?;
        let mut plan = Plan::new(&app).await?;
        let (list, is_empty) =
            (plan.list(), plan.sweep.tickets().count() + plan.sweep.branches.len() == 0);
        if is_empty {
            ui.result(&plan, || format!("{list}There is nothing to reset."))?;
            return Ok(Exit::Done);
        }
        if !self.yes {
            if !ui.can_ask() {
                ui.result(&plan, || {
                    format!("{list}\nNothing was changed. To do this, run `mendloop reset --yes`.")
                })?;
                return Ok(Exit::Waiting);
            }
            if !matches!(&*ui.ask(&format!("{list}\nDo this? [y/N] ")).await?, "y" | "yes") {
                ui.result(&plan, || "Nothing was changed.".into())?;
                return Ok(Exit::Done);
            }
        }
        plan.carry_out(&app).await?;
        ui.result(&plan, || format!("{}Done.", if self.yes { &list } else { "" }))?;
        Ok(Exit::Done)
    }
}

impl Plan {
    pub(crate) async fn new(app: &App) -> Result<Self> {
        let sweep = Sweep::find(&app.project, &app.shutdown).await.map_err(Failure::broken)?;
        let mut runs = Vec::new();
        for summary in app.engine.unfinished().await? {
            let run = app.engine.load(&summary.id).await?.view();
            let published =
                |ticket: &Leftover| run.steps.iter().any(|step| step.output["url"] == *ticket.url);
            runs.extend(sweep.tickets().any(published).then_some(summary.id));
        }
        Ok(Self { sweep, runs, done: false })
    }

    fn list(&self) -> String {
        let Sweep { issues, pull_requests, branches, kept, .. } = &self.sweep;
        let close = |what, ticket: &Leftover| {
            format!("Close {what} #{}: {}\n", ticket.number, ui::brief(&ticket.title))
        };
        (self.runs.iter().map(|run| format!("Cancel run {run}, and delete its worktree\n")))
            .chain(pull_requests.iter().map(|pull| close("pull request", pull)))
            .chain(branches.keys().map(|branch| format!("Delete branch {branch}\n")))
            .chain(issues.iter().map(|issue| close("issue", issue)))
            .chain(
                kept.iter()
                    .map(|branch| format!("Keep branch {branch}, which has someone's commits\n")),
            )
            .collect()
    }

    pub(crate) async fn carry_out(&mut self, app: &App) -> Result<()> {
        for run in &self.runs {
            // It may have ended while the question was open.
            if !app.engine.load(run).await?.status().is_finished() {
                app.engine.request(run, &Request::Cancel).await?;
                app.drive(run, &app.how()).await?;
            }
            let kept = Sweep::remove_worktree(&app.project, run, &app.shutdown).await;
            if let Some(worktree) = kept.map_err(Failure::broken)? {
                app.ui.say(format!(
                    "{worktree} is kept, because it has unsaved edits or someone's commits."
                ));
            }
        }
        for task in self.sweep.tasks() {
            app.intake().forget(task).await?;
        }
        self.sweep.carry_out(&app.project, &app.shutdown).await.map_err(Failure::broken)?;
        self.done = true;
        Ok(())
    }
}
