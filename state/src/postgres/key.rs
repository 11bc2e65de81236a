//! Keys and run ids as the database holds them. A key is bytes, so it sorts as it does in sled.

use tokio_postgres::Row;

use super::link::column;
use crate::{RunId, StoreError};

/// An index entry may not pass a third of a page. A longer key is indexed by its start and its hash.
const INDEXED_BYTES: usize = 2000;

fn start(key: &str) -> &[u8] {
    &key.as_bytes()[..key.len().min(INDEXED_BYTES)]
}

pub(super) fn indexed(key: &str) -> Vec<u8> {
    match long(key) {
        // Keys are UTF-8, in which no byte is 0xfe or 0xff.
        Some(whole) => [start(key), &[0xfe], blake3::hash(whole).as_bytes()].concat(),
        None => key.into(),
    }
}

/// The whole key, if [`indexed`] cuts it.
pub(super) fn long(key: &str) -> Option<&[u8]> {
    (key.len() > INDEXED_BYTES).then_some(key.as_bytes())
}

/// The first indexed key that can have this prefix, and one past the last.
pub(super) fn range(prefix: &str) -> (Vec<u8>, Vec<u8>) {
    (start(prefix).to_vec(), [start(prefix), &[0xff]].concat())
}

pub(super) fn read(row: &Row, index: usize) -> Result<String, StoreError> {
    Ok(String::from_utf8_lossy(column(row, index)?).into_owned())
}

pub(super) fn run(row: &Row, index: usize) -> Result<RunId, StoreError> {
    let id = column(row, index)?;
    RunId::parse(id).ok_or_else(|| StoreError::Damaged(format!("`{id}` is not a run's id")))
}
