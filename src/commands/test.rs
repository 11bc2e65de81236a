//! `mendloop test`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mendloop_engine::Problem;
use mendloop_state::{LocalStore, Store};
use serde::Serialize;

use crate::cases::Cases;
use crate::catalog::{BUILT_IN, Catalog, is_toml, toml_files};
use crate::config::Config;
use crate::failure::{Exit, Failure, Result};
use crate::ui::Ui;

/// Try workflows against their test cases, with no model and no outside effect
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop test request")]
pub(crate) struct Args {
    /// Files of cases, or workflows' names [default: every file in workflows/tests/]
    #[arg(value_name = "FILE|NAME")]
    files: Vec<String>,
}

#[derive(Serialize)]
struct Verdict {
    workflow: String,
    case: String,
    passed: bool,
    faults: Vec<String>,
}

/// The file that an argument means, and its text. A project's cases replace the built-in ones.
fn read(folder: &Path, wanted: &str) -> Result<(PathBuf, String)> {
    let mut path = PathBuf::from(wanted);
    // `workflows/NAME.toml` is the workflow itself, as `check` and `run` take it.
    let parent = path.canonicalize().ok().and_then(|real| Some(real.parent()?.to_owned()));
    if let Some(name) = path.file_stem().filter(|_| parent.as_deref() == folder.parent()) {
        return read(folder, &name.to_string_lossy());
    }
    if !is_toml(&path) {
        path = folder.join(format!("{wanted}.toml"));
        let built_in = BUILT_IN.get_file(format!("tests/{wanted}.toml"));
        match built_in.and_then(|file| file.contents_utf8()) {
            _ if path.exists() => {}
            Some(text) => return Ok((path, text.to_owned())),
            None => {
                let hint = format!("write them in {}", path.display());
                return Err(Failure::input(format!("`{wanted}` has no test cases"), hint));
            }
        }
    }
    let text = Problem::read(&path)?;
    Ok((path, text))
}

impl Args {
    pub(super) async fn run(mut self, ui: &Ui) -> Result<Exit> {
        let project = Config::here()?.project;
        let (catalog, kinds) = (Catalog::new(&project), mendloop_steps::kinds(&project));
        let folder = project.root().join("workflows/tests");
        if self.files.is_empty() {
            self.files.extend(toml_files(&folder).iter().map(|path| path.display().to_string()));
        }
        let scratch = tempfile::tempdir().map_err(Failure::broken)?;
        let store: Arc<dyn Store> =
            Arc::new(LocalStore::open(&scratch.path().join("store")).await?);

        let mut verdicts = Vec::new();
        for wanted in &self.files {
            let (path, text) = read(&folder, wanted)?;
            let file = path.display().to_string();
            let Cases { workflow, cases, .. } = Cases::parse(&file, &text)?;
            let name = workflow
                .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
            let workflow = match is_toml(Path::new(&name)) {
                true => catalog.load(&path.with_file_name("").join(name))?,
                false => catalog.find(&name)?,
            };
            for case in cases {
                let place = |failure: Failure| Failure {
                    cause: format!("{file}: in the case `{}`: {}", case.name, failure.cause),
                    ..failure
                };
                case.check(&workflow).map_err(place)?;
                let faults = case
                    .run(&workflow, &kinds, &store, &scratch.path().join("spool"))
                    .await
                    .map_err(place)?;
                verdicts.push(Verdict {
                    workflow: workflow.name().into(),
                    case: case.name,
                    passed: faults.is_empty(),
                    faults,
                });
            }
        }
        if verdicts.is_empty() {
            return Err(Failure::input(
                "there are no test cases",
                "`mendloop new NAME` writes a workflow and its cases",
            ));
        }

        let failed = verdicts.iter().filter(|verdict| !verdict.passed).count();
        let line = |Verdict { workflow, case, passed, faults }: &Verdict| {
            let faults: String = faults.iter().map(|fault| format!("        {fault}\n")).collect();
            format!("{:8}{workflow}: {case}\n{faults}", if *passed { "ok" } else { "FAILED" })
        };
        let lines: String = verdicts.iter().map(line).collect();
        ui.result(&verdicts, || {
            format!("{lines}{} passed, {failed} failed.", verdicts.len() - failed)
        })?;
        Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
    }
}
