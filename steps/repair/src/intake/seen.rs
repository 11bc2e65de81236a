//! Tells an occurrence that was counted before from a new one with the same words.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use mendloop_signals::Failure;
use mendloop_state::{Commit, Row, Seen, Store, StoreError, Table, Timestamp};

/// Neighbouring records share a row, so that a large file costs few.
const LINES_A_ROW: u64 = 512;

/// An occurrence's identity: a row of `Table::Seen`, and a hash within it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    row: String,
    hash: u64,
}

pub(super) fn hash(parts: &[&[u8]]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    let mut bytes = [0; 8];
    hasher.finalize_xof().fill(&mut bytes);
    u64::from_le_bytes(bytes)
}

impl Mark {
    /// For a record of the log that `log` identifies: the same text on the same line is the same.
    /// It is the `nth` on its line, from 0, since an export may be all one line.
    pub fn in_log(log: &str, failure: &Failure, nth: u64) -> Self {
        let row = format!("log/{log}/{:08x}", (failure.line + nth) / LINES_A_ROW);
        Self { row, hash: failure.digest.wrapping_add(failure.line).wrapping_add(nth << 32) }
    }

    /// For the `nth` of equal records that a source gives with a time, and may give again.
    pub fn in_time(source: &str, failure: &Failure, nth: u64) -> Option<Self> {
        let minute = failure.signal.unix_millis()? / 60_000;
        let row = format!("time/{:016x}/{minute}", hash(&[source.as_bytes()]));
        Some(Self { row, hash: failure.digest.wrapping_add(nth) })
    }

    /// For a signal that its sender has named. Senders that count from 1 do not collide.
    /// `former` is the fingerprint that it had under an earlier method.
    pub(super) fn of_id(failure: &Failure, former: Option<&str>) -> Option<Self> {
        let id = failure.signal.id.as_ref().filter(|id| !id.trim().is_empty())?;
        let source = failure.signal.source.as_deref().unwrap_or_default();
        let parts = [source, former.unwrap_or(failure.fingerprint.id()), id].map(str::as_bytes);
        Some(Self { row: format!("id/{:016x}", hash(&parts)), hash: 0 })
    }

    pub(super) fn of_key(source: Option<&str>, key: &str) -> Self {
        let parts = [source.unwrap_or_default(), key].map(str::as_bytes);
        Self { row: format!("key/{:016x}", hash(&parts)), hash: 0 }
    }
}

/// The rows that a batch has read, with the marks that it adds.
#[derive(Default)]
pub(super) struct Marks(HashMap<String, Marked>);

struct Marked {
    read: Option<Row>,
    /// In ascending order.
    hashes: Vec<u64>,
    changed: bool,
}

impl Marks {
    /// Adds a mark, and says whether it is new in this epoch of its incident.
    pub(super) async fn add(
        &mut self,
        store: &Arc<dyn Store>,
        mark: &Mark,
        epoch: u64,
    ) -> Result<bool, StoreError> {
        let row = match self.0.entry(mark.row.clone()) {
            Entry::Occupied(row) => row.into_mut(),
            Entry::Vacant(place) => {
                let stored = store.read::<Seen>(Table::Seen, &mark.row).await?;
                let (read, hashes) = stored.map(|seen| (seen.row, seen.value.marks)).unzip();
                place.insert(Marked { read, hashes: hashes.unwrap_or_default(), changed: false })
            }
        };
        let hash = mark.hash ^ epoch.rotate_right(16);
        let Err(at) = row.hashes.binary_search(&hash) else {
            return Ok(false);
        };
        row.hashes.insert(at, hash);
        row.changed = true;
        Ok(true)
    }

    pub(super) fn write(self, commit: &mut Commit, at: Timestamp) -> Result<(), StoreError> {
        for (key, row) in self.0.into_iter().filter(|(_, row)| row.changed) {
            commit.expect(Table::Seen, &key, row.read.as_ref());
            commit.put(Table::Seen, &key, &Seen { at, marks: row.hashes })?;
        }
        Ok(())
    }
}
