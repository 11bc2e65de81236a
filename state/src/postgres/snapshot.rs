//! The whole store as it stands at one moment.

use std::path::Path;

use futures_util::TryStreamExt;
use tokio::io::{AsyncWriteExt, BufWriter};

use super::key;
use super::link::{Link, column};
use crate::transfer::Item;
use crate::{StoreError, Table, Timestamp};

/// One statement sees one moment, and holds up no writer.
pub(super) async fn snapshot(link: &Link, path: &Path) -> Result<(), StoreError> {
    const ALL: &str = "
        (select 'entry', run, position, null::bytea, entry from mendloop.journal order by run, position)
        union all
        (select 'row', null, tab, coalesce(long_key, key), value from mendloop.rows order by tab, key)
        union all
        select 'counter', null, value, coalesce(long_key, key), null from mendloop.counters
        union all
        select 'timer', id, due, null, null from mendloop.runs where due is not null";
    // The outer error is the database's, and starts the file again. The inner one is ours.
    link.call(|client| async move {
        let mut rows = std::pin::pin!(
            client
                .query_typed_raw(ALL, std::iter::empty::<(i32, tokio_postgres::types::Type)>())
                .await?
        );
        let mut cut_short = None;
        let written = async {
            let blame = StoreError::at(path);
            let mut file = BufWriter::new(tokio::fs::File::create(path).await.map_err(&blame)?);
            while let Some(row) = rows.try_next().await.unwrap_or_else(|cause| {
                cut_short = Some(cause);
                None
            }) {
                file.write_all(&item(&row)?.frame()?).await.map_err(&blame)?;
            }
            file.flush().await.map_err(&blame)
        };
        let written: Result<(), StoreError> = written.await;
        cut_short.map_or(Ok(written), Err)
    })
    .await?
}

fn item(row: &tokio_postgres::Row) -> Result<Item, StoreError> {
    let number: i64 = column(row, 2)?;
    Ok(match column(row, 0)? {
        "entry" => Item::Entry(key::run(row, 1)?, number as u64, column(row, 4)?),
        "row" => Item::Row(Table::at(number as usize)?, key::read(row, 3)?, column(row, 4)?),
        "counter" => Item::Counter(key::read(row, 3)?, number),
        _ => Item::Timer(key::run(row, 1)?, Timestamp::from_millis(number as u64)),
    })
}
