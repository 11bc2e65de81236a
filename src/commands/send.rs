//! `mendloop send`.

use mendloop_engine::{Request, Run};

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
        app.refuse_secret_in("the event", &serde_json::json!([self.event, data]))?;
        let listeners =
            |run: &Run| run.view().waits.iter().filter(|wait| wait.what == "event").count();
        let before = listeners(&app.engine.load(&id).await?);
        let run =
            app.engine.request(&id, &Request::Send { event: self.event.clone(), data }).await?;
        if listeners(&run) == before {
            ui.say(format!(
                "No step waits for `{}` now. It is kept for one that does.",
                self.event
            ));
        }
        app.report(&if self.no_wait { run.view() } else { app.drive_on(&id).await? })
    }
}
