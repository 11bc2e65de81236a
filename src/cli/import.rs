//! `mendloop import`.

use std::path::PathBuf;

use super::{Exit, Result, Ui};
use crate::app::backup;

/// Fill an empty store from an export
#[derive(clap::Args)]
#[command(
    after_help = "Example: MENDLOOP_STORE=postgres://db/mendloop mendloop import backup.jsonl"
)]
pub(super) struct Args {
    /// What `mendloop export` wrote [default: stdin]
    #[arg(default_value = "-", hide_default_value = true)]
    file: PathBuf,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let tally = backup::import(&self.file).await?;
        ui.result(&tally, || format!("Imported ({tally})."))
    }
}
