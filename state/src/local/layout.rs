//! How the store's model lies in one sled tree: the keys, and values too large to keep inline.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::packs::Packed;
use super::presence::Holder;
use crate::artifact_folder::ArtifactFolder;
use crate::{RunId, StoreError, Table, Timestamp, codec};

/// sled moves large pages to files that it never syncs, so larger values go to files of our own.
pub(super) const INLINE_BYTES: usize = 4096;
pub(super) const INLINE: u8 = 0;
/// In a file of its own, as format 1 kept them.
pub(super) const SPILLED: u8 = 1;
pub(super) const PACKED: u8 = 2;

/// A journal entry's value starts with the id of the commit that wrote it.
pub(super) const ID_BYTES: usize = size_of::<Uuid>();

pub(super) mod key {
    use super::{RunId, Table, Timestamp, Uuid};

    pub(in crate::local) const DUE: &[u8] = b"d";
    pub(in crate::local) const APPLIED: &[u8] = b"a";
    pub(in crate::local) const PROGRESS: &[u8] = b"p";

    pub(in crate::local) fn entry(run: &RunId, position: u64) -> Vec<u8> {
        [b"j", run.as_str().as_bytes(), &position.to_be_bytes()].concat()
    }

    pub(in crate::local) fn row(table: Table, key: &str) -> Vec<u8> {
        [&[b'r', table as u8], key.as_bytes()].concat()
    }

    pub(in crate::local) fn claim(run: &RunId) -> Vec<u8> {
        [b"c", run.as_str().as_bytes()].concat()
    }

    pub(in crate::local) fn counter(name: &str) -> Vec<u8> {
        [b"n", name.as_bytes()].concat()
    }

    pub(in crate::local) fn timer(run: &RunId) -> Vec<u8> {
        [b"t", run.as_str().as_bytes()].concat()
    }

    pub(in crate::local) fn due(at: Timestamp, run: &str) -> Vec<u8> {
        [DUE, &at.millis().to_be_bytes(), run.as_bytes()].concat()
    }

    pub(in crate::local) fn applied(commit: Uuid) -> Vec<u8> {
        [APPLIED, commit.as_bytes()].concat()
    }
}

/// A run's claim. The epoch outlives each holder, so that a stale one is always fenced off.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct ClaimRecord {
    pub epoch: u64,
    pub held: Option<(Holder, Uuid)>,
    pub inherited: bool,
}

/// The tree and its overflow.
#[derive(Clone)]
pub(super) struct Tree {
    pub db: sled::Db,
    pub home: PathBuf,
    pub values: PathBuf,
    pub overflow: ArtifactFolder,
}

impl Tree {
    pub(super) fn new(db: sled::Db, home: &Path) -> Result<Self, StoreError> {
        let values = home.join("values");
        Ok(Self {
            db,
            home: home.to_owned(),
            overflow: ArtifactFolder::open(values.clone())?,
            values,
        })
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        let stored = self.db.get(key).map_err(|cause| self.blame(cause))?;
        stored.map(|stored| self.unpack(&stored)).transpose()
    }

    pub(super) fn read<T: DeserializeOwned + Default>(&self, key: &[u8]) -> Result<T, StoreError> {
        decode_or_default(self.get(key)?)
    }

    pub(super) fn blame(&self, error: sled::Error) -> StoreError {
        match error {
            sled::Error::Io(cause) => StoreError::at(&self.home)(cause),
            other => StoreError::Damaged(format!("{}: {other}", self.home.display())),
        }
    }

    pub(super) fn unpack(&self, stored: &[u8]) -> Result<Vec<u8>, StoreError> {
        let (hash, value) = match stored {
            [INLINE, value @ ..] => return Ok(value.to_vec()),
            [SPILLED, hash @ ..] => (String::from_utf8_lossy(hash).into_owned(), None),
            [PACKED, place @ ..] => {
                let packed: Packed = codec::decode(place)?;
                let value = packed.read(&self.values).map_err(StoreError::at(&self.values))?;
                (blake3::Hash::from(packed.hash).to_string(), value)
            }
            _ => return Err(StoreError::Damaged("a value has no known form".into())),
        };
        let value = match value {
            Some(value) => value,
            None => {
                std::fs::read(self.overflow.find(&hash)?).map_err(StoreError::at(&self.values))?
            }
        };
        match blake3::hash(&value).to_hex().as_str() == hash {
            true => Ok(value),
            false => Err(StoreError::Damaged(format!(
                "a value in {} has changed",
                self.values.display()
            ))),
        }
    }
}

pub(super) fn decode_or_default<T: DeserializeOwned + Default>(
    value: Option<Vec<u8>>,
) -> Result<T, StoreError> {
    value.map_or_else(|| Ok(T::default()), |value| codec::decode(&value))
}
