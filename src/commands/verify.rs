//! `mendloop verify`.

use mendloop_steps::{Repeated, Trial};

use crate::app::App;
use crate::failure::{Exit, Failure, Result};
use crate::ui::{self, Ui};

/// Repeat a repair's proof on fresh checkouts
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop verify 3fa9")]
pub(crate) struct Args {
    run: String,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?.catch_signals()?;
        let id = app.engine.find(&self.run).await?;
        let recorded = app.receipt(&id).await?;
        let repeated =
            recorded.repeat(&app.project, &app.shutdown, &|sentence| ui.say(sentence)).await;
        let repeated = repeated.map_err(Failure::broken)?;
        ui.result(&repeated, || describe(&repeated))?;
        Ok(if repeated.holds { Exit::Done } else { Exit::Failed })
    }
}

fn describe(Repeated { holds, verification, .. }: &Repeated) -> String {
    let row = |trial: &Trial| {
        [
            trial.on.clone(),
            format!("{:.10}", trial.commit),
            trial.code.map_or("timeout".into(), |code| code.to_string()),
            format!("{} ms", trial.duration_ms),
            format!("{:.16}", trial.output_hash),
            trial.command.clone(),
        ]
    };
    let receipt = ui::table(
        ["ON", "COMMIT", "EXIT", "TOOK", "OUTPUT", "COMMAND"],
        verification.receipt.iter().map(row),
    );
    let verdict = match verification.proof {
        Some(proof) if *holds => format!("The proof holds: {proof}."),
        _ => "The proof does not hold.".into(),
    };
    let notes =
        verification.unproven.iter().chain(&verification.concerns).chain(&verification.caveats);
    [receipt, verdict].into_iter().chain(notes.cloned()).collect::<Vec<_>>().join("\n")
}
