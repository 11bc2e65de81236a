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

use crate::memory::Question;
use crate::routine::{self, Routine, Routines};

const MAX_ROUTINES: usize = 50;
const MAX_BYTES: u64 = 16 << 20;

pub(super) struct Sequence(pub(super) Arc<Project>);

/// Finds the run of 2 to 12 commands in a history that would save the most typing. A command that
/// holds a secret is never part of one. The output has `read` (how many commands there were),
/// `passed` (each `run`, `outcome` and `reason` for which a better one was passed over) and `routine`:
/// none, or `{id, times, saved, commands, parameters, shares_shell, lines}`.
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
    /// A routine is passed over if a lesson with the fingerprint `routine-ID` has one of these outcomes.
    #[serde(default)]
    pass_over: Vec<String>,
}

#[async_trait]
impl Step for Sequence {
    type Settings = Settings;
    const NAME: &'static str = "sequence";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let project = Arc::clone(&self.0);
        let pass_over = settings.pass_over.clone();
        let finding = blocking(move || {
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
            let routines =
                Routines::find(&commands, settings.times.max(2), &settings.ignore, barrier);
            let wanted = if settings.pass_over.is_empty() { 1 } else { MAX_ROUTINES };
            Ok((commands.len(), routines.take(wanted).collect::<Vec<Routine>>()))
        });
        let (read, routines) = finding.await?;
        let mut passed = Vec::new();
        for routine in routines {
            let fingerprint = format!("routine-{}", routine.id);
            let question = Question {
                run: context.run(),
                fingerprint: Some(&fingerprint),
                text: "",
                base: None,
            };
            let lessons = question.earlier(context.store()).await?;
            match lessons.iter().find(|lesson| pass_over.contains(&lesson.outcome)) {
                Some(it) => {
                    passed.push(json!({"run": it.run, "outcome": it.outcome, "reason": it.reason}))
                }
                None => {
                    return Ok(Conclusion::Done(
                        json!({"read": read, "passed": passed, "routine": routine}),
                    ));
                }
            }
        }
        Ok(Conclusion::Done(json!({"read": read, "passed": passed, "routine": null})))
    }
}
