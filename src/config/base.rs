//! The configuration for work on a pull request. If the folder has anything but the base checked out, it is read
//! from the base's commit: a pull request could otherwise name the host that gets the token.

use std::path::Path;

use mendloop_adapters::git::{self, BaseFiles};
use mendloop_steps::Project;

use super::{Config, FILE, current_folder, read, workflows};
use crate::failure::{Failure, Result};

impl Config {
    /// With nothing from the folder's own files.
    pub(crate) fn only(settings: &toml::Table) -> Result<Self> {
        let here = current_folder()?;
        let root = Project::find_root(&here);
        git::admit(root)?;
        Self::written(root, &root.join(".git"), FILE, &settings.to_string())
    }

    /// `base` is a revision, and by default the repository's main branch. `defaults` fills in what is not set.
    pub(crate) fn of_base(base: Option<&str>, defaults: toml::Table) -> Result<Self> {
        let here = current_folder()?;
        let root = Project::find_root(&here);
        git::admit(root)?;
        let copy = BaseFiles::unless_checked_out(root, base, &[FILE, workflows::FOLDER])?;
        let files = copy.as_ref().map_or(root, |copy| &copy.folder);
        let is_user_s = copy.as_ref().is_some_and(|copy| !copy.is_tracked(FILE));
        let (name, mut text) = read(if is_user_s { root } else { files })?;
        if let Some(path) =
            copy.iter().flat_map(|copy| &copy.changed).find(|path| names(&text, path))
        {
            return Err(Failure::input(
                format!("the configuration names {path}, which is not here as the base has it"),
                "check the base out, and run this again",
            ));
        }
        if !defaults.is_empty() {
            text =
                with_defaults(mendloop_engine::Problem::parse(&name, &text)?, defaults).to_string();
        }
        let mut config = Self::written(root, files, &name, &text)?;
        config.store.heed_environment();
        Ok(config)
    }
}

/// Whether a file is a whole word of the configuration, as an agent's script is.
fn names(text: &str, path: &str) -> bool {
    let mut lines = text.lines().filter(|line| line.contains("command"));
    lines.any(|line| {
        line.split(['"', '\''])
            .any(|word| Path::new(word.trim_start_matches("./")) == Path::new(path))
    })
}

fn with_defaults(mut own: toml::Table, defaults: toml::Table) -> toml::Table {
    for (name, default) in defaults {
        match (own.remove(&name), default) {
            (Some(toml::Value::Table(set)), toml::Value::Table(default)) => {
                own.insert(name, with_defaults(set, default).into())
            }
            (set, default) => own.insert(name, set.unwrap_or(default)),
        };
    }
    own
}
