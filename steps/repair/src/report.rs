//! A triage report, and the checks of its meaning that a schema cannot make.

use mendloop_adapters::git::{Git2, Objects};
use mendloop_steps::inside;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const NEW: &str = "new:";

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Report {
    pub(crate) ready: bool,
    pub(crate) summary: String,
    pub(crate) root_cause: String,
    pub(crate) proposed_fix: String,
    pub(crate) pattern: String,
    /// From the repository's root. One to be created is `new:PATH`.
    pub(crate) files: Vec<String>,
    pub(crate) constraints: Vec<String>,
    pub(crate) acceptance: Vec<String>,
    pub(crate) verification: Vec<String>,
    pub(crate) risk: String,
    pub(crate) ambiguities: Vec<String>,
    pub(crate) scopes: Vec<String>,
}

impl Report {
    pub(crate) fn cite(path: &str, is_new: bool) -> String {
        if is_new { format!("{NEW}{path}") } else { path.to_owned() }
    }

    /// The cited files as git spells them.
    pub(crate) fn paths(&self) -> Vec<String> {
        self.files.iter().filter_map(|file| path(file)).collect()
    }

    /// Every way in which the report does not fit the commit that it is about.
    pub(crate) fn mistakes(&self, objects: &Objects, base: &str) -> Git2<Vec<String>> {
        let tree = objects.commit(base)?.tree()?;
        let mistake = |file: &String| match path(file)
            .map(|path| tree.get_path(path.as_ref()).map(|entry| entry.kind()))
        {
            None => Some(format!("{file} is not a path from the repository's root")),
            Some(Ok(Some(git2::ObjectType::Tree))) => {
                Some(format!("{file} is a folder; name its files"))
            }
            Some(Err(_)) if !file.starts_with(NEW) => {
                Some(format!("{file} does not exist; write {NEW}{file} if it is to be created"))
            }
            Some(_) => None,
        };
        Ok(self.files.iter().filter_map(mistake).collect())
    }
}

fn path(file: &str) -> Option<String> {
    inside(file.strip_prefix(NEW).unwrap_or(file).trim())
}
