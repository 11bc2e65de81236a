//! Where a run's throwaway checkouts go. They take turns in one folder, so that the dependencies
//! in it, which name their own path, are copied once and not for each step.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use mendloop_steps::StepEnv;
use mendloop_steps::error::Result;
use mendloop_steps::step_env::remove_folder;

const FOLDER: &str = "trials";

/// One process drives a run at a time, but its steps may run side by side.
static TAKEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// The use of the run's folder, until this is dropped.
pub(super) struct Lease(pub(super) PathBuf);

impl Lease {
    /// There is none while another checkout is in the folder.
    pub(super) fn take(env: &StepEnv) -> Result<Option<Self>> {
        let folder = env.project.run_folder(&env.run)?.join(FOLDER);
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
pub async fn end_trials(env: &StepEnv<'_>) {
    // Without a state folder, no checkout was ever made.
    if let Ok(Some(lease)) = Lease::take(env)
        && let Err(cause) = remove_folder(&lease.0).await
    {
        tracing::warn!(%cause, "cannot remove a finished checkout");
    }
}
