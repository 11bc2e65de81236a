//! `mendloop pause` and `mendloop cancel`.

use mendloop_engine::Request;

use super::{Exit, Result, Ui};
use crate::app::inbox::awaits_merge;
use crate::app::pull_requests::Opened;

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
        let before = app.view(&run).await?;
        app.steer(&run, Request::Cancel, None).await?;
        if before.cancelling {
            ui.say("It was being cancelled already, so its `always` steps are ended too.");
        }
        if let Some(Opened { number, branch, .. }) =
            Opened::by(&before).filter(|_| awaits_merge(&before.summary))
        {
            ui.say(format!("Pull request #{number} stays open, with its branch {branch}. mendloop no longer follows it: merge or close it yourself."));
        }
        ui.report(&app, &app.drive(&run, &app.how()).await?).map(|_| Exit::Done)
    }
}
