//! Drives whatever is due, a bounded number of runs at a time. The store's timers are the queue:
//! any number of workers can share it, and one that dies leaves its runs due.

use std::time::Duration;

use mendloop_state::{Claim, Claimed, Commit, RunId, Write};
use tokio::task::JoinSet;

use crate::{Drive, Engine, EngineError};

/// News wakes a worker at once. This catches timers, and runs whose holders have died.
const POLL: Duration = Duration::from_millis(500);
/// News from a busy store is gathered for this long.
const GATHER: Duration = Duration::from_millis(2);
const AFTER_ERROR: Duration = Duration::from_secs(1);
/// No run has this id. The claim on it, which ends with its holder, shows that a server is up.
const SERVER: &str = "000000000000";

/// How a worker goes about it.
#[derive(Debug, Clone)]
pub struct Work {
    /// How many runs it drives at once.
    pub slots: usize,
    /// Return as soon as nothing is due or being driven.
    pub until_idle: bool,
    /// Its `drain` makes the worker claim no more runs, and return.
    pub how: Drive,
}

fn server_id() -> RunId {
    RunId::parse(SERVER).expect("it is a whole id")
}

impl Engine {
    /// Works until told to stop. Gives how many drives ended in an error, each of which is traced.
    pub async fn work(&self, work: &Work) -> usize {
        let store = self.store();
        let how = &work.how;
        let mut drives = JoinSet::new();
        let mut errors = 0;
        let mut cursor = None;
        while !how.drain.is_cancelled() && !how.shutdown.is_cancelled() {
            let free = work.slots.saturating_sub(drives.len());
            let claims = match store.claim_due(store.now(), free).await {
                Ok(claims) => claims,
                Err(cause) => {
                    tracing::warn!(%cause, "cannot look for work");
                    errors += 1;
                    if work.until_idle {
                        break;
                    }
                    tokio::time::sleep(AFTER_ERROR).await;
                    continue;
                }
            };
            for claim in claims {
                let engine = self.clone();
                let how = how.clone();
                let may_wait = !work.until_idle;
                drives.spawn(async move { engine.work_on(claim, &how, may_wait).await });
            }
            if work.until_idle && drives.is_empty() {
                break;
            }
            let news = async {
                tokio::time::sleep(GATHER).await;
                store.news(cursor).await
            };
            tokio::select! {
                biased;
            Some(ended) = drives.join_next() => errors += usize::from(!ended.unwrap_or(false)),
            Ok(news) = news, if drives.len() < work.slots => cursor = Some(news.cursor),
            () = tokio::time::sleep(POLL) => {}
            () = how.drain.cancelled() => {}
            () = how.shutdown.cancelled() => {}
            }
            while let Some(ended) = drives.try_join_next() {
                errors += usize::from(!ended.unwrap_or(false));
            }
        }
        while let Some(ended) = drives.join_next().await {
            errors += usize::from(!ended.unwrap_or(false));
        }
        errors
    }

    /// Drives a run, and says whether that went without an error. If the store failed so that the
    /// claim could not even be released, nobody else can take the run, so this tries until it can.
    async fn work_on(&self, claim: Claim, how: &Drive, may_wait: bool) -> bool {
        while let Err(cause) = self.drive_claimed(claim.clone(), how).await {
            tracing::warn!(run = %claim.run, %cause, "cannot drive the run");
            let mut probe = Commit::default();
            probe.under(&claim);
            let is_free = matches!(self.store().try_commit(probe).await, Ok(false));
            if is_free
                || !may_wait
                || how
                    .drain
                    .run_until_cancelled(tokio::time::sleep(AFTER_ERROR * 5))
                    .await
                    .is_none()
            {
                return false;
            }
        }
        true
    }

    /// Makes [`Self::server`] name this process for as long as it lives, unless it names another.
    pub async fn stand_as_server(&self) -> Result<Option<Claim>, EngineError> {
        Ok(match self.store().claim(&server_id()).await? {
            Claimed::Granted(claim) => Some(claim),
            Claimed::Held(_) => None,
        })
    }

    /// Ends that at once. With a lease, it would otherwise outlast the process.
    pub async fn stand_down(&self, claim: Claim) {
        let mut commit = Commit::default();
        commit.under(&claim);
        commit.write(Write::Release { run: claim.run });
        if let Err(cause) = self.store().commit(commit).await {
            tracing::debug!(%cause, "this process stands as the server until its lease ends");
        }
    }

    /// A live process that drives whatever is due, if there is one.
    pub async fn server(&self) -> Result<Option<String>, EngineError> {
        Ok(self.store().holder(&server_id()).await?)
    }
}
