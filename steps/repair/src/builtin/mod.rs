//! The agent that needs no model. It finishes the rename that the culprit began, or else reverts it.

mod rename;

use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::git::{Git2, Objects, short};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_steps::error::Result;
use mendloop_steps::process;
use mendloop_steps::text::quoted;

use crate::evidence::{Bisection, Reverted, Suspect, revert};
use crate::judge::Judge;
use crate::report::Report;
use rename::Use;

const FEW_FILES: usize = 5;
const MANY_FILES: usize = 25;
/// A plain word may mean other things, so each of its uses is tried, and there may be only so many.
const MAX_PLAIN_USES: usize = 12;

/// What the builtin agent makes of a failure.
#[derive(Default)]
pub(crate) struct Finding {
    pub(crate) report: Report,
    /// The commit that carries the report out, if that is ready.
    pub(crate) commit: Option<String>,
    /// Its only patch cures the failure, and fails the check.
    pub(crate) breaks_check: bool,
}

/// What a patch does to the check.
#[derive(PartialEq)]
enum Check {
    /// It passes, or there is none but the failing command.
    Holds,
    Breaks,
    StaysRed,
}

struct Builtin<'a> {
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    culprit: &'a Suspect,
}

pub(crate) async fn triage<'a>(
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    bisection: Option<&'a Bisection>,
) -> Result<Finding> {
    let needs_model = |why: &str| {
        let summary = bisection.map_or("There was no bisection.", |bisection| &bisection.finding);
        let ambiguities = vec![format!("the repair needs a model, because {why}")];
        let report = Report { summary: summary.into(), ambiguities, ..Report::default() };
        Finding { report, ..Finding::default() }
    };
    let Some((culprit, bisection)) = bisection.and_then(|it| Some((it.culprit.as_ref()?, it)))
    else {
        return Ok(needs_model("the builtin agent has no commit to start from"));
    };
    let builtin = Builtin { mirror, target, culprit };
    if let Some(finished) = builtin.finish_rename().await? {
        return Ok(finished);
    }
    if bisection.reverted == Some(Reverted::Fails) {
        return Ok(needs_model("the command still fails with that commit reverted"));
    }
    let reverted = match builtin.objects(revert).await? {
        Ok(reverted) => reverted,
        Err(why) => return Ok(needs_model(&why)),
    };
    let id = short(&culprit.commit);
    let checks = builtin.checks(&reverted).await?;
    if checks == Check::Breaks {
        let why = format!(
            "reverting {id} undoes intended behaviour that is tested: the check fails with it"
        );
        return Ok(Finding { breaks_check: true, ..needs_model(&why) });
    }
    let mut tests =
        bisection.change.iter().flat_map(|change| change.tests.clone()).collect::<Vec<_>>();
    let undone = reverted.clone();
    tests.extend(
        builtin
            .objects(move |objects, judge, base, _| {
                tests_of_what_goes(objects, judge, base, &undone)
            })
            .await?,
    );
    tests.sort();
    tests.dedup();
    let listed: Vec<String> = tests.iter().take(FEW_FILES).map(|path| quoted(path)).collect();
    let loss = match listed.join(", ") {
        none if none.is_empty() => format!("Whatever else {id} was meant to do is undone too."),
        tests => format!(
            "This undoes intended behaviour that is tested in {tests}, and those tests may then fail."
        ),
    };
    let report = Report {
        summary: format!("Revert \"{}\"", culprit.subject),
        proposed_fix: format!("Revert {id}, and keep the tests as they are. {loss}"),
        pattern: "regression from one commit".into(),
        ..Report::default()
    };
    builtin.propose(report, reverted, tests.is_empty() && checks == Check::Holds).await
}

impl Builtin<'_> {
    /// Does git2 work with the judge, the base and the culprit.
    async fn objects<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Objects, &Judge, &str, &str) -> Git2<T> + Send + 'static,
    ) -> Result<T> {
        let judge = Judge::new(self.mirror.env.project, self.target)?;
        let base = self.target.base.clone();
        let culprit = self.culprit.commit.clone();
        self.mirror.objects(move |objects| work(objects, &judge, &base, &culprit)).await
    }

    async fn finish_rename(&self) -> Result<Option<Finding>> {
        let mut candidates = self.objects(rename::missed).await?;
        candidates.retain(|uses| uses[0].rename.is_distinctive() || uses.len() <= MAX_PLAIN_USES);
        // All at once first: a commit that renames two things may have missed users of both.
        if candidates.len() > 1 {
            candidates.insert(0, candidates.concat());
        }
        for mut uses in candidates {
            let Some(mut commit) = self.cure(&uses).await? else { continue };
            for position in (0..uses.len()).rev() {
                if uses[position].is_doubtful && uses.len() > 1 {
                    let fewer = [&uses[..position], &uses[position + 1..]].concat();
                    if let Some(smaller) = self.cure(&fewer).await? {
                        (uses, commit) = (fewer, smaller);
                    }
                }
            }
            let checks = self.checks(&commit).await?;
            if checks == Check::Breaks {
                continue;
            }
            let mut names: Vec<String> = uses
                .iter()
                .map(|it| format!("{} to {}", quoted(&it.rename.old), quoted(&it.rename.new)))
                .collect();
            names.dedup();
            let report = Report {
                summary: format!("Finish renaming {}", names[0].replace('`', "")),
                proposed_fix: format!(
                    "{} renamed {}, and missed some users of the old name. Give them the new one.",
                    short(&self.culprit.commit),
                    names.join(" and ")
                ),
                pattern: "unfinished rename".into(),
                ..Report::default()
            };
            return self.propose(report, commit, checks == Check::Holds).await.map(Some);
        }
        Ok(None)
    }

    /// The commit that renames these uses, if the failing command passes on it. That is no proof yet.
    async fn cure(&self, uses: &[Use]) -> Result<Option<String>> {
        let place = format!("the base with {} renamed", quoted(&uses[0].rename.old));
        let uses = uses.to_vec();
        let commit =
            self.objects(move |objects, _, base, _| rename::finish(objects, base, &uses)).await?;
        let command = self.target.command.as_deref().unwrap_or_default();
        Ok(self.passes(&commit, command, &self.target.folder, &place).await?.then_some(commit))
    }

    async fn checks(&self, commit: &str) -> Result<Check> {
        let check =
            self.target.check.clone().filter(|it| Some(it) != self.target.command_line().as_ref());
        let Some(check) = check.as_deref().map(process::script) else {
            return Ok(Check::Holds);
        };
        Ok(if self.passes(commit, &check, "", "the builtin agent's patch").await? {
            Check::Holds
        } else if self.passes(self.target.head(), &check, "", "the base").await? {
            Check::Breaks
        } else {
            Check::StaysRed
        })
    }

    async fn passes(
        &self,
        commit: &str,
        argv: &[String],
        folder: &str,
        place: &str,
    ) -> Result<bool> {
        self.mirror.env.say(format!("Trying `{}` on {place}.", process::display(argv)));
        let checkout = Checkout::fresh(self.mirror, self.target, commit).await?;
        Ok(checkout.set_up(place).await?.is_none()
            && checkout.run(argv, folder, place).await?.exit.passed())
    }

    /// Completes a report. Its risk can be low only if the patch `loses_nothing` that is tested.
    async fn propose(
        &self,
        report: Report,
        commit: String,
        loses_nothing: bool,
    ) -> Result<Finding> {
        let patched = commit.clone();
        let changes =
            self.objects(move |objects, _, base, _| objects.changes(base, &patched)).await?;
        let mut verification: Vec<String> =
            self.target.command_line().into_iter().chain(self.target.check.clone()).collect();
        verification.dedup();
        let Suspect { commit: culprit, subject, .. } = self.culprit;
        let report = Report {
            ready: true,
            root_cause: format!("The command fails since commit {culprit} ({subject})."),
            files: changes.iter().map(|it| Report::cite(&it.path, it.old.is_none())).collect(),
            constraints: vec!["No test changes.".into()],
            acceptance: verification.iter().map(|command| format!("`{command}` passes.")).collect(),
            verification,
            risk: match changes.len() {
                files if files <= FEW_FILES && loses_nothing => "low",
                files if files <= MANY_FILES => "medium",
                _ => "high",
            }
            .into(),
            scopes: vec!["repo:write".into()],
            ..report
        };
        Ok(Finding { report, commit: Some(commit), breaks_check: false })
    }
}

/// The tests that use a name which the program has on `base`, and has nowhere once it is `undone`.
fn tests_of_what_goes(
    objects: &Objects,
    judge: &Judge,
    base: &str,
    undone: &str,
) -> Git2<Vec<String>> {
    let names = |text: Option<String>| -> Vec<String> {
        let text = text.unwrap_or_default();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.filter(|word| word.len() > 2).map(str::to_owned).collect()
    };
    let mut gone = std::collections::BTreeSet::new();
    for change in
        objects.changes(base, undone)?.iter().filter(|it| !crate::evidence::is_prose(&it.path))
    {
        gone.extend(names(objects.text(change.old)?));
    }
    let (tests, program): (Vec<_>, Vec<_>) =
        objects.files(undone)?.into_iter().partition(|file| judge.is_test(&file.path));
    for file in program.iter().filter(|file| !crate::evidence::is_prose(&file.path)) {
        for name in if gone.is_empty() { Vec::new() } else { names(objects.text(file.new)?) } {
            gone.remove(&name);
        }
    }
    let mut using = Vec::new();
    for test in tests.into_iter().filter(|_| !gone.is_empty()) {
        if names(objects.text(test.new)?).iter().any(|name| gone.contains(name)) {
            using.push(test.path);
        }
    }
    Ok(using)
}
