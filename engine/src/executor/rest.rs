//! Waiting for a run to come to rest, without polling it.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mendloop_state::{RunId, RunStatus};
use tokio::sync::watch;

use super::journal::Journal;
use crate::{Engine, EngineError, Run};

/// Most runs that are waited for are driven here and soon over, and then the store is not asked.
const WATCH_AFTER: Duration = Duration::from_millis(250);

/// Who wants to hear when this process's drive of a run returns.
#[derive(Default)]
pub(super) struct Resting(Mutex<HashMap<RunId, watch::Sender<()>>>);

impl Resting {
    fn waiters(&self) -> MutexGuard<'_, HashMap<RunId, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn tell(&self, run: &RunId) {
        // Dropping the sender is what wakes them.
        self.waiters().remove(run);
    }

    fn listen(&self, run: &RunId) -> watch::Receiver<()> {
        let mut waiters = self.waiters();
        waiters.retain(|_, waiters| !waiters.is_closed());
        waiters.entry(run.clone()).or_default().subscribe()
    }
}

impl Engine {
    /// The run once it has ended, is paused or asks a person, or else as it is when `enough` returns.
    pub async fn rested(&self, run: &RunId, enough: impl Future) -> Result<Run, EngineError> {
        let mut enough = std::pin::pin!(enough);
        let mut left = self.0.resting.listen(run);
        let mut journal = Journal::load(self, run).await?;
        loop {
            let status = journal.run.status();
            if status.is_finished() || status == RunStatus::Paused || journal.run.needs_person() {
                return Ok(journal.run);
            }
            let len = journal.len;
            let watch = async {
                tokio::time::sleep(WATCH_AFTER).await;
                self.store().watch(run, len).await
            };
            let is_over = tokio::select! {
                _ = left.changed() => false,
                watched = watch => watched.map(|()| false)?,
                _ = &mut enough => true,
            };
            left = self.0.resting.listen(run);
            journal.catch_up().await?;
            if is_over {
                return Ok(journal.run);
            }
        }
    }
}
