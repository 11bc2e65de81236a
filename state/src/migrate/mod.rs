//! The one place that knows earlier formats.
//!
//! Any change to what is stored raises [`codec::FORMAT`], so that an older program says "upgrade me"
//! where it would otherwise misread. A new event, or a new field of an incident or a lesson, needs
//! nothing more. Any other change adds its step to [`entry`] or [`row`].

mod format_1;

use serde::{Deserialize, Serialize};

use crate::{Commit, Entry, Row, RunSummary, Scan, Store, StoreError, Table, Write, codec};

/// The row of [`Table::Notes`] that exists from when a store takes a new format until its rows have it.
pub(crate) const UPGRADE: &str = "upgrade";
const TABLES: [Table; 3] = [Table::Runs, Table::Incidents, Table::Lessons];
const ROWS_IN_A_COMMIT: usize = 500;

/// How far an upgrade has got.
#[derive(Default, Serialize, Deserialize)]
struct Upgrade {
    table: usize,
    after: Option<String>,
}

/// The value of [`UPGRADE`] at the start.
pub(crate) fn beginning() -> Result<Row, StoreError> {
    codec::encode(&Upgrade::default()).map(Row)
}

/// Reads a journal's entry. Those are never rewritten, so this is done on each reading.
pub(crate) fn entry(bytes: &[u8]) -> Result<Entry, StoreError> {
    let mut entry: Entry = codec::decode(bytes)?;
    if bytes[0] == 1 {
        entry.events.iter_mut().for_each(format_1::name_what_is_watched);
    }
    Ok(entry)
}

/// Has `commit` store a row that is new to this format or to this store. A damaged one stays as it is.
pub(crate) fn row(commit: &mut Commit, table: Table, key: String, row: Row) {
    let moved = match (table, row.0.first()) {
        (Table::Runs, _) => {
            row.decode::<RunSummary>().and_then(|run| commit.put_summary(None, &run))
        }
        (Table::Incidents, Some(1)) => {
            row.decode().and_then(|old: format_1::Incident| commit.put(table, &key, &old))
        }
        (Table::Lessons, Some(1)) => {
            row.decode().and_then(|old: format_1::Lesson| commit.put(table, &key, &old))
        }
        _ => return commit.write(Write::Put { table, key, row }),
    };
    if let Err(cause) = moved {
        tracing::warn!(?table, key, %cause, "a row is kept as it is");
        commit.write(Write::Put { table, key, row });
    }
}

/// Brings the rows up to this format, if they are not. Every process that opens the store helps until
/// that is done, and each commit moves the cursor, so no crash or race does a row twice.
pub(crate) async fn finish(store: &dyn Store) -> Result<(), StoreError> {
    let step = async |mut commit| {
        let Some(mut at) = store.read_for::<Upgrade>(&mut commit, Table::Notes, UPGRADE).await?
        else {
            return Ok::<_, StoreError>((commit, true));
        };
        let Some(table) = TABLES.get(at.table) else {
            commit.delete(Table::Notes, UPGRADE);
            return Ok((commit, true));
        };
        let scan = Scan { after: at.after, limit: ROWS_IN_A_COMMIT, ..Scan::prefix(*table, "") };
        let rows = store.scan(scan).await?;
        at.after = rows.last().map(|(key, _)| key.clone());
        at.table += usize::from(rows.is_empty());
        // One that could not be read comes empty, and must not replace what is there.
        let read = rows.into_iter().filter(|(_, old)| !old.0.is_empty());
        read.for_each(|(key, old)| row(&mut commit, *table, key, old));
        commit.put(Table::Notes, UPGRADE, &at)?;
        Ok((commit, false))
    };
    while !store.transact(&step).await? {}
    Ok(())
}
