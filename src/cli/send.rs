//! `mendloop send`.

use mendloop_engine::{Request, Run};

use super::{Exit, Result, Ui};

/// Deliver an event to a run's `wait` step, and drive the run on
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop send 3fa9 deployed --data '{\"version\": \"1.4\"}'")]
pub(super) struct Args {
    run: String,
    event: String,
    /// JSON that the step gives as its `data`
    #[arg(long, value_name = "JSON", value_parser = |text: &str| text.parse::<serde_json::Value>())]
    data: Option<serde_json::Value>,
    /// Record the event and do not drive the run
    #[arg(long)]
    no_wait: bool,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        let id = app.find_run(&self.run).await?;
        let data = self.data.unwrap_or_default();

        let listeners =
            |run: &Run| run.view().waits.iter().filter(|wait| wait.what == "event").count();
        let before = listeners(&app.engine.load(&id).await?);
        let run = app.steer(&id, Request::Send { event: self.event.clone(), data }, None).await?;
        if listeners(&run) == before {
            ui.say(format!(
                "No step waits for `{}` now. It is kept for one that does.",
                self.event
            ));
        }
        ui.report(&app, &if self.no_wait { run.view() } else { app.drive_on(&id).await? })
    }
}
