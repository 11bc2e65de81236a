//! Asks of a patch that has passed whether the pass means anything.
//!
//! A run that did not happen takes the proof away. What only looks like a shortcut is a doubt.

use std::sync::Arc;

use mendloop_adapters::git::{Change, Git2, Objects};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_steps::error::Result;
use mendloop_steps::process;

use super::completeness::{has_tally, missing_end, skipped, tests_run};
use super::failure::{Failure, Test};
use super::plan::Plan;
use super::probe::{Probed, probe};
use super::shortcuts::exits::{self, Exit};
use super::shortcuts::{self, Doubt};
use super::trials::{Line, Ran, Trials};
use super::{Verification, support};
use crate::judge::Judge;
use crate::judge::code::mentions;
use crate::judge::edit::{self, Edit};
use crate::judge::paths::file_name;
use crate::judge::sources::{self, Sources};

pub(super) struct Scrutiny<'a> {
    pub(super) mirror: &'a Mirror<'a>,
    pub(super) target: &'a Target,
    pub(super) judge: &'a Arc<Judge>,
    pub(super) plan: &'a Arc<Plan>,
    pub(super) line: Line<'a>,
    /// The commit on which the command failed.
    pub(super) failed: &'a str,
    /// That commit plus what the proof rests on.
    pub(super) judged: &'a str,
    pub(super) result: &'a mut Verification,
}

/// What can be told without running anything.
struct Reading {
    doubts: Vec<Doubt>,
    /// A commit on which the test that failed must fail again.
    probe: Option<String>,
    /// Whether any test is in play, and not only a program.
    has_tests: bool,
    /// Whether those tests look at how a program exits.
    tests_exits: bool,
    /// The lines that have been removed since the last good commit, if one is known.
    gone: Option<String>,
}

/// All that is known of a passing run.
struct Pass<'a> {
    failing: &'a str,
    passing: &'a str,
    /// The output on the last good commit.
    good: Option<String>,
    /// What the probe showed, if there was one.
    can_fail: Option<bool>,
    exits: Vec<Exit<'a>>,
    reading: Reading,
}

impl Pass<'_> {
    fn why_it_is_void(&self) -> Option<String> {
        let is_unprobed = self.can_fail.is_none();
        let has_exit = !self.exits.is_empty();
        // A deletion shortens the output too, and is a doubt.
        let is_unexplained = has_exit || self.reading.doubts.is_empty();
        let is_silent = is_unprobed && self.passing.trim().is_empty();
        let since_good = self.good.as_deref().zip(self.reading.gone.as_deref());
        let missing = since_good.and_then(|(good, gone)| missing_end(good, self.passing, gone));
        let cuts_short =
            |exit: &Exit| exit.is_skip || (is_unprobed && (self.is_loaded(exit) || exit.cuts_off));
        if self.can_fail == Some(false) {
            Some(
                "the command passes even when the test that failed is made wrong on purpose".into(),
            )
        } else if has_tally(self.failing) && !has_tally(self.passing) && (is_unprobed || has_exit) {
            Some("the test runner did not print its closing count, as it did on the base".into())
        } else if tests_run(self.failing) > Some(0)
            && tests_run(self.passing) == Some(0)
            && is_unexplained
        {
            Some("the test runner counts no test that passed".into())
        } else if let Some(line) = missing.filter(|_| is_unexplained && (has_exit || is_silent)) {
            Some(format!("the run lacks what the last good commit's ended with, `{line:.200}`"))
        } else {
            self.exits
                .iter()
                .any(cuts_short)
                .then(|| "the run can end before its work is done".into())
        }
    }

    /// Whether it would end the process of the tests, which do not expect that.
    fn is_loaded(&self, exit: &Exit) -> bool {
        !exit.in_program && !self.reading.tests_exits
    }

    fn doubts(&self) -> impl Iterator<Item = Doubt> {
        let is_unchecked = |exit: &&Exit| {
            exit.cuts_off || exit.is_last || !self.reading.has_tests || self.is_loaded(exit)
        };
        self.exits.iter().filter(is_unchecked).map(doubt).chain(self.reading.doubts.clone())
    }

    /// What the runner's own counts say is missing, where no doubt explains it.
    fn shortfall(&self) -> Option<&'static str> {
        let ran = tests_run(self.passing);
        let skipped_before =
            self.good.as_deref().map(|good| skipped(good).max(skipped(self.failing)));
        if ran.is_some() && ran < tests_run(self.failing) && self.doubts().next().is_none() {
            Some("The passing run counts fewer tests than the failing one did.")
        } else if self.can_fail.is_none()
            && skipped_before.is_some_and(|before| skipped(self.passing) > before)
        {
            Some("The passing run skips more tests than the last good commit's did.")
        } else {
            None
        }
    }
}

impl Scrutiny<'_> {
    pub(super) async fn examine(self, red: &Ran, green: &Ran) -> Result<()> {
        let plan = self.plan;
        self.result.failure = Some(red.finished.excerpt.clone());
        let exits: Vec<Exit> =
            plan.edits.iter().flat_map(|edit| exits::find(edit, &plan.base, self.judge)).collect();
        let reading = self.read(&red.finished.excerpt, !exits.is_empty()).await?;
        let mut trials = Trials { mirror: self.mirror, target: self.target, receipt: Vec::new() };
        let mut can_fail = None;
        if let Some(probe) = &reading.probe {
            let on = "the patch, with the test made wrong on purpose";
            let ran = trials.once(on, probe, self.line).await?;
            can_fail = (!ran.is_setup).then(|| !ran.passed());
        }
        self.result.experiments = trials.receipt;
        let pass = Pass {
            failing: &red.finished.excerpt,
            passing: &green.finished.excerpt,
            good: self.result.findings.good.as_ref().map(|good| good.run.output.clone()),
            can_fail,
            exits,
            reading,
        };
        let may_judge = |edit: &&Edit| support::may_judge(edit, &plan.base, self.judge);
        let is_disarmed = can_fail == Some(false) && pass.exits.is_empty();
        let helpers = plan.edits.iter().filter(|_| is_disarmed).filter(may_judge);
        let helpers: Vec<String> = helpers.map(|edit| edit.path.clone()).collect();
        let redactor = &self.mirror.env.project.redactor;
        if !helpers.is_empty() {
            let names = helpers.join("`, `");
            self.result.concerns.push(format!(
                "With the patch's change to `{names}`, the test passes even when it is made wrong on purpose."
            ));
            self.result.to_review.extend(helpers);
            // No earlier review was of these files.
            self.result.judge_changes.push(self.judged.to_owned());
        } else if let Some(why) = pass.why_it_is_void() {
            let exit = pass.exits.first().map(|exit| format!(". {}", doubt(exit)));
            let exit = exit.unwrap_or_default();
            let why =
                format!("the patch stops the tests from running, or from failing: {why}{exit}");
            self.result.refuse(redactor.redact(&why));
            self.result.raw_output = Some(pass.passing.to_owned());
        } else {
            self.result.doubt(redactor, pass.doubts());
            self.result.caveats.extend(pass.shortfall().map(String::from));
        }
        Ok(())
    }

    async fn read(&self, output: &str, has_exit: bool) -> Result<Reading> {
        let plan = Arc::clone(self.plan);
        let judge = Arc::clone(self.judge);
        let output = output.to_owned();
        let [failed, judged] = [self.failed, self.judged].map(str::to_owned);
        let is_base = self.failed == self.target.base;
        let good = self.result.findings.good.as_ref().map(|good| good.commit.clone());
        let command = process::display(self.line.0);
        let read = self.mirror.objects(move |objects| {
            let with_tests = (!is_base).then(|| Sources::of(objects, &failed)).transpose()?;
            let changed: Vec<&str> = plan.edits.iter().map(|edit| edit.path.as_str()).collect();
            let failure = Failure::read(
                &command,
                &output,
                with_tests.as_ref().unwrap_or(&plan.base),
                &judge,
                &changed,
            );
            // Another machine may have made the good commit.
            let good = good.filter(|good| objects.commit(good).is_ok());
            let since_good = good.map(|good| objects.changes(&good, &failed)).transpose()?;
            let mut restored = Vec::new();
            for change in since_good.iter().flatten().filter(|it| changed.contains(&&*it.path)) {
                let was = objects.text(change.old)?.unwrap_or_default();
                for edit in plan.edits.iter().filter(|edit| edit.path == change.path) {
                    restored.extend(edit.only_goes_back_to(&was)?.then_some(edit.path.as_str()));
                }
            }
            let checks =
                |test: &Test| judge.is_test(&test.path) || support::asserts(&test.path, &test.text);
            let starts_tests = support::starts_tests(&command, &plan.base, &judge);
            let has_tests =
                failure.tests.iter().any(|test| checks(test) && (test.is_named || starts_tests));
            let runs_all = |test: &Test| {
                command.trim_end_matches(['\'', '"']).ends_with(file_name(&test.path))
                    && !command.contains(" -k")
            };
            let probed =
                probe(&failure, |test| checks(test) && (runs_all(test) || (has_exit && has_tests)));
            Ok(Reading {
                doubts: shortcuts::find(&plan.edits, &restored, &failure, &plan.base, has_tests),
                probe: with_probe(objects, &judged, &probed)?,
                has_tests,
                tests_exits: failure.test_lines().any(|line| {
                    ["SystemExit", "returncode", "exit_code", "status"]
                        .iter()
                        .any(|word| mentions(&line.shape, word))
                }),
                gone: since_good.map(|changes| removed_lines(objects, &changes)).transpose()?,
            })
        });
        read.await
    }
}

fn doubt(exit: &Exit) -> Doubt {
    let why = if exit.is_skip {
        "skips a test from the program's source"
    } else {
        "ends the run with success"
    };
    Doubt::at(exit.edit, exit.line, why)
}

/// `commit` with the probed tests. A Rust file keeps the commit's code.
fn with_probe(objects: &Objects, commit: &str, probed: &[Probed]) -> Git2<Option<String>> {
    let tree = objects.commit(commit)?.tree()?;
    let mut changes = Vec::new();
    for Probed { path, text } in probed {
        let Ok(entry) = tree.get_path(path.as_ref()) else { continue };
        let mode = entry.filemode().cast_unsigned();
        let change = Change::new(
            path,
            Some((entry.id(), mode)),
            Some((objects.0.blob(text.as_bytes())?, mode)),
        );
        changes.push(if crate::judge::paths::is_test(path) {
            change
        } else {
            crate::judge::mix(objects, &change, false)?
        });
    }
    let probe = objects.derive(commit, &changes, "A test that must fail")?;
    Ok((!objects.same_tree(&probe, commit)?).then_some(probe))
}

fn removed_lines(objects: &Objects, changes: &[Change]) -> Git2<String> {
    let mut removed = String::new();
    for change in changes {
        let old = objects.text(change.old)?.unwrap_or_default();
        let lines: Vec<&str> = old.split_inclusive('\n').collect();
        for hunk in edit::hunks(old.as_bytes(), &sources::bytes(objects, change.new)?)? {
            removed.extend(lines[hunk.old].iter().copied());
        }
    }
    Ok(removed)
}
