//! Finds the sequences that recur in a longer one. One stray item may interrupt each occurrence.

use std::cmp::Reverse;
use std::collections::BTreeMap;

const LONGEST: usize = 12;
/// Only so many of the most promising are kept.
const KEPT: usize = 5000;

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
    let mut growing = Vec::from_iter(singles.into_values().filter(|all| all.len() >= times));
    while let Some(shorter) = growing.pop() {
        for all in longer(items, &shorter) {
            let apart = apart(&all);
            if apart.len() < times {
                continue;
            }
            let shapes = Vec::from_iter(all[0].places().map(|place| items[place].shape));
            if !cycles(items, &shapes, &all) && !lacks_a_step(items, &apart) {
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

/// One program in the same gap of every occurrence is no stray.
fn lacks_a_step(items: &[Item], all: &[Occurrence]) -> bool {
    let gap = |it: &Occurrence| it.stray.map(|stray| (stray - it.start, items[stray].program));
    gap(&all[0]).is_some() && all.iter().all(|it| gap(it) == gap(&all[0]))
}
