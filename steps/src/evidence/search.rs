//! Chooses which commit a bisection tries next. It is a pure function of the results so far, so a
//! bisection goes on after a crash from those alone.
//!
//! Commits are numbered by age along first parents: 0 is the base, which is known to be bad.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Without a good commit after this many tries, the search ends.
const MAX_BLIND_TRIES: usize = 40;
/// Past this many in the range, failing in another way is taken to be the same failure.
const MAX_DIFFERENT: usize = 6;
/// A range this small is narrowed further by reverting each of its commits.
const MAX_REVERTS: usize = 8;
/// How many newer commits are tried when no revert bears a range out.
const MAX_PROBES: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Good,
    Bad,
    /// It fails with the same exit code and other output. That is bad, and a hint of where to look.
    Unlike,
    /// It fails with another exit code: often a broken build, or a test that did not exist yet.
    Different,
    /// The command cannot run there.
    Skipped,
}

type Verdicts = BTreeMap<usize, Verdict>;

/// How the command ends on the base with one commit reverted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Reverted {
    Passes,
    Fails,
    /// The revert conflicts, or the commit changed only tests.
    Impossible,
}

/// One experiment, on the commit of this age.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Try(usize),
    /// Try the base without it.
    Revert(usize),
    /// Try it once more, in case it failed by chance.
    Again(usize),
    /// Try it, in case the range is an older failure that was mended since.
    Probe(usize),
}

/// Every result so far.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Search {
    pub(super) verdicts: Verdicts,
    pub(super) reverts: BTreeMap<usize, Reverted>,
    again: BTreeSet<usize>,
    probes: usize,
}

impl Search {
    /// What to do next in a history of `len` commits, or `None` when nothing more can be learned.
    pub(super) fn next(&self, len: usize) -> Option<Step> {
        if let Some(age) = next(&self.verdicts, len) {
            return Some(Step::Try(age));
        }
        let range = self.suspects().filter(|_| self.confirmed().is_none())?;
        let unreverted = range.clone().find(|age| !self.reverts.contains_key(age));
        if let Some(age) = unreverted.filter(|_| range.len() <= MAX_REVERTS) {
            return Some(Step::Revert(age));
        }
        if range.start > 0 && !self.again.contains(&range.start) {
            return Some(Step::Again(range.start));
        }
        widest_gap(&self.verdicts, 0, range.start)
            .filter(|_| self.probes < MAX_PROBES)
            .map(Step::Probe)
    }

    /// Records how the command ended. A revert that could not be made counts as skipped.
    pub(super) fn record(&mut self, step: Step, verdict: Verdict) {
        match step {
            Step::Try(age) | Step::Probe(age) => {
                self.probes += usize::from(step == Step::Probe(age));
                self.verdicts.insert(age, verdict);
            }
            Step::Again(age) => {
                self.again.insert(age);
                self.verdicts.extend((verdict == Verdict::Good).then_some((age, verdict)));
            }
            Step::Revert(age) => {
                let reverted = match verdict {
                    Verdict::Good => Reverted::Passes,
                    Verdict::Skipped => Reverted::Impossible,
                    _ => Reverted::Fails,
                };
                self.reverts.insert(age, reverted);
            }
        }
    }

    /// The commits that could be the culprit, once a good one is known. Its end is the good commit.
    pub(super) fn suspects(&self) -> Option<Range<usize>> {
        suspects(&self.verdicts)
    }

    /// The suspect whose revert passes, or else the only suspect.
    pub(super) fn culprit(&self) -> Option<usize> {
        self.confirmed().or(self.suspects().filter(|left| left.len() == 1).map(|left| left.start))
    }

    fn confirmed(&self) -> Option<usize> {
        self.suspects()?.find(|age| self.reverts.get(age) == Some(&Reverted::Passes))
    }
}

fn suspects(verdicts: &Verdicts) -> Option<Range<usize>> {
    let good = *verdicts.iter().find(|(_, verdict)| **verdict == Verdict::Good)?.0;
    let with = |wanted: Verdict, from: usize| {
        verdicts
            .range(from..good)
            .filter(move |(_, verdict)| **verdict == wanted)
            .map(|(age, _)| *age)
    };
    let bad = with(Verdict::Bad, 0).chain(with(Verdict::Unlike, 0)).max().unwrap_or(0);
    let many = with(Verdict::Different, bad).count() > MAX_DIFFERENT;
    Some(with(Verdict::Different, bad).next_back().filter(|_| many).unwrap_or(bad)..good)
}

/// The middle of the widest untried stretch between two ages that have been tried.
fn widest_gap(verdicts: &Verdicts, newer: usize, older: usize) -> Option<usize> {
    let tried: Vec<usize> =
        [newer].into_iter().chain(verdicts.range(newer..=older).map(|(age, _)| *age)).collect();
    let widest = tried.windows(2).max_by_key(|pair| pair[1] - pair[0])?;
    Some(widest[0].midpoint(widest[1])).filter(|middle| *middle > widest[0])
}

/// The next commit to try, of `len`, or `None` when nothing more can be learned.
fn next(verdicts: &Verdicts, len: usize) -> Option<usize> {
    let untried = |age: &usize| !verdicts.contains_key(age);
    if let Some(range) = suspects(verdicts) {
        // Not the plain middle, so as to step over runs of skipped commits.
        return widest_gap(verdicts, range.start, range.end);
    }
    if verdicts.len() >= MAX_BLIND_TRIES {
        return None;
    }
    // Old commits often fail with today's tools. The good ones are then where the failure changes.
    let changed = verdicts.iter().find(|(_, verdict)| **verdict != Verdict::Bad);
    let edge = changed.and_then(|(older, _)| {
        let newer = verdicts.range(..*older).next_back().map_or(0, |(age, _)| *age);
        widest_gap(verdicts, newer, *older)
    });
    let doubling = (0..usize::BITS)
        .map(|power| (1 << power).min(len - 1))
        .find(|age| *age > 0 && untried(age));
    // Doubling can leap from broken commits to ones that predate the test, over the good ones between.
    let tried: Vec<usize> = verdicts.keys().copied().collect();
    let gaps = tried.windows(2).filter(|pair| pair[1] - pair[0] > 1);
    // Widest for its age, and the newer of two that tie.
    let promise = |pair: &&[usize]| (pair[1] - pair[0]) * 1000 / pair[1];
    edge.or(doubling)
        .or_else(|| gaps.rev().max_by_key(promise).map(|pair| pair[0].midpoint(pair[1])))
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    fn search(len: usize, truth: impl Fn(usize) -> Verdict) -> (Option<Range<usize>>, usize) {
        let mut verdicts = Verdicts::new();
        while let Some(age) = next(&verdicts, len) {
            assert!(age > 0 && age < len && verdicts.insert(age, truth(age)).is_none());
        }
        (suspects(&verdicts), verdicts.len())
    }

    #[test]
    fn any_culprit_is_found_in_logarithmic_tries() {
        for culprit in 0..999 {
            let (found, tries) = search(1000, |age| if age <= culprit { Bad } else { Good });
            assert_eq!(found, Some(culprit..culprit + 1));
            assert!(tries <= 2 * (culprit + 2).ilog2() as usize + 2, "{tries} tries for {culprit}");
        }
    }

    #[test]
    fn the_range_always_holds_the_culprit_and_only_skips_widen_it() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let (len, culprit) = (40, random.usize(0..38));
            let skipped: Vec<bool> =
                (0..len).map(|age| age > 0 && age < len - 1 && random.u8(..4) == 0).collect();
            let (found, _) = search(len, |age| {
                if skipped[age] {
                    Skipped
                } else if age <= culprit {
                    Bad
                } else {
                    Good
                }
            });
            let found = found.unwrap();
            assert!(found.contains(&culprit) && found.skip(1).all(|age| skipped[age]));
        }
    }

    #[test]
    fn good_commits_between_the_break_and_the_birth_of_the_test_are_found() {
        for older in [Skipped, Different, Unlike, Bad] {
            let (found, _) = search(500, |age| {
                if age <= 20 {
                    Bad
                } else if age <= 25 {
                    Good
                } else {
                    older
                }
            });
            assert_eq!(found, Some(20..21), "{older:?}");
        }
    }

    #[test]
    fn a_broken_build_is_not_blamed_and_a_changed_exit_code_hides_nothing() {
        assert_eq!(
            search(64, |age| if age <= 20 {
                Bad
            } else if (24..=33).contains(&age) {
                Different
            } else {
                Good
            })
            .0,
            Some(20..21)
        );
        assert_eq!(
            search(900, |age| if age <= 5 {
                Bad
            } else if age <= 700 {
                Different
            } else {
                Good
            })
            .0,
            Some(700..701)
        );
    }

    fn whole(len: usize, mut truth: impl FnMut(Step) -> Verdict) -> (Option<usize>, usize) {
        let (mut search, mut steps) = (Search::default(), 0);
        while let Some(step) = search.next(len) {
            search.record(step, truth(step));
            steps += 1;
        }
        (search.culprit(), steps)
    }

    #[test]
    fn one_good_commit_after_a_past_that_fails_otherwise_is_found_in_logarithmic_tries() {
        for culprit in 0..500 {
            let (found, steps) = whole(2000, |step| match step {
                Step::Revert(age) if age == culprit => Good,
                Step::Try(age) if age == culprit + 1 => Good,
                Step::Try(age) if age > culprit => Unlike,
                _ => Bad,
            });
            assert_eq!(found, Some(culprit));
            assert!(steps <= 2 * (culprit + 2).ilog2() as usize + 3, "{steps} for {culprit}");
        }
    }

    #[test]
    fn recent_history_is_searched_before_every_change_in_the_distant_past() {
        let (found, tries) = search(1400, |age| match age {
            23..=28 => Good,
            200..=310 => Unlike,
            630..1350 => Different,
            1350.. => Skipped,
            _ => Bad,
        });
        assert!(found == Some(22..23) && tries <= 30, "{found:?} after {tries}");
    }

    #[test]
    fn an_older_failure_that_was_mended_is_not_blamed() {
        let (found, _) = whole(100, |step| match step {
            Step::Revert(20) => Good,
            Step::Revert(_) => Skipped,
            Step::Try(21..=25 | 41..) | Step::Probe(21..=25) => Good,
            _ => Bad,
        });
        assert_eq!(found, Some(20));
    }

    #[test]
    fn a_commit_that_failed_by_chance_is_not_blamed() {
        for unlucky in 21..99 {
            let (found, _) = whole(100, |step| match step {
                Step::Try(age) if age == unlucky => Bad,
                Step::Revert(20) | Step::Try(21..) | Step::Again(21..) | Step::Probe(21..) => Good,
                _ => Bad,
            });
            assert_eq!(found, Some(20), "{unlucky}");
        }
    }

    #[test]
    fn a_culprit_that_cannot_be_reverted_is_still_named_after_bounded_doubt() {
        let (found, steps) = whole(1000, |step| match step {
            Step::Revert(_) => Skipped,
            Step::Try(301..) => Good,
            _ => Bad,
        });
        assert_eq!((found, steps), (Some(300), 18 + 2 + MAX_PROBES));
    }

    #[test]
    fn with_no_good_commit_there_is_no_culprit() {
        assert_eq!(search(1, |_| Bad), (None, 0));
        assert_eq!(search(100_000, |_| Bad), (None, MAX_BLIND_TRIES));
    }
}
