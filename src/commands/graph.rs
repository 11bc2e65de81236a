//! `mendloop graph`.

use crate::catalog::Catalog;
use crate::config::Config;
use crate::failure::{Exit, Result};
use crate::ui::Ui;

/// Draw a workflow's steps
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop graph repair --format mermaid")]
pub(crate) struct Args {
    #[arg(value_name = "FILE|NAME")]
    workflow: String,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Short for --format mermaid
    #[arg(long, conflicts_with = "format")]
    mermaid: bool,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Mermaid,
}

impl Args {
    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let workflow = Catalog::new(&Config::here()?.project).find(&self.workflow)?;
        let is_mermaid = self.mermaid || self.format == Format::Mermaid;
        ui.result(&workflow.to_json(), || {
            if is_mermaid { workflow.to_mermaid() } else { workflow.to_text() }
        })?;
        Ok(Exit::Done)
    }
}
