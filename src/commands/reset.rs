//! `mendloop reset`.

use crate::failure::{Exit, Failure, Result};
use crate::ui::Ui;

/// Close and delete what mendloop has published
#[derive(clap::Args)]
#[command(hide = true)]
pub(crate) struct Args {}

impl Args {
    pub(super) async fn run(self, _: &Ui) -> Result<Exit> {
        Err(Failure::broken("`reset` is not implemented"))
    }
}
