//! Counts failures by fingerprint. Memory follows the number of groups, not the size of the input.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Read};

use serde_json::{Map, Value};

use crate::limits::cut_signal;
use crate::{Event, Failure, Fingerprint, Options, Problem, Signal, Totals};

const MORE_SAMPLES: usize = 2;
const PROBLEMS_KEPT: usize = 100;
/// Bytes of samples that are kept whole. Groups that appear after that get an abridged one.
const SAMPLE_BUDGET: usize = 24 << 20;
const ABRIDGED_SAMPLE: usize = 320;

/// The failures that share a fingerprint.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    pub fingerprint: Fingerprint,
    pub count: u64,
    pub title: String,
    /// The first one seen.
    pub signal: Signal,
    /// Up to two later samples that differ from the first.
    pub more_samples: Vec<String>,
    /// Each record's first line, ascending within an input. Empty unless asked for.
    pub lines: Vec<u64>,
    /// The earliest and latest known times, in Unix milliseconds.
    pub first_time: Option<i64>,
    pub last_time: Option<i64>,
    /// Whether any of them carried evidence.
    pub evidence: bool,
}

impl Group {
    /// The first record's decoded, redacted message and trace.
    pub fn sample(&self) -> String {
        self.signal.sample().into_owned()
    }
}

/// What a scan found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The sum over all inputs.
    pub totals: Totals,
    /// The most frequent first; equal counts are in the order of their fingerprints.
    pub groups: Vec<Group>,
    /// The first hundred and any that spoil an input, each with its input's name. `totals` counts them all.
    pub problems: Vec<(String, Problem)>,
    /// The inputs of which nothing was understood, so that they may hold any failure.
    pub not_understood: Vec<String>,
}

/// Groups the failures of one or more inputs.
#[derive(Debug, Default)]
pub struct Scan {
    keep_lines: bool,
    report: Report,
    index: HashMap<String, usize>,
    sample_bytes: usize,
}

impl Scan {
    /// With `keep_lines`, each failure costs eight bytes.
    pub fn new(keep_lines: bool) -> Self {
        Self { keep_lines, ..Self::default() }
    }

    /// Reads one input to its end. After an error, what was read before it still counts.
    pub fn read(&mut self, name: &str, input: impl Read, options: &Options) -> io::Result<()> {
        let totals = crate::read(input, options, |event| match event {
            Event::Failure(failure) => self.add(*failure),
            Event::Problem(problem) => {
                self.report.totals.problems += 1;
                if self.report.problems.len() < PROBLEMS_KEPT || problem.kind.spoils_the_input() {
                    self.report.problems.push((name.to_owned(), problem));
                }
            }
        })?;
        self.report.totals.lines += totals.lines;
        self.report.totals.ignored += totals.ignored;
        self.report.totals.understood += totals.understood;
        self.report.not_understood.extend(totals.is_not_understood().then(|| name.to_owned()));
        Ok(())
    }

    /// Counts one failure.
    pub fn add(&mut self, failure: Failure) {
        self.report.totals.failures += 1;
        let line = failure.line;
        let evidence = failure.evidence;
        let time = failure.signal.unix_millis();
        let at = match self.index.get(failure.fingerprint.id()) {
            Some(&at) => {
                self.offer_sample(at, &failure.signal);
                at
            }
            None => self.open_group(failure),
        };
        let group = &mut self.report.groups[at];
        group.count += 1;
        group.evidence |= evidence;
        group.first_time = group.first_time.into_iter().chain(time).min();
        group.last_time = group.last_time.max(time);
        if self.keep_lines {
            group.lines.push(line);
        }
    }

    /// Ranks the groups.
    pub fn finish(mut self) -> Report {
        drop(self.index);
        // A group is large, and this moves each only once.
        (self.report.groups)
            .sort_by_cached_key(|group| (Reverse(group.count), group.fingerprint.id().to_owned()));
        self.report
    }

    fn open_group(&mut self, failure: Failure) -> usize {
        let title = failure.title();
        let mut signal = failure.signal;
        if self.sample_bytes < SAMPLE_BUDGET {
            self.sample_bytes += signal.sample().len() + weight_of_fields(&signal.extra);
        } else {
            cut_signal(&mut signal, ABRIDGED_SAMPLE);
            signal.extra = Map::new();
            signal.expected_output = None;
            signal.actual_output = None;
        }
        let at = self.report.groups.len();
        self.index.insert(failure.fingerprint.id().to_owned(), at);
        self.report.groups.push(Group {
            fingerprint: failure.fingerprint,
            count: 0,
            title,
            signal,
            more_samples: Vec::new(),
            lines: Vec::new(),
            first_time: None,
            last_time: None,
            evidence: false,
        });
        at
    }

    fn offer_sample(&mut self, at: usize, signal: &Signal) {
        let group = &mut self.report.groups[at];
        if group.more_samples.len() == MORE_SAMPLES || self.sample_bytes >= SAMPLE_BUDGET {
            return;
        }
        let sample = signal.sample();
        if sample != group.signal.sample() && !group.more_samples.iter().any(|s| *s == sample) {
            self.sample_bytes += sample.len();
            group.more_samples.push(sample.into_owned());
        }
    }
}

/// Roughly the memory that the fields take.
fn weight_of_fields(fields: &Map<String, Value>) -> usize {
    let entry = |(key, value): (&String, &Value)| size_of::<Value>() + key.len() + weight(value);
    fields.iter().map(entry).sum()
}

fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(fields) => weight_of_fields(fields),
            _ => 0,
        }
}
