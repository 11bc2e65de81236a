//! `mendloop send`.

use mendloop_engine::Request;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::Ui;

/// Deliver an event to a run's `wait` step, and drive the run on
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop send 3fa9 deployed --data '{\"version\": \"1.4\"}'")]
pub(crate) struct Args {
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
        let app = App::here(ui).await?.catch_signals()?;
        let (id, data) = (app.engine.find(&self.run).await?, self.data.unwrap_or_default());
        app.refuse_secret("the event's data", &data.to_string())?;
        let run = app.engine.request(&id, &Request::Send { event: self.event, data }).await?;
        app.report(&if self.no_wait { run.view() } else { app.drive_on(&id).await? })
    }
}
