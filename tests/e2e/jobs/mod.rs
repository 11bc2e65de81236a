//! mendloop as a scheduler of everyday jobs.

mod alerts;
mod commands;
mod examples;
mod scripts;
mod settings;

use serde_json::Value;

use crate::project::*;

/// A project with these files in `workflows/`.
fn jobs(files: &[(&str, &str)]) -> Project {
    let project = Project::plain();
    files.iter().for_each(|(name, text)| project.write(&format!("workflows/{name}.toml"), text));
    project
}

/// A workflow's runs, oldest first.
fn runs_of(project: &Project, name: &str) -> Vec<Value> {
    project
        .json(&format!("runs --workflow {name}"), 0)
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .cloned()
        .collect()
}
