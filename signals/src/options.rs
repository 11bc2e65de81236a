//! How to read.

use crate::{Redactor, Rules};

/// How to read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub redactor: Redactor,
    pub rules: Rules,
    /// Count every record as a failure.
    pub all: bool,
}
