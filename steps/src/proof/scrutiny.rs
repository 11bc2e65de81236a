//! Asks of a patch that has passed whether the pass means anything.
//!
//! A run that did not happen takes the proof away. What only looks like a shortcut is a doubt.

use std::sync::Arc;

use super::code::mentions;
use super::completeness::{has_tally, missing_end, skipped};
use super::edit;
use super::failure::{Failure, Test};
use super::paths::file_name;
use super::plan::Plan;
use super::probe::{Probed, probe};
use super::shortcuts::exits::{self, Exit};
use super::shortcuts::{self, Doubt};
use super::sources::{self, Sources};
use super::trials::{Line, Ran, Trials};
use super::{Judge, Verification, support};
use crate::Target;
use crate::error::Result;
use crate::git::{Change, Git2, Mirror, Objects};
use crate::process;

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
        if can_fail == Some(false) && exits.is_empty() {
            let helpers =
                plan.edits.iter().filter(|edit| support::may_judge(edit, &plan.base, self.judge));
            let helpers: Vec<String> = helpers.map(|edit| edit.path.clone()).collect();
            if !helpers.is_empty() {
                let names = helpers.join("`, `");
                self.result.concerns.push(format!("With the patch's change to `{names}`, the test passes even when it is made wrong on purpose."));
                self.result.to_review.extend(helpers);
                // No earlier review was of these files.
                self.result.judge_changes.push(self.judged.to_owned());
                return Ok(());
            }
        }
        let outputs = [&*red.finished.excerpt, &*green.finished.excerpt];
        let good = self.result.findings.good.as_ref().map(|good| good.run.output.clone());
        let missing = good
            .as_deref()
            .zip(reading.gone.as_deref())
            .and_then(|(good, gone)| missing_end(good, outputs[1], gone));
        let is_loaded = |exit: &Exit| !exit.in_program && !reading.tests_exits;
        let is_cut_short = exits.iter().find(|exit| {
            exit.is_skip || (can_fail.is_none() && (is_loaded(exit) || exit.cuts_off))
        });
        let more_skips = good
            .as_deref()
            .is_some_and(|good| skipped(outputs[1]) > skipped(good).max(skipped(outputs[0])));
        let stopped = if can_fail == Some(false) {
            Some(
                "the command passes even when the test that failed is made wrong on purpose"
                    .to_owned(),
            )
        } else if has_tally(outputs[0])
            && !has_tally(outputs[1])
            && can_fail.is_none() | !exits.is_empty()
        {
            Some(
                "the test runner did not print its closing count, as it did on the base".to_owned(),
            )
        } else if let Some(line) = missing.filter(|_| {
            !exits.is_empty()
                || (reading.doubts.is_empty() && can_fail.is_none() && outputs[1].trim().is_empty())
        }) {
            Some(format!("the run lacks what the last good commit's ended with, `{line:.200}`"))
        } else {
            is_cut_short.map(|_| "the run can end before its work is done".to_owned())
        };
        let redactor = &self.mirror.bench.project.redactor;
        if let Some(why) = stopped {
            let exit = is_cut_short.or(exits.first()).map(|exit| doubt(exit).to_string());
            let exit =
                exit.map(|exit| format!(". {}", exit.trim_end_matches('.'))).unwrap_or_default();
            self.result.refuse(redactor.redact(&format!(
                "the patch stops the tests from running, or from failing: {why}{exit}"
            )));
            self.result.raw_output = Some(green.finished.excerpt.clone());
            return Ok(());
        }
        let unchecked = exits
            .iter()
            .filter(|exit| exit.cuts_off || !reading.has_tests || exit.is_last || is_loaded(exit));
        self.result.doubt(redactor, unchecked.map(doubt).chain(reading.doubts));
        if more_skips && can_fail.is_none() {
            self.result
                .caveats
                .push("The passing run skips more tests than the last good commit's did.".into());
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
            let failure =
                Failure::read(&output, with_tests.as_ref().unwrap_or(&plan.base), &judge, &changed);
            // Another machine may have made the good commit.
            let good = good.filter(|good| objects.commit(good).is_ok());
            let since_good = good.map(|good| objects.changes(&good, &failed)).transpose()?;
            let mut restored = Vec::new();
            for change in since_good.iter().flatten().filter(|it| changed.contains(&&*it.path)) {
                let was = objects.text(change.old)?.unwrap_or_default();
                restored.extend(
                    changed
                        .iter()
                        .zip(&plan.edits)
                        .filter(|(path, edit)| **path == change.path && edit.new_text == was)
                        .map(|(path, _)| *path),
                );
            }
            let runs_all = |test: &Test| {
                command.trim_end_matches(['\'', '"']).ends_with(file_name(&test.path))
                    && !command.contains(" -k")
            };
            let in_play: Vec<&Test> = failure
                .tests
                .iter()
                .filter(|test| test.is_named || !changed.iter().any(|path| judge.runs(path)))
                .collect();
            let has_tests = in_play.iter().any(|test| {
                judge.is_test(&test.path)
                    && (test.is_named || support::starts_tests(&command, &plan.base, &judge))
                    || !test.failed_at.is_empty() && support::asserts(&test.path, &plan.base)
            });
            let probed = probe(&failure, |test| {
                (runs_all(test) || (has_exit && has_tests))
                    && (judge.is_test(&test.path) || support::asserts(&test.path, &plan.base))
            });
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
        changes.push(if super::paths::is_test(path) {
            change
        } else {
            super::mix(objects, &change, false)?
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
