//! One run of a command, and the run in the user's own folder that a repair starts from.

use mendloop_adapters::repo::RepoSettings;
use mendloop_adapters::target::Target;
use mendloop_engine::StepError;
use mendloop_steps::error::Result;
use mendloop_steps::process::{self, Exit, Finished, Process};
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

const SHOWN_LINES: usize = 5;

/// One run of a command.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CommandResult {
    pub(crate) code: Exit,
    /// Its head and tail, redacted.
    pub(crate) output: String,
}

impl From<Finished> for CommandResult {
    fn from(finished: Finished) -> Self {
        Self { code: finished.exit, output: finished.excerpt }
    }
}

impl CommandResult {
    /// Runs the target's command as the user would: in their checkout and their environment.
    /// Gives `None` if it passes as often as the target repeats it, and an error if it cannot be started.
    pub async fn here(
        project: &Project,
        target: &Target,
        cancel: &CancellationToken,
    ) -> Result<Option<Self>> {
        let env = StepEnv::apart(project, cancel, &|_| ());
        let folder = project.root.join(&target.folder);
        let argv = target.command.as_deref().unwrap_or_default();
        let timeout = Some(project.settings::<RepoSettings>().timeout.0);
        let run = || Process { timeout, ..Process::new(argv, &folder) }.run(&env);
        let mut finished = run().await?;
        for _ in 1..target.repeat.unwrap_or(1) {
            if !finished.exit.passed() {
                break;
            }
            finished = run().await?;
        }
        if let Some(why) = &finished.unstarted {
            return Err(StepError::fatal(why));
        }
        if let [_, flag, script] = argv
            && flag == "-c"
            && let Some((program, ask)) = suspect_program(script, finished.exit)
            && !Process::new(&ask, &folder).run(&env).await?.exit.passed()
        {
            return Err(StepError::fatal(format!(
                "cannot run `{program}`: no such command is on PATH; install it, or give its path"
            )));
        }
        Ok((!finished.exit.passed()).then(|| finished.into()))
    }

    /// The last lines of its output.
    pub fn last_lines(&self) -> impl Iterator<Item = &str> {
        let lines: Vec<&str> = self.output.lines().filter(|line| !line.trim().is_empty()).collect();
        let earlier = lines.len().saturating_sub(SHOWN_LINES);
        lines.into_iter().skip(earlier)
    }

    /// How it ended, in words.
    pub fn ending(&self) -> String {
        self.code.to_string()
    }
}

/// If a script ended with "not found": its first program, and a command that passes if that exists.
///
/// Only a missing first program is the caller's slip. A later one may be the very failure to repair.
pub(super) fn suspect_program(script: &str, exit: Exit) -> Option<(&str, Vec<String>)> {
    let is_name = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let program = script.split_whitespace().next().filter(is_name)?;
    (exit.0 == Some(127)).then(|| (program, process::script(&format!("command -v -- {program}"))))
}
