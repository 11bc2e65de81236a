//! Chooses the next try along a line whose newest end fails, for a command that always ends alike.
//!
//! Places are numbered by age: 0 is known to fail. Each has a weight, which is how likely it is to
//! be the first that fails, and each try halves the weight that is left.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Good,
    Bad,
    /// It fails in another way, so it says nothing of this failure.
    Skipped,
}

pub(super) type Marks = BTreeMap<usize, Mark>;

/// The oldest place that fails, and the newest behind it that passes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Bounds {
    pub(super) bad: usize,
    pub(super) good: Option<usize>,
}

impl Bounds {
    pub(super) fn of(marks: &Marks) -> Self {
        let good = marks.iter().find(|(_, mark)| **mark == Mark::Good).map(|(age, _)| *age);
        let bad = marks.range(..good.unwrap_or(usize::MAX)).rfind(|(_, mark)| **mark == Mark::Bad);
        Self { bad: bad.map_or(0, |(age, _)| *age), good }
    }

    pub(super) fn is_exact(self) -> bool {
        self.good == Some(self.bad + 1)
    }
}

/// The place within `gap`, after its first, that splits its weight most evenly.
pub(super) fn middle(weights: &[f64], gap: Range<usize>) -> Option<usize> {
    let half = weights[gap.clone()].iter().sum::<f64>() / 2.0;
    let newer = gap.clone().scan(0.0, |sum, age| {
        *sum += weights[age];
        Some((age + 1, (*sum - half).abs()))
    });
    let places = newer.filter(|(age, _)| *age < gap.end);
    places.min_by(|one, other| one.1.total_cmp(&other.1)).map(|(age, _)| age)
}

/// The untried stretches from the oldest failure to the newest pass, or to the end.
fn gaps(marks: &Marks, len: usize) -> Vec<Range<usize>> {
    let Bounds { bad, good } = Bounds::of(marks);
    let end = good.unwrap_or(len);
    let tried = marks.range(bad + 1..end).map(|(age, _)| *age);
    let edges: Vec<usize> = [bad].into_iter().chain(tried).chain([end]).collect();
    edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// The next try, until the oldest failure is next to a place that does not show it.
pub(super) fn toward_edge(weights: &[f64], marks: &Marks) -> Option<usize> {
    middle(weights, gaps(marks, weights.len()).first()?.clone())
}

/// The next try between a pass and the skipped places that follow it.
pub(super) fn toward_good(weights: &[f64], marks: &Marks) -> Option<usize> {
    Bounds::of(marks).good?;
    middle(weights, gaps(marks, weights.len()).pop()?)
}

/// A try among or behind skipped places. Most are skipped too, so a caller allows only a few.
pub(super) fn among_skips(weights: &[f64], marks: &Marks) -> Option<usize> {
    let weight = |gap: &Range<usize>| weights[gap.clone()].iter().sum::<f64>();
    let open = gaps(marks, weights.len()).into_iter().filter(|gap| gap.len() > 1);
    middle(weights, open.max_by(|one, other| weight(one).total_cmp(&weight(other)))?)
}

#[cfg(test)]
mod tests {
    use super::Mark::*;
    use super::*;
    use crate::evidence::history::by_age;

    fn search(weights: &[f64], truth: impl Fn(usize) -> Mark) -> (Bounds, usize) {
        let mut marks = Marks::new();
        while let Some(age) = toward_edge(weights, &marks)
            .or_else(|| toward_good(weights, &marks))
            .or_else(|| among_skips(weights, &marks))
        {
            assert!(age > 0 && age < weights.len() && marks.insert(age, truth(age)).is_none());
        }
        (Bounds::of(&marks), marks.len())
    }

    fn weights(len: usize) -> Vec<f64> {
        by_age(vec![1.0; len])
    }

    #[test]
    fn any_culprit_is_found_in_logarithmic_tries_and_a_likely_one_in_fewer() {
        let mut saved = Vec::new();
        for culprit in (0..999).step_by(7) {
            let truth = |age| if age <= culprit { Bad } else { Good };
            let (found, tries) = search(&weights(1000), truth);
            assert_eq!(found, Bounds { bad: culprit, good: Some(culprit + 1) });
            assert!(
                tries as f64 <= 1.5 * (culprit as f64 + 4.0).log2() + 3.0,
                "{tries}, {culprit}"
            );
            let mut likely = weights(1000);
            likely[culprit] *= 16.0;
            saved.push(tries as f64 - search(&likely, truth).1 as f64);
        }
        assert!(saved.iter().all(|tries| *tries >= 0.0), "{saved:?}");
        assert!(saved.iter().sum::<f64>() / saved.len() as f64 >= 2.0, "{saved:?}");
    }

    #[test]
    fn the_range_always_holds_the_culprit_and_only_skips_widen_it() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let culprit = random.usize(0..38);
            let skipped: Vec<bool> = (0..40).map(|age| age < 39 && random.u8(..4) == 0).collect();
            let (Bounds { bad, good }, _) = search(&weights(40), |age| match age {
                _ if skipped[age] => Skipped,
                _ if age <= culprit => Bad,
                _ => Good,
            });
            let mut range = bad..good.unwrap();
            assert!(range.contains(&culprit) && range.by_ref().skip(1).all(|age| skipped[age]));
        }
    }

    #[test]
    fn one_pass_between_the_failure_and_a_past_that_fails_otherwise_is_found() {
        for culprit in 0..100 {
            let (found, _) = search(&weights(500), |age| match age {
                _ if age <= culprit => Bad,
                _ if age == culprit + 1 => Good,
                _ => Skipped,
            });
            assert!(found.bad == culprit && found.is_exact());
        }
    }

    #[test]
    fn a_history_that_never_passes_is_followed_to_its_root_in_few_tries() {
        let (found, tries) = search(&weights(100_000), |_| Bad);
        assert!(found == Bounds { bad: 99_999, good: None } && tries <= 9, "{tries}");
    }
}
