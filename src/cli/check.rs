//! `mendloop check`.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Exit, Result, Ui};
use crate::app::catalog::{Catalog, namesake};

/// Validate workflows and the configuration, and run nothing
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop check workflows/*.toml")]
pub(super) struct Args {
    /// Files or names [default: the project's workflows/]
    #[arg(value_name = "FILE")]
    files: Vec<String>,
}

impl Args {
    pub(super) fn run(mut self, ui: &Ui) -> Result<Exit> {
        let catalog = Catalog::here()?;
        let mut results = Vec::new();
        let mut lines = Vec::new();
        let mut exit = Exit::Done;
        let is_whole = self.files.is_empty();
        let mut names = BTreeSet::new();
        if is_whole {
            self.files.extend(catalog.own_files().iter().map(|path| path.display().to_string()));
            lines.push("The configuration is valid.".to_owned());
        }
        for file in &self.files {
            let found = catalog.find(file).and_then(|workflow| {
                catalog.stranger(&workflow).map_or(Ok(()), Err)?;
                let is_first = names.insert(workflow.name().to_owned()) || !is_whole;
                if is_first { Ok(workflow) } else { Err(namesake(file, workflow.name()).into()) }
            });
            match found {
                Ok(workflow) => {
                    let name = workflow.name();
                    let steps = workflow.step_names().len();
                    lines.push(format!("{file}: `{name}` is valid, with {steps} steps."));
                    results
                        .push(json!({"file": file, "valid": true, "name": name, "steps": steps}));
                }
                Err(failure) => {
                    exit = ui.fail(&failure);
                    results.push(json!({"file": file, "valid": false, "error": failure.cause, "hint": failure.hint}));
                }
            }
        }
        if ui.json || !lines.is_empty() {
            ui.result(&results, || lines.join("\n"))?;
        }
        Ok(exit)
    }
}
