//! Finds the commit that broke a command, along first parents and on clean checkouts.

use std::path::Path;
use std::time::{Duration, Instant};

use mendloop_engine::Context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search::{Reverted, Search, Step, Verdict};
use super::{Investigation, Progress, Sighting, revert};
use crate::error::Result;
use crate::git::{Git2, Objects, short};
use crate::proof::{Judge, named_files};

const MAX_LISTED: usize = 20;

/// A value, or why the commit is skipped.
type Or<T> = std::result::Result<T, String>;

/// What a bisection has done so far. It is saved after every commit that it tries.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Bisecting {
    search: Search,
    spent: Duration,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Suspect {
    pub(crate) commit: String,
    pub(crate) subject: String,
    pub(crate) author: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Bisection {
    /// It is only a suspect until its revert is verified.
    pub(crate) culprit: Option<Suspect>,
    /// How the command ends on the base without the culprit, if there was time to try.
    pub(crate) reverted: Option<Reverted>,
    /// The newest commit on which the command passed.
    pub(crate) good: Option<String>,
    /// The commits that are left, newest first, when there is no single culprit.
    pub(crate) suspects: Vec<Suspect>,
    pub(crate) tried: usize,
    pub(crate) skipped: usize,
    /// The result in a sentence.
    pub(crate) finding: String,
}

impl Investigation<'_> {
    pub(super) async fn bisect(
        &self,
        context: &Context,
        progress: &mut Progress,
        failure: &Sighting,
        good: Option<String>,
    ) -> Result<Bisection> {
        let (bench, base, folder) =
            (self.mirror.bench, self.target.base.clone(), self.target.folder.clone());
        let named = named_files(self.command.iter(), bench.project);
        let (commits, hinted, needed) = self
            .mirror
            .objects(move |objects| history(objects, &base, good.as_deref(), &folder, &named))
            .await?;
        let budget = bench.project.settings.repo.bisect_budget;
        // A commit that is said to be good is tried first, and not taken on trust.
        let choose = |search: &Search| {
            let hint = hinted.filter(|age| !search.verdicts.contains_key(age));
            hint.map(Step::Try).or_else(|| search.next(commits.len()))
        };
        while let Some(step) = choose(&progress.bisecting.search) {
            if progress.bisecting.spent >= budget.0 {
                let late = format!(" when the budget of {budget} (`repo.bisect_budget`) ran out");
                return self.conclude(&progress.bisecting.search, &commits, &late).await;
            }
            let began = Instant::now();
            let (verdict, sentence) = self.take(step, &commits, &needed, failure).await?;
            progress.bisecting.search.record(step, verdict);
            progress.bisecting.spent += began.elapsed();
            context.save(progress).await?;
            bench.say(format!("Bisecting: {sentence}."));
        }
        self.conclude(&progress.bisecting.search, &commits, "").await
    }

    /// Makes one experiment, and says how it went.
    async fn take(
        &self,
        step: Step,
        commits: &[String],
        needed: &[String],
        failure: &Sighting,
    ) -> Result<(Verdict, String)> {
        let (Step::Try(age) | Step::Revert(age) | Step::Again(age) | Step::Probe(age)) = step;
        let (judge, base) =
            (Judge::new(self.mirror.bench.project, self.target)?, self.target.base.clone());
        let (id, commit, needed) = (short(&commits[age]), commits[age].clone(), needed.to_vec());
        let prepare = move |objects: &Objects| match step {
            Step::Revert(_) => revert(objects, &judge, &base, &commit),
            _ => runnable(objects, &judge, &base, &commit, &needed),
        };
        let what = match step {
            Step::Revert(_) => format!("the base without {id}"),
            Step::Again(_) => format!("{id} again"),
            _ => format!("{id}, {age} back,"),
        };
        let verdict = match self.mirror.objects(prepare).await? {
            Ok(commit) => self.try_commit(&commit, what.trim_end_matches(','), failure).await?,
            Err(why) => Err(why),
        };
        Ok(match verdict {
            Ok(verdict) => (verdict, format!("{what} {}", verdict.in_words())),
            Err(why) => (Verdict::Skipped, format!("{what} is skipped: {why}")),
        })
    }

    /// The verdict on a commit, or why the command was not run there.
    async fn try_commit(
        &self,
        commit: &str,
        place: &str,
        failure: &Sighting,
    ) -> Result<Or<Verdict>> {
        match self.checkout.switch(commit).await {
            // An old commit may name a submodule's commit that is long gone.
            Err(cause) if !self.mirror.bench.cancel.is_cancelled() => {
                return Ok(Err(cause.to_string().lines().next().unwrap_or_default().into()));
            }
            switched => switched?,
        }
        if let Some(setup) = self.checkout.set_up(place).await? {
            return Ok(Err(format!("`repo.setup` ends with {}", setup.exit)));
        }
        let ended = Sighting::from(self.run_command(place).await?);
        Ok(Ok(match ended.code {
            exit if exit.passed() => Verdict::Good,
            // Even 127 or a timeout, if that is the very failure: a renamed tool, a hang.
            _ if ended.repeats(failure) => Verdict::Bad,
            exit if exit == failure.code => Verdict::Unlike,
            exit if exit.is_inconclusive() => Verdict::Skipped,
            _ => Verdict::Different,
        }))
    }

    async fn conclude(&self, search: &Search, commits: &[String], late: &str) -> Result<Bisection> {
        let tried = search.verdicts.len();
        let skipped = search.verdicts.values().filter(|&&found| found == Verdict::Skipped).count();
        let Some(range) = search.suspects() else {
            let finding = format!(
                "The command had passed on no earlier commit ({tried} tried){late}, so there is no culprit.{}",
                self.blind_spot()
            );
            return Ok(Bisection { tried, skipped, finding, ..Bisection::default() });
        };
        let (good, age) = (commits[range.end].clone(), search.culprit());
        let left = &commits[age.map_or(range, |age| age..age + 1)];
        let listed: Vec<String> = left.iter().take(MAX_LISTED).cloned().collect();
        let mut suspects: Vec<Suspect> = self
            .mirror
            .objects(move |objects| listed.iter().map(|commit| describe(objects, commit)).collect())
            .await?;
        let culprit = age.and_then(|_| suspects.pop());
        let reverted = age.and_then(|age| search.reverts.get(&age).copied());
        let finding = match &culprit {
            Some(Suspect { commit, subject, .. }) => format!(
                "Bisection points to {} ({subject}).{}",
                short(commit),
                match reverted {
                    Some(Reverted::Fails) => " The command still fails with that commit reverted.",
                    _ => "",
                }
            ),
            None => format!(
                "Bisection had narrowed it to the {} commits in {}..{}{late}.",
                left.len(),
                short(&good),
                short(&left[0])
            ),
        };
        Ok(Bisection { culprit, reverted, good: Some(good), suspects, tried, skipped, finding })
    }

    /// What can hide the good commits from a bisection, as a sentence to add.
    fn blind_spot(&self) -> &'static str {
        if self.mirror.path.join("shallow").exists() {
            " The clone is shallow: `git fetch --unshallow` brings the rest of its history."
        } else if self.mirror.bench.project.settings.repo.setup.is_none() {
            " If each commit needs its own install or build first, set `repo.setup`."
        } else {
            ""
        }
    }
}

impl Verdict {
    fn in_words(self) -> &'static str {
        match self {
            Self::Good => "passes",
            Self::Bad => "fails",
            Self::Unlike => "fails with other output",
            Self::Different => "fails with another exit code",
            Self::Skipped => "cannot run the command",
        }
    }
}

/// `commit` with all that the command names, or why there is none.
///
/// A test is often written after the bug that it shows, so a commit that lacks it gets the base's.
fn runnable(
    objects: &Objects,
    judge: &Judge,
    base: &str,
    commit: &str,
    needed: &[String],
) -> Git2<Or<String>> {
    let mut missing = Vec::new();
    for path in needed {
        if !objects.has_path(commit, path)? {
            if !judge.is_test(path) {
                return Ok(Err(format!("it has no {path}")));
            }
            missing.push(path);
        }
    }
    if missing.is_empty() {
        return Ok(Ok(commit.to_owned()));
    }
    let mut tests = objects.changes(commit, base)?;
    tests.retain(|change| missing.iter().any(|path| Path::new(&change.path).starts_with(path)));
    objects.derive(commit, &tests, "The base's test").map(Ok)
}

/// The first-parent commits, the age of the one said to be good, and the paths that the command needs.
fn history(
    objects: &Objects,
    base: &str,
    good: Option<&str>,
    folder: &str,
    named: &[String],
) -> Git2<(Vec<String>, Option<usize>, Vec<String>)> {
    let commits: Vec<String> =
        objects.first_parents(base, None)?.iter().map(ToString::to_string).collect();
    let hinted = good
        .map(|good| objects.first_parents(base, Some(good)))
        .transpose()?
        .map(|newer| newer.len());
    let mut needed = Vec::new();
    for path in
        named.iter().filter_map(|word| crate::settings::inside(&format!("./{folder}/{word}")))
    {
        needed.extend(objects.has_path(base, &path)?.then_some(path));
    }
    let hinted = hinted.filter(|age| (1..commits.len()).contains(age));
    Ok((commits, hinted, needed))
}

fn describe(objects: &Objects, commit: &str) -> Git2<Suspect> {
    let found = objects.commit(commit)?;
    let subject = String::from_utf8_lossy(found.summary_bytes().unwrap_or_default())
        .chars()
        .take(200)
        .collect();
    Ok(Suspect {
        commit: commit.to_owned(),
        subject,
        author: String::from_utf8_lossy(found.author().name_bytes()).into_owned(),
    })
}
