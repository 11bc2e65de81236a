//! Reads tables and journals a page at a time, and finds ids in them without knowing their types.

use std::sync::Arc;

use futures_util::TryStreamExt;
use mendloop_state::{Entry, Row, RunId, Scan, Store, StoreError, Table};

pub(super) async fn each_row(
    store: &Arc<dyn Store>,
    table: Table,
    mut visit: impl FnMut(&str, &Row) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let mut rows = store.rows(Scan::prefix(table, ""));
    while let Some((key, row)) = rows.try_next().await? {
        // One damaged row must not keep all the others.
        if let Err(cause) = visit(&key, &row) {
            tracing::warn!(?table, key, %cause, "the retention passes over a row");
        }
    }
    Ok(())
}

/// Gives the journal's length, or nothing if it is damaged.
pub(super) async fn each_entry(
    store: &Arc<dyn Store>,
    run: &RunId,
    mut visit: impl FnMut(&Entry),
) -> Result<Option<u64>, StoreError> {
    let mut len = 0;
    loop {
        let page = match store.journal(run, len).await {
            Err(StoreError::Damaged(cause)) => {
                tracing::warn!(%run, cause, "the retention cannot read a run");
                return Ok(None);
            }
            page => page?,
        };
        if page.is_empty() {
            return Ok(Some(len));
        }
        page.iter().for_each(&mut visit);
        len += page.len() as u64;
    }
}

/// An entry as text to look for ids in.
pub(super) fn text(entry: &Entry) -> Vec<u8> {
    serde_json::json!(entry).to_string().into_bytes()
}

/// Every stretch of `digits` hex digits. The bytes around an id may happen to be digits too.
pub(super) fn ids(bytes: &[u8], digits: usize) -> impl Iterator<Item = &str> {
    let stretches = bytes.split(|byte| !matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    stretches.flat_map(move |hex| hex.windows(digits)).filter_map(|id| str::from_utf8(id).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_found_even_when_its_neighbours_look_like_digits() {
        assert_eq!(ids(b"\x04abcd7 ab\xffbeef", 4).collect::<Vec<_>>(), ["abcd", "bcd7", "beef"]);
    }
}
