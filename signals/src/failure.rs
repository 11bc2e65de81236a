//! A redacted signal together with what is known about it.

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::fingerprint::{self, Admitted};
use crate::limits::{self, MAX_RECORD};
use crate::{Fingerprint, Options, Signal, SignalError};

const LONGEST_TITLE: usize = 160;

/// One occurrence of a failure.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// Already redacted.
    pub signal: Signal,
    /// The record's first line, counted from 1. It is 0 for a signal that came from no file.
    pub line: u64,
    pub fingerprint: Fingerprint,
    /// Whether it has a stack trace, or structured fields that describe the error.
    pub evidence: bool,
    /// A hash of the record as written. It is the same in any file, at any position.
    pub digest: u64,
    /// The root cause, where a trace names one.
    cause: Option<String>,
}

impl Failure {
    /// Redacts and fingerprints one signal. `None` means that an ignore rule matched.
    pub fn from_json(mut json: Value, options: &Options) -> Result<Option<Self>, SignalError> {
        let digest = xxh3_64(json.to_string().as_bytes());
        crate::colours::clean(&mut json, &options.redactor);
        let mut signal = Signal::try_from(json)?;
        limits::cut_signal(&mut signal, MAX_RECORD);
        Ok(Self::new(signal, 0, digest, Admitted::AsFailure, options))
    }

    /// [`Failure::from_json`] for a signal that is already typed, such as a webhook's.
    pub fn from_signal(signal: &Signal, options: &Options) -> Result<Option<Self>, SignalError> {
        Self::from_json(serde_json::to_value(signal).expect("a signal has string keys"), options)
    }

    pub(crate) fn new(
        signal: Signal,
        line: u64,
        digest: u64,
        admitted: Admitted,
        options: &Options,
    ) -> Option<Self> {
        if options.rules.ignores(&signal) {
            return None;
        }
        let analysis = fingerprint::analyse(&signal, &options.rules, admitted);
        Some(Self {
            signal,
            line,
            fingerprint: analysis.fingerprint,
            evidence: analysis.evidence,
            digest,
            cause: analysis.cause,
        })
    }

    /// One short line: the root cause and where it was raised, or else the message.
    pub fn title(&self) -> String {
        let text = self.cause.as_deref().unwrap_or(&self.signal.reason);
        let line = text.trim_start().lines().next().unwrap_or_default();
        let mut title = line.trim_end().replace(char::is_control, " ");
        if title.len() > LONGEST_TITLE {
            title.truncate(title.floor_char_boundary(LONGEST_TITLE));
            title.push('…');
        }
        title
    }

    /// The decoded, redacted message and trace.
    pub fn sample(&self) -> String {
        self.signal.sample().into_owned()
    }
}
