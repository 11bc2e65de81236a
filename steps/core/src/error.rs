//! Turns the machine's errors into a step's. Neither a retry nor a redo cures these.

use std::fmt::Display;
use std::path::Path;

use mendloop_engine::StepError;

pub type Result<T> = std::result::Result<T, StepError>;

pub trait Blame<T> {
    /// Names the file that the error is about.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> Blame<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| StepError::fatal(format!("{}: {cause}", path.display())))
    }
}

/// Runs file or git2 work off the async runtime.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| StepError::fatal(cause.to_string()))?
}

/// Treats a missing file as `None`.
pub fn if_exists<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
