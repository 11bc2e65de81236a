//! The [`Store`] trait: one model for sled, for the socket in front of it, and for a database.
//!
//! No caller may rely on an in-process lock, or on a scan being a snapshot.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Artifact, Commit, Entry, RunId, StoreError, Timestamp, codec};

/// A durable home for journals, rows, timers, claims and artifacts.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Applies a commit atomically, and returns once it is on disk.
    async fn commit(&self, commit: Commit) -> Result<(), StoreError>;

    /// A page of a run's journal from position `from`. An empty page is the end.
    async fn journal(&self, run: &RunId, from: u64) -> Result<Vec<Entry>, StoreError>;

    /// Returns when the journal has more than `len` entries. It may also return sooner.
    async fn watch(&self, run: &RunId, len: u64) -> Result<(), StoreError>;

    /// One row.
    async fn get(&self, table: Table, key: &str) -> Result<Option<Row>, StoreError>;

    /// Rows in the order of their keys.
    async fn scan(&self, scan: Scan) -> Result<Vec<(String, Row)>, StoreError>;

    /// A counter's value, which starts at zero.
    async fn counter(&self, name: &str) -> Result<i64, StoreError>;

    /// Up to `limit` runs whose timers are due at `now`, earliest first.
    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<RunId>, StoreError>;

    /// Takes the sole right to execute a run, unless a live holder has it.
    async fn claim(&self, run: &RunId) -> Result<Claimed, StoreError>;

    /// Names the live holder of a run's claim, if there is one.
    async fn holder(&self, run: &RunId) -> Result<Option<String>, StoreError>;

    /// Stores a file that will not be written again. The file stays where it is.
    async fn put_file(&self, file: &Path) -> Result<Artifact, StoreError>;

    /// Stores bytes as an artifact.
    async fn put_bytes(&self, bytes: Vec<u8>) -> Result<Artifact, StoreError>;

    /// A local file, for reading only, that holds an artifact.
    async fn fetch(&self, artifact: &Artifact) -> Result<PathBuf, StoreError>;
}

/// A set of rows. Its position in this list is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Table {
    /// Run id to [`crate::RunSummary`].
    Runs,
    /// Creation time and run id to [`RunId`], for every run.
    History,
    /// The same for unfinished runs only, so that start-up never reads history.
    Live,
    /// Workflow and idempotency key to [`RunId`].
    Keys,
    /// Fingerprint to [`crate::Incident`].
    Incidents,
    /// Run id to [`crate::Lesson`].
    Lessons,
    /// A source's name to how far it has been read.
    Offsets,
}

/// An encoded value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row(pub(crate) Vec<u8>);

impl Row {
    /// Reads the value.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        codec::decode(&self.0)
    }

    pub(crate) fn hash(&self) -> [u8; 32] {
        blake3::hash(&self.0).into()
    }
}

/// A decoded value, with the row that it came from for [`Commit::expect`].
#[derive(Debug, Clone)]
pub struct Stored<T> {
    pub value: T,
    pub row: Row,
}

/// Which rows to read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scan {
    pub table: Table,
    pub prefix: String,
    /// Start past this key, in the scan's direction.
    pub after: Option<String>,
    pub reverse: bool,
    pub limit: usize,
}

impl Scan {
    /// Every row of a table whose key starts with `prefix`.
    pub fn prefix(table: Table, prefix: &str) -> Self {
        Self { table, prefix: prefix.to_owned(), after: None, reverse: false, limit: usize::MAX }
    }
}

/// The sole right to execute a run, until it is released or its holder dies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub run: RunId,
    pub epoch: u64,
    /// The last holder died with it, and may have left processes behind.
    pub inherited: bool,
}

/// The answer to [`Store::claim`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Claimed {
    Granted(Claim),
    /// Who has it, in words.
    Held(String),
}

impl dyn Store {
    /// Reads and decodes one row.
    pub async fn read<T: DeserializeOwned>(
        &self,
        table: Table,
        key: &str,
    ) -> Result<Option<Stored<T>>, StoreError> {
        let row = self.get(table, key).await?;
        row.map(|row| Ok(Stored { value: row.decode()?, row })).transpose()
    }

    /// Reads and decodes a scan's values, a page at a time.
    pub async fn list<T: DeserializeOwned>(&self, mut scan: Scan) -> Result<Vec<T>, StoreError> {
        const PAGE: usize = 1000;
        let wanted = scan.limit;
        let mut values = Vec::new();
        loop {
            scan.limit = PAGE.min(wanted - values.len());
            let page = self.scan(scan.clone()).await?;
            let last = page.len() < PAGE;
            for (key, row) in page {
                values.push(row.decode()?);
                scan.after = Some(key);
            }
            if last {
                return Ok(values);
            }
        }
    }

    /// Changes one row, again and again until no other writer gets in between.
    pub async fn update<T: Serialize + DeserializeOwned + Default>(
        &self,
        table: Table,
        key: &str,
        mut change: impl FnMut(&mut T),
    ) -> Result<T, StoreError> {
        loop {
            let stored = self.read::<T>(table, key).await?;
            let mut commit = Commit::default();
            commit.expect(table, key, stored.as_ref().map(|stored| &stored.row));
            let mut value = stored.map(|stored| stored.value).unwrap_or_default();
            change(&mut value);
            commit.put(table, key, &value)?;
            match self.commit(commit).await {
                Err(StoreError::Conflict(_)) => {}
                result => return result.map(|()| value),
            }
        }
    }
}
