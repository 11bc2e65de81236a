//! `mendloop retry`.

use mendloop_engine::Request;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::Ui;

/// Run again what did not pass, or everything from a step on
#[derive(clap::Args)]
#[command(
    after_help = "Example: mendloop retry 3fa9 --from action --note 'keep the old name as an alias'"
)]
pub(crate) struct Args {
    run: String,
    /// Void this step and all that follows it, approvals included
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    /// Guidance for the agent
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?.catch_signals()?;
        let run = app.engine.find(&self.run).await?;
        let note = app.note(self.note);
        app.engine.request(&run, &Request::Retry { from: self.from, note }).await?;
        app.report(&app.drive_on(&run).await?)
    }
}
