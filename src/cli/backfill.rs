//! `mendloop backfill`.

use mendloop_state::Timestamp;
use serde_json::json;

use super::{Exit, Result, Ui, ui};
use crate::app::moment::time;

/// Run a schedule's past ticks, in order and each once; without a server, it drives them
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop backfill nightly --from 2027-03-01 --to 2027-03-08")]
pub(super) struct Args {
    name: String,
    /// The first time that counts; in UTC, unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Timestamp,
    /// The first that does not
    #[arg(long, value_name = "TIME", value_parser = time)]
    to: Timestamp,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        let ticks = app.backfill(&self.name, self.from, self.to).await?.ticks;
        let server = app.engine.server().await?;
        ui.name_runs();
        let runs =
            if server.is_some() { Vec::new() } else { app.drive_backfill(&self.name).await? };
        let is_left = app.engine.backfills().await?.contains(&self.name);
        ui.result(&json!({"ticks": ticks, "runs": runs}), || {
            let tick = |run: &mendloop_engine::RunView| run.tick.map(Timestamp::to_second).unwrap_or_default();
            let lines = runs.iter().map(|run| format!("{}: {}", tick(run), ui::run::standing(run)));
            lines.chain([match &server {
                Some(server) if is_left => format!("Ticks to run: {}. The server ({server}) runs them in order.", ticks.len()),
                None if is_left => "Some ticks are left. The same command goes on with them, and so does a server.".into(),
                _ if runs.is_empty() => "No tick in that range is without a run.".into(),
                _ => String::new(),
            }]).collect()
        })?;
        let stopped = app.shutdown.is_cancelled().then_some(Exit::Interrupted);
        Ok(Exit::worst(runs.iter().map(|run| ui::exit_of(&app, run)).chain(stopped)))
    }
}
