//! What was wrong with a line. A problem never quotes the line, which could hold a secret.

use crate::SignalError;
use crate::limits::{MAX_DEPTH, MAX_LINE, MAX_RECORD};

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
    #[error("skipped: JSON is read as one object a line; `jq -c` (or `jq -c '.[]'`) converts this")]
    JsonDocument,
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
