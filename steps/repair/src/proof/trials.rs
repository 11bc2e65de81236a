//! Runs commands on fresh checkouts, and writes the receipt.

use std::time::Duration;

use mendloop_adapters::agent;
use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::git::short;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::repo::RepoSettings;
use mendloop_adapters::target::Target;
use mendloop_steps::error::Result;
use mendloop_steps::process::{self, Finished};

use super::Trial;

/// A command and the folder that it runs in.
pub(super) type Line<'a> = (&'a [String], &'a str);

/// How a command ended, or how `repo.setup` did if that failed.
pub(super) struct Ran {
    pub(super) is_setup: bool,
    /// The same in words.
    pub(super) why: String,
    pub(super) finished: Finished,
}

impl Ran {
    pub(super) fn passed(&self) -> bool {
        self.finished.exit.passed()
    }
}

pub(super) struct Trials<'a> {
    pub(super) mirror: &'a Mirror<'a>,
    pub(super) target: &'a Target,
    pub(super) receipt: Vec<Trial>,
}

/// A fresh checkout, and what the receipt calls it.
pub(super) struct Site<'a> {
    checkout: Checkout<'a>,
    on: String,
    commit: String,
    is_set_up: bool,
}

impl Site<'_> {
    fn place(&self) -> String {
        format!("{} ({})", self.on, short(&self.commit))
    }

    /// Undoes what the last command left behind, so that the next cannot trip over it.
    async fn reset(&mut self) -> Result<()> {
        self.is_set_up = false;
        self.checkout.switch(&self.commit).await
    }
}

impl<'a> Trials<'a> {
    pub(super) async fn site(&self, on: &str, commit: &str) -> Result<Site<'a>> {
        self.mirror.env.say(format!("Verifying on {on} ({}).", short(commit)));
        agent::require_sandbox(self.mirror.env.project)?;
        let checkout = Checkout::patched(self.mirror, self.target, commit).await?;
        Ok(Site { checkout, on: on.to_owned(), commit: commit.to_owned(), is_set_up: false })
    }

    /// Runs one command on a fresh checkout.
    pub(super) async fn once(&mut self, on: &str, commit: &str, line: Line<'_>) -> Result<Ran> {
        let mut site = self.site(on, commit).await?;
        self.run(&mut site, line).await
    }

    pub(super) async fn run(&mut self, site: &mut Site<'_>, line: Line<'_>) -> Result<Ran> {
        if let Some(setup) = &self.mirror.env.project.settings::<RepoSettings>().setup
            && !std::mem::replace(&mut site.is_set_up, true)
        {
            let finished = site.checkout.run_setup(setup, &site.place()).await?;
            let ran = self.record(site, &process::script(setup), finished);
            if !ran.passed() {
                return Ok(Ran { is_setup: true, ..ran });
            }
        }
        let finished = site.checkout.run(line.0, line.1, &site.place()).await?;
        Ok(self.record(site, line.0, finished))
    }

    /// Runs a command that has just passed until it has passed `times` in a row, or fails.
    pub(super) async fn repeat(
        &mut self,
        site: &mut Site<'_>,
        line: Line<'_>,
        times: usize,
    ) -> Result<Option<Ran>> {
        let is_long = times > LISTED_PASSES;
        // Dozens of runs share one set-up, as they did when the failure's rate was measured.
        let resets = !is_long || self.mirror.env.project.settings::<RepoSettings>().setup.is_none();
        for passes in 1..times {
            if resets {
                site.reset().await?;
            }
            let ran = self.run(site, line).await?;
            if !ran.passed() {
                let why = format!(
                    "{}, after it had passed {passes} of the {times} times in a row that it must",
                    ran.why
                );
                return Ok(Some(Ran { why, ..ran }));
            }
            if is_long {
                self.fold();
            }
        }
        Ok(None)
    }

    /// Makes one line of the last two, if both are passes of one command on one commit.
    fn fold(&mut self) {
        if let [.., earlier, last] = &mut self.receipt[..]
            && (&earlier.commit, &earlier.command, earlier.code)
                == (&last.commit, &last.command, last.code)
        {
            earlier.times += 1;
            earlier.duration_ms += last.duration_ms;
            earlier.on = format!("{}, {} times in a row", last.on, earlier.times);
            self.receipt.pop();
        }
    }

    fn record(&mut self, site: &Site<'_>, argv: &[String], finished: Finished) -> Ran {
        let command = self.mirror.env.project.redactor.redact(&process::display(argv)).into_owned();
        let mut why = format!("`{command}` ended with {} on {}", finished.exit, site.on);
        if !finished.refusals.is_empty() {
            why += &format!(
                " (the sandbox blocked {}. {})",
                finished.refusals.what(),
                finished.refusals.remedy()
            );
        }
        self.receipt.push(Trial {
            on: site.on.clone(),
            commit: site.commit.clone(),
            command,
            code: finished.exit.0,
            duration_ms: finished.took.as_millis() as u64,
            output_hash: finished.hash.clone(),
            times: 1,
            blocked: finished.refusals.hosts(),
        });
        Ran { is_setup: false, why, finished }
    }
}

/// More passes in a row than this take one line of the receipt.
const LISTED_PASSES: usize = 5;

/// How many passes in a row to ask of a command that is not known to be flaky.
pub(super) fn affordable_passes(took: Duration) -> usize {
    match took.as_secs() {
        0 => LISTED_PASSES,
        1..=120 => 3,
        121..=600 => 2,
        _ => 1,
    }
}
