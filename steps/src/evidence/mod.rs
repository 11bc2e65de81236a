//! Evidence: does the failure show on a fresh checkout, every time, and since which commit?

mod bisect;
mod difference;
mod findings;
mod likeness;
mod revert;
mod search;

use mendloop_engine::{Context, StepError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::bench::Bench;
use crate::checkout::Checkout;
use crate::error::Result;
use crate::git::{Mirror, short};
use crate::process::{self, Exit, Finished, Process};
use crate::{Project, Target};
pub(crate) use bisect::Bisection;
pub(crate) use findings::{Findings, Rate};
pub(crate) use revert::revert;
pub(crate) use search::Reverted;

const REPRODUCTIONS: usize = 3;
const SHOWN_LINES: usize = 5;

/// One run of a command.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Sighting {
    pub(crate) code: Exit,
    /// Its head and tail, redacted.
    pub(crate) output: String,
}

impl From<Finished> for Sighting {
    fn from(finished: Finished) -> Self {
        Self { code: finished.exit, output: finished.excerpt }
    }
}

impl Sighting {
    /// Runs the target's command as the user would: in their checkout and their environment.
    /// Gives `None` if it passes, and an error if it cannot be started.
    pub async fn here(
        project: &Project,
        target: &Target,
        cancel: &CancellationToken,
    ) -> Result<Option<Self>> {
        let (bench, folder) =
            (Bench::apart(project, cancel, &|_| ()), project.root.join(&target.folder));
        let argv = target.command.as_deref().unwrap_or_default();
        let timeout = Some(project.settings.repo.timeout.0);
        let finished = Process { timeout, ..Process::new(argv, &folder) }.run(&bench).await?;
        if let Some(why) = &finished.unstarted {
            return Err(StepError::fatal(why));
        }
        if let [_, flag, script] = argv
            && flag == "-c"
            && let Some((program, ask)) = suspect_program(script, finished.exit)
            && !Process::new(&ask, &folder).run(&bench).await?.exit.passed()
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
fn suspect_program(script: &str, exit: Exit) -> Option<(&str, Vec<String>)> {
    let is_name = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let program = script.split_whitespace().next().filter(is_name)?;
    (exit.0 == Some(127)).then(|| (program, process::script(&format!("command -v -- {program}"))))
}

/// The `evidence` step's output.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Evidence {
    /// How often the command ran on the base, and how often it failed.
    runs: usize,
    failures: usize,
    /// It failed there as it did for the user.
    reproduced: bool,
    /// It failed some of the time, or once and never again, with no difference to account for it.
    flaky: bool,
    /// In the user's checkout.
    seen: Option<Sighting>,
    /// On the base: a failing run, if there was one.
    base: Option<Sighting>,
    check: Option<Sighting>,
    likely_cause: Option<difference::Cause>,
    /// Untracked paths that the checkouts lack.
    left_out: Vec<String>,
    bisection: Option<Bisection>,
}

/// The step's checkpoint.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Progress {
    exits: Vec<Exit>,
    base: Option<Sighting>,
    /// Nothing in the user's checkout accounts for how the base's failure differs from theirs.
    compared: bool,
    check: Option<Sighting>,
    bisecting: bisect::Bisecting,
}

pub(crate) struct Wanted {
    pub(crate) seen: Option<Sighting>,
    pub(crate) bisect: bool,
    pub(crate) good: Option<String>,
}

struct Investigation<'a> {
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    command: &'a [String],
    checkout: Checkout<'a>,
}

pub(crate) async fn gather<'a>(
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    wanted: Wanted,
    context: &Context,
) -> Result<Evidence> {
    let mut progress: Progress = context.checkpoint()?.unwrap_or_default();
    let mut evidence = Evidence { seen: wanted.seen, ..Evidence::default() };
    if target.command.is_none() && target.check.is_none() {
        return Ok(evidence);
    }
    let checkout = Checkout::fresh(mirror, target, &target.base).await?;
    evidence.left_out = checkout
        .left_out()
        .iter()
        .filter(|path| !path.contains("cache"))
        .take(10)
        .cloned()
        .collect();
    let case = Investigation {
        mirror,
        target,
        command: target.command.as_deref().unwrap_or_default(),
        checkout,
    };
    let place = format!("{} ({})", target.branch, short(&target.base));

    if target.command.is_some() {
        case.reproduce(context, &mut progress, &place).await?;
        (evidence.runs, evidence.failures) =
            (progress.exits.len(), progress.exits.iter().filter(|exit| !exit.passed()).count());
        evidence.base.clone_from(&progress.base);
        let (steady, seen) = (
            evidence.failures.is_multiple_of(evidence.runs),
            evidence.seen.as_ref().map(|seen| seen.code),
        );
        let unlike = seen.filter(|seen| steady && !progress.exits.contains(seen));
        if let (Some(seen), Some(base)) = (&evidence.seen, &evidence.base)
            && steady
            && !progress.compared
            && (unlike.is_some() || (seen.code == base.code && !base.resembles(seen)))
        {
            evidence.likely_cause = case.explain(seen, base).await?;
            progress.compared = evidence.likely_cause.is_none();
        }
        let cannot_run =
            unlike.is_some() && progress.exits.iter().all(|exit| exit.is_inconclusive());
        evidence.reproduced =
            evidence.failures == evidence.runs && evidence.likely_cause.is_none() && !cannot_run;
        evidence.flaky = !steady
            || (evidence.failures == 0 && seen.is_some() && evidence.likely_cause.is_none());
        if !evidence.reproduced {
            return Ok(evidence);
        }
    }
    if let Some(check) = target.check.as_ref().filter(|_| progress.check.is_none()) {
        mirror.bench.say(format!("Running the check on {place}."));
        case.reset(&place).await?;
        let finished = case.checkout.run(&process::script(check), "", &place).await?;
        // Otherwise a misspelt check would pass for one that was already red.
        if let Some((program, ask)) = suspect_program(check, finished.exit)
            && !case.checkout.run(&ask, "", &place).await?.exit.passed()
        {
            return Err(StepError::fatal(format!(
                "the check starts with `{program}`, and no such command is on PATH; install it and retry, or correct the check and start a new repair"
            )));
        }
        progress.check = Some(finished.into());
        context.save(&progress).await?;
    }
    evidence.check.clone_from(&progress.check);
    if let Some(failure) = evidence.base.as_ref().filter(|_| wanted.bisect) {
        let bisection = case.bisect(context, &mut progress, failure, wanted.good).await?;
        mirror.bench.say(&bisection.finding);
        evidence.bisection = Some(bisection);
    }
    Ok(evidence)
}

impl Investigation<'_> {
    async fn reproduce(
        &self,
        context: &Context,
        progress: &mut Progress,
        place: &str,
    ) -> Result<()> {
        while progress.exits.len() < REPRODUCTIONS {
            self.mirror.bench.say(format!(
                "Reproducing on {place}, {} of {REPRODUCTIONS}.",
                progress.exits.len() + 1
            ));
            self.reset(place).await?;
            let finished = self.run_command(place).await?;
            progress.exits.push(finished.exit);
            if progress.base.is_none() || !finished.exit.passed() {
                progress.base = Some(finished.into());
            }
            context.save(progress).await?;
        }
        Ok(())
    }

    async fn reset(&self, place: &str) -> Result<()> {
        self.checkout.switch(&self.target.base).await?;
        self.checkout.must_set_up(place).await
    }

    async fn run_command(&self, place: &str) -> Result<Finished> {
        self.checkout.run(self.command, &self.target.folder, place).await
    }
}
