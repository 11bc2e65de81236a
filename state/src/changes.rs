//! Tells those who wait which runs have changed. It lives in memory, so it only ever hints.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

use crate::{News, RunId};

const RECENT: usize = 4096;

#[derive(Default)]
pub(crate) struct ChangeFeed {
    log: Mutex<Log>,
    /// How many changes there have been.
    cursor: watch::Sender<u64>,
}

#[derive(Default)]
struct Log {
    watched: HashMap<RunId, watch::Sender<()>>,
    /// Past this many, `watched` is cleared of runs that nobody watches any more.
    sweep_at: usize,
    recent: VecDeque<RunId>,
}

impl ChangeFeed {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn announce(&self, run: &RunId) {
        let mut log = self.log();
        // Dropping the sender is what wakes its watchers.
        log.watched.remove(run);
        if log.recent.len() == RECENT {
            log.recent.pop_front();
        }
        log.recent.push_back(run.clone());
        self.cursor.send_modify(|cursor| *cursor += 1);
    }

    /// Ends at the run's next change after this call, or after `patience`.
    pub(crate) fn watch(
        &self,
        run: &RunId,
        patience: Duration,
    ) -> impl Future<Output = ()> + use<> {
        let mut log = self.log();
        if log.watched.len() > log.sweep_at {
            log.watched.retain(|_, watchers| !watchers.is_closed());
            log.sweep_at = 2 * log.watched.len() + 64;
        }
        let mut changed = log.watched.entry(run.clone()).or_default().subscribe();
        async move { drop(tokio::time::timeout(patience, changed.changed()).await) }
    }

    pub(crate) async fn news(&self, after: Option<u64>, patience: Duration) -> News {
        if let Some(after) = after {
            let mut cursor = self.cursor.subscribe();
            drop(tokio::time::timeout(patience, cursor.wait_for(|cursor| *cursor != after)).await);
        }
        let log = self.log();
        let cursor = *self.cursor.borrow();
        // A cursor from the future is from an earlier owner's feed.
        let unseen = after.map_or(0, |after| cursor.checked_sub(after).unwrap_or(cursor));
        let runs: BTreeSet<&RunId> = log.recent.iter().rev().take(unseen as usize).collect();
        News { cursor, runs: runs.into_iter().cloned().collect() }
    }
}
