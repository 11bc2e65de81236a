//! `Idempotency-Key`. A key is stored in the same commit as its request's effect, so sending a
//! request again, even after a crash, never has the effect twice.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::{StatusCode, request::Parts};
use futures_util::StreamExt;
use mendloop_state::{Commit, RunId, Scan, Store, StoreError, Table, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::refusal::{Answer, Refusal};
use super::tokens::Caller;

const PREFIX: &str = "api/keys/";
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const SWEEP_EVERY: Duration = Duration::from_secs(60 * 60);
const SWEEP_ROWS: usize = 1000;
const LONGEST_KEY: usize = 255;

/// The request's key, if it has one, made particular to its caller.
pub(super) struct Key(pub(super) Option<String>);

impl<S: Send + Sync> FromRequestParts<S> for Key {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let Some(key) = parts.headers.get("idempotency-key") else {
            return Ok(Self(None));
        };
        if key.is_empty() || key.len() > LONGEST_KEY {
            return Err(Refusal::bad(format!(
                "Idempotency-Key must have 1 to {LONGEST_KEY} bytes"
            )));
        }
        let caller = parts.extensions.get::<Caller>();
        Ok(Self(Some(
            blake3::hash(json!([caller, key.as_bytes()]).to_string().as_bytes()).to_string(),
        )))
    }
}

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

impl Key {
    /// `request` is all that makes one request differ from another.
    pub(super) fn of(self, request: serde_json::Value) -> Once {
        let mut request = request;
        request.sort_all_objects();
        Once {
            row: self.0.map(|key| format!("{PREFIX}{key}")),
            request: blake3::hash(request.to_string().as_bytes()).to_string(),
        }
    }
}

impl Once {
    /// Does `effect`, which must [`Self::record`] in its commit, unless that was already done.
    /// Gives the run that it was about, and whether it was done now.
    pub(super) async fn perform(
        &self,
        store: &Arc<dyn Store>,
        effect: impl Future<Output = Answer<RunId>>,
    ) -> Answer<(RunId, bool)> {
        if let Some(run) = self.recall(store).await? {
            return Ok((run, false));
        }
        match effect.await {
            Ok(run) => Ok((run, true)),
            // Its twin may have got in between.
            Err(refusal) => self.recall(store).await?.map(|run| (run, false)).ok_or(refusal),
        }
    }

    pub(super) fn record(&self, commit: &mut Commit, run: &RunId) -> Result<(), StoreError> {
        let Some(row) = &self.row else {
            return Ok(());
        };
        commit.expect(Table::Notes, row, None);
        let used = Used { request: self.request.clone(), run: run.clone(), at: Timestamp::now() };
        commit.put(Table::Notes, row, &used)
    }

    async fn recall(&self, store: &Arc<dyn Store>) -> Answer<Option<RunId>> {
        let Some(row) = &self.row else {
            return Ok(None);
        };
        match store.read::<Used>(Table::Notes, row).await? {
            Some(used) if used.value.request != self.request => Err(Refusal::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "this Idempotency-Key was used for a different request",
                "use a new key for each new request",
            )),
            used => Ok(used.map(|used| used.value.run)),
        }
    }
}

/// Forgets old keys, for as long as it is polled.
pub(super) async fn expire(store: &Arc<dyn Store>) {
    loop {
        if let Err(cause) = sweep(store).await {
            tracing::warn!(%cause, "cannot remove old idempotency keys");
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}

async fn sweep(store: &Arc<dyn Store>) -> Result<(), StoreError> {
    let mut pages = store.rows(Scan::prefix(Table::Notes, PREFIX)).chunks(SWEEP_ROWS);
    while let Some(rows) = pages.next().await {
        let mut commit = Commit::default();
        for found in rows {
            let (key, row) = found?;
            if Timestamp::now().since(row.decode::<Used>()?.at) > LIFE {
                commit.delete(Table::Notes, &key);
            }
        }
        if !commit.is_empty() {
            store.commit(commit).await?;
        }
    }
    Ok(())
}
