//! The one task that commits. Whatever has queued up shares a round trip and a transaction.
//!
//! PostgreSQL lets transactions that notify commit only one at a time. So news of what a run's own
//! driver did is gathered for a moment, and only a commit from outside notifies at once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::batch::{Batch, MOST_LOCKS};
use super::link::Link;
use super::listener::Listener;
use crate::{Commit, Precondition, RunId, StoreError, Write};

const QUEUE: usize = 1024;
const GATHER: Duration = Duration::from_millis(20);

struct Job {
    commit: Commit,
    /// Who gets the claims that it makes, if it makes any.
    claimant: Option<i64>,
    reply: oneshot::Sender<Result<(), StoreError>>,
}

pub(super) struct Writer(mpsc::Sender<Job>);

impl Writer {
    /// Its task ends once this is dropped and the queue is empty.
    pub(super) fn start(link: Link, listener: Arc<Listener>) -> Self {
        let (queue, jobs) = mpsc::channel(QUEUE);
        tokio::spawn(work(link, listener, jobs));
        Self(queue)
    }

    pub(super) async fn commit(
        &self,
        commit: Commit,
        claimant: Option<i64>,
    ) -> Result<(), StoreError> {
        let stopped = || StoreError::Unreachable("the store's writer has stopped".into());
        let (reply, answer) = oneshot::channel();
        self.0.send(Job { commit, claimant, reply }).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

async fn work(link: Link, listener: Arc<Listener>, mut queue: mpsc::Receiver<Job>) {
    let mut jobs: Vec<Job> = Vec::new();
    let mut untold = BTreeSet::<RunId>::new();
    let mut tell_at = Instant::now();
    loop {
        if jobs.is_empty() {
            tokio::select! {
                biased;
                received = queue.recv_many(&mut jobs, MOST_LOCKS) => if received == 0 { return },
                () = tokio::time::sleep_until(tell_at), if !untold.is_empty() => {}
            }
        }
        if untold.is_empty() {
            tell_at = Instant::now() + GATHER;
        }
        let mut batch = Batch::default();
        let mut claimant = None;
        let mut urgent = false;
        for job in &jobs {
            let differs = claimant.zip(job.claimant).is_some_and(|(one, other)| one != other);
            if differs || !batch.add(&job.commit) {
                break;
            }
            claimant = claimant.or(job.claimant);
            untold.extend(job.commit.touched().cloned());
            urgent |= is_from_outside(&job.commit);
        }
        let news = if urgent || Instant::now() >= tell_at {
            listener.compose(std::mem::take(&mut untold))
        } else {
            Vec::new()
        };
        let results = batch.send(&link, claimant, &news).await;
        for (job, result) in jobs.drain(..results.len()).zip(results) {
            if result.is_ok() {
                job.commit.touched().for_each(|run| listener.changes.announce(run));
            }
            // The caller may have gone; its commit stands all the same.
            drop(job.reply.send(result));
        }
    }
}

/// Whether it changes a run that this process does not drive, and may exit straight after.
fn is_from_outside(commit: &Commit) -> bool {
    commit.touched().next().is_some()
        && !commit.preconditions.iter().any(|check| matches!(check, Precondition::Claim { .. }))
        && !commit.writes.iter().any(|write| matches!(write, Write::Claim { .. }))
}
