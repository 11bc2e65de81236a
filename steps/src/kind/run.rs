//! `run`: starts a program in the project's folder. It is at-least-once: after a crash it runs
//! again, with the same `MENDLOOP_STEP_KEY`.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_state::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Project;
use crate::bench::Bench;
use crate::error::Result;
use crate::process::{self, Process};

const MAX_JSON_DEPTH: usize = 64;

pub(super) struct Run(pub(super) Arc<Project>);

/// The engine makes these from the step's `run` and `env`.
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
}

#[async_trait]
impl Step for Run {
    type Settings = Settings;
    const NAME: &'static str = "run";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let mut process = Process::new(&settings.argv, &self.0.root);
        process.command.envs(&settings.env).envs(process::step_variables(context));
        let finished = process.run(&Bench::of_step(&self.0, context)).await?;
        // Later steps consume these, so they lose configured secrets and nothing else.
        let [stdout, stderr] = [&finished.stdout, &finished.stderr]
            .map(|stream| self.0.redactor.redact_configured(&stream.text()).into_owned());
        let json = serde_json::from_str(stdout.trim_start_matches('\u{feff}'))
            .ok()
            .filter(|json| !Json::deeper_than(json, MAX_JSON_DEPTH));
        let truncated = finished.stdout.whole().is_none() || finished.stderr.whole().is_none();
        let output = serde_json::to_value(Output {
            code: finished.exit.0,
            stdout,
            stderr,
            json,
            truncated,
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
