//! `mendloop export`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mendloop_state::TransferError;

use super::{Exit, Result, Ui};
use crate::app::{App, backup};

/// Write the whole store as JSON lines, as it stands at one moment
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop export backup.jsonl")]
pub(super) struct Args {
    /// Where to [default: stdout]
    file: Option<PathBuf>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        // Dropped in good order, it removes its unfinished file.
        app.shutdown
            .run_until_cancelled(self.export(ui, &app))
            .await
            .unwrap_or(Ok(Exit::Interrupted))
    }

    async fn export(self, ui: &Ui, app: &App) -> Result<Exit> {
        match self.file.filter(|file| file != Path::new("-")) {
            Some(file) => {
                let tally = backup::export_to_file(app, &file).await?;
                ui.result(&tally, || format!("Exported to {} ({tally}).", file.display()))?;
            }
            None => match backup::export(app, tokio::io::stdout()).await {
                Err(TransferError::Unsent(cause)) if cause.kind() == ErrorKind::BrokenPipe => {}
                exported => ui.say(format!("Exported ({}).", exported?)),
            },
        }
        Ok(Exit::Done)
    }
}
