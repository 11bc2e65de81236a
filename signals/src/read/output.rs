//! Turns finished records into events. Nothing leaves here without being redacted.

use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::console::Console;
use super::dates::Dates;
use super::record::Record;
use super::sign::Sign;
use super::structured::{self, Shape};
use super::{Event, Line, Options, Position, Problem, ProblemKind, Totals, clean};
use crate::fingerprint::Admitted;
use crate::limits::{self, MAX_RECORD};
use crate::{Failure, Signal};

/// Stray lines that may come before the first line of JSON and still be reported.
const EARLY_STRAYS: usize = 3;
/// How many events, and how many bytes of input, may wait for a date that settles an ambiguous one.
const MOST_UNDATED: usize = 10_000;
const LONGEST_UNDATED: u64 = 16 << 20;

pub(super) struct Output {
    pub options: Options,
    pub totals: Totals,
    pub console: Console,
    /// A problem has left a whole document unread.
    pub is_spoilt: bool,
    events: Vec<Event>,
    dates: Dates,
    /// The first failure whose date is in doubt. Events are held from there on.
    undated: Option<Position>,
    has_told_of_dates: bool,
    json_records: u64,
    text_records: u64,
    early_strays: Vec<u64>,
}

impl Output {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options,
            totals: Totals::default(),
            console: Console::default(),
            is_spoilt: false,
            events: Vec::new(),
            dates: Dates::default(),
            undated: None,
            has_told_of_dates: false,
            json_records: 0,
            text_records: 0,
            early_strays: Vec::new(),
        }
    }

    pub(crate) fn drain(&mut self, sink: impl FnMut(Event)) {
        if !self.events.is_empty() && self.undated.is_none() {
            self.events.drain(..).for_each(sink);
        }
    }

    /// Where the first record starts that waits for what later lines say.
    pub(crate) fn held_from(&self) -> Option<Position> {
        self.undated.into_iter().chain(self.console.held_from()).min_by_key(|start| start.offset)
    }

    /// Sees each line before it is read, and ends the waits that it settles or outlasts.
    pub(crate) fn advance(&mut self, line: &Line) {
        self.dates.note(line.text);
        if self.console.is_overdue(line.start.lines) {
            self.release_summaries();
        }
        if let Some(first) = self.undated
            && (self.dates.is_settled()
                || self.events.len() >= MOST_UNDATED
                || line.start.offset > first.offset + LONGEST_UNDATED)
        {
            self.release_undated();
        }
    }

    pub(crate) fn flush(&mut self) {
        self.release_summaries();
        self.release_undated();
    }

    fn release_summaries(&mut self) {
        for waiting in self.console.release() {
            self.emit(waiting.signal, waiting.start, waiting.digest, Admitted::AsFailure, false);
        }
    }

    fn release_undated(&mut self) {
        let Some(first) = self.undated.take() else {
            return;
        };
        if !self.dates.is_settled() {
            self.has_told_of_dates = true;
            return self.problem(first.lines + 1, ProblemKind::AmbiguousDate);
        }
        for event in &mut self.events {
            if let Event::Failure(failure) = event {
                self.dates.settle(&mut failure.signal);
            }
        }
    }

    pub(crate) fn problem(&mut self, line: u64, kind: ProblemKind) {
        self.is_spoilt |= kind.spoils_the_input();
        self.totals.problems += 1;
        self.events.push(Event::Problem(Problem { line, kind }));
    }

    /// Among lines of JSON, text that is neither a record nor a crash is a bad line.
    pub(crate) fn saw_json(&mut self) {
        self.json_records += 1;
        if self.json_records == 1 && self.text_records == 0 {
            for line in std::mem::take(&mut self.early_strays) {
                self.problem(line, ProblemKind::NotJson);
            }
        }
    }

    pub(crate) fn text(&mut self, record: &Record) {
        let line = record.start.lines + 1;
        let redactor = &self.options.redactor;
        if let Some(sign) = record.sign.filter(|sign| sign.is_trouble()) {
            self.totals.understood += u64::from(sign != Sign::Listed);
            if let Some(signal) = self.console.weigh(sign, record, redactor) {
                self.console.note_failure(line);
                self.emit(signal, record.start, record.digest(), Admitted::AsFailure, record.cut);
            }
            return;
        }
        self.totals.understood += u64::from(record.is_known());
        let admitted = if record.is_failure() {
            self.console.note_failure(line);
            Admitted::AsFailure
        } else if self.options.all {
            Admitted::AsOrdinary
        } else {
            if record.is_bare() {
                self.console.note_plain(record.text(), redactor);
            }
            if record.exported {
                // Its export's other records say nothing of how the program logs.
            } else if record.is_bare() && self.json_records > self.text_records {
                self.problem(line, ProblemKind::NotJson);
            } else if record.is_bare() && self.early_strays.len() < EARLY_STRAYS {
                self.early_strays.push(line);
            } else {
                self.text_records += 1;
            }
            return;
        };
        let signal = record.signal(redactor, admitted);
        self.emit(signal, record.start, record.digest(), admitted, record.cut);
    }

    /// A signal that is not redacted yet.
    pub(crate) fn signal(&mut self, signal: &Signal, line: &Line) {
        if let Value::Object(fields) = serde_json::json!(signal) {
            self.structured(fields, Shape::Signal, line);
        }
    }

    pub(crate) fn structured(&mut self, fields: Map<String, Value>, shape: Shape, line: &Line) {
        let failed = match shape {
            Shape::Signal => true,
            Shape::Message => !self.options.all,
            Shape::Log(Some(level)) => level.is_failure(),
            Shape::Log(None) => match line.level {
                Some(level) => level.is_failure(),
                None => structured::holds_exception(&fields),
            },
        };
        if !failed && !self.options.all {
            self.totals.understood += u64::from(shape != Shape::Log(None) || line.level.is_some());
            return;
        }
        let number = line.start.lines + 1;
        let mut json = Value::Object(fields);
        clean(&mut json, &self.options.redactor);
        let mut signal = match (shape, json) {
            (Shape::Log(level), Value::Object(fields)) => structured::signal(fields, level),
            (_, json) => match Signal::try_from(json) {
                Ok(signal) => signal,
                Err(error) => return self.problem(number, ProblemKind::BadSignal(error)),
            },
        };
        signal.time =
            signal.time.or_else(|| line.time.map(|time| self.options.redactor.redact(time).into()));
        let outer = xxh3_64_with_seed(line.time.unwrap_or_default().as_bytes(), 0);
        let digest = xxh3_64_with_seed(line.text.as_bytes(), outer);
        let admitted = if failed { Admitted::AsFailure } else { Admitted::AsOrdinary };
        self.console.note_failure(number);
        self.emit(signal, line.start, digest, admitted, false);
    }

    fn emit(
        &mut self,
        mut signal: Signal,
        start: Position,
        digest: u64,
        admitted: Admitted,
        cut: bool,
    ) {
        let line = start.lines + 1;
        self.totals.understood += 1;
        if limits::cut_signal(&mut signal, MAX_RECORD) || cut {
            self.problem(line, ProblemKind::RecordCut);
        }
        let is_in_doubt = self.dates.settle(&mut signal) && !self.has_told_of_dates;
        match Failure::new(signal, line, digest, admitted, &self.options) {
            Some(failure) => {
                self.totals.failures += 1;
                self.undated = self.undated.or(is_in_doubt.then_some(start));
                self.events.push(Event::Failure(Box::new(failure)));
            }
            None => self.totals.ignored += 1,
        }
    }
}
