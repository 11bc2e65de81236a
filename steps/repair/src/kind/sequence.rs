//! `sequence`: finds the run of commands that keeps recurring in a history. It runs none of them.

use std::io::Read;
use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_signals::REDACTED;
use mendloop_steps::Project;
use mendloop_steps::error::{Blame, Result, blocking};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::routine;

const MAX_BYTES: u64 = 16 << 20;

pub(super) struct Sequence(pub(super) Arc<Project>);

/// Finds the run of 2 to 12 commands that recurs most in a history. A command that holds a secret
/// is never part of one. The output is `{read, routine}`: how many commands there were, and none
/// or `{id, times, commands, parameters, shares_shell, lines}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// A bash, zsh or fish history, or JSON lines with a `command` or an `action`; up to 16 MiB.
    path: String,
    /// How often it must recur.
    times: usize,
    /// Commands that only look around, such as `ls` or `git status`.
    #[serde(default)]
    ignore: Vec<String>,
}

#[async_trait]
impl Step for Sequence {
    type Settings = Settings;
    const NAME: &'static str = "sequence";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, _: &Context) -> Result<Conclusion> {
        let project = Arc::clone(&self.0);
        blocking(move || {
            let path = project.root.join(&settings.path);
            let mut bytes = Vec::new();
            std::fs::File::open(&path)
                .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
                .at(&path)?;
            if bytes.len() as u64 > MAX_BYTES {
                let path = path.display();
                return Err(StepError::fatal(format!(
                    "{path} is over the limit of 16 MiB; give its tail"
                )));
            }
            // zsh writes bytes that are not UTF-8, and a command with one could not be run again.
            let commands = routine::commands(&String::from_utf8_lossy(&bytes));
            let barrier = |text: &str| {
                text.contains(char::REPLACEMENT_CHARACTER)
                    || project.redactor.redact(text).contains(REDACTED)
            };
            let routine =
                routine::find(&commands, settings.times.max(2), &settings.ignore, barrier);
            Ok(Conclusion::Done(json!({"read": commands.len(), "routine": routine})))
        })
        .await
    }
}
