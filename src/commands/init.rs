//! `mendloop init`.

use std::io::{ErrorKind, Write};

use mendloop_steps::Project;

use crate::config;
use crate::failure::{Exit, Failure, Result};
use crate::ui::Ui;

/// Write a commented mendloop.toml, unless there is one
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop init")]
pub(crate) struct Args {}

impl Args {
    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let path = Project::find_root(&config::current_folder()?).join(config::FILE);
        let text = include_str!("init.toml");
        let created = match std::fs::File::create_new(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
        {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => false,
            written => written.map(|()| true).map_err(Failure::at(&path))?,
        };
        let file = path.display().to_string();
        ui.result(&serde_json::json!({"file": file, "created": created}), || match created {
            true => format!("Wrote {file}. Set `check` in it, then run `mendloop fix -- COMMAND`."),
            false => format!("{file} exists, and was left as it is."),
        })?;
        Ok(Exit::Done)
    }
}
