//! `mendloop gc`.

use mendloop_engine::Period;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::retention::{self, Options};
use crate::ui::Ui;

/// Delete old finished runs, their worktrees, and artifacts that nothing refers to
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop gc --older-than 30d --dry-run")]
pub(crate) struct Args {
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
        let collected = retention::collect(&App::here(ui).await?, &options).await?;
        ui.result(&collected, || collected.to_string())?;
        Ok(Exit::Done)
    }
}
