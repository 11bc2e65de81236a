//! `mendloop pause` and `mendloop cancel`.

use mendloop_engine::Request;

use super::{Exit, Result, Ui};

#[derive(clap::Args)]
pub(super) struct Args {
    run: String,
}

impl Args {
    pub(super) async fn pause(self, ui: &Ui) -> Result<Exit> {
        let app = ui.app().await?;
        let run = app.steer(&app.find_run(&self.run).await?, Request::Pause, None).await?;
        ui.say("The run will start no more steps.");
        ui.report(&app, &run.view()).map(|_| Exit::Done)
    }

    pub(super) async fn cancel(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        let run = app.find_run(&self.run).await?;
        app.steer(&run, Request::Cancel, None).await?;
        ui.report(&app, &app.drive(&run, &app.how()).await?).map(|_| Exit::Done)
    }
}
