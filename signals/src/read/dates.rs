//! Settles whether `02/01/2027` is in January or in February, by the input's other dates.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::Signal;

/// An input that has no such date in its first lines is not searched until a failure has one.
const FIRST_LINES: u64 = 64;

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u:\b)([0-9]{1,2})[/-]([0-9]{1,2})[/-]([0-9]{4})( [0-9]{1,2}:)")
        .expect("a valid pattern")
});

#[derive(Default)]
pub(super) struct Dates {
    is_day_first: Option<bool>,
    has_such_dates: bool,
    lines: u64,
}

fn numbers(date: &Captures) -> [u8; 2] {
    [1, 2].map(|at| date[at].parse().unwrap_or_default())
}

impl Dates {
    pub(crate) fn is_settled(&self) -> bool {
        self.is_day_first.is_some()
    }

    /// Learns from the first date in a line.
    pub(crate) fn note(&mut self, line: &str) {
        self.lines += 1;
        if !self.is_settled()
            && (self.has_such_dates || self.lines <= FIRST_LINES)
            && let Some(date) = DATE.captures(line)
        {
            self.has_such_dates = true;
            self.is_day_first = match numbers(&date) {
                [13..=31, 1..=12] => Some(true),
                [1..=12, 13..=31] => Some(false),
                _ => None,
            };
        }
    }

    /// Rewrites a time that could be two with its year first. Returns whether it is still in doubt.
    pub(crate) fn settle(&mut self, signal: &mut Signal) -> bool {
        let Some(Value::String(time)) = &mut signal.time else {
            return false;
        };
        let Some(date) = DATE.captures(time) else {
            return false;
        };
        self.has_such_dates = true;
        let (month, day) = match (numbers(&date), self.is_day_first) {
            ([first, second], _) if first == second || first.max(second) > 12 => return false,
            (_, None) => return true,
            ([day, month], Some(true)) | ([month, day], Some(false)) => (month, day),
        };
        *time = DATE.replace(time, format!("${{3}}-{month:02}-{day:02}${{4}}")).into_owned();
        false
    }
}
