//! `mendloop verify`.

use mendloop_repair::proof::{Repeated, Trial};

use super::{Exit, Failure, Result, Ui, ui};

/// Repeat a repair's proof on fresh checkouts
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop verify 3fa9")]
pub(super) struct Args {
    run: String,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        let id = app.find_run(&self.run).await?;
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
    let hosts =
        verification.receipt.iter().flat_map(|trial| trial.blocked.iter().map(String::as_str));
    let hosts = Vec::from_iter(hosts.collect::<std::collections::BTreeSet<_>>()).join(", ");
    let blocked = (!hosts.is_empty()).then(|| format!("The sandbox blocked {hosts}."));
    [receipt, verdict]
        .into_iter()
        .chain(blocked)
        .chain(notes.cloned())
        .collect::<Vec<_>>()
        .join("\n")
}
