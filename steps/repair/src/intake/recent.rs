//! The latest occurrences of an incident that is no failure, for its runs' templates.
//!
//! They are written only together with their incident, whose precondition guards both.

use std::sync::Arc;

use mendloop_signals::Signal;
use mendloop_state::{Commit, Incident, Json, Store, StoreError, Table, Write};

use super::{FAILURE, samples};

const KEPT: usize = 20;
/// Older ones go sooner if all of them would be more than this.
const BYTES: usize = 256 << 10;

/// The counter of the occurrences of a kind, by which a reader can tell that none has arrived.
pub(crate) fn occurrences_counter(kind: &str) -> String {
    format!("occurrences/{kind}")
}

pub(super) fn key(incident: &Incident) -> String {
    format!("recent/{}", incident.id())
}

/// Oldest first.
pub(super) async fn of(
    store: &Arc<dyn Store>,
    incident: &Incident,
) -> Result<Vec<Json>, StoreError> {
    let stored = store.read(Table::Notes, &key(incident)).await?;
    Ok(stored.map(|stored| stored.value).unwrap_or_default())
}

/// Adds those that have just `arrived`, and gives all that are kept.
pub(super) async fn add(
    store: &Arc<dyn Store>,
    commit: &mut Commit,
    incident: &Incident,
    arrived: &[&Signal],
) -> Result<Vec<Json>, StoreError> {
    if incident.kind == FAILURE {
        return Ok(Vec::new());
    }
    let mut recent = of(store, incident).await?;
    let latest = &arrived[arrived.len().saturating_sub(KEPT)..];
    recent.extend(latest.iter().map(|signal| Json(samples::bounded(signal))));
    let mut bytes = 0;
    let fits = |signal: &&Json| {
        bytes += signal.0.to_string().len();
        bytes <= BYTES
    };
    let kept = recent.iter().rev().take(KEPT).take_while(fits).count().max(1);
    recent.drain(..recent.len().saturating_sub(kept));
    commit.put(Table::Notes, &key(incident), &recent)?;
    let counter = occurrences_counter(&incident.kind);
    commit.write(Write::Add { counter, amount: arrived.len() as i64 });
    Ok(recent)
}
