//! `mendloop show`.

use mendloop_state::RunStatus;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::{self, Ui};

/// Show a run's steps and where it stands; --json adds each step's output
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop show 3fa9")]
pub(crate) struct Args {
    run: String,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?;
        let id = app.engine.find(&self.run).await?;
        let run = app.engine.load(&id).await?.view();
        let abandoned =
            run.summary.status == RunStatus::Running && app.store().holder(&id).await?.is_none();
        ui.result(&run, || {
            let note =
                abandoned.then(|| format!("Its process is gone. Next: `mendloop resume {id}`."));
            format!(
                "{}\n\n{}{}",
                ui::run::steps(&run),
                ui::run::standing(&run),
                note.unwrap_or_default()
            )
        })?;
        Ok(Exit::Done)
    }
}
