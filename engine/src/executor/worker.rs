//! Drives whatever is due, a bounded number of runs at a time. The store's timers are the queue:
//! any number of workers can share it, and one that dies leaves its runs due.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use mendloop_state::{Claim, Claimed, Commit, RunId, Write};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::driver::Driver;
use super::journal::Journal;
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

/// A run that is not stored yet, and the start of the commit that creates it.
type Unborn = (Box<Journal>, Commit);

/// A new run for the worker. The answer comes once it is stored, or gives it back.
pub(super) struct Offer(Unborn, oneshot::Sender<Result<Option<Unborn>, EngineError>>);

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
        let mut has_backlog = false;
        let (sender, mut offers) = mpsc::channel(work.slots.max(1));
        self.0.offers.send_replace(Some(sender).filter(|_| !work.until_idle));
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
            // A new run must not pass those that are due and have no slot yet.
            if free > 0 {
                has_backlog = claims.len() == free;
            }
            for claim in claims {
                let engine = self.clone();
                let how = how.clone();
                let may_wait = !work.until_idle;
                drives.spawn(async move { engine.work_on(claim, &how, may_wait).await });
            }
            if work.until_idle && drives.is_empty() {
                break;
            }
            let mut news = pin!(
                async move {
                    tokio::time::sleep(GATHER).await;
                    store.news(cursor).await
                }
                .fuse()
            );
            let mut poll = pin!(tokio::time::sleep(POLL));
            loop {
                tokio::select! {
                    biased;
                    Some(ended) = drives.join_next() => {
                        errors += usize::from(!ended.unwrap_or(false));
                        if has_backlog || work.until_idle {
                            break;
                        }
                    }
                    () = how.drain.cancelled() => break,
                    () = how.shutdown.cancelled() => break,
                    Ok(news) = &mut news, if drives.len() < work.slots => break cursor = Some(news.cursor),
                    () = &mut poll => break,
                    Some(Offer(new, answer)) = offers.recv() => match has_backlog || drives.len() >= work.slots {
                        true => drop(answer.send(Ok(Some(new)))),
                        false => drop(drives.spawn(self.clone().work_on_new(Offer(new, answer), how.clone()))),
                    },
                }
            }
            while let Some(ended) = drives.try_join_next() {
                errors += usize::from(!ended.unwrap_or(false));
            }
        }
        offers.close();
        while let Ok(Offer(new, answer)) = offers.try_recv() {
            drop(answer.send(Ok(Some(new))));
        }
        while let Some(ended) = drives.join_next().await {
            errors += usize::from(!ended.unwrap_or(false));
        }
        errors
    }

    /// Has this process's worker create and drive a run, or gives it back if there is no room.
    pub(super) async fn offer(
        &self,
        journal: Box<Journal>,
        commit: Commit,
    ) -> Result<Option<Unborn>, EngineError> {
        let worker = self.0.offers.borrow().clone();
        let Some(place) = worker.and_then(|worker| worker.try_reserve_owned().ok()) else {
            return Ok(Some((journal, commit)));
        };
        let (answer, answered) = oneshot::channel();
        place.send(Offer((journal, commit), answer));
        answered.await.map_err(|_| EngineError::Host("the worker has stopped".into()))?
    }

    async fn work_on_new(self, Offer((journal, mut commit), answer): Offer, how: Drive) -> bool {
        let claim = commit.claim_new(journal.run.id());
        let mut driver = Driver::new(&self, claim.clone(), &how);
        let (on_stored, stored) = oneshot::channel();
        driver.on_stored = Some(on_stored);
        let told = async {
            match stored.await {
                Ok(()) => drop(answer.send(Ok(None))),
                Err(_) => return Some(answer),
            }
            None
        };
        match tokio::join!(driver.drive(Some((*journal, commit))), told) {
            (Ok(_), _) => true,
            (Err(error), Some(answer)) => answer.send(Err(error)).is_ok(),
            (Err(cause), None) => {
                tracing::warn!(run = %claim.run, %cause, "cannot drive the run");
                self.is_stranded(&claim, &how).await && self.work_on(claim, &how, true).await
            }
        }
    }

    /// After a drive's error: whether the claim still stands. If so, it has waited a while.
    async fn is_stranded(&self, claim: &Claim, how: &Drive) -> bool {
        let mut probe = Commit::default();
        probe.under(claim);
        !matches!(self.store().try_commit(probe).await, Ok(false))
            && how.drain.run_until_cancelled(tokio::time::sleep(AFTER_ERROR * 5)).await.is_some()
    }

    /// Drives a run, and says whether that went without an error. If the store failed so that the
    /// claim could not even be released, nobody else can take the run, so this tries until it can.
    async fn work_on(&self, claim: Claim, how: &Drive, may_wait: bool) -> bool {
        while let Err(cause) = self.drive_claimed(claim.clone(), how).await {
            tracing::warn!(run = %claim.run, %cause, "cannot drive the run");
            if !may_wait || !self.is_stranded(&claim, how).await {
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
