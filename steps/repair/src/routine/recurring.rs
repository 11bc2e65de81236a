//! Finds the sequences that recur in a longer one. One stray item may interrupt each occurrence.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

const LONGEST: usize = 12;
/// Only so many of the most promising are kept.
const KEPT: usize = 5000;

/// Two commands that follow each other so many times as often as a sequence are a habit of their own.
const HABIT: usize = 3;

/// A command of a history.
pub(super) struct Item {
    /// Equal for commands that differ only in their values.
    pub(super) shape: usize,
    /// Equal for commands that run the same program.
    pub(super) program: usize,
    /// A routine works as well without it.
    pub(super) may_stray: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Occurrence {
    start: usize,
    end: usize,
    stray: Option<usize>,
}

impl Occurrence {
    /// The places of its items.
    pub(super) fn places(self) -> impl Iterator<Item = usize> {
        (self.start..self.end).filter(move |place| Some(*place) != self.stray)
    }
}

/// A sequence's occurrences, none of which overlap, with the most that it can be worth.
pub(super) type Recurring = (usize, Vec<Occurrence>);

/// The sequences that recur at least `times` times, the most promising first.
pub(super) fn recurring(
    items: &[Item],
    times: usize,
    promise: impl Fn(&[Occurrence]) -> usize,
) -> Vec<Recurring> {
    let mut found = Vec::new();
    let trim = |found: &mut Vec<Recurring>| {
        found
            .sort_by_key(|(promise, all)| Reverse((*promise, all.len() * all[0].places().count())));
        found.truncate(KEPT);
    };
    let mut singles = BTreeMap::<usize, Vec<Occurrence>>::new();
    for (start, item) in items.iter().enumerate() {
        singles.entry(item.shape).or_default().push(Occurrence {
            start,
            end: start + 1,
            stray: None,
        });
    }
    let mut pairs = HashMap::<[usize; 2], usize>::new();
    for pair in items.windows(2) {
        *pairs.entry([pair[0].shape, pair[1].shape]).or_default() += 1;
    }
    let mut growing = Vec::from_iter(singles.into_values().filter(|all| all.len() >= times));
    while let Some(shorter) = growing.pop() {
        for all in longer(items, &shorter) {
            let apart = apart(&all);
            if apart.len() < times {
                continue;
            }
            let shapes = Vec::from_iter(all[0].places().map(|place| items[place].shape));
            if !cycles(items, &shapes, &all)
                && !lacks_a_step(items, &apart)
                && !borders_a_habit(items, &pairs, &apart)
            {
                found.push((promise(&apart), apart));
            }
            if shapes.len() < LONGEST {
                growing.push(all);
            }
        }
        if found.len() > 2 * KEPT {
            trim(&mut found);
        }
    }
    trim(&mut found);
    found
}

/// The occurrences of each sequence that is one item longer.
fn longer(items: &[Item], shorter: &[Occurrence]) -> impl Iterator<Item = Vec<Occurrence>> + use<> {
    let mut longer = BTreeMap::<usize, Vec<Occurrence>>::new();
    for &Occurrence { start, end, stray } in shorter {
        let Some(next) = items.get(end) else { continue };
        longer.entry(next.shape).or_default().push(Occurrence { start, end: end + 1, stray });
        if let Some(after) = items.get(end + 1)
            && stray.is_none()
            && next.may_stray
            && after.shape != next.shape
        {
            longer.entry(after.shape).or_default().push(Occurrence {
                start,
                end: end + 2,
                stray: Some(end),
            });
        }
    }
    longer.into_values()
}

fn apart(all: &[Occurrence]) -> Vec<Occurrence> {
    let mut apart = Vec::<Occurrence>::new();
    for occurrence in all {
        if apart.last().is_none_or(|last| last.end <= occurrence.start) {
            apart.push(*occurrence);
        }
    }
    apart
}

/// A sequence that has gone round a cycle twice, or is on its way round again, is that cycle.
fn cycles(items: &[Item], shapes: &[usize], all: &[Occurrence]) -> bool {
    let length = shapes.len();
    let mut periods = (1..length).filter(|period| shapes[*period..] == shapes[..length - period]);
    periods.any(|period| {
        let mut followers = all.iter().filter_map(|occurrence| items.get(occurrence.end));
        period <= length / 2 || followers.any(|next| next.shape == shapes[length - period])
    })
}

/// Whether it starts or ends with a part of a habit, such as committing, that only happens to be near.
fn borders_a_habit(items: &[Item], pairs: &HashMap<[usize; 2], usize>, all: &[Occurrence]) -> bool {
    let is_habit = |first: usize| match items.get(first..first + 2) {
        Some([one, other]) => pairs[&[one.shape, other.shape]] >= HABIT * all.len(),
        _ => false,
    };
    let is_in_habit = |place: usize| {
        items[place].may_stray && (is_habit(place) || place.checked_sub(1).is_some_and(is_habit))
    };
    all.iter().all(|it| is_in_habit(it.start)) || all.iter().all(|it| is_in_habit(it.end - 1))
}

/// One program in the same gap of every occurrence is no stray.
fn lacks_a_step(items: &[Item], all: &[Occurrence]) -> bool {
    let gap = |it: &Occurrence| it.stray.map(|stray| (stray - it.start, items[stray].program));
    gap(&all[0]).is_some() && all.iter().all(|it| gap(it) == gap(&all[0]))
}
