//! What can go wrong in a store, and whether trying again can help.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Precondition;

/// A store's failure. It is serialisable so that a caller sees the error that the owner saw.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StoreError {
    /// Nothing was written. Read again, decide again and retry.
    #[error("another process changed the store first ({0:?})")]
    Conflict(Precondition),
    /// The operating system refused. A retry helps once the cause is gone.
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: String },
    /// A stored value cannot be read. A retry cannot help.
    #[error("a record in the store is damaged: {0}")]
    Damaged(String),
    /// The store, or the process that holds it, is from a later release.
    #[error(
        "the store has format {found}, and this mendloop reads up to format {known}; upgrade mendloop"
    )]
    Newer { found: u8, known: u8 },
    /// The record could be written but never read back, so it was refused.
    #[error("a record of {size} bytes is over the store's limit of {limit} bytes")]
    TooLarge { size: usize, limit: usize },
    /// The process that holds the store does not answer.
    #[error("{0}")]
    Unreachable(String),
    /// The database turned the request down. A retry helps once its set-up is corrected.
    #[error("{0}")]
    Refused(String),
    /// The store has less than it once acknowledged, or is not the one that was opened. It takes a
    /// person to say how to go on.
    #[error("{0}")]
    Lost(String),
}

impl StoreError {
    /// Whether the same call may succeed later, with the records as they are.
    pub fn may_pass(&self) -> bool {
        !matches!(self, Self::Damaged(_) | Self::TooLarge { .. })
    }

    /// For `map_err`: blames `path` for an error.
    pub(crate) fn at<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Self + '_ {
        move |cause| Self::Io { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Runs file or sled work off the async runtime.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|cause| StoreError::Unreachable(format!("the store stopped: {cause}")))?
}
