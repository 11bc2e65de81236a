//! `mendloop retry`.

use mendloop_engine::Request;

use super::{Exit, Result, Ui};

/// Run again what did not pass, or everything from a step on
#[derive(clap::Args)]
#[command(
    after_help = "Example: mendloop retry 3fa9 --from action --note 'keep the old name as an alias'"
)]
pub(super) struct Args {
    run: String,
    /// Void this step and all that follows it, approvals included
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    /// Guidance for the agent; work that was rejected, unproven or closed is then done afresh
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Take up the workflow's file as it is now; steps that passed keep their results
    #[arg(long)]
    latest: bool,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        let run = app.find_run(&self.run).await?;
        let request = Request::Retry { from: self.from, note: self.note };
        if self.latest {
            app.retry_latest(&run, request, None).await?;
        } else if app.is_outdated(&app.steer(&run, request, None).await?) {
            ui.say(format!("Its file has changed since, and it keeps the old version. `mendloop retry {run} --latest` takes up the new one."));
        }
        ui.report(&app, &app.drive_on(&run).await?)
    }
}
