//! What was wrong with a line. A problem never quotes the line, which could hold a secret.

use crate::SignalError;
use crate::limits::{MAX_DEPTH, MAX_DOCUMENT, MAX_LINE, MAX_RECORD};

/// A line that was skipped, or a record that was cut. Reading goes on after it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {kind}")]
#[non_exhaustive]
pub struct Problem {
    pub line: u64,
    pub kind: ProblemKind,
}

impl Problem {
    /// A problem on a line, counted from 1.
    pub fn new(line: u64, kind: ProblemKind) -> Self {
        Self { line, kind }
    }
}

/// What was wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProblemKind {
    #[error("skipped: invalid JSON at column {column}")]
    BadJson { column: usize },
    #[error("skipped: not a JSON object, unlike the lines around it")]
    NotJson,
    #[error("skipped: a JSON document cannot be followed like a log; `mendloop ingest` reads it")]
    JsonDocument,
    #[error("the document holds nothing that is known as a log's record, a signal or a test")]
    NoRecords,
    #[error("the document breaks off or is malformed here")]
    BrokenDocument,
    #[error("skipped: a document longer than {} MiB; give one record a line", MAX_DOCUMENT >> 20)]
    DocumentRefused,
    #[error(
        "this date is ambiguous, as no other shows which number is the day; \
         such dates are taken as the later that has passed"
    )]
    AmbiguousDate,
    #[error("skipped: {0}")]
    BadSignal(SignalError),
    #[error("skipped: JSON nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("skipped: longer than {} KiB, or never finished", MAX_LINE >> 10)]
    LineRefused,
    #[error("cut: the line is longer than {} KiB", MAX_LINE >> 10)]
    LineCut,
    #[error("cut: the record is longer than {} KiB, so its middle is left out", MAX_RECORD >> 10)]
    RecordCut,
}

impl ProblemKind {
    /// Whether it leaves a whole document unread, and not one record.
    pub fn spoils_the_input(&self) -> bool {
        matches!(self, Self::NoRecords | Self::BrokenDocument | Self::DocumentRefused)
    }
}
