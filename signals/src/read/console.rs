//! Weighs what a tool's console says against the rest of it. A summary, or a test that is only named,
//! counts if no failure near it says more, so a failed run is never silent and never counted twice.

use std::collections::{HashSet, VecDeque};

use xxhash_rust::xxh3::xxh3_64;

use super::diagnostic::Diagnostic;
use super::header::Header;
use super::record::Record;
use super::sign::Sign;
use super::{Position, test_report};
use crate::fingerprint::Admitted;
use crate::limits::{cut_middle, cut_signal};
use crate::trace::Trace;
use crate::{Redactor, Signal};

/// How many lines a summary may come after the failure that it sums up, and how many before.
const LINES_AFTER: u64 = 1000;
const LINES_BEFORE: u64 = 10_000;
const MOST_WAITING: usize = 1000;
const MOST_REPORTED: usize = 100_000;
const RECENT_RECORDS: usize = 40;
const LONGEST_KEPT: usize = 8 << 10;

/// A summary or a test's name, which waits for a failure that explains it.
pub(super) struct Waiting {
    pub signal: Signal,
    pub start: Position,
    pub digest: u64,
    /// The most telling kind is the only one that counts.
    rank: Rank,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Verdict,
    /// A verdict that was logged as an error, and usually gives the cause.
    LoggedVerdict,
    Test,
}

#[derive(Default)]
pub(super) struct Console {
    waiting: Vec<Waiting>,
    /// Up to this line, a summary is of a failure that has been counted.
    explained_until: Option<u64>,
    /// Up to this line, a number or a rule is a failed test's heading.
    failing_until: Option<u64>,
    /// The last plain text, in which a test may have printed its account before its result.
    recent: VecDeque<String>,
    /// The failures of this run, and those that its summary may repeat word for word.
    reported: HashSet<u64>,
    repeatable: HashSet<u64>,
}

impl Console {
    /// Whether a sign on this line means what it seems to.
    pub(crate) fn believes(&mut self, sign: Sign, line: u64) -> bool {
        let believed = sign != Sign::Listed || self.failing_until >= Some(line);
        if believed && sign.is_trouble() {
            self.failing_until = Some(line + LINES_BEFORE);
        }
        believed
    }

    pub(crate) fn note_failure(&mut self, line: u64) {
        self.explained_until = self.explained_until.max(Some(line + LINES_AFTER));
        self.waiting.clear();
    }

    pub(crate) fn note_plain(&mut self, text: &str, redactor: &Redactor) {
        let is_full = self.recent.len() == RECENT_RECORDS;
        let mut kept = is_full.then(|| self.recent.pop_front()).flatten().unwrap_or_default();
        kept.clear();
        if text.len() > LONGEST_KEPT {
            kept += &redactor.redact(text);
            cut_middle(&mut kept, LONGEST_KEPT);
        } else {
            kept += text;
        }
        self.recent.push_back(kept);
    }

    /// The redacted signal of a record that starts with a sign, if it counts by itself.
    pub(crate) fn weigh(
        &mut self,
        sign: Sign,
        record: &Record,
        redactor: &Redactor,
    ) -> Option<Signal> {
        let recent = Vec::from(std::mem::take(&mut self.recent));
        let mut signal = match sign {
            Sign::Diagnostic => self.diagnostic(record, redactor),
            _ if sign.is_test() => self.test(sign, record, &recent, redactor),
            _ => self.summary(sign, record, &recent, redactor),
        }?;
        record.date(&mut signal, redactor);
        signal.severity = Some("error".into());
        Some(signal)
    }

    fn is_repeated(&mut self, text: &str) -> bool {
        let digest = xxh3_64(text.trim().as_bytes());
        let is_repeated = self.repeatable.remove(&digest);
        if !is_repeated && self.reported.len() < MOST_REPORTED {
            self.reported.insert(digest);
        }
        is_repeated
    }

    fn diagnostic(&mut self, record: &Record, redactor: &Redactor) -> Option<Signal> {
        if self.is_repeated(record.first_line()) {
            return None;
        }
        let text = redactor.redact(record.text()).into_owned();
        let first = text.lines().next().unwrap_or_default();
        let found =
            Diagnostic::of(first, &Header::parse(first)).or_else(|| Diagnostic::within(first));
        let mut signal = Signal::new(found.as_ref().map_or(first, |found| found.message));
        signal.error_kind = found.and_then(|found| found.code).map(str::to_owned);
        Some(Signal { detail: Some(text), ..signal })
    }

    fn test(
        &mut self,
        sign: Sign,
        record: &Record,
        recent: &[String],
        redactor: &Redactor,
    ) -> Option<Signal> {
        let first = record.first_line();
        let account = &record.text()[first.len()..];
        if !account.is_empty() && sign == Sign::Failed && self.is_repeated(record.text()) {
            return None;
        } else if !account.is_empty() && (sign == Sign::Failed || test_report::complains(account)) {
            return Some(test_report::signal(&redactor.redact(record.text())));
        } else if sign == Sign::Listed {
            return None;
        }
        let (name, _) = test_report::name(first);
        let names_it = |text: &String| {
            text.lines()
                .next()
                .and_then(|line| line.strip_suffix(&name)?.strip_suffix(' '))
                .is_some()
        };
        let since = recent.iter().rposition(names_it).map(|at| recent[at..].join("\n"));
        if let Some((_, before)) = since.as_ref().and_then(|since| since.split_once('\n')) {
            let text = redactor.redact(&format!("{first}\n{before}")).into_owned();
            if test_report::telling_line(before).is_some() {
                return Some(test_report::signal(&text));
            }
        }
        if !self.is_explained(record) {
            self.wait(Rank::Test, test_report::signal(&redactor.redact(first)), record, redactor);
        }
        None
    }

    fn summary(
        &mut self,
        sign: Sign,
        record: &Record,
        recent: &[String],
        redactor: &Redactor,
    ) -> Option<Signal> {
        let said = record.first_line().to_ascii_lowercase();
        if said.contains("build fail") || said.contains("failing tests") {
            self.repeatable = std::mem::take(&mut self.reported);
        }
        if Trace::parse(record.text()).is_some() {
            return Some(record.signal(redactor, Admitted::AsFailure));
        } else if sign == Sign::Banner || self.is_explained(record) {
            return None;
        }
        let mut signal = record.signal(redactor, Admitted::AsFailure);
        let rank = if signal.severity.as_deref() == Some("error") {
            Rank::LoggedVerdict
        } else {
            Rank::Verdict
        };
        let around = Vec::from_iter(recent.iter().map(String::as_str).chain([record.text()]));
        signal.detail = Some(redactor.redact(&around.join("\n")).into_owned());
        signal.reason = signal.reason.trim_matches(['=', ' ']).to_owned();
        self.wait(rank, signal, record, redactor);
        None
    }

    fn is_explained(&mut self, record: &Record) -> bool {
        let line = record.start.lines + 1;
        let is_explained = self.explained_until >= Some(line);
        if is_explained {
            // A list of failed tests may be of any length.
            self.explained_until = self.explained_until.max(Some(line + 2));
        }
        is_explained
    }

    fn wait(&mut self, rank: Rank, mut signal: Signal, record: &Record, redactor: &Redactor) {
        cut_signal(&mut signal, 2 * LONGEST_KEPT);
        record.date(&mut signal, redactor);
        signal.severity = Some("error".into());
        self.waiting.push(Waiting { signal, start: record.start, digest: record.digest(), rank });
    }

    pub(crate) fn held_from(&self) -> Option<Position> {
        self.waiting.first().map(|first| first.start)
    }

    /// Whether no failure can come any more that explains what waits.
    pub(crate) fn is_overdue(&self, line: u64) -> bool {
        let is_old = |start: Position| line > start.lines + LINES_BEFORE;
        self.held_from().is_some_and(is_old) || self.waiting.len() >= MOST_WAITING
    }

    /// What nothing has explained: each test, or else one verdict.
    pub(crate) fn release(&mut self) -> Vec<Waiting> {
        let mut waiting = std::mem::take(&mut self.waiting);
        let best = waiting.iter().map(|each| each.rank).max();
        waiting.retain(|each| Some(each.rank) == best);
        if best != Some(Rank::Test) {
            waiting.truncate(1);
        }
        waiting
    }
}
