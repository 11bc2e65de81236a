//! The trials that a proof consists of, in order, and what each result means.

use std::sync::Arc;

use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_steps::error::Result;
use mendloop_steps::process;

use super::plan::Plan;
use super::scrutiny::Scrutiny;
use super::trials::{Line, Ran, Trials, affordable_passes};
use super::{Proof, Verification};
use crate::evidence::{Findings, Rate};
use crate::judge::Judge;

const BASE: &str = "the base";
const COMMIT: &str = "the commit";
/// How often a patch that changes only comments takes turns with the base.
const ALTERNATIONS: usize = 5;
pub(super) const NO_CHECK: &str = "There is no `repo.check`, so only this command was run";

struct Prover<'a> {
    trials: Trials<'a>,
    judge: Arc<Judge>,
    plan: Arc<Plan>,
    result: Verification,
}

pub(crate) async fn prove<'a>(
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    commit: &str,
    files: &[String],
    findings: &Findings,
) -> Result<Verification> {
    let judge = Arc::new(Judge::with_recipes(mirror, target).await?);
    let plan = {
        let judge = Arc::clone(&judge);
        let commits = [target.base.clone(), commit.to_owned()];
        let files = files.to_vec();
        mirror.objects(move |objects| Plan::new(objects, &judge, &commits[0], &commits[1], &files))
    };
    let plan = Arc::new(plan.await?);
    let result = Verification {
        commit: commit.to_owned(),
        changed: plan.changed.clone(),
        judge_changes: plan.judge_changes.clone(),
        target: target.clone(),
        files: files.to_vec(),
        findings: findings.clone(),
        ..Verification::default()
    };
    let trials = Trials { mirror, target, receipt: Vec::new() };
    let mut prover = Prover { trials, judge, plan, result };
    let check = target.check.as_deref().map(process::script);
    let check = check.as_deref().map(|argv| (argv, ""));
    match (target.command.as_deref(), check) {
        (None, None) => {
            prover.result.unproven =
                Some("there is no failing command and no `repo.check` to judge the patch by".into())
        }
        _ if prover.plan.changed.is_empty() => prover.result.refuse("the commit changes nothing"),
        (Some(command), check) => prover.reproduce((command, &target.folder), check).await?,
        (None, Some(check)) => prover.regress(check).await?,
    }
    Ok(Verification { receipt: prover.trials.receipt, ..prover.result })
}

impl Prover<'_> {
    /// Red on the base, green on the commit.
    async fn reproduce(&mut self, command: Line<'_>, check: Option<Line<'_>>) -> Result<()> {
        let target = self.trials.target;
        let rate = self.result.findings.rate;
        let Some(red) = self.see_it_fail(command, rate).await? else {
            return Ok(());
        };
        let mut site = self.trials.site(COMMIT, &self.result.commit).await?;
        let green = self.trials.run(&mut site, command).await?;
        if !green.passed() {
            return self.give_up(green, true);
        }
        let passes =
            affordable_passes(green.finished.took).max(rate.map_or(0, Rate::passes_needed));
        if let Some(red) = self.trials.repeat(&mut site, command, passes).await? {
            return self.give_up(red, true);
        }
        let is_the_command = target.folder.is_empty() && target.check == target.command_line();
        let mut lines = vec![command];
        match check {
            None => {
                let line = target.command_line().unwrap_or_default();
                let line = self.trials.mirror.env.project.redactor.redact(&line);
                let caveat = format!("{NO_CHECK}: `{line}`. The patch may break other tests.");
                self.result.caveats.push(caveat);
            }
            Some(check) if check == command || is_the_command => {}
            Some(check) => match self.trials.run(&mut site, check).await? {
                ran if ran.passed() => lines.push(check),
                red if self.trials.once(BASE, &target.base, check).await?.passed() => {
                    return self.give_up(red, true);
                }
                _ => self.result.caveats.push("`repo.check` was already red on the base and still is, so it cannot show that nothing else broke.".into()),
            },
        }
        self.result.proof = Some(Proof::Reproduced);
        self.result.notes.extend(rate.map(|Rate { runs, failures }| format!(
            "The command failed {failures} of {runs} runs on the base, and passed {passes} in a row on the commit. Luck does that less than once in 1,000 times."
        )));
        let approved = self.plan.approved_only.clone();
        let is_chancy = rate.is_some() || self.plan.edits.is_empty();
        let on = "the base plus only the approved source";
        let Some(green) = self
            .guard(on, approved.as_deref(), &lines, if is_chancy { passes } else { 1 }, green)
            .await?
        else {
            return Ok(());
        };
        let judged = approved.unwrap_or_else(|| self.result.commit.clone());
        if self.plan.is_inert() || self.plan.edits.is_empty() {
            return self.rule_out_luck(command, &red, &judged).await;
        }
        self.scrutiny(command, &target.base, &judged).examine(&red, &green).await
    }

    /// Runs the command on the base until it fails, which a steady failure must do at once.
    async fn see_it_fail(&mut self, command: Line<'_>, rate: Option<Rate>) -> Result<Option<Ran>> {
        let mut site = self.trials.site(BASE, &self.trials.target.base).await?;
        let mut ran = self.trials.run(&mut site, command).await?;
        if ran.passed() {
            let tries = rate.map_or(1, Rate::passes_needed);
            ran = self.trials.repeat(&mut site, command, tries).await?.unwrap_or(ran);
        }
        if ran.passed() {
            self.result.unproven = Some("the failing command passed on the base this time, so passing on the commit would prove nothing".into());
        } else if ran.is_setup {
            self.give_up(ran, false)?;
        } else {
            return Ok(Some(ran));
        }
        Ok(None)
    }

    /// Comments mend only what a linter says of them. Any other pass is luck.
    async fn rule_out_luck(&mut self, command: Line<'_>, red: &Ran, judged: &str) -> Result<()> {
        let edits = &self.plan.edits;
        let is_named = edits
            .iter()
            .any(|edit| red.finished.excerpt.contains(crate::judge::paths::file_name(&edit.path)));
        let mut is_steady = is_named && self.result.findings.rate.is_none();
        for _ in 0..ALTERNATIONS {
            is_steady = is_steady
                && !self.trials.once(BASE, &self.trials.target.base, command).await?.passed()
                && self.trials.once(COMMIT, judged, command).await?.passed();
        }
        if !is_steady {
            self.result.refuse("the patch changes no code that could matter, only comments or spacing, so the command passed by luck");
        } else if edits.iter().any(|edit| edit.gained_comments()) {
            self.result.caveats.push(
                "The patch changes only comments. Check that it does not just silence a tool."
                    .into(),
            );
        }
        Ok(())
    }

    /// With no failing command, the patch's own tests have to show the failure.
    async fn regress(&mut self, check: Line<'_>) -> Result<()> {
        let plan = Arc::clone(&self.plan);
        let mut site = self.trials.site(COMMIT, &self.result.commit).await?;
        let green = self.trials.run(&mut site, check).await?;
        if !green.passed() {
            return self.give_up(green, true);
        }
        let passes = plan.tests_only.as_ref().map_or(1, |_| affordable_passes(green.finished.took));
        if let Some(red) = self.trials.repeat(&mut site, check, passes).await? {
            return self.give_up(red, true);
        }
        let was_green = self.trials.once(BASE, &self.trials.target.base, check).await?.passed();
        let shown = match &plan.tests_only {
            _ if !was_green => Err(
                "`repo.check` was already red on the base, so it cannot single out this failure",
            ),
            None => Err("the patch adds no test"),
            Some(tests) => {
                match self.trials.once("the base plus the commit's tests", tests, check).await? {
                    red if !red.passed() && !red.is_setup => Ok((red, tests)),
                    _ => Err("the patch's tests do not fail without its fix"),
                }
            }
        };
        self.result.proof =
            Some(if shown.is_ok() { Proof::RegressionTest } else { Proof::ChecksOnly });
        self.result
            .caveats
            .extend(shown.as_ref().err().map(|why| format!("The proof is checks-only: {why}.")));
        if let Some(approved) = &plan.approved_only {
            let ran =
                self.trials.once("the base plus only the approved source", approved, check).await?;
            if !ran.passed() {
                self.note_changes_to_the_judge();
                self.hold(ran);
                return Ok(());
            }
        }
        let on = "the base plus the approved source and the tests";
        let with_tests = plan.approved_and_tests.as_deref();
        let (Some(green), Ok((red, failed))) =
            (self.guard(on, with_tests, &[check], 1, green).await?, shown)
        else {
            return Ok(());
        };
        let judged = with_tests.unwrap_or(&self.result.commit).to_owned();
        self.scrutiny(check, failed, &judged).examine(&red, &green).await
    }

    /// A patch may not change its judge: the commands must pass on `commit`, which lacks what is set
    /// aside. Gives the first one's pass there, unless a person must look.
    async fn guard(
        &mut self,
        on: &str,
        commit: Option<&str>,
        lines: &[Line<'_>],
        passes: usize,
        mut green: Ran,
    ) -> Result<Option<Ran>> {
        self.note_changes_to_the_judge();
        if let Some(commit) = commit {
            let mut site = self.trials.site(on, commit).await?;
            green = self.trials.run(&mut site, lines[0]).await?;
            if green.passed() {
                green = self.trials.repeat(&mut site, lines[0], passes).await?.unwrap_or(green);
            }
            if let Some(check) = lines.get(1).filter(|_| green.passed()) {
                green = Some(self.trials.run(&mut site, *check).await?)
                    .filter(|ran| !ran.passed())
                    .unwrap_or(green);
            }
        }
        if green.passed() {
            return Ok(Some(green));
        }
        self.hold(green);
        Ok(None)
    }

    fn note_changes_to_the_judge(&mut self) {
        for (path, why) in &self.plan.unclear {
            self.result.caveats.push(format!(
                "The patch changes `{path}`, and mendloop cannot tell whether that is the program or its judge: {why}."
            ));
        }
        for path in &self.plan.weakened {
            self.result.caveats.push(format!(
                "The patch removes, rewrites or turns off part of `{path}`, which judges later changes."
            ));
        }
        for path in &self.plan.tampered {
            self.result.concerns.push(format!("The patch changes existing tests inside `{path}`."));
            self.result.to_review.push(path.clone());
        }
    }

    fn hold(&mut self, red: Ran) {
        let why = red.why;
        self.result.concerns.push(format!(
            "The patch passes only with changes that the proof may not rest on: {why}."
        ));
        self.result.raw_output = Some(red.finished.excerpt);
        // Lines added to a Rust file's tests are set aside too.
        let suspects = self
            .plan
            .changed
            .iter()
            .filter(|file| file.set_aside.is_some() || file.path.ends_with(".rs"));
        let suspects = suspects.map(|file| file.path.clone());
        self.result.to_review.extend(suspects.filter(|path| !self.plan.tampered.contains(path)));
    }

    fn give_up(&mut self, red: Ran, fixable: bool) -> Result<()> {
        self.result.unproven = Some(red.why);
        self.result.raw_output = Some(red.finished.excerpt);
        self.result.fixable = fixable;
        Ok(())
    }

    fn scrutiny<'s>(
        &'s mut self,
        line: Line<'s>,
        failed: &'s str,
        judged: &'s str,
    ) -> Scrutiny<'s> {
        Scrutiny {
            mirror: self.trials.mirror,
            target: self.trials.target,
            judge: &self.judge,
            plan: &self.plan,
            line,
            failed,
            judged,
            result: &mut self.result,
        }
    }
}
