//! The [`Store`] trait: one model for sled, for the socket in front of it, and for a database.
//!
//! No caller may rely on an in-process lock, or on a scan being a snapshot.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use futures_util::future::join_all;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Artifact, Claim, Commit, Entry, Row, RunId, StoreError, Table, Timestamp};

/// A durable home for journals, rows, timers, claims and artifacts.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The time by which runs are driven. A simulation has its own.
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    /// An id for a new run. A simulation draws them from its seed.
    fn fresh_id(&self) -> RunId {
        RunId::random()
    }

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

    /// Every counter whose name starts with `prefix`, in the order of their names.
    async fn counters(&self, prefix: &str) -> Result<Vec<(String, i64)>, StoreError>;

    /// Up to `limit` runs whose timers are due at `now` and that no live holder has, earliest first.
    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<RunId>, StoreError>;

    /// Claims up to `limit` of the runs that are [`Store::due`].
    async fn claim_due(&self, now: Timestamp, limit: usize) -> Result<Vec<Claim>, StoreError> {
        // Asked together, so that they share a turn of the store's writer.
        let due = self.due(now, limit).await?;
        let mut claims = Vec::new();
        let mut failure = None;
        for answer in join_all(due.iter().map(|run| self.claim(run))).await {
            match answer {
                Ok(Claimed::Granted(claim)) => claims.push(claim),
                Ok(Claimed::Held(_)) => {}
                Err(error) => failure = Some(error),
            }
        }
        // A claim that was granted must reach the caller, or nobody would release it.
        failure.filter(|_| claims.is_empty()).map_or(Ok(claims), Err)
    }

    /// Returns once `claim` may have passed to another holder. Without leases, that is never.
    async fn lost(&self, _claim: &Claim) {
        std::future::pending().await
    }

    /// Waits some seconds at most for a run's journal or timer to change. `after` is the cursor of
    /// the last answer, and `None` asks only for a cursor. It is a hint, and may miss changes.
    async fn news(&self, after: Option<u64>) -> Result<News, StoreError>;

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

    /// Every artifact that was last put before `before`.
    async fn artifacts(&self, before: Timestamp) -> Result<Vec<Artifact>, StoreError>;

    /// Deletes an artifact, unless it was put again at or after `before`.
    async fn discard(&self, artifact: &Artifact, before: Timestamp) -> Result<(), StoreError>;

    /// Fills an existing file with every entry, row, counter and timer as they stand at one moment,
    /// for [`crate::export`]. Commits may wait meanwhile.
    async fn snapshot(&self, file: &Path) -> Result<(), StoreError>;

    /// Frees what the store has kept for its own purposes since before `before`. A commit from
    /// before then must not be sent again.
    async fn tidy(&self, before: Timestamp) -> Result<(), StoreError>;
}

/// The answer to [`Store::news`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct News {
    pub cursor: u64,
    /// Each run once.
    pub runs: Vec<RunId>,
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

    /// A scan's rows, read a page at a time.
    pub fn rows(&self, scan: Scan) -> BoxStream<'_, Result<(String, Row), StoreError>> {
        const PAGE: usize = 500;
        let pages = stream::try_unfold(scan, move |mut rest| async move {
            if rest.limit == 0 {
                return Ok::<_, StoreError>(None);
            }
            let page = self.scan(Scan { limit: PAGE.min(rest.limit), ..rest.clone() }).await?;
            rest.limit = if page.len() < PAGE { 0 } else { rest.limit - PAGE };
            rest.after = page.last().map(|(key, _)| key.clone());
            Ok(Some((stream::iter(page).map(Ok), rest)))
        });
        pages.try_flatten().boxed()
    }

    /// A scan's values, decoded.
    pub async fn list<T: DeserializeOwned>(&self, scan: Scan) -> Result<Vec<T>, StoreError> {
        let mut rows = self.rows(scan);
        let mut values = Vec::new();
        while let Some((_, row)) = rows.try_next().await? {
            values.push(row.decode()?);
        }
        Ok(values)
    }

    /// Reads and decodes one row, and makes `commit` land only if that row is still the same.
    pub async fn read_for<T: DeserializeOwned>(
        &self,
        commit: &mut Commit,
        table: Table,
        key: &str,
    ) -> Result<Option<T>, StoreError> {
        let row = self.get(table, key).await?;
        commit.expect(table, key, row.as_ref());
        row.map(|row| row.decode()).transpose()
    }

    /// Commits, and gives `false` if a precondition no longer holds, so that nothing was written.
    pub async fn try_commit(&self, commit: Commit) -> Result<bool, StoreError> {
        match self.commit(commit).await {
            Err(StoreError::Conflict(_)) => Ok(false),
            committed => committed.map(|()| true),
        }
    }

    /// Has `attempt` fill a commit, and lands it. If another writer got in between, it is called
    /// again with a new one, so it must read afresh and have no effect of its own. A commit with no
    /// writes is not sent, which is how an attempt decides to do nothing.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use mendloop_state::{LocalStore, Store, StoreError, Table};
    /// # #[tokio::main] async fn main() -> Result<(), StoreError> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// let store: Arc<dyn Store> = Arc::new(LocalStore::open(folder.path()).await?);
    /// let take_ticket = || {
    ///     store.transact(async |mut commit| {
    ///         let last = store.read_for(&mut commit, Table::Notes, "tickets").await?;
    ///         let ticket: u32 = last.unwrap_or(0) + 1;
    ///         commit.put(Table::Notes, "tickets", &ticket)?;
    ///         Ok::<_, StoreError>((commit, ticket))
    ///     })
    /// };
    /// let (one, other) = tokio::try_join!(take_ticket(), take_ticket())?;
    /// assert_eq!(one + other, 1 + 2);
    /// # Ok(()) }
    /// ```
    // The commit is passed by value because a future that borrows it cannot be proven `Send`.
    pub async fn transact<T, E: From<StoreError>, F: Future<Output = Result<(Commit, T), E>>>(
        &self,
        attempt: impl Fn(Commit) -> F,
    ) -> Result<T, E> {
        loop {
            let (commit, value) = attempt(Commit::default()).await?;
            if commit.is_empty() || self.try_commit(commit).await? {
                return Ok(value);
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
            let mut commit = Commit::default();
            let mut value = self.read_for(&mut commit, table, key).await?.unwrap_or_default();
            change(&mut value);
            commit.put(table, key, &value)?;
            if self.try_commit(commit).await? {
                return Ok(value);
            }
        }
    }
}

impl Table {
    /// The table that has this stored position.
    pub(crate) fn at(position: usize) -> Result<Self, StoreError> {
        let unknown = || StoreError::Damaged(format!("table {position} is from a later release"));
        Self::ALL.into_iter().find(|table| *table as usize == position).ok_or_else(unknown)
    }
}
