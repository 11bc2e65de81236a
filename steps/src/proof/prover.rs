//! Runs the trials that a proof consists of, and writes the receipt.

use super::plan::Plan;
use super::{Judge, Proof, Trial, Verification};
use crate::Target;
use crate::checkout::Checkout;
use crate::error::Result;
use crate::git::{Mirror, short};
use crate::process::{self, Finished};

const BASE: &str = "the base";
const COMMIT: &str = "the commit";

/// A command and the folder that it runs in.
type Line<'a> = (&'a [String], &'a str);

/// The first command of a trial that did not pass.
struct Red {
    /// Its place among the trial's commands, or `None` for `repo.setup`.
    position: Option<usize>,
    why: String,
    finished: Finished,
}

struct Prover<'a> {
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    result: Verification,
}

pub(crate) async fn prove<'a>(
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    commit: &str,
    files: &[String],
) -> Result<Verification> {
    let judge = Judge::with_recipes(mirror, target).await?;
    let (base, head, approved) = (target.base.clone(), commit.to_owned(), files.to_vec());
    let plan =
        mirror.objects(move |objects| Plan::new(objects, &judge, &base, &head, &approved)).await?;
    let result = Verification {
        proof: None,
        commit: commit.to_owned(),
        receipt: Vec::new(),
        unproven: None,
        concerns: Vec::new(),
        caveats: Vec::new(),
        raw_output: None,
        fixable: false,
        changed: plan.changed.clone(),
        to_review: Vec::new(),
        patch: None,
        target: target.clone(),
        files: files.to_vec(),
    };
    let mut prover = Prover { mirror, target, result };
    let check = target.check.as_deref().map(process::script);
    let check = check.as_deref().map(|argv| (argv, ""));
    match (target.command.as_deref(), check) {
        (None, None) => {
            prover.result.unproven =
                Some("there is no failing command and no `repo.check` to judge the patch by".into())
        }
        _ if plan.changed.is_empty() => {
            (prover.result.unproven, prover.result.fixable) =
                (Some("the commit changes nothing".into()), true);
        }
        (Some(command), check) => prover.reproduce(&plan, (command, &target.folder), check).await?,
        (None, Some(check)) => prover.regress(&plan, check).await?,
    }
    Ok(prover.result)
}

impl Prover<'_> {
    /// Red on the base, green on the commit.
    async fn reproduce(
        &mut self,
        plan: &Plan,
        command: Line<'_>,
        check: Option<Line<'_>>,
    ) -> Result<()> {
        let (base, commit) = (&self.target.base, self.result.commit.clone());
        let mut lines: Vec<Line> =
            [command].into_iter().chain(check.filter(|check| *check != command)).collect();
        match self.try_on(BASE, base, &[command]).await? {
            Some(Red { position: Some(_), .. }) => {}
            Some(setup) => return self.give_up(setup, false),
            None => {
                self.result.unproven = Some("the failing command passed on the base this time, so passing on the commit would prove nothing".into());
                return Ok(());
            }
        }
        if let Some(red) = self.try_on(COMMIT, &commit, &lines).await? {
            if red.position != Some(1) || self.try_on(BASE, base, &lines[1..]).await?.is_none() {
                return self.give_up(red, true);
            }
            self.result.caveats.push("`repo.check` was already red on the base and still is, so it cannot show that nothing else broke.".into());
            lines.pop();
        }
        self.result.proof = Some(Proof::Reproduced);
        self.guard(plan, &lines, None).await
    }

    /// With no failing command, the patch's own tests have to show the failure.
    async fn regress(&mut self, plan: &Plan, check: Line<'_>) -> Result<()> {
        let commit = self.result.commit.clone();
        if let Some(red) = self.try_on(COMMIT, &commit, &[check]).await? {
            return self.give_up(red, true);
        }
        let weakness = match (
            self.try_on(BASE, &self.target.base, &[check]).await?,
            &plan.tests_only,
        ) {
            (Some(_), _) => Some(
                "`repo.check` was already red on the base, so it cannot single out this failure",
            ),
            (None, None) => Some("the patch adds no test"),
            (None, Some(tests)) => {
                match self.try_on("the base plus the commit's tests", tests, &[check]).await? {
                    Some(red) if red.position.is_some() => None,
                    _ => Some("the patch's tests do not fail without its fix"),
                }
            }
        };
        self.result.proof = Some(weakness.map_or(Proof::RegressionTest, |_| Proof::ChecksOnly));
        self.result.caveats.extend(weakness.map(|why| format!("The proof is checks-only: {why}.")));
        self.guard(plan, &[check], plan.approved_and_tests.as_deref()).await
    }

    /// A patch may not change its judge: the commands must pass without what is set aside.
    async fn guard(
        &mut self,
        plan: &Plan,
        lines: &[Line<'_>],
        with_tests: Option<&str>,
    ) -> Result<()> {
        for (script, how) in &plan.own_scripts {
            self.result.caveats.push(format!("The patch changes `{script}`, which {how}."));
        }
        for path in &plan.weakened {
            self.result.caveats.push(format!(
                "The patch removes, rewrites or turns off part of `{path}`, which judges later changes."
            ));
        }
        for path in &plan.tampered {
            self.result.concerns.push(format!("The patch changes existing tests inside `{path}`."));
            self.result.to_review.push(path.clone());
        }
        let trials = [
            ("the base plus only the approved files", plan.approved_only.as_deref()),
            ("the base plus the approved files and the tests", with_tests),
        ];
        for (on, commit) in trials {
            if let Some(commit) = commit
                && let Some(red) = self.try_on(on, commit, lines).await?
            {
                self.result.concerns.push(format!(
                    "The patch passes only with changes that the proof may not rest on: {}.",
                    red.why
                ));
                self.result.raw_output = Some(red.finished.excerpt);
                // Lines added to a Rust file's tests are set aside too.
                let suspects = plan
                    .changed
                    .iter()
                    .filter(|file| file.set_aside.is_some() || file.path.ends_with(".rs"));
                self.result.to_review.extend(
                    suspects
                        .map(|file| file.path.clone())
                        .filter(|path| !plan.tampered.contains(path)),
                );
                break;
            }
        }
        Ok(())
    }

    fn give_up(&mut self, red: Red, fixable: bool) -> Result<()> {
        (self.result.unproven, self.result.raw_output, self.result.fixable) =
            (Some(red.why), Some(red.finished.excerpt), fixable);
        Ok(())
    }

    /// Runs commands in turn on a fresh checkout, up to the first that fails.
    async fn try_on(&mut self, on: &str, commit: &str, lines: &[Line<'_>]) -> Result<Option<Red>> {
        let (bench, place) = (self.mirror.bench, format!("{on} ({})", short(commit)));
        bench.say(format!("Verifying on {place}."));
        let checkout = Checkout::fresh(self.mirror, self.target, commit).await?;
        let setup = bench.project.settings.repo.setup.as_deref().map(process::script);
        let setup = setup.as_deref().map(|argv| (None, (argv, "")));
        for (position, (argv, folder)) in
            setup.into_iter().chain(lines.iter().enumerate().map(|(n, line)| (Some(n), *line)))
        {
            let finished = checkout.run(argv, folder, &place).await?;
            let command = bench.project.redactor.redact(&process::display(argv)).into_owned();
            let why = format!("`{command}` ended with {} on {on}", finished.exit);
            self.result.receipt.push(Trial {
                on: on.to_owned(),
                commit: commit.to_owned(),
                command,
                code: finished.exit.0,
                duration_ms: finished.took.as_millis() as u64,
                output_hash: finished.hash.clone(),
            });
            if !finished.exit.passed() {
                return Ok(Some(Red { position, why, finished }));
            }
        }
        Ok(None)
    }
}
