//! One lease covers all of a process's claims. The database's clock decides when it has run out.
//!
//! The process times it too, from before each renewal was sent, so it gives up its work no later
//! than others may take it. A lease that has lapsed is never renewed: the process takes a new one.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::link::Link;
use crate::{Claim, RunId, StoreError};

const RENEWALS_IN_A_LEASE: u32 = 6;
/// How often [`Leases::lost`] looks for a claim whose commit is still on its way.
const AWAIT_CLAIM: Duration = Duration::from_millis(100);

const TAKE: &str = "
    insert into mendloop.holders values ($1, $2, make_interval(secs => $3), clock_timestamp())
    on conflict (id) do update set renewed = clock_timestamp()";
const RENEW: &str = "
    update mendloop.live_holders set renewed = clock_timestamp() where id = $1 returning id";

#[derive(Clone)]
pub(super) struct Lease {
    pub holder: i64,
    ends: watch::Receiver<Instant>,
    lapsed: CancellationToken,
}

impl Lease {
    /// By the clock too: a process that was frozen must know before any other task has run.
    fn is_over(&self) -> bool {
        self.lapsed.is_cancelled() || Instant::now() >= *self.ends.borrow()
    }
}

pub(super) struct Leases {
    link: Link,
    length: Duration,
    current: tokio::sync::Mutex<Option<Lease>>,
    /// Each claim that stands, with the lease that it was made under.
    claims: Mutex<HashMap<RunId, (u64, Lease)>>,
    closed: CancellationToken,
    _close: DropGuard,
}

impl Leases {
    pub(super) fn new(link: Link, length: Duration) -> Self {
        let closed = CancellationToken::new();
        Self {
            link,
            length,
            current: Default::default(),
            claims: Default::default(),
            _close: closed.clone().drop_guard(),
            closed,
        }
    }

    /// The lease to claim under, which is taken now if there is none.
    pub(super) async fn current(&self) -> Result<Lease, StoreError> {
        let mut current = self.current.lock().await;
        if let Some(lease) = current.as_ref().filter(|lease| !lease.is_over()) {
            return Ok(lease.clone());
        }
        let host = whoami::hostname().unwrap_or_else(|_| "another machine".into());
        let name = format!("process {} on {host}", std::process::id());
        let holder = uuid::Uuid::new_v4().as_u64_pair().1 as i64;
        let sent = loop {
            let sent = Instant::now();
            self.link.query(TAKE, &[&holder, &name, &self.length.as_secs_f64()]).await?;
            // Otherwise it waited out an outage, and there is no telling how much of it is left.
            if sent.elapsed() < self.length / 2 {
                break sent;
            }
        };
        let (extend, ends) = watch::channel(sent + self.length);
        let lease = Lease { holder, ends, lapsed: CancellationToken::new() };
        let link = self.link.clone();
        let closed = self.closed.clone();
        tokio::spawn(keep(link, lease.clone(), extend, self.length, closed));
        Ok(current.insert(lease).clone())
    }

    fn claims(&self) -> MutexGuard<'_, HashMap<RunId, (u64, Lease)>> {
        self.claims.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn cover(&self, run: &RunId, epoch: u64, lease: &Lease) {
        self.claims().insert(run.clone(), (epoch, lease.clone()));
    }

    /// Forgets a claim that has ended, unless this process has since made a later one.
    pub(super) fn uncover(&self, run: &RunId, epoch: Option<u64>) {
        let mut claims = self.claims();
        if claims.get(run).is_some_and(|(held, _)| epoch.is_none_or(|epoch| epoch == *held)) {
            claims.remove(run);
        }
    }

    pub(super) async fn lost(&self, claim: &Claim) {
        let lease = loop {
            let covered = self.claims().get(&claim.run).cloned();
            match covered {
                Some((epoch, _)) if epoch > claim.epoch => return,
                Some((epoch, lease)) if epoch == claim.epoch => break lease,
                _ => sleep(AWAIT_CLAIM).await,
            }
        };
        let mut lapsed = pin!(lease.lapsed.cancelled());
        poll_fn(|task| if lease.is_over() { Poll::Ready(()) } else { lapsed.as_mut().poll(task) })
            .await;
    }
}

async fn keep(
    link: Link,
    lease: Lease,
    extend: watch::Sender<Instant>,
    length: Duration,
    closed: CancellationToken,
) {
    let holder = lease.holder;
    let _lapse = lease.lapsed.drop_guard_ref();
    let renew = async {
        loop {
            sleep(length / RENEWALS_IN_A_LEASE).await;
            let sent = Instant::now();
            let ends = *lease.ends.borrow();
            match timeout_at(ends, link.value::<i64>(RENEW, &[&holder])).await {
                Ok(Ok(Some(_))) if !lease.is_over() => {
                    extend.send_modify(|ends| *ends = sent + length)
                }
                Ok(Err(cause)) => break cause.to_string(),
                _ => break "it was not renewed in time".into(),
            }
        }
    };
    if let Some(cause) = closed.run_until_cancelled(renew).await {
        tracing::warn!("this process has lost its lease, and gives up its runs: {cause}");
        return;
    }
    let end = async { link.query("delete from mendloop.holders where id = $1", &[&holder]).await };
    if !matches!(tokio::time::timeout(length, end).await, Ok(Ok(_))) {
        tracing::debug!("the lease will run out instead");
    }
}
