//! Finds the commit that broke a command, along first parents and on clean checkouts.

use std::time::{Duration, Instant};

use mendloop_engine::Context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search::{self, Verdict, Verdicts};
use super::{Investigation, Progress, revert};
use crate::error::Result;
use crate::git::{Git2, Objects, short};
use crate::process::Exit;
use crate::proof::{Judge, named_files};

/// A range this small is narrowed further by reverting each of its commits.
const MAX_REVERTS: usize = 8;
const MAX_LISTED: usize = 20;

/// What a bisection has done so far. It is saved after every commit that it tries.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Bisecting {
    verdicts: Verdicts,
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
        failure: Exit,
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
        let mut out_of_time = false;
        // A commit that is said to be good is tried first, and not taken on trust.
        let choose = |verdicts: &Verdicts| {
            hinted
                .filter(|age| !verdicts.contains_key(age))
                .or_else(|| search::next(verdicts, commits.len()))
        };
        while let Some(age) = choose(&progress.bisecting.verdicts) {
            out_of_time = progress.bisecting.spent >= budget.0;
            if out_of_time {
                break;
            }
            let began = Instant::now();
            let verdict = self.try_commit(&commits[age], &needed, failure).await?;
            progress.bisecting.verdicts.insert(age, verdict);
            progress.bisecting.spent += began.elapsed();
            context.save(progress).await?;
            bench.say(format!(
                "Bisecting: {}, {age} back, {}.",
                short(&commits[age]),
                verdict.in_words()
            ));
        }

        let verdicts = &progress.bisecting.verdicts;
        let (tried, skipped) = (
            verdicts.len(),
            verdicts.values().filter(|verdict| **verdict == Verdict::Skipped).count(),
        );
        let late = if out_of_time {
            format!(" when the budget of {budget} (`repo.bisect_budget`) ran out")
        } else {
            String::new()
        };
        let Some(range) = search::suspects(verdicts) else {
            let finding = format!(
                "The command had passed on none of the {tried} earlier commits tried{late}, so there is no culprit."
            );
            return Ok(Bisection { tried, skipped, finding, ..Bisection::default() });
        };
        let (good, left) = (commits[range.end].clone(), commits[range].to_vec());
        let culprit = match &left[..] {
            [only] => Some(only),
            _ if out_of_time || left.len() > MAX_REVERTS => None,
            _ => self.first_whose_revert_passes(&left).await?,
        };
        let listed: Vec<String> = culprit.map_or_else(
            || left.iter().take(MAX_LISTED).cloned().collect(),
            |culprit| vec![culprit.clone()],
        );
        let mut suspects: Vec<Suspect> = self
            .mirror
            .objects(move |objects| listed.iter().map(|commit| describe(objects, commit)).collect())
            .await?;
        let culprit = culprit.and_then(|_| suspects.pop());
        let finding = match &culprit {
            Some(culprit) => {
                format!("Bisection points to {} ({}).", short(&culprit.commit), culprit.subject)
            }
            None => format!(
                "Bisection had narrowed it to the {} commits in {}..{}{late}.",
                left.len(),
                short(&good),
                short(&left[0])
            ),
        };
        Ok(Bisection { culprit, good: Some(good), suspects, tried, skipped, finding })
    }

    async fn try_commit(&self, commit: &str, needed: &[String], failure: Exit) -> Result<Verdict> {
        let (id, needed) = (commit.to_owned(), needed.to_vec());
        let has_all = move |objects: &Objects| {
            needed.iter().try_fold(true, |all, path| Ok(all && objects.has_path(&id, path)?))
        };
        if !self.mirror.objects(has_all).await? {
            return Ok(Verdict::Skipped);
        }
        let place = short(commit);
        self.checkout.switch(commit).await?;
        if self.checkout.set_up(place).await?.is_some() {
            return Ok(Verdict::Skipped);
        }
        Ok(match self.run_command(place).await?.exit {
            exit if exit.passed() => Verdict::Good,
            // Even 127 or a timeout, if that is the very failure: a renamed tool, a hang.
            exit if exit == failure => Verdict::Bad,
            exit if exit.is_inconclusive() => Verdict::Skipped,
            _ => Verdict::Different,
        })
    }

    async fn first_whose_revert_passes<'c>(
        &self,
        commits: &'c [String],
    ) -> Result<Option<&'c String>> {
        for commit in commits {
            let (judge, base, culprit) = (
                Judge::new(self.mirror.bench.project, self.target)?,
                self.target.base.clone(),
                commit.clone(),
            );
            if let Ok(reverted) =
                self.mirror.objects(move |objects| revert(objects, &judge, &base, &culprit)).await?
            {
                self.mirror
                    .bench
                    .say(format!("Bisecting: trying the base without {}.", short(commit)));
                if self.try_commit(&reverted, &[], Exit(Some(1))).await? == Verdict::Good {
                    return Ok(Some(commit));
                }
            }
        }
        Ok(None)
    }
}

impl Verdict {
    fn in_words(self) -> &'static str {
        match self {
            Self::Good => "passes",
            Self::Bad => "fails",
            Self::Different => "fails in another way",
            Self::Skipped => "cannot run the command",
        }
    }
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
