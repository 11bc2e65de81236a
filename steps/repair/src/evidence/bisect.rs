//! Finds the commit that broke a command: along first parents, and then inside each merge.
//!
//! A commit is blamed only if it fails and all of its parents pass, with the reproduction in them.

use std::collections::BTreeSet;
use std::sync::Arc;

use mendloop_adapters::git::{Git2, Objects, short};
use mendloop_steps::error::Result;

use super::Rate;
use super::carry::{Carried, Reproduction};
use super::history::Line;
use super::odds::{self, Counts, Next};
use super::search::{self, Bounds, Mark, Marks};
use super::trials::{Tally, Trials};

/// How many tries are made among commits that will most likely be skipped, on one line.
const AMONG_SKIPS: usize = 6;
/// How many newer commits are tried for a pass that the search may have jumped over.
const DOUBTS: usize = 2;

/// Where a search ended.
pub(super) struct Trail {
    pub(super) line: Arc<Line>,
    pub(super) bounds: Bounds,
    pub(super) marks: Marks,
    /// For a flaky command, the probability that the bounds are right.
    pub(super) confidence: Option<f64>,
    /// What went wrong on the newest skipped commit behind the failing ones.
    pub(super) other_error: Option<String>,
}

impl Trail {
    pub(super) fn oldest_bad(&self) -> &str {
        &self.line.commits[self.bounds.bad]
    }

    pub(super) fn culprit(&self) -> Option<&str> {
        self.bounds.is_exact().then(|| self.oldest_bad())
    }
}

pub(super) struct Bisector<'a> {
    pub(super) trials: Trials<'a>,
    pub(super) reproduction: Arc<Reproduction>,
    pub(super) carried: Carried,
    /// The command and its output.
    pub(super) clues: String,
    /// A commit to try first. It is not taken on trust.
    pub(super) hint: Option<String>,
}

impl Bisector<'_> {
    /// Does git2 work that needs the reproduction.
    pub(super) async fn objects<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Objects, &Reproduction) -> Git2<T> + Send + 'static,
    ) -> Result<T> {
        let reproduction = Arc::clone(&self.reproduction);
        self.trials.case.mirror.objects(move |objects| work(objects, &reproduction)).await
    }

    pub(super) async fn trace(&mut self) -> Result<Trail> {
        self.carried = Carried::default();
        let trail = self.descend(true).await?;
        if trail.culprit().is_some() || self.trials.is_late {
            return Ok(trail);
        }
        let carried = self.carried.clone();
        // The new lines may not fit an old file, where the whole file would.
        if trail.other_error.is_some() && !self.reproduction.tests.is_empty() {
            self.carried.whole = true;
            let whole = self.descend(true).await?;
            if whole.culprit().is_some() {
                return Ok(whole);
            }
        }
        // What was carried never passes, so it shows no older bug: it broke with its own commit.
        if trail.bounds.good.is_none() && !carried.commits.is_empty() {
            self.carried = Carried::default();
            let plain = self.descend(false).await?;
            if let Some(commit) = plain.culprit().map(str::to_owned)
                && !self.objects(move |objects, it| it.is_only_tests(objects, &commit)).await?
            {
                return Ok(plain);
            }
        }
        self.carried = carried;
        Ok(trail)
    }

    /// Looks for a newer pass, in case the trail ends at an older failure that was mended since.
    ///
    /// Whatever broke it again changed `files`, or any code if none are given, and its parent passes.
    pub(super) async fn doubt(&mut self, trail: &Trail, files: &[String]) -> Result<Option<Trail>> {
        let line = self.line(self.trials.case.target.head(), 0).await?;
        let bad = trail.oldest_bad().to_owned();
        let head = line.commits[0].clone();
        let newer = self.objects(move |objects, _| {
            let line = objects.first_parents(&head, Some(&bad))?;
            let bad = bad.parse()?;
            Ok(line.partition_point(|id| objects.contains(*id, bad).unwrap_or(false)))
        });
        let touches = |changed: &[String]| {
            changed.iter().any(|path| files.is_empty() || files.contains(path))
        };
        let changes = line.files.iter().take(newer.await?).enumerate();
        let mut ages: Vec<usize> =
            changes.filter(|(_, changed)| touches(changed)).map(|(age, _)| age).collect();
        // The oldest could only be what mended it.
        ages.pop();
        ages.sort_by(|one, other| line.weights[*other].total_cmp(&line.weights[*one]));
        for age in ages.into_iter().take(if files.is_empty() { 2 * DOUBTS } else { DOUBTS }) {
            if self.try_at(&line, age + 1, |_| false).await?.is_some_and(|tally| tally.passes()) {
                self.hint = Some(line.commits[age + 1].clone());
                return self.trace().await.map(Some);
            }
        }
        Ok(None)
    }

    async fn line(&self, head: &str, parent: usize) -> Result<Arc<Line>> {
        let head = head.to_owned();
        let clues = self.clues.clone();
        self.objects(move |objects, _| Line::new(objects, &head, parent, &clues))
            .await
            .map(Arc::new)
    }

    /// Follows the failure back as far as it goes. With `carries`, tests that only reveal it go along.
    async fn descend(&mut self, carries: bool) -> Result<Trail> {
        let mut line = self.line(self.trials.case.target.head(), 0).await?;
        let mut asked = BTreeSet::new();
        let mut confidence = 1.0;
        'line: loop {
            let mut trail = self.narrow(&line, 0).await?;
            for patience in [0, AMONG_SKIPS] {
                if patience > 0 && trail.culprit().is_none() && self.trials.rate.is_none() {
                    trail = self.narrow(&line, patience).await?;
                }
                let bad = trail.oldest_bad().to_owned();
                if carries && asked.insert(bad.clone()) && self.only_reveals(&trail).await? {
                    self.carried.commits.push(bad.clone());
                    line = self.line(&bad, 0).await?;
                    continue 'line;
                }
            }
            confidence *= trail.confidence.unwrap_or(1.0);
            let bad = trail.oldest_bad().to_owned();
            let parents = self.objects(move |objects, _| Ok(objects.commit(&bad)?.parent_count()));
            let is_searched =
                trail.bounds.good.is_none() || line.merged.is_some() && trail.bounds.bad == 0;
            for parent in (1..parents.await?).filter(|_| !is_searched) {
                let branch = self.line(trail.oldest_bad(), parent).await?;
                let inside = self.narrow(&branch, 0).await?;
                if inside.bounds.bad > 0 || (!inside.bounds.is_exact() && trail.bounds.is_exact()) {
                    line = branch;
                    continue 'line;
                }
                confidence *= inside.confidence.unwrap_or(1.0);
            }
            return Ok(Trail { confidence: trail.confidence.map(|_| confidence), ..trail });
        }
    }

    /// Whether the oldest failing commit's parent fails too, once it has that commit's tests.
    async fn only_reveals(&mut self, trail: &Trail) -> Result<bool> {
        let bad = trail.oldest_bad().to_owned();
        let mut carried = self.carried.clone();
        if trail.bounds.bad + 1 == trail.line.commits.len() || carried.commits.contains(&bad) {
            return Ok(false);
        }
        let place = format!("the parent of {} with its tests", short(&bad));
        let staged = self.objects(move |objects, reproduction| {
            // The user's own lines may be a test only inside the class or table that this commit added.
            let tests = reproduction.tests_of(objects, &bad)?;
            let is_beside_the_point =
                reproduction.is_apart_from(&tests) && !reproduction.is_only_tests(objects, &bad)?;
            if is_beside_the_point || tests.is_empty() {
                return Ok(None);
            }
            if reproduction.is_only_tests(objects, &bad)? {
                return Ok(Some(None));
            }
            let parent = objects.commit(&bad)?.parent_id(0)?.to_string();
            carried.commits.push(bad);
            reproduction.stage(objects, &parent, &carried).map(|staged| Some(Some(staged)))
        });
        Ok(match staged.await? {
            None => false,
            Some(None) => true,
            Some(Some(staged)) => {
                self.trials.settle(&staged, &place).await?.is_some_and(|it| it.fails())
            }
        })
    }

    async fn try_at(
        &mut self,
        line: &Line,
        age: usize,
        wants_more: impl Fn(Rate) -> bool,
    ) -> Result<Option<Tally>> {
        let commit = line.commits[age].clone();
        let carried = self.carried.clone();
        let place = match line.commits[0] == self.trials.case.target.head() && line.merged.is_none()
        {
            true => format!("{}, {age} back,", short(&commit)),
            false => format!("{}, {age} before {},", short(&commit), short(&line.commits[0])),
        };
        let staged = self.objects(move |objects, it| it.stage(objects, &commit, &carried)).await?;
        self.trials.tally(&staged, &place, wants_more).await
    }

    /// Searches one line. Without `patience`, it stops where the failing commits end.
    async fn narrow(&mut self, line: &Arc<Line>, mut patience: usize) -> Result<Trail> {
        let mut hint = self.hint_on(line).await?;
        let is_patient = patience > 0;
        let mut tallies = std::collections::BTreeMap::new();
        let mut marks = Marks::new();
        let mut counts = Counts::new();
        let mut settled = None;
        loop {
            let next = match self.trials.rate.map(|rate| odds::next(&line.weights, rate, &counts)) {
                Some(Next::Settled(bounds, confidence)) => {
                    settled = Some((bounds, confidence));
                    None
                }
                Some(Next::Try(age)) => Some(age),
                None => search::toward_edge(&line.weights, &marks)
                    .or_else(|| search::toward_good(&line.weights, &marks).filter(|_| is_patient))
                    .or_else(|| {
                        patience = patience.checked_sub(1)?;
                        search::among_skips(&line.weights, &marks)
                    }),
            };
            let Some(age) = hint.take().or(next) else { break };
            // The first look at a commit may find all that an earlier search learned of it.
            let is_again = tallies.contains_key(&age);
            let Some(tally) = self.try_at(line, age, |_| is_again).await? else { break };
            let (mark, count) = match &tally {
                Tally::Ran(count) if count.failures > 0 => (Mark::Bad, Some(*count)),
                Tally::Ran(count) => (Mark::Good, Some(*count)),
                Tally::Skipped(_) => (Mark::Skipped, None),
            };
            marks.insert(age, mark);
            counts.insert(age, count);
            tallies.insert(age, tally);
        }
        if self.trials.rate.is_some() && settled.is_none() {
            // The budget ran out, and a few passes of a flaky command bound nothing.
            marks.retain(|_, mark| *mark != Mark::Good);
        }
        let bounds = settled.map_or_else(|| Bounds::of(&marks), |(bounds, _)| bounds);
        let other_error =
            tallies.range(bounds.bad..bounds.good.unwrap_or(usize::MAX)).find_map(|(_, tally)| {
                if let Tally::Skipped(why) = tally { Some(why.clone()) } else { None }
            });
        let confidence = settled.map(|(_, confidence)| confidence);
        Ok(Trail { line: Arc::clone(line), bounds, marks, confidence, other_error })
    }

    /// The newest place on a line that is the hinted commit, or in its history.
    async fn hint_on(&self, line: &Line) -> Result<Option<usize>> {
        let Some(hint) = self.hint.clone().filter(|_| line.merged.is_none()) else {
            return Ok(None);
        };
        let head = line.commits[0].clone();
        let newer =
            self.objects(move |objects, _| objects.first_parents(&head, Some(&hint))).await?;
        Ok(Some(newer.len()).filter(|age| (1..line.commits.len()).contains(age)))
    }
}
