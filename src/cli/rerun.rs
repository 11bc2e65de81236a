//! `mendloop rerun`: the failing command of a repair whose failure was a run.

use std::path::PathBuf;

use mendloop_engine::{Start, StepStatus};
use serde_json::{Map, Value, json};

use super::run::pair;
use super::{Exit, Result, Ui};
use crate::app::catalog::Catalog;
use crate::app::rerun::rerun;

/// Run only a workflow's `rerun = true` steps, hold its other effects back, and store nothing
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop rerun workflows/nightly.toml --step export")]
pub(super) struct Args {
    file: PathBuf,
    /// Fail unless this step runs and passes
    #[arg(long, value_name = "STEP")]
    step: Vec<String>,
    /// Set one of the workflow's inputs
    #[arg(long, short, value_name = "K=V", value_parser = pair)]
    input: Vec<(String, String)>,
    /// The outputs of held-back steps, as a JSON object by step
    #[arg(long, value_name = "JSON", value_parser = object)]
    outputs: Option<Map<String, Value>>,
    /// The value of `tick`
    #[arg(long, value_name = "TIME")]
    tick: Option<String>,
}

fn object(text: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(text)
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let inputs = self.input.into_iter().map(|(name, value)| (name, value.into())).collect();
        let start = Start { inputs, trigger: json!({"tick": self.tick}), key: None };
        let outputs = self.outputs.unwrap_or_default();
        let (run, running) =
            rerun(&Catalog::here()?, &self.file, start, &outputs, &self.step).await?;

        let mut lines = Vec::new();
        for step in &run.steps {
            let status = if running.contains(&step.name) {
                step.status.to_string()
            } else {
                "held back".into()
            };
            lines.push(format!("{}: {status}", step.name));
            lines.extend(step.error.clone());
        }
        ui.result(&run, || lines.join("\n"))?;
        let passed = |name: &String| {
            run.steps.iter().any(|step| step.name == *name && step.status == StepStatus::Succeeded)
        };
        Ok(if run.error.is_none() && self.step.iter().all(passed) {
            Exit::Done
        } else {
            Exit::Failed
        })
    }
}
