//! What a bisection found, for people, prompts and the builtin agent.

use std::sync::Arc;

use mendloop_adapters::git::{Git2, Objects, short};
use mendloop_adapters::repo::RepoSettings;
use mendloop_steps::error::Result;
use mendloop_steps::text::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bisect::{Bisector, Trail};
use super::carry::{Carried, Reproduction, paths_of};
use super::dependencies::{self, Update};
use super::findings::GoodRun;
use super::history::is_prose;
use super::landmarks::Landmark;
use super::revert;
use super::search::Mark;
use super::trials::{Tally, Trials};
use crate::judge::{Judge, mix, named_files};

const MAX_LISTED: usize = 20;
const MAX_FILES: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Suspect {
    pub(crate) commit: String,
    pub(crate) subject: String,
    pub(crate) author: String,
}

/// What the culprit did. Each part is cut to a size that fits a prompt.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Deed {
    pub(crate) message: String,
    /// But for its tests.
    pub(crate) files: Vec<String>,
    /// The tests that it added or changed.
    pub(crate) tests: Vec<String>,
    pub(crate) diff: String,
}

/// How the command ends on the base with the culprit reverted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Reverted {
    Passes,
    Fails,
    /// The revert conflicts.
    Impossible,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Bisection {
    /// It is only a suspect until a fix is verified.
    pub(crate) culprit: Option<Suspect>,
    pub(crate) change: Option<Deed>,
    /// Set if there was time to try.
    pub(crate) reverted: Option<Reverted>,
    /// The culprit's update of a dependency that did it, or the few that it could be.
    pub(crate) updates: Vec<Update>,
    /// For a flaky command, the probability that the result is right.
    pub(crate) confidence: Option<f64>,
    /// The newest commit on which the command passed.
    pub(crate) good: Option<String>,
    /// The commits that are left, newest first, when there is no single culprit.
    pub(crate) suspects: Vec<Suspect>,
    /// The commits that were tried on the line where the search ended, newest first.
    pub(crate) line: Vec<Landmark>,
    pub(crate) tried: usize,
    pub(crate) skipped: usize,
    /// The result in a few sentences. Text from commits and outputs is in code spans.
    pub(crate) finding: String,
}

/// Bisects, and gives the result with the last run that passed.
pub(super) async fn diagnose(
    trials: Trials<'_>,
    hint: Option<String>,
) -> Result<(Bisection, Option<GoodRun>)> {
    let case = trials.case;
    let project = case.mirror.env.project;
    let target = case.target.clone();
    let judge = Judge::new(project, &target)?;
    let named = paths_of(&named_files(case.command.iter(), project), &target.folder);
    let clues = format!("{}\n{}", case.command.join(" "), trials.failure.output);
    let said = clues.clone();
    let reproduction = case
        .mirror
        .objects(move |objects| Reproduction::new(objects, judge, &target, named, &said));
    let reproduction = Arc::new(reproduction.await?);
    let mut bisector = Bisector { trials, reproduction, carried: Carried::default(), clues, hint };

    let mut trail = bisector.trace().await?;
    let mut good_run = bisector.last_pass(&trail);
    let mut found = bisector.study(&trail).await?;
    let is_doubtful = match &found.culprit {
        Some(_) => found.reverted != Some(Reverted::Passes),
        None => trail.bounds.good.is_none(),
    };
    let files = found.change.as_ref().map_or(&[][..], |change| &change.files);
    if is_doubtful
        && bisector.trials.rate.is_none()
        && let Some(newer) = bisector.doubt(&trail, files).await?
    {
        trail = newer;
        good_run = bisector.last_pass(&trail);
        found = bisector.study(&trail).await?;
    }
    if let Some(culprit) =
        trail.culprit().filter(|_| project.settings::<RepoSettings>().setup.is_some())
    {
        found.updates = dependencies::isolate(&mut bisector, culprit).await?;
    }
    found.line = bisector.landmarks(&trail).await?;
    let tallies = bisector.trials.progress.bisecting.trees.values();
    found.tried = tallies.len();
    found.skipped = tallies.filter(|tally| matches!(tally, Tally::Skipped(_))).count();
    let mut sentences = Vec::from_iter(bisector.stale_dependencies(&trail).await?);
    sentences.extend(bisector.conclusion(&trail, &found));
    found.finding = project.redactor.redact(&sentences.join(" ")).into_owned();
    Ok((found, good_run))
}

impl Bisector<'_> {
    /// A search ends next to its newest good commit, so that is the one that passed last.
    fn last_pass(&self, trail: &Trail) -> Option<GoodRun> {
        trail.bounds.good.and(self.trials.progress.bisecting.last_pass.clone())
    }

    /// Describes what the trail leads to, and tries the base without the culprit.
    async fn study(&mut self, trail: &Trail) -> Result<Bisection> {
        let mirror = self.trials.case.mirror;
        let base = self.trials.case.target.base.clone();
        let clean = |text: &str| mirror.env.project.redactor.redact(text).into_owned();
        let end = trail.bounds.good.or(trail.line.merged).unwrap_or(0).max(trail.bounds.bad);
        let left: Vec<String> =
            trail.line.commits[trail.bounds.bad..end].iter().take(MAX_LISTED).cloned().collect();
        let suspects =
            self.objects(move |objects, _| left.iter().map(|id| describe(objects, id)).collect());
        let mut suspects: Vec<Suspect> = suspects.await?;
        suspects.iter_mut().for_each(|suspect| suspect.subject = clean(&suspect.subject));
        let good = trail.bounds.good.map(|age| trail.line.commits[age].clone());
        let confidence = trail.confidence;
        let Some(culprit) = trail.culprit() else {
            return Ok(Bisection { good, suspects, confidence, ..Bisection::default() });
        };
        let id = culprit.to_owned();
        let studied = self.objects(move |objects, Reproduction { judge, .. }| {
            Ok((deed(objects, judge, &id)?, revert(objects, judge, &base, &id)?))
        });
        let (mut change, undone) = studied.await?;
        change.message = format!("{:.4000}", clean(&change.message));
        change.diff = mirror.excerpt(&format!("{culprit}^"), culprit).await?;
        let reverted = match undone {
            Err(_) => Some(Reverted::Impossible),
            Ok(commit) => {
                let place = format!("the base without {}", short(culprit));
                let tally = self.trials.settle(&commit, &place).await?;
                tally.map(|tally| if tally.passes() { Reverted::Passes } else { Reverted::Fails })
            }
        };
        let culprit = suspects.pop();
        let change = Some(change);
        Ok(Bisection { culprit, change, reverted, good, confidence, ..Bisection::default() })
    }

    /// A warning, if the commits that were tried ask for other dependencies than they were given.
    async fn stale_dependencies(&self, trail: &Trail) -> Result<Option<String>> {
        let case = self.trials.case;
        if case.mirror.env.project.settings::<RepoSettings>().setup.is_some() {
            return Ok(None);
        }
        let tried = trail.marks.keys().next_back().copied();
        let oldest = trail.line.commits[trail.bounds.good.or(tried).unwrap_or(0)].clone();
        let bad = trail.oldest_bad().to_owned();
        let head = case.target.head().to_owned();
        let changes = self.objects(move |objects, _| {
            Ok([objects.changes(&oldest, &head)?, objects.changes(&oldest, &bad)?].concat())
        });
        let mut files: Vec<String> = changes.await?.into_iter().map(|change| change.path).collect();
        files.retain(|path| dependencies::declares(path));
        files.sort();
        files.dedup();
        let shown: Vec<String> = files.iter().take(3).map(|path| quoted(path)).collect();
        Ok((!shown.is_empty()).then(|| {
            format!(
                "{} changed among these commits, and all of them were tried with the dependencies that you have installed now. \
                 Unless the command installs its own, this result cannot be trusted: set `repo.setup` to your install command.",
                shown.join(", ")
            )
        }))
    }

    fn conclusion(&self, trail: &Trail, found: &Bisection) -> Vec<String> {
        let repo: &RepoSettings = self.trials.case.mirror.env.project.settings();
        let sure = found.confidence.map_or(String::new(), |share| {
            format!(", with {:.1}% confidence", (share * 1000.0).floor().min(999.0) / 10.0)
        });
        let bad = short(trail.oldest_bad());
        let other = trail.other_error.as_deref().map(quoted);
        let mut sentences = Vec::new();
        if let Some(Suspect { subject, .. }) = &found.culprit {
            sentences.push(format!("Bisection points to {bad} ({}){sure}.", quoted(subject)));
            let updates: Vec<String> = found.updates.iter().map(ToString::to_string).collect();
            sentences.extend((!updates.is_empty()).then(|| {
                format!("Of its updates to dependencies, it is {}.", updates.join(" or "))
            }));
            sentences.extend(found.reverted.map(|reverted| {
                String::from(match reverted {
                    Reverted::Passes => "The command passes with that commit reverted.",
                    Reverted::Fails => "The command still fails with that commit reverted.",
                    Reverted::Impossible => "Its revert conflicts with later changes.",
                })
            }));
            return sentences;
        }
        let late = format!(
            "The budget of {} (`repo.bisect_budget`) ran out, so there is no culprit.",
            repo.bisect_budget
        );
        let is_alike = !trail.marks.values().any(|mark| *mark == Mark::Skipped);
        sentences.push(match (&found.good, trail.bounds.good) {
            (Some(good), Some(age)) => {
                let count = age - trail.bounds.bad;
                let range = format!("the {count} commits in {}..{bad}{sure}", short(good));
                match other.filter(|_| !self.trials.is_late) {
                    Some(other) => format!(
                        "The bug came with one of {range}. The older ones among them fail in another way ({other}), so there is no culprit."
                    ),
                    None => format!("Bisection had narrowed it to {range}. {late}"),
                }
            }
            _ if self.trials.is_late => format!("It fails the same way back to {bad}. {late}"),
            _ => match other {
                Some(other) => format!(
                    "It fails the same way back to {bad}; older commits fail with this other error: {other}. So there is no culprit."
                ),
                None if self.trials.rate.is_some() => format!(
                    "It fails now and then on every commit back to {bad}{sure}, so there is no culprit."
                ),
                None => format!(
                    "Every commit {}fails alike, back to {bad}, so there is no culprit. Suspect the environment, or a bug that has always been there.",
                    if is_alike { "" } else { "that can run it " }
                ),
            },
        });
        if found.good.is_none() && !self.trials.is_late {
            let added = self.reproduction.added.values().map(|(commit, _)| commit);
            sentences.extend(self.carried.commits.iter().chain(added).next().map(|commit| {
                format!(
                    "The test or script from {} has passed on no commit, so check it too.",
                    short(commit)
                )
            }));
            if self.trials.case.mirror.path.join("shallow").exists() {
                let rest =
                    "The clone is shallow: `git fetch --unshallow` brings the rest of its history.";
                sentences.push(rest.into());
            }
        }
        sentences
    }
}

fn deed(objects: &Objects, judge: &Judge, commit: &str) -> Git2<Deed> {
    let message = String::from_utf8_lossy(objects.commit(commit)?.message_bytes()).into_owned();
    let mut deed = Deed { message, ..Deed::default() };
    for change in objects.changes(&format!("{commit}^"), commit)? {
        let is_test = judge.is_test(&change.path);
        if change.new.is_some() && (is_test || mix(objects, &change, true)?.new != change.new) {
            deed.tests.push(change.path.clone());
        }
        deed.files.extend((!is_test).then_some(change.path));
    }
    deed.files.sort_by_key(|path| is_prose(path));
    deed.files.truncate(MAX_FILES);
    deed.tests.truncate(MAX_FILES);
    Ok(deed)
}

fn describe(objects: &Objects, commit: &str) -> Git2<Suspect> {
    let found = objects.commit(commit)?;
    Ok(Suspect {
        commit: commit.to_owned(),
        subject: format!(
            "{:.200}",
            String::from_utf8_lossy(found.summary_bytes().unwrap_or_default())
        ),
        author: String::from_utf8_lossy(found.author().name_bytes()).into_owned(),
    })
}
