//! `run`: starts a program in the project's folder. It is at-least-once: after a crash it runs
//! again, with the same `MENDLOOP_STEP_KEY`.

pub(super) mod env_file;
pub(crate) mod shell;

use std::io::Read;
use std::os::unix::fs::DirBuilderExt;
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
/// Linux's limit for one variable or argument.
const MAX_VALUE_BYTES: usize = 128 << 10;

pub(super) struct Run(pub(super) Arc<Project>);

/// Runs a command, in the project's root by default. It has the step's `run` and `env` in place of `uses` and
/// `with`. The output is `{code, stdout, stderr, json, truncated}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    argv: Vec<String>,
    env: std::collections::BTreeMap<String, String>,
    /// Set for a script, which is the last of `argv`.
    shell: Option<Vec<String>>,
    cwd: Option<String>,
    exit_codes: Option<ExitCodes>,
    #[serde(default)]
    env_file: env_file::EnvFile,
}

#[derive(Deserialize, JsonSchema)]
struct ExitCodes {
    ok: Vec<i32>,
    skip: Vec<i32>,
}

impl Settings {
    /// The system would only say that the argument list is too long.
    fn check_sizes(&self) -> Result<()> {
        let variables = self
            .env
            .iter()
            .map(|(name, value)| (format!("the variable {name}"), name.len() + 1 + value.len()));
        let arguments = (0..).zip(&self.argv).filter(|_| self.shell.is_none());
        let mut sizes = variables
            .chain(arguments.map(|(n, word): (usize, _)| (format!("`run[{n}]`"), word.len())));
        sizes.find(|(_, size)| *size >= MAX_VALUE_BYTES).map_or(Ok(()), |(what, size)| {
            Err(StepError::fatal(format!(
                "{what} has {} KiB, and the system's limit is 128 KiB; have the step that makes it write a file in $MENDLOOP_RUN_DIR, and read that",
                size >> 10
            )))
        })
    }

    fn folder(&self, root: &Path) -> std::path::PathBuf {
        let cwd = Path::new(self.cwd.as_deref().unwrap_or_default());
        let in_home =
            cwd.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| root.join(cwd)).components().collect()
    }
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
        settings.check_sizes()?;
        let (from_files, secrets) = settings.env_file.read(&self.0.root)?;
        let project = self.0.hiding(&[context.secrets(), &secrets].concat());
        let account = context.log().with_extension("failure");
        let script = context.log().with_extension("script");
        let argv = match (&settings.shell, settings.argv.last()) {
            (Some(shell), Some(text)) => shell::command(text, shell, &script)?,
            _ => settings.argv.clone(),
        };
        let own = context.run_folder();
        if let Some(own) = &own {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(own).at(own)?;
        }
        let mut process = Process::new(&argv, &settings.folder(&project.root));
        process
            .command
            .env_remove("MENDLOOP_TOKEN")
            .envs(from_files)
            .envs(&settings.env)
            .envs(own.map(|own| ("MENDLOOP_RUN_DIR", own)))
            .envs(process::step_variables(context))
            .env("MENDLOOP_FAILURE", &account);
        let finished = process.run(&StepEnv::of_step(&project, context)).await;
        if argv.last().is_some_and(|last| Path::new(last) == script) {
            if_exists(std::fs::remove_file(&script)).at(&script)?;
        }
        let finished = finished?;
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
        let usual = ExitCodes { ok: vec![0], skip: Vec::new() };
        let codes = settings.exit_codes.unwrap_or(usual);
        match finished.exit.0.filter(|_| finished.unstarted.is_none()) {
            Some(code) if codes.ok.contains(&code) => return Ok(Conclusion::Done(output)),
            Some(code) if codes.skip.contains(&code) => return Ok(Conclusion::Skip),
            _ => {}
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
