//! Concurrency limits that hold across processes. A limit is a named set of slots in the store.
//!
//! A run that finds them all taken waits as a record, and is woken in the order of arrival. A slot
//! is given back, and the next run woken, in the commit that ends or idles its holder.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use mendloop_state::{
    Commit, RunId, RunStatus, Scan, Store, StoreError, Table, Timestamp, Wait, Watched, Write,
};
use serde::{Deserialize, Serialize};

use crate::run::wait_for_slot;
use crate::workflow::Tenure;
use crate::{Conclusion, Context, Run, StepError};

/// How long a run keeps a slot that it does not give back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Hold {
    UntilEnd,
    /// Until it ends, is paused, or waits for a person.
    WhileActive,
    /// Until it ends, but for while it waits for nothing but children that have no slot.
    Throughout,
    /// As `WhileActive`, and not while it waits for a child, or for what a person does elsewhere.
    WhileBusy,
}

impl From<Tenure> for Hold {
    fn from(tenure: Tenure) -> Self {
        match tenure {
            Tenure::Throughout => Self::Throughout,
            Tenure::WhileActive => Self::WhileActive,
            Tenure::WhileBusy => Self::WhileBusy,
        }
    }
}

impl Hold {
    pub(super) fn lasts(self, run: &Run) -> bool {
        let status = run.status();
        let asks = status == RunStatus::Waiting
            && run.needs_person()
            && run.foremost_wait().and_then(Wait::watched) != Some(Watched::Slot);
        let idle = asks || status == RunStatus::Paused;
        let watched =
            run.foremost_wait().and_then(Wait::watched).filter(|_| status == RunStatus::Waiting);
        !status.is_finished()
            && match self {
                Self::UntilEnd => true,
                // A paused run that stayed in line would be woken in vain, and hold up those behind it.
                Self::Throughout => {
                    !(run.lends_slot() || (status == RunStatus::Paused && run.is_queued()))
                }
                Self::WhileActive => !idle && !run.lends_slot(),
                Self::WhileBusy => {
                    !idle
                        && !matches!(
                            watched,
                            Some(Watched::Person | Watched::Child | Watched::QueuedChild)
                        )
                }
            }
    }

    /// How a run holds its place under its workflow's own limit.
    pub(super) fn of(run: &Run) -> Self {
        run.workflow.concurrency.as_ref().map_or(Self::WhileActive, |limit| limit.tenure.into())
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Holders {
    runs: Vec<(RunId, Hold)>,
    /// Each run that queues changes this, so a holder that leaves just then cannot overlook it.
    queued: u64,
}

/// A run's interest in a slot, under its own id so that its end finds them all.
#[derive(Serialize, Deserialize)]
struct Ticket {
    name: String,
    hold: Hold,
    since: Timestamp,
}

fn holders_key(name: &str) -> String {
    format!("held/{name}")
}

fn ticket_key(run: &RunId, name: &str) -> String {
    format!("run/{run}/{name}")
}

fn queue_prefix(name: &str) -> String {
    format!("queue/{}/", &blake3::hash(name.as_bytes()).to_hex()[..32])
}

impl Ticket {
    fn queue_key(&self, run: &RunId) -> String {
        format!("{}{:015}{run}", queue_prefix(&self.name), self.since.millis())
    }
}

impl Context {
    /// Takes one of the `limit` slots called `name` for this run, or keeps the one that it has.
    /// If none is free, the error makes the step wait, and run again when one is.
    pub async fn take_slot(&self, name: &str, limit: usize, hold: Hold) -> Result<(), StepError> {
        self.has_slots.store(true, Ordering::Relaxed);
        let Some(summary) = take(self.store(), self.run(), name, limit, hold).await? else {
            return Ok(());
        };
        let wait = wait_for_slot(summary.clone(), self.store().now());
        Err(StepError::concluding(
            summary,
            Conclusion::Wait { wait, output: serde_json::Value::Null },
        ))
    }

    /// Gives a slot back early, if this run has it.
    pub async fn free_slot(&self, name: &str) -> Result<(), StepError> {
        let ticket = self.store().read(Table::Slots, &ticket_key(self.run(), name)).await?;
        let Some(ticket) = ticket else { return Ok(()) };
        let attempt = async |mut commit| {
            free(self.store(), &mut commit, self.run(), &ticket.value).await?;
            Ok((commit, ()))
        };
        self.store().transact(attempt).await
    }
}

/// Takes a slot, or joins its queue and says why.
pub(super) async fn take(
    store: &Arc<dyn Store>,
    run: &RunId,
    name: &str,
    limit: usize,
    hold: Hold,
) -> Result<Option<String>, StoreError> {
    let key = holders_key(name);
    let own = ticket_key(run, name);
    // A run that asks again keeps its first ticket, and so its place in line.
    let ticket = store.read(Table::Slots, &own).await?.map(|stored| stored.value);
    let ticket = ticket.unwrap_or(Ticket { name: name.to_owned(), hold, since: store.now() });
    let attempt = async |mut commit| {
        let mut holders = read_holders(store, &mut commit, name).await?;
        if holders.runs.iter().any(|(holder, _)| holder == run) {
            return Ok((commit, None));
        }
        let is_free = holders.runs.len() < limit;
        if is_free {
            holders.runs.push((run.clone(), hold));
            // If its driver dies before the journal says so, it must not sit on the slot until its next poll.
            commit.write(Write::Timer { run: run.clone(), due: Some(store.now()) });
            commit.delete(Table::Slots, &ticket.queue_key(run));
        } else {
            holders.queued += 1;
            commit.put(Table::Slots, &ticket.queue_key(run), run)?;
        }
        // Two slots that came free together both woke this run.
        if holders.runs.len() < limit {
            wake_next(store, &mut commit, run, name).await?;
        }
        commit.put(Table::Slots, &own, &ticket)?;
        commit.put(Table::Slots, &key, &holders)?;

        let names: Vec<&str> = holders.runs.iter().take(5).map(|(run, _)| run.as_str()).collect();
        let why = format!("the limit of {limit} on {name} is reached by {}", names.join(", "));
        Ok((commit, (!is_free).then_some(why)))
    };
    store.transact(attempt).await
}

/// The runs that hold the slots of this name now.
pub(super) async fn holders(store: &Arc<dyn Store>, name: &str) -> Result<Vec<RunId>, StoreError> {
    let holders = read_holders(store, &mut Commit::default(), name).await?;
    Ok(holders.runs.into_iter().map(|(run, _)| run).collect())
}

/// Reads who holds the slots, and makes `commit` depend on that.
async fn read_holders(
    store: &Arc<dyn Store>,
    commit: &mut Commit,
    name: &str,
) -> Result<Holders, StoreError> {
    Ok(store.read_for(commit, Table::Slots, &holders_key(name)).await?.unwrap_or_default())
}

async fn wake_next(
    store: &Arc<dyn Store>,
    commit: &mut Commit,
    run: &RunId,
    name: &str,
) -> Result<(), StoreError> {
    // Two, because the first in line may be this run itself.
    let queue = Scan { limit: 2, ..Scan::prefix(Table::Slots, &queue_prefix(name)) };
    let next = store.list::<RunId>(queue).await?.into_iter().find(|next| next != run);
    next.map_or(Ok(()), |next| commit.wake(&next, store.now()))
}

/// Has `commit` give back whatever a run that comes to stand like this can no longer hold.
pub(super) async fn free_all(
    store: &Arc<dyn Store>,
    commit: &mut Commit,
    run: &Run,
) -> Result<(), StoreError> {
    let tickets: Vec<Ticket> =
        store.list(Scan::prefix(Table::Slots, &ticket_key(run.id(), ""))).await?;
    for ticket in tickets.iter().filter(|ticket| !ticket.hold.lasts(run)) {
        free(store, commit, run.id(), ticket).await?;
    }
    Ok(())
}

async fn free(
    store: &Arc<dyn Store>,
    commit: &mut Commit,
    run: &RunId,
    ticket: &Ticket,
) -> Result<(), StoreError> {
    let mut holders = read_holders(store, commit, &ticket.name).await?;
    holders.runs.retain(|(holder, _)| holder != run);
    if holders.runs.is_empty() {
        commit.delete(Table::Slots, &holders_key(&ticket.name))
    } else {
        commit.put(Table::Slots, &holders_key(&ticket.name), &holders)?
    }
    commit.delete(Table::Slots, &ticket_key(run, &ticket.name));
    commit.delete(Table::Slots, &ticket.queue_key(run));
    wake_next(store, commit, run, &ticket.name).await
}
