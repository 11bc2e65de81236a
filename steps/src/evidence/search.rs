//! Chooses which commit a bisection tries next. It is a pure function of the verdicts so far, so a
//! bisection goes on after a crash from those alone.
//!
//! Commits are numbered by age along first parents: 0 is the base, which is known to be bad.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Without a good commit after this many tries, the search ends.
const MAX_BLIND_TRIES: usize = 40;
/// Past this many in the range, failing in another way is taken to be the same failure.
const MAX_DIFFERENT: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Good,
    Bad,
    /// It fails with another exit code: often a broken build, or a test that did not exist yet.
    Different,
    /// The command cannot run there.
    Skipped,
}

pub(crate) type Verdicts = BTreeMap<usize, Verdict>;

/// The commits that could be the culprit, once a good one is known. Its end is the good commit.
pub(super) fn suspects(verdicts: &Verdicts) -> Option<Range<usize>> {
    let good = *verdicts.iter().find(|(_, verdict)| **verdict == Verdict::Good)?.0;
    let with = |wanted: Verdict, from: usize| {
        verdicts
            .range(from..good)
            .filter(move |(_, verdict)| **verdict == wanted)
            .map(|(age, _)| *age)
    };
    let bad = with(Verdict::Bad, 0).next_back().unwrap_or(0);
    let many = with(Verdict::Different, bad).count() > MAX_DIFFERENT;
    Some(with(Verdict::Different, bad).next_back().filter(|_| many).unwrap_or(bad)..good)
}

/// The next commit to try, of `len`, or `None` when nothing more can be learned.
pub(super) fn next(verdicts: &Verdicts, len: usize) -> Option<usize> {
    let untried = |age: &usize| !verdicts.contains_key(age);
    if let Some(range) = suspects(verdicts) {
        // The middle of the widest untried stretch, which steps over runs of skipped commits.
        let tried: Vec<usize> = [range.start]
            .into_iter()
            .chain(verdicts.range(range.start + 1..=range.end).map(|(age, _)| *age))
            .collect();
        let widest = tried.windows(2).max_by_key(|pair| pair[1] - pair[0])?;
        return Some(widest[0].midpoint(widest[1])).filter(|middle| *middle > widest[0]);
    }
    if verdicts.len() >= MAX_BLIND_TRIES {
        return None;
    }
    let doubling = (0..usize::BITS)
        .map(|power| (1 << power).min(len - 1))
        .find(|age| *age > 0 && untried(age));
    // Doubling can leap from broken commits to ones that predate the test, over the good ones between.
    let tried: Vec<usize> = verdicts.keys().copied().collect();
    let gaps = tried.windows(2).filter(|pair| pair[1] - pair[0] > 1);
    let promise = |pair: &&[usize]| {
        (pair[1] - pair[0]) * if verdicts[&pair[0]] == verdicts[&pair[1]] { 1000 } else { 8000 }
            / pair[1]
    };
    doubling.or_else(|| gaps.rev().max_by_key(promise).map(|pair| pair[0].midpoint(pair[1])))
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
        for older in [Skipped, Different, Bad] {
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

    #[test]
    fn with_no_good_commit_there_is_no_culprit() {
        assert_eq!(search(1, |_| Bad), (None, 0));
        assert_eq!(search(100_000, |_| Bad), (None, MAX_BLIND_TRIES));
    }
}
