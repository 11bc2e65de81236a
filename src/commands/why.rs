//! `mendloop why`.

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::{self, Ui};

/// Explain how an incident was grouped, and what every gate said of it
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop why 7c1e")]
pub(crate) struct Args {
    /// An incident's id or its start, a fingerprint, or the id of one of its runs
    id: String,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?;
        let why = app.intake().why(&app.intake().find(&self.id).await?).await?;
        ui.result(&why, || ui::incident::explain(&why))?;
        Ok(Exit::Done)
    }
}
