//! `mendloop gc`.

use mendloop_engine::Period;

use super::{Exit, Result, Ui};
use crate::app::retention::{self, Options};

/// Delete old finished runs, their worktrees, and artifacts that nothing refers to
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop gc --older-than 30d --dry-run")]
pub(super) struct Args {
    /// How long ago a run must have ended [default: `retention.runs`, or 90 days]
    #[arg(long, value_name = "PERIOD")]
    older_than: Option<Period>,
    /// Say what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let options = Options { older_than: self.older_than, dry_run: self.dry_run };
        let collected = retention::collect(&ui.app().await?, &options).await?;
        ui.result(&collected, || collected.to_string())
    }
}
