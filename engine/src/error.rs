//! Why the engine could not do what it was asked.

use mendloop_state::StoreError;

use crate::Problem;

/// The engine's failure. A step's own failure is no error here: it is part of the run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    /// The store says whether a retry can help.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A workflow file is wrong. A retry cannot help.
    #[error(transparent)]
    Workflow(#[from] Problem),
    /// The request makes no sense for this run or workflow. A retry cannot help.
    #[error("{cause}")]
    Refused { cause: String, hint: String },
    /// This machine is in the way. A retry helps once the cause is gone.
    #[error("{0}")]
    Host(String),
}

impl EngineError {
    pub(crate) fn refused(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Refused { cause: cause.into(), hint: hint.into() }
    }
}
