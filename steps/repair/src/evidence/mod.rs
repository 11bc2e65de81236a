//! Evidence: does the failure show on a fresh checkout, how often, and since which commit?

mod bisect;
mod carry;
mod command_result;
mod dependencies;
mod diagnosis;
mod difference;
mod fault;
mod findings;
mod history;
mod landmarks;
mod likeness;
mod odds;
mod reproduce;
mod revert;
mod search;
mod trials;
mod uncommitted;

use std::time::Duration;

use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::git::short;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::{Context, StepError};
use mendloop_steps::error::Result;
use mendloop_steps::process::{self, Exit, Finished};
use serde::{Deserialize, Serialize};

pub use command_result::CommandResult;
use command_result::suspect_program;
pub(crate) use diagnosis::{Bisection, Reverted, Suspect};
pub(crate) use findings::{Findings, Rate};
pub(crate) use history::is_prose;
pub(crate) use revert::revert;
use uncommitted::Script;
pub use uncommitted::with_reproduction;

/// The `evidence` step's output.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Evidence {
    /// How often the command ran on the base, and how often it failed.
    runs: usize,
    failures: usize,
    /// It failed there as it did for the user, and often enough for a fix to be proven.
    reproduced: bool,
    /// It failed some of the time, or once and never again, with no difference to account for it.
    flaky: bool,
    /// How many passes in a row prove a flaky failure gone.
    passes_needed: Option<usize>,
    /// In the user's checkout.
    seen: Option<CommandResult>,
    /// On the base: a failing run, if there was one.
    base: Option<CommandResult>,
    check: Option<CommandResult>,
    likely_cause: Option<difference::Cause>,
    /// Untracked paths that the checkouts lack.
    left_out: Vec<String>,
    /// The user's own tests, and the scripts that the command names.
    scripts: Vec<Script>,
    bisection: Option<Bisection>,
    /// For a pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<fault::Fault>,
}

/// The step's checkpoint.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Progress {
    /// Of each run on the base, and how long those took together.
    exits: Vec<Exit>,
    took: Duration,
    base: Option<CommandResult>,
    unsteady: likeness::Unsteady,
    /// Nothing in the user's checkout accounts for how the base's runs differ from theirs.
    compared: bool,
    check: Option<CommandResult>,
    bisecting: trials::Record,
}

pub(crate) struct Wanted {
    pub(crate) seen: Option<CommandResult>,
    pub(crate) bisect: bool,
    pub(crate) good: Option<String>,
}

struct Investigation<'a> {
    mirror: &'a Mirror<'a>,
    context: &'a Context,
    target: &'a Target,
    command: &'a [String],
    checkout: Checkout<'a>,
}

pub(crate) async fn gather<'a>(
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    wanted: Wanted,
    context: &'a Context,
) -> Result<Evidence> {
    let mut progress: Progress = context.checkpoint()?.unwrap_or_default();
    let mut evidence = Evidence { seen: wanted.seen, ..Evidence::default() };
    if target.command.is_none() && target.check.is_none() {
        return Ok(evidence);
    }
    let checkout = Checkout::fresh(mirror, target, &target.base).await?;
    let left_out = checkout.left_out().iter().filter(|path| !path.contains("cache"));
    evidence.left_out = left_out.take(10).cloned().collect();
    let command = target.command.as_deref().unwrap_or_default();
    let case = Investigation { mirror, context, target, command, checkout };

    if target.command.is_some() {
        case.reproduce(&mut progress, &mut evidence).await?;
        if let Some(pull) = &target.pull {
            evidence.fault = Some(case.whose_fault(pull, &mut progress, &evidence).await?);
        }
        if !evidence.reproduced
            || evidence.fault.as_ref().is_some_and(|it| it.whose != fault::Whose::PullRequest)
        {
            return Ok(evidence);
        }
        evidence.scripts = uncommitted::scripts(mirror, target).await?;
    }
    case.run_check(&mut progress).await?;
    evidence.check.clone_from(&progress.check);
    let rate = evidence.flaky.then_some(Rate { runs: evidence.runs, failures: evidence.failures });
    let mut findings = Findings { rate, good: None };
    if let Some(failure) = evidence.base.clone().filter(|_| wanted.bisect) {
        case.checkout.follow_moves()?;
        let trials = trials::Trials::new(&case, &mut progress, failure, rate);
        let (bisection, good) = diagnosis::diagnose(trials, wanted.good).await?;
        mirror.env.say(&bisection.finding);
        evidence.bisection = Some(bisection);
        findings.good = good;
    }
    findings.save(context).await?;
    Ok(evidence)
}

impl Investigation<'_> {
    fn place(&self) -> String {
        let tests = if self.target.tests.is_some() { " plus your tests" } else { "" };
        format!("{} ({}){tests}", self.target.branch, short(self.target.head()))
    }

    async fn run_check(&self, progress: &mut Progress) -> Result<()> {
        let Some(check) = self.target.check.as_ref().filter(|_| progress.check.is_none()) else {
            return Ok(());
        };
        let place = self.place();
        self.mirror.env.say(format!("Running the check on {place}."));
        self.reset().await?;
        let finished = self.checkout.run(&process::script(check), "", &place).await?;
        // Otherwise a misspelt check would pass for one that was already red.
        if let Some((program, ask)) = suspect_program(check, finished.exit)
            && !self.checkout.run(&ask, "", &place).await?.exit.passed()
        {
            return Err(StepError::fatal(format!(
                "the check starts with `{program}`, and no such command is on PATH; install it and retry, or correct the check and start a new repair"
            )));
        }
        progress.check = Some(finished.into());
        self.context.save(progress).await
    }

    async fn reset(&self) -> Result<()> {
        self.checkout.switch(&self.target.base).await?;
        self.checkout.must_set_up(&self.place()).await
    }

    async fn run_command(&self, place: &str) -> Result<Finished> {
        self.checkout.run(self.command, &self.target.folder, place).await
    }
}
