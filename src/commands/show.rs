//! `mendloop show`.

use mendloop_engine::RunView;
use mendloop_state::RunStatus;
use mendloop_steps::agent::{self, Usage};
use serde::Serialize;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::{self, Ui};

/// Show a run's steps and where it stands; --json adds each step's output
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop show 3fa9")]
pub(crate) struct Args {
    run: String,
}

/// A run with what its agents have used.
#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    run: &'a RunView,
    usage: Usage,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?;
        let id = app.engine.find(&self.run).await?;
        let run = app.engine.load(&id).await?.view();
        let abandoned =
            run.summary.status == RunStatus::Running && app.store().holder(&id).await?.is_none();
        let usage = agent::usage(app.store(), &id).await?;
        ui.result(&Shown { run: &run, usage }, || {
            let used = (usage.calls > 0).then(|| format!("The agent used {usage}.\n"));
            let note =
                abandoned.then(|| format!("Its process is gone. Next: `mendloop resume {id}`."));
            format!(
                "{}\n\n{}{}{}",
                ui::run::steps(&run),
                used.unwrap_or_default(),
                ui::run::standing(&run),
                note.unwrap_or_default()
            )
        })?;
        Ok(Exit::Done)
    }
}
