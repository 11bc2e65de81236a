//! The queries that change nothing.

use std::path::Path;

use futures_util::TryStreamExt;
use tokio::io::{AsyncWriteExt, BufWriter};

use super::link::{Link, column};
use super::{bigint, key};
use crate::transfer::Item;
use crate::{Entry, Row, RunId, Scan, StoreError, Table, Timestamp, codec};

pub(super) async fn journal(link: &Link, run: &RunId, from: u64) -> Result<Vec<Entry>, StoreError> {
    // A page ends with the entry that takes it past a mebibyte.
    const PAGE: &str = "
        select entry from (
            select position, entry, sum(length(entry)) over (order by position) - length(entry) as before
            from mendloop.journal where run = $1 and position >= $2 and position < $2 + 1000
        ) page where before < 1048576 order by position";
    let rows = link.query(PAGE, &[&run.as_str(), &bigint(from).min(i64::MAX / 2)]).await?;
    rows.iter().map(|row| codec::decode(column(row, 0)?)).collect()
}

pub(super) async fn has_entry(link: &Link, run: &RunId, position: u64) -> Result<bool, StoreError> {
    const HAS: &str = "select from mendloop.journal where run = $1 and position = $2";
    Ok(!link.query(HAS, &[&run.as_str(), &bigint(position)]).await?.is_empty())
}

pub(super) async fn row(link: &Link, table: Table, key: &str) -> Result<Option<Row>, StoreError> {
    const GET: &str = "select value from mendloop.rows where tab = $1 and key = $2";
    Ok(link.value(GET, &[&(table as i16), &key::indexed(key)]).await?.map(Row))
}

pub(super) async fn rows(link: &Link, scan: Scan) -> Result<Vec<(String, Row)>, StoreError> {
    let (mut first, mut past_last) = key::range(&scan.prefix);
    match scan.after.as_deref().map(key::indexed) {
        Some(after) if scan.reverse => past_last = past_last.min(after),
        Some(after) => first = first.max([&after[..], &[0]].concat()),
        None => {}
    }
    let sql = format!(
        "select coalesce(long_key, key), value from mendloop.rows
        where tab = $1 and key >= $2 and key < $3
            and ($4::bytea is null or substr(long_key, 1, length($4)) = $4)
        order by key {} limit $5",
        if scan.reverse { "desc" } else { "asc" }
    );
    let (table, long, limit) = (scan.table as i16, key::long(&scan.prefix), bigint(scan.limit));
    let rows = link.query(&sql, &[&table, &first, &past_last, &long, &limit]).await?;
    rows.iter().map(|row| Ok((key::read(row, 0)?, Row(column(row, 1)?)))).collect()
}

pub(super) async fn counter(link: &Link, name: &str) -> Result<i64, StoreError> {
    const GET: &str = "select value from mendloop.counters where key = $1";
    Ok(link.value(GET, &[&key::indexed(name)]).await?.unwrap_or(0))
}

pub(super) async fn counters(link: &Link, prefix: &str) -> Result<Vec<(String, i64)>, StoreError> {
    const SCAN: &str = "
        select coalesce(long_key, key), value from mendloop.counters
        where key >= $1 and key < $2 order by key";
    let (first, past_last) = key::range(prefix);
    let rows = link.query(SCAN, &[&first, &past_last]).await?;
    let counter = |row| Ok((key::read(row, 0)?, column(row, 1)?));
    let mut counters: Vec<_> = rows.iter().map(counter).collect::<Result<_, StoreError>>()?;
    counters.retain(|(name, _)| name.starts_with(prefix));
    Ok(counters)
}

pub(super) async fn due(
    link: &Link,
    now: Timestamp,
    limit: usize,
) -> Result<Vec<RunId>, StoreError> {
    const DUE: &str = "
        select id from mendloop.runs
        where due <= $1 and (holder is null or holder <> all(array(select id from mendloop.live_holders)))
        order by due, id limit $2";
    let rows = link.query(DUE, &[&bigint(now.millis()), &bigint(limit)]).await?;
    rows.iter().map(|row| key::run(row, 0)).collect()
}

pub(super) async fn holder(link: &Link, run: &RunId) -> Result<Option<String>, StoreError> {
    const HOLDER: &str = "
        select name from mendloop.live_holders
        where id = (select holder from mendloop.runs where id = $1)";
    link.value(HOLDER, &[&run.as_str()]).await
}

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
        let mut rows = std::pin::pin!(client.query_raw(ALL, [0i32; 0]).await?);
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
