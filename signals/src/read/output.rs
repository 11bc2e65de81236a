//! Turns finished records into events. Nothing leaves here without being redacted.

use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::record::Record;
use super::structured::{self, Shape};
use super::{Event, Line, Options, Problem, ProblemKind, Totals, clean};
use crate::fingerprint::Admitted;
use crate::limits::{self, MAX_RECORD};
use crate::{Failure, Signal};

/// Stray lines that may come before the first line of JSON and still be reported.
const EARLY_STRAYS: usize = 3;

pub(super) struct Output {
    pub options: Options,
    pub totals: Totals,
    pub events: Vec<Event>,
    json_records: u64,
    text_records: u64,
    early_strays: Vec<u64>,
}

impl Output {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options,
            totals: Totals::default(),
            events: Vec::new(),
            json_records: 0,
            text_records: 0,
            early_strays: Vec::new(),
        }
    }

    pub(crate) fn problem(&mut self, line: u64, kind: ProblemKind) {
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
        let admitted = if record.is_failure() {
            Admitted::AsFailure
        } else if self.options.all {
            Admitted::AsOrdinary
        } else {
            if record.is_bare() && self.json_records > self.text_records {
                self.problem(line, ProblemKind::NotJson);
            } else if record.is_bare() && self.early_strays.len() < EARLY_STRAYS {
                self.early_strays.push(line);
            } else {
                self.text_records += 1;
            }
            return;
        };
        let signal = record.signal(&self.options.redactor);
        self.emit(signal, line, record.digest(), admitted, record.cut);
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
        self.emit(signal, number, digest, admitted, false);
    }

    fn emit(&mut self, mut signal: Signal, line: u64, digest: u64, admitted: Admitted, cut: bool) {
        if limits::cut_signal(&mut signal, MAX_RECORD) || cut {
            self.problem(line, ProblemKind::RecordCut);
        }
        match Failure::new(signal, line, digest, admitted, &self.options) {
            Some(failure) => {
                self.totals.failures += 1;
                self.events.push(Event::Failure(Box::new(failure)));
            }
            None => self.totals.ignored += 1,
        }
    }
}
