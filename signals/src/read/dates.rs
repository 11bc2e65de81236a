//! Settles whether `02/01/2027` is in January or in February, and which number of `03/04/26` is the
//! year, by the input's other dates.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::Date;
use regex::Regex;
use serde_json::Value;

use crate::Signal;
use crate::time::{Readings, readings, this_year};

/// An input that has no such date in its first lines is not searched until a failure has one.
const FIRST_LINES: u64 = 64;
/// A log does not jump so far from one date to the next, if it can be read without that.
const LONGEST_JUMP_DAYS: i64 = 360;

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u:\b)[0-9]{1,2}[/-][0-9]{1,2}[/-](?:[0-9]{4}|[0-9]{2}),? [0-9]{1,2}:")
        .expect("a valid pattern")
});

#[derive(Default)]
pub(super) struct Dates {
    /// The last date, in each order that all the dates so far allow.
    last: Option<Readings>,
    has_such_dates: bool,
    lines: u64,
}

/// Where the first such date in a text is.
fn find(text: &str) -> Option<Range<usize>> {
    let found = DATE.find(text)?;
    Some(found.start()..found.start() + found.as_str().find(' ')?)
}

/// The date, if all the readings agree on it.
fn only(readings: Readings) -> Option<Date> {
    let mut dates = readings.into_iter().flatten();
    dates.next().filter(|first| dates.all(|other| other == *first))
}

impl Dates {
    pub(crate) fn is_settled(&self) -> bool {
        self.last.is_some_and(|last| last.iter().flatten().count() == 1)
    }

    fn allowed(&self, readings: Readings) -> Readings {
        let last = self.last.unwrap_or(readings);
        std::array::from_fn(|order| last[order].and(readings[order]))
    }

    /// Learns from the first date in a line.
    pub(crate) fn note(&mut self, line: &str) {
        self.lines += 1;
        if !self.is_settled()
            && (self.has_such_dates || self.lines <= FIRST_LINES)
            && let Some(date) = find(line).map(|date| line[date].trim_end_matches(','))
        {
            self.has_such_dates = true;
            let allowed = self.allowed(readings(date, this_year()));
            let has_whole_year = date.rsplit(['/', '-']).next().is_some_and(|year| year.len() == 4);
            let is_near = |order: usize, next: &Date| {
                let last = self.last.and_then(|last| last[order]).unwrap_or(*next);
                has_whole_year
                    || last.duration_until(*next).abs().as_hours() < LONGEST_JUMP_DAYS * 24
            };
            let near = std::array::from_fn(|order| allowed[order].filter(|it| is_near(order, it)));
            self.last = [near, allowed].into_iter().find(|it| *it != [None; 3]).or(self.last);
        }
    }

    /// Rewrites a time that could be several with its year first. Returns whether it is still in doubt.
    pub(crate) fn settle(&mut self, signal: &mut Signal) -> bool {
        let Some(Value::String(time)) = &mut signal.time else {
            return false;
        };
        let Some(place) = find(time) else {
            return false;
        };
        let readings = readings(&time[place.clone()], this_year());
        self.has_such_dates = true;
        if readings == [None; 3] || only(readings).is_some() {
            return false;
        }
        let Some(date) = only(self.allowed(readings)) else {
            return true;
        };
        time.replace_range(place, &date.to_string());
        false
    }
}
