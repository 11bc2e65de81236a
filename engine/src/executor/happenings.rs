//! What a program may want to act on exactly once. Each is noted in the commit that makes it true, and is
//! taken off in the commit that acts on it.

use mendloop_state::{Commit, RunSummary, Scan, StoreError, Table, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Engine, EngineError};

const PREFIX: &str = "happened/";

/// Something that has happened to a run or a schedule.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Happening {
    /// `depth` counts the runs that led to it through `on.workflow`.
    Ended { run: RunSummary, began: Option<Timestamp>, is_child: bool, depth: u64 },
    /// Ticks started no run in time. `why` is `missed`, `overlap` or `queued`, and only the last still runs.
    Skipped { workflow: String, first: Timestamp, count: u64, why: String, begins_streak: bool },
}

impl Happening {
    pub(super) fn note(
        &self,
        commit: &mut Commit,
        at: Timestamp,
        id: &str,
    ) -> Result<(), StoreError> {
        commit.put(Table::Notes, &format!("{PREFIX}{:015}/{id}", at.millis()), self)
    }
}

impl Engine {
    /// Has a new engine note each [`Happening`]. Something must then take them.
    pub fn with_happenings(self) -> Self {
        self.0.is_telling.get_or_init(|| ());
        self
    }

    pub(super) fn is_telling(&self) -> bool {
        self.0.is_telling.get().is_some()
    }

    /// The oldest `limit`, each with an id. `commit` takes them off, and cannot land if another has.
    pub async fn take_happenings(
        &self,
        commit: &mut Commit,
        limit: usize,
    ) -> Result<Vec<(String, Happening)>, EngineError> {
        let mut taken = Vec::new();
        for (key, row) in
            self.store().scan(Scan { limit, ..Scan::prefix(Table::Notes, PREFIX) }).await?
        {
            commit.expect(Table::Notes, &key, Some(&row));
            commit.delete(Table::Notes, &key);
            match row.decode() {
                Err(StoreError::Damaged(cause)) => {
                    tracing::warn!(key, cause, "a damaged note is passed over")
                }
                happening => taken.push((key[PREFIX.len()..].to_owned(), happening?)),
            }
        }
        Ok(taken)
    }
}
