//! `mendloop pause` and `mendloop cancel`.

use mendloop_engine::Request;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Args {
    run: String,
}

impl Args {
    pub(super) async fn pause(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?;
        let run = app.engine.request(&app.engine.find(&self.run).await?, &Request::Pause).await?;
        ui.say("The run will start no more steps.");
        app.report(&run.view()).map(|_| Exit::Done)
    }

    pub(super) async fn cancel(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?.catch_signals()?;
        let run = app.engine.find(&self.run).await?;
        app.engine.request(&run, &Request::Cancel).await?;
        app.report(&app.drive(&run, &app.how()).await?).map(|_| Exit::Done)
    }
}
