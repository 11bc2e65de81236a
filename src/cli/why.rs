//! `mendloop why`.

use super::{Exit, Result, Ui, ui};

/// Explain how an incident was grouped, and what every gate said of it
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop why 7c1e")]
pub(super) struct Args {
    /// An incident's id or its start, a fingerprint, or the id of one of its runs
    id: String,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let why = ui.app().await?.why(&self.id).await?;
        ui.result(&why, || ui::incident::explain(&why))
    }
}
