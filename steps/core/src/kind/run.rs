//! `run`: starts a program in the project's folder. It is at-least-once: after a crash it runs
//! again, with the same `MENDLOOP_STEP_KEY`.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Blame, Result, if_exists};
use crate::process::{self, Process};
use crate::{Project, StepEnv};

const MAX_ACCOUNT_BYTES: u64 = 256 << 10;

pub(super) struct Run(pub(super) Arc<Project>);

/// Runs a command in the project's root. It has the step's `run` and `env` in place of `uses` and
/// `with`. The output is `{code, stdout, stderr, json, truncated}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    argv: Vec<String>,
    env: std::collections::BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Output {
    code: Option<i32>,
    stdout: String,
    stderr: String,
    json: Option<Value>,
    /// Whether `stdout` or `stderr` is only a head and a tail. The log has the rest.
    truncated: bool,
    /// Which fields that leaves wrong. A template that reads one fails.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cut: Vec<&'static str>,
    /// The signal fields that a failed command wrote to the file `MENDLOOP_FAILURE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Value>,
}

#[async_trait]
impl Step for Run {
    type Settings = Settings;
    const NAME: &'static str = "run";
    const SECRETS: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let project = self.0.hiding(context.secrets());
        let account = context.log().with_extension("failure");
        let mut process = Process::new(&settings.argv, &project.root);
        process
            .command
            .env_remove("MENDLOOP_TOKEN")
            .envs(&settings.env)
            .envs(process::step_variables(context))
            .env("MENDLOOP_FAILURE", &account);
        let finished = process.run(&StepEnv::of_step(&project, context)).await?;
        // The command may have been `git clean`.
        project.link_data()?;
        let failure = read_account(&account, &project)?.filter(|_| !finished.exit.passed());
        // Later steps consume these, so they lose configured secrets and nothing else.
        let [stdout, stderr] = [&finished.stdout, &finished.stderr]
            .map(|stream| project.redactor.redact_configured(&stream.text()).into_owned());
        let json = crate::text::json(&stdout).ok();
        let fields = [
            ("stdout", &finished.stdout),
            ("json", &finished.stdout),
            ("stderr", &finished.stderr),
        ];
        let cut = Vec::from_iter(
            fields.iter().filter(|(_, stream)| stream.whole().is_none()).map(|(name, _)| *name),
        );
        let output = serde_json::to_value(Output {
            code: finished.exit.0,
            stdout,
            stderr,
            json,
            truncated: !cut.is_empty(),
            cut,
            failure,
        })?;
        if finished.exit.passed() {
            return Ok(Conclusion::Done(output));
        }
        let error = finished
            .unstarted
            .clone()
            .unwrap_or_else(|| format!("{}{}", finished.exit, finished.last_words()));
        Err(StepError::new(error).with_output(output))
    }
}

/// Takes away what a command wrote of its own failure. What is no JSON object is kept as text.
fn read_account(path: &Path, project: &Project) -> Result<Option<Value>> {
    let Some(file) = if_exists(std::fs::File::open(path)).at(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.take(MAX_ACCOUNT_BYTES)
        .read_to_end(&mut bytes)
        .and_then(|_| std::fs::remove_file(path))
        .at(path)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut fields = match crate::text::json(&text) {
        Ok(fields) if fields.is_object() => fields,
        _ => {
            serde_json::json!({"validation_errors": ["MENDLOOP_FAILURE must hold one JSON object of up to 256 KiB"], "actual_output": text})
        }
    };
    project.redactor.redact_json(&mut fields);
    Ok(Some(fields))
}
