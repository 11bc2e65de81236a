//! Concurrency limits that hold across processes. A limit is a named set of slots in the store.
//!
//! A run that finds them all taken waits as a record, and is woken in the order of arrival. Its
//! own poll covers a holder that died between ending and waking it.

use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{
    Awaited, Commit, RunId, RunStatus, RunSummary, Scan, Store, StoreError, Table, Timestamp,
};
use serde::{Deserialize, Serialize};

use crate::{Conclusion, Context, StepError};

pub(crate) const SLOT_POLL: Duration = Duration::from_secs(300);

/// How long a run keeps a slot that it does not give back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Hold {
    UntilEnd,
    /// Until it ends, is paused, or waits for a person.
    WhileActive,
}

impl Hold {
    fn lasts(self, run: &RunSummary) -> bool {
        let idle = (run.needs_person && run.status == RunStatus::Waiting)
            || run.status == RunStatus::Paused;
        !run.status.is_finished() && (self == Self::UntilEnd || !idle)
    }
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
        let Some(summary) = take(self.store(), self.run(), name, limit, hold).await? else {
            return Ok(());
        };
        let wait = Conclusion::wait(
            "slot",
            summary.clone(),
            Awaited::Poll(self.store().now() + SLOT_POLL),
        );
        Err(StepError::concluding(summary, wait))
    }

    /// Gives a slot back early, if this run has it.
    pub async fn free_slot(&self, name: &str) -> Result<(), StepError> {
        let ticket = self.store().read(Table::Slots, &ticket_key(self.run(), name)).await?;
        if let Some(ticket) = ticket {
            free(self.store(), self.run(), &ticket.value).await?;
        }
        Ok(())
    }
}

/// Takes a slot, or joins its queue and says why.
pub(crate) async fn take(
    store: &Arc<dyn Store>,
    run: &RunId,
    name: &str,
    limit: usize,
    hold: Hold,
) -> Result<Option<String>, StoreError> {
    let (key, own) = (holders_key(name), ticket_key(run, name));
    let ticket = store.read(Table::Slots, &own).await?.map(|stored| stored.value);
    let ticket = ticket.unwrap_or(Ticket { name: name.to_owned(), hold, since: store.now() });
    loop {
        let stored = store.read::<Vec<(RunId, Hold)>>(Table::Slots, &key).await?;
        let mut holders = Vec::new();
        for (holder, hold) in stored.iter().flat_map(|stored| &stored.value) {
            if holder == run {
                return Ok(None);
            }
            let summary = store.read::<RunSummary>(Table::Runs, holder.as_str()).await?;
            if summary.is_some_and(|summary| hold.lasts(&summary.value)) {
                holders.push((holder.clone(), *hold));
            }
        }
        let (mut commit, is_free) = (Commit::default(), holders.len() < limit);
        commit.expect(Table::Slots, &key, stored.as_ref().map(|stored| &stored.row));
        commit.put(Table::Slots, &own, &ticket)?;
        if is_free {
            holders.push((run.clone(), hold));
            commit.put(Table::Slots, &key, &holders)?;
            commit.delete(Table::Slots, &ticket.queue_key(run));
            // Two slots that came free together both woke this run.
            if holders.len() < limit {
                wake_next(store, &mut commit, run, name).await?;
            }
        } else {
            commit.put(Table::Slots, &ticket.queue_key(run), run)?;
        }
        match store.commit(commit).await {
            Err(StoreError::Conflict(_)) => continue,
            committed => committed?,
        }
        if is_free {
            return Ok(None);
        }
        let names: Vec<&str> = holders.iter().take(5).map(|(run, _)| run.as_str()).collect();
        return Ok(Some(format!(
            "the limit of {limit} on {name} is reached by {}",
            names.join(", ")
        )));
    }
}

async fn wake_next(
    store: &Arc<dyn Store>,
    commit: &mut Commit,
    run: &RunId,
    name: &str,
) -> Result<(), StoreError> {
    let queue = Scan { limit: 2, ..Scan::prefix(Table::Slots, &queue_prefix(name)) };
    let next = store.list::<RunId>(queue).await?.into_iter().find(|next| next != run);
    next.map_or(Ok(()), |next| commit.wake(&next, store.now()))
}

/// Gives back whatever a run that has come to rest can no longer hold.
pub(crate) async fn free_all(store: &Arc<dyn Store>, run: &RunSummary) -> Result<(), StoreError> {
    let tickets: Vec<Ticket> =
        store.list(Scan::prefix(Table::Slots, &ticket_key(&run.id, ""))).await?;
    for ticket in tickets.iter().filter(|ticket| !ticket.hold.lasts(run)) {
        free(store, &run.id, ticket).await?;
    }
    Ok(())
}

async fn free(store: &Arc<dyn Store>, run: &RunId, ticket: &Ticket) -> Result<(), StoreError> {
    let key = holders_key(&ticket.name);
    loop {
        let stored = store.read::<Vec<(RunId, Hold)>>(Table::Slots, &key).await?;
        let mut commit = Commit::default();
        commit.expect(Table::Slots, &key, stored.as_ref().map(|stored| &stored.row));
        let mut holders = stored.map(|stored| stored.value).unwrap_or_default();
        holders.retain(|(holder, _)| holder != run);
        match holders.is_empty() {
            true => commit.delete(Table::Slots, &key),
            false => commit.put(Table::Slots, &key, &holders)?,
        }
        commit.delete(Table::Slots, &ticket_key(run, &ticket.name));
        commit.delete(Table::Slots, &ticket.queue_key(run));
        wake_next(store, &mut commit, run, &ticket.name).await?;
        match store.commit(commit).await {
            Err(StoreError::Conflict(_)) => {}
            result => return result,
        }
    }
}
