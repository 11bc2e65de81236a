//! Chooses the next try along a line, for a command that fails only some of the time.
//!
//! One pass proves little there, so each place keeps its probability of being the culprit, and each
//! try goes where it halves that, as in Google's flake-aware culprit finding (ICST 2023). As in
//! git bayesect, the rates are not taken as known: that of the failing commits starts from the
//! base's count, and older commits may have a small one of their own.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Rate;
use super::search::Bounds;

const CONFIDENCE: f64 = 0.99;
/// How likely it is that the command failed now and then even before the culprit.
const ALREADY_FLAKY: f64 = 0.02;
/// If it did, its rate is believed to be as after this count.
const OLD_RATE: Rate = Rate { runs: 20, failures: 0 };
/// After this many skips, a place between two skipped ones is not worth a try.
const SKIPS: usize = 4;

/// The count at each place that was tried, or `None` for one that fails in another way.
pub(super) type Counts = BTreeMap<usize, Option<Rate>>;

#[derive(Debug)]
pub(super) enum Next {
    Try(usize),
    /// With the probability that the first failing place is within these bounds.
    Settled(Bounds, f64),
}

/// The logarithm of how likely a count is, with the rate believed to be as after `before`.
fn likelihood(count: Rate, before: Rate) -> f64 {
    let rising =
        |from: usize, steps: usize| (from..from + steps).map(|n| (n as f64).ln()).sum::<f64>();
    rising(before.failures + 1, count.failures)
        + rising(before.runs - before.failures + 1, count.runs - count.failures)
        - rising(before.runs + 2, count.runs)
}

/// Each place's probability of being the first that fails.
fn posterior(weights: &[f64], base: Rate, counts: &Counts) -> Vec<f64> {
    let sum = |ages: Range<usize>| {
        counts.range(ages).flat_map(|(_, count)| count).fold(Rate::default(), |sum, count| Rate {
            runs: sum.runs + count.runs,
            failures: sum.failures + count.failures,
        })
    };
    let mut fit = 0.0;
    let logarithms = weights.iter().enumerate().map(|(age, weight)| {
        if age == 0 || counts.contains_key(&age) {
            let older = sum(age + 1..usize::MAX);
            let never = if older.failures == 0 { 1.0 - ALREADY_FLAKY } else { 0.0 };
            let seldom = ALREADY_FLAKY * likelihood(older, OLD_RATE).exp();
            fit = likelihood(sum(0..age + 1), base) + (never + seldom).ln();
        }
        weight.ln() + fit
    });
    let logarithms: Vec<f64> = logarithms.collect();
    let most = logarithms.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = logarithms.iter().map(|log| (log - most).exp()).sum();
    logarithms.iter().map(|log| (log - most).exp() / total).collect()
}

pub(super) fn next(weights: &[f64], base: Rate, counts: &Counts) -> Next {
    let skips = counts.values().filter(|count| count.is_none()).count();
    let can_try = |age: &usize| match counts.get(age) {
        Some(count) => count.is_some(),
        None => {
            let is_skip = |(_, count): (&usize, &Option<Rate>)| count.is_none();
            skips < SKIPS
                || !counts.range(..age).next_back().is_some_and(is_skip)
                || !counts.range(age..).next().is_none_or(is_skip)
        }
    };
    let odds = posterior(weights, base, counts);
    let mut start = 0;
    let mut newer = 0.0;
    let mut best = (f64::MAX, 0);
    // No try can tell apart the places between two that can be tried, so those count together.
    for end in (1..odds.len()).filter(can_try).chain([odds.len()]) {
        let share: f64 = odds[start..end].iter().sum();
        if share >= CONFIDENCE {
            let good = (end < odds.len()).then_some(end);
            return Next::Settled(Bounds { bad: start, good }, share);
        }
        newer += share;
        if end < odds.len() && (newer - 0.5).abs() < best.0 {
            best = ((newer - 0.5).abs(), end);
        }
        start = end;
    }
    Next::Try(best.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::history::by_age;

    /// `truth` gives each place's rate, or `None` if it is skipped.
    fn search(random: &mut fastrand::Rng, truth: impl Fn(usize) -> Option<f64>) -> Bounds {
        let mut base = Rate::default();
        while base.failures < 10 {
            base.runs += 1;
            base.failures += usize::from(random.f64() < truth(0).unwrap());
        }
        let mut counts = Counts::new();
        for _ in 0..2000 {
            match next(&by_age(vec![1.0; 40]), base, &counts) {
                Next::Settled(bounds, _) => return bounds,
                Next::Try(age) => {
                    let Rate { runs, failures } =
                        counts.get(&age).copied().flatten().unwrap_or_default();
                    let count = truth(age).map(|rate| Rate {
                        runs: runs + 1,
                        failures: failures + usize::from(random.f64() < rate),
                    });
                    counts.insert(age, count);
                }
            }
        }
        panic!("it never settled");
    }

    #[test]
    fn the_culprit_is_named_about_as_often_as_the_confidence_says() {
        let mut random = fastrand::Rng::with_seed(11);
        let right = (0..200).filter(|round| {
            let culprit = round % 38;
            let found = search(&mut random, |age| Some(if age <= culprit { 0.3 } else { 0.0 }));
            found.bad == culprit && found.is_exact()
        });
        assert!(right.count() >= 195);
    }

    #[test]
    fn a_command_that_was_always_flaky_has_no_culprit_and_skips_give_a_range() {
        let mut random = fastrand::Rng::with_seed(12);
        let blamed = (0..100).filter(|_| search(&mut random, |_| Some(0.3)).good.is_some());
        assert!(blamed.count() <= 1);
        let found = search(&mut random, |age| match age {
            ..10 => Some(0.3),
            10..20 => None,
            _ => Some(0.0),
        });
        assert_eq!(found, Bounds { bad: 9, good: Some(20) });
    }
}
