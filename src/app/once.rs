//! Requests that take effect at most once. A key is stored in the same commit as its request's
//! effect, so sending a request again, even after a crash, never has the effect twice.

use std::time::Duration;

use futures_util::StreamExt;
use mendloop_state::{Commit, RunId, Scan, StoreError, Table, Timestamp};
use serde::{Deserialize, Serialize};

use super::App;
use crate::failure::{Fault, Result};

const PREFIX: &str = "api/keys/";
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const SWEEP_ROWS: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Used {
    request: String,
    run: RunId,
    at: Timestamp,
}

/// A request that is to take effect at most once.
pub(super) struct Once {
    row: Option<String>,
    request: String,
}

impl Once {
    /// `request` is all that makes one request differ from another.
    pub(super) fn new(key: Option<String>, mut request: serde_json::Value) -> Self {
        request.sort_all_objects();
        Self {
            row: key.map(|key| format!("{PREFIX}{key}")),
            request: blake3::hash(request.to_string().as_bytes()).to_string(),
        }
    }

    /// Does `effect`, which must [`Self::record`] in its commit, unless that was already done.
    /// Gives the run that it was about, and whether it was done now.
    pub(super) async fn perform(
        &self,
        app: &App,
        effect: impl Future<Output = Result<RunId>>,
    ) -> Result<(RunId, bool)> {
        let earlier = match self.recall(app).await? {
            Some(earlier) => earlier,
            None => match effect.await {
                Ok(run) => return Ok((run, true)),
                // Its twin may have got in between.
                Err(failure) => self.recall(app).await?.ok_or(failure)?,
            },
        };
        Ok((earlier, false))
    }

    pub(super) fn record(&self, commit: &mut Commit, run: &RunId) -> Result<(), StoreError> {
        let Some(row) = &self.row else {
            return Ok(());
        };
        commit.expect(Table::Notes, row, None);
        let used = Used { request: self.request.clone(), run: run.clone(), at: Timestamp::now() };
        commit.put(Table::Notes, row, &used)
    }

    async fn recall(&self, app: &App) -> Result<Option<RunId>> {
        let Some(row) = &self.row else {
            return Ok(None);
        };
        match app.store().read::<Used>(Table::Notes, row).await? {
            Some(used) if used.value.request != self.request => Err(Fault::Unusable.because(
                "this Idempotency-Key was used for a different request",
                "use a new key for each new request",
            )),
            used => Ok(used.map(|used| used.value.run)),
        }
    }
}

impl App {
    /// Forgets the keys that are past their life.
    pub(crate) async fn expire_keys(&self) -> Result<()> {
        let mut pages = self.store().rows(Scan::prefix(Table::Notes, PREFIX)).chunks(SWEEP_ROWS);
        while let Some(rows) = pages.next().await {
            let mut commit = Commit::default();
            for found in rows {
                let (key, row) = found?;
                if Timestamp::now().since(row.decode::<Used>()?.at) > LIFE {
                    commit.delete(Table::Notes, &key);
                }
            }
            if !commit.is_empty() {
                self.store().commit(commit).await?;
            }
        }
        Ok(())
    }
}
