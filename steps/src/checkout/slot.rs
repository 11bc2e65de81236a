//! Where a run's throwaway checkouts go. They take turns in one folder, so that the dependencies
//! in it, which name their own path, are copied once and not for each step.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use crate::bench::{Bench, remove_folder};
use crate::error::Result;

const FOLDER: &str = "trials";

/// One process drives a run at a time, but its steps may run side by side.
static TAKEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// The use of the run's folder, until this is dropped.
pub(super) struct Lease(pub(super) PathBuf);

impl Lease {
    /// There is none while another checkout is in the folder.
    pub(super) fn take(bench: &Bench) -> Result<Option<Self>> {
        let folder = bench.project.run_folder(&bench.run)?.join(FOLDER);
        let is_free = TAKEN.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.clone());
        Ok(is_free.then(|| Self(folder)))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        TAKEN.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.0);
    }
}

/// Frees the disk of a run that has no more trials to make.
pub(crate) async fn end_trials(bench: &Bench<'_>) {
    // Without a state folder, no checkout was ever made.
    if let Ok(Some(lease)) = Lease::take(bench)
        && let Err(cause) = remove_folder(&lease.0).await
    {
        tracing::warn!(%cause, "cannot remove a finished checkout");
    }
}
