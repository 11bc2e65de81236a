//! `mendloop man`.

use std::path::PathBuf;

use clap::CommandFactory;

use super::{Exit, Failure, Result, Ui};

/// Write a man page for each command
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop man ~/.local/share/man/man1")]
pub(super) struct Args {
    /// Where they go
    folder: PathBuf,
}

impl Args {
    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let Self { folder } = self;
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(super::Cli::command(), &folder))
            .map_err(Failure::at(&folder))?;
        ui.result(&serde_json::json!({"folder": folder}), || {
            format!("The pages are in {}.", folder.display())
        })
    }
}
