//! `mendloop graph`.

use super::{Exit, Result, Ui};
use crate::app::catalog::Catalog;

/// Draw a workflow's steps
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop graph repair --format mermaid")]
pub(super) struct Args {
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
        let workflow = Catalog::here()?.find(&self.workflow)?;
        let is_mermaid = self.mermaid || self.format == Format::Mermaid;
        ui.result(&serde_json::json!({"name": workflow.name(), "steps": workflow.nodes()}), || {
            if is_mermaid { workflow.to_mermaid() } else { workflow.to_text() }
        })
    }
}
