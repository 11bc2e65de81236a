//! `mendloop doctor`.

use crate::failure::{Exit, Failure, Result};
use crate::ui::Ui;

/// Check the set-up
#[derive(clap::Args)]
#[command(hide = true)]
pub(crate) struct Args {}

impl Args {
    pub(super) async fn run(self, _: &Ui) -> Result<Exit> {
        Err(Failure::broken("`doctor` is not implemented"))
    }
}
