//! `mendloop next`.

use crate::failure::{Exit, Failure, Result};
use crate::ui::Ui;

/// Drive the oldest repairs until one pull request has opened
#[derive(clap::Args)]
#[command(hide = true)]
pub(crate) struct Args {}

impl Args {
    pub(super) async fn run(self, _: &Ui) -> Result<Exit> {
        Err(Failure::broken("`next` is not implemented"))
    }
}
