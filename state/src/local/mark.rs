//! How far a store had got, in a file that sled has no part in.
//!
//! sled reads its log up to the first record that is damaged, and drops the rest without a word. The mark
//! shows that. It is written after each sync and is never synced itself, so it may lag after a power cut,
//! but is never ahead: no healthy store is refused.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::layout::{Tree, key};
use crate::{StoreError, Timestamp, codec};

/// Within one sector, which a disk writes whole.
const BYTES: usize = 256;

/// What a store has acknowledged. Each batch holds a copy too, under [`key::PROGRESS`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Progress {
    store: Uuid,
    pub commits: u64,
    pub runs: u64,
    pub at: Timestamp,
    /// `commits` as of the last batch.
    pub batched: u64,
    /// The last journal entry since that batch. One is written alone, which spares sled a second write.
    /// Only a batch deletes one.
    pub entry: Option<Vec<u8>>,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self {
            store: Uuid::new_v4(),
            commits: 0,
            runs: 0,
            at: Timestamp::now(),
            batched: 0,
            entry: None,
        }
    }

    /// There is none if the file is missing, or was cut short by a power cut.
    pub(super) fn marked(mark: &Path) -> Result<Option<Self>, StoreError> {
        let bytes = match fs::read(mark) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(StoreError::at(mark))?,
        };
        let Some((hash, [len, rest @ ..])) = bytes.split_first_chunk() else { return Ok(None) };
        let value = rest.get(..usize::from(*len)).filter(|value| blake3::hash(value) == *hash);
        value.map(codec::decode).transpose()
    }

    pub(super) fn mark(&self, file: &File) -> io::Result<()> {
        let value = codec::encode(self).map_err(io::Error::other)?;
        let mut bytes =
            [&blake3::hash(&value).as_bytes()[..], &[value.len() as u8], &value].concat();
        bytes.resize(BYTES, 0);
        file.write_all_at(&bytes, 0)
    }

    /// Refuses a tree that lacks some of this. `found` is what the tree says of itself.
    pub(super) fn expect_of(&self, tree: &Tree, found: Option<&Self>) -> Result<(), StoreError> {
        let Some(found) = found.filter(|found| found.store == self.store) else {
            return Err(self.lost(&tree.home, "is empty, or is another store than before"));
        };
        let has = |entry: &Vec<u8>| tree.db.contains_key(entry).is_ok_and(|has| has);
        if found.batched > self.batched
            || (found.batched == self.batched && self.entry.iter().all(has))
        {
            return Ok(());
        }
        Err(StoreError::Lost(format!(
            "the store in {} has gone back: it lacks up to {} commits, and {} runs whole, from between {} and {}",
            tree.home.display(),
            self.commits - found.commits,
            self.runs.saturating_sub(found.runs),
            found.at,
            self.at,
        )))
    }

    pub(super) fn lost(&self, home: &Path, how: &str) -> StoreError {
        let Self { commits, runs, at, .. } = self;
        StoreError::Lost(format!(
            "the store in {} {how}: {runs} runs and {commits} commits, up to {at}, are missing",
            home.display()
        ))
    }

    pub(super) fn of(tree: &Tree) -> Result<Option<Self>, StoreError> {
        tree.get(key::PROGRESS)?.map(|value| codec::decode(&value)).transpose()
    }
}

/// Takes the store as it is from now on. The removal is synced, or an old mark could come back.
pub(super) fn forget(mark: &Path) -> Result<(), StoreError> {
    match fs::remove_file(mark) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed
            .and_then(|()| File::open(mark.with_file_name("."))?.sync_all())
            .map_err(StoreError::at(mark)),
    }
}
