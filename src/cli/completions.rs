//! `mendloop completions`.

use std::io::Write;

use clap::CommandFactory;

use super::Exit;
use crate::failure::Result;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(
    after_help = "Example: mendloop completions bash > ~/.local/share/bash-completion/completions/mendloop"
)]
pub(super) struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub(super) fn run(self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "mendloop", &mut script);
        super::ui::written(std::io::stdout().write_all(&script)).map(|()| Exit::Done)
    }
}
