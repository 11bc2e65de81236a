//! Finds the artifacts that nothing refers to. A hash anywhere in a record counts as a reference,
//! so one in a step's output, or in a kind of row that is added later, is safe too.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Artifact, Event, RunId, RunSummary, Store, StoreError, Table, Timestamp};

use super::rows::{each_entry, each_row, ids, text};

const HASH_DIGITS: usize = 64;

/// Those that were last stored before `before`, as if the runs in `gone` were deleted.
pub(super) async fn unused(
    store: &Arc<dyn Store>,
    before: Timestamp,
    gone: &HashSet<RunId>,
) -> Result<Vec<Artifact>, StoreError> {
    let old = store.artifacts(before).await?;
    let mut unused: HashMap<String, Artifact> =
        old.into_iter().map(|artifact| (artifact.hash.clone(), artifact)).collect();
    let mut runs = Vec::new();
    for table in Table::ALL {
        if unused.is_empty() {
            break;
        }
        each_row(store, table, |key, row| {
            if table == Table::Runs {
                runs.extend(RunId::parse(key));
            }
            ids(row.bytes(), HASH_DIGITS).for_each(|hash| drop(unused.remove(hash)));
            Ok(())
        })
        .await?;
    }
    for run in runs {
        if unused.is_empty() {
            break;
        }
        let len = each_entry(store, &run, |entry| match entry.events.first() {
            _ if !gone.contains(&run) => {
                ids(&text(entry), HASH_DIGITS).for_each(|hash| drop(unused.remove(hash)));
            }
            Some(Event::Created(created)) => drop(unused.remove(&created.definition.hash)),
            _ => {}
        })
        .await?;
        if len.is_none() && !gone.contains(&run) {
            // There is no telling what it names, but that was stored after it began.
            let summary = store
                .get(Table::Runs, run.as_str())
                .await?
                .and_then(|row| row.decode::<RunSummary>().ok());
            let older = store
                .artifacts(
                    summary.map(|run| run.created - Duration::from_secs(60)).unwrap_or_default(),
                )
                .await?;
            let older: HashSet<_> = older.into_iter().collect();
            unused.retain(|_, artifact| older.contains(artifact));
        }
    }
    Ok(unused.into_values().collect())
}
