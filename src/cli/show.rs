//! `mendloop show`.

use super::{Exit, Result, Ui, ui};
use crate::app::runs::CostedRun;

/// Show a run's steps and where it stands; --json adds each step's output
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop show 3fa9")]
pub(super) struct Args {
    run: String,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.app().await?;
        let shown = app.show(&app.load(&self.run).await?).await?;
        let CostedRun { view: run, usage } = &shown.run;
        let id = &run.summary.id;
        ui.result(&shown.run, || {
            let used = (usage.calls > 0).then(|| format!("The agent used {usage}.\n"));
            let note = shown
                .is_abandoned
                .then(|| format!("Its process is gone. Next: `mendloop resume {id}`."));
            format!(
                "{}\n\n{}{}{}",
                ui::run::steps(run),
                used.unwrap_or_default(),
                ui::run::standing(run),
                note.unwrap_or_default()
            )
        })?;
        Ok(Exit::Done)
    }
}
