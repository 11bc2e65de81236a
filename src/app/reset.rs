//! Takes back what mendloop has published on the forge. The plan comes first, for a person to see.

use mendloop_adapters::forge::{Leftover, Sweep};
use mendloop_engine::Request;
use mendloop_state::RunId;
use serde::Serialize;

use super::App;
use crate::failure::{Failure, Result};

#[derive(Serialize)]
pub(crate) struct Plan {
    #[serde(flatten)]
    pub sweep: Sweep,
    /// The unfinished runs that published any of it.
    pub runs: Vec<RunId>,
    done: bool,
}

impl Plan {
    pub(crate) async fn new(app: &App) -> Result<Self> {
        let sweep = Sweep::find(&app.project, &app.shutdown).await.map_err(Failure::broken)?;
        let mut runs = Vec::new();
        for summary in app.engine.unfinished().await? {
            let run = app.view(&summary.id).await?;
            let published =
                |ticket: &Leftover| run.steps.iter().any(|step| step.output["url"] == *ticket.url);
            runs.extend(sweep.tickets().any(published).then_some(summary.id));
        }
        Ok(Self { sweep, runs, done: false })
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
                app.say(format!(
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
