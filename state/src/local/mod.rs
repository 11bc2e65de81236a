//! The default store: sled, shared between the processes of one machine.
//!
//! sled admits one process. The first to come owns it and serves the others on a private socket.
//! When the owner exits, a caller takes its place and sends its request again.

mod database;
mod home;
mod layout;
mod link;
mod mark;
mod packs;
mod pinned;
mod presence;
mod protocol;
mod rescue;
mod socket;
mod upkeep;
mod writer;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use uuid::Uuid;

use crate::artifact_folder::ArtifactFolder;
use crate::error::blocking;
use crate::{
    Artifact, Claimed, Commit, Entry, News, Row, RunId, Scan, Store, StoreError, Table, Timestamp,
    migrate,
};
use home::Home;
use link::Link;
use presence::Presence;
use protocol::{Reply, Request};
pub use rescue::{Rescue, Rescued};

/// A store in a local folder, which any number of processes may open at once.
pub struct LocalStore {
    link: Link,
    artifacts: ArtifactFolder,
    presence: Presence,
}

impl LocalStore {
    /// Opens the store in `folder`, creating it if need be. One that has lost commits is refused.
    pub async fn open(folder: &Path) -> Result<Self, StoreError> {
        Self::open_marked(folder, &folder.join("mark")).await
    }

    /// The same, with the note of how far it has got in the file `mark`. Outside the folder, that also
    /// shows when the whole folder has gone, or is an older copy.
    pub async fn open_marked(folder: &Path, mark: &Path) -> Result<Self, StoreError> {
        let home = Home { folder: folder.to_owned(), mark: mark.to_owned() };
        let store = blocking(move || {
            home.inspect()?;
            let folder = &home.folder;
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)
                .map_err(StoreError::at(folder))?;
            let artifacts = ArtifactFolder::open(folder.join("artifacts"))?;
            let presence = Presence::announce(folder)?;
            Ok(Self { link: Link::new(home, presence.pinned.clone()), artifacts, presence })
        })
        .await?;
        migrate::finish(&store).await?;
        Ok(store)
    }
}

fn replaced(folder: &Path) -> StoreError {
    StoreError::Lost(format!(
        "the store in {} was deleted or replaced while this process had it open",
        folder.display()
    ))
}

/// Sends a request, and takes the value out of the reply that goes with it.
macro_rules! ask {
    ($store:ident, $request:expr, $reply:path) => {
        match $store.link.call($request).await? {
            $reply(value) => Ok(value),
            other => Err(StoreError::Damaged(format!("the store's owner answered {other:?}"))),
        }
    };
}

#[async_trait]
impl Store for LocalStore {
    async fn commit(&self, commit: Commit) -> Result<(), StoreError> {
        self.link.call(Request::Commit(commit, self.presence.holder().clone())).await.map(drop)
    }

    async fn journal(&self, run: &RunId, from: u64) -> Result<Vec<Entry>, StoreError> {
        let rows = ask!(self, Request::Journal(run.clone(), from), Reply::Journal)?;
        rows.iter().map(|row| migrate::entry(row.bytes())).collect()
    }

    async fn watch(&self, run: &RunId, len: u64) -> Result<(), StoreError> {
        self.link.call(Request::Watch(run.clone(), len)).await.map(drop)
    }

    async fn get(&self, table: Table, key: &str) -> Result<Option<Row>, StoreError> {
        ask!(self, Request::Get(table, key.to_owned()), Reply::Row)
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<(String, Row)>, StoreError> {
        ask!(self, Request::Scan(scan), Reply::Rows)
    }

    async fn counter(&self, name: &str) -> Result<i64, StoreError> {
        ask!(self, Request::Counter(name.to_owned()), Reply::Count)
    }

    async fn counters(&self, prefix: &str) -> Result<Vec<(String, i64)>, StoreError> {
        ask!(self, Request::Counters(prefix.to_owned()), Reply::Counts)
    }

    async fn news(&self, after: Option<u64>) -> Result<News, StoreError> {
        ask!(self, Request::News(after), Reply::News)
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<RunId>, StoreError> {
        ask!(self, Request::Due(now, limit), Reply::Runs)
    }

    async fn claim(&self, run: &RunId) -> Result<Claimed, StoreError> {
        let holder = self.presence.holder().clone();
        ask!(self, Request::Claim(run.clone(), holder, Uuid::new_v4()), Reply::Claimed)
    }

    async fn holder(&self, run: &RunId) -> Result<Option<String>, StoreError> {
        ask!(self, Request::Holder(run.clone()), Reply::Holder)
    }

    async fn put_file(&self, file: &Path) -> Result<Artifact, StoreError> {
        let artifacts = self.artifacts.clone();
        let file = file.to_owned();
        blocking(move || artifacts.put_file(&file)).await
    }

    async fn put_bytes(&self, bytes: Vec<u8>) -> Result<Artifact, StoreError> {
        let artifacts = self.artifacts.clone();
        blocking(move || artifacts.put_bytes(&bytes)).await
    }

    async fn fetch(&self, artifact: &Artifact) -> Result<PathBuf, StoreError> {
        self.artifacts.find(&artifact.hash)
    }

    async fn artifacts(&self, before: Timestamp) -> Result<Vec<Artifact>, StoreError> {
        let artifacts = self.artifacts.clone();
        blocking(move || artifacts.older(before)).await
    }

    async fn discard(&self, artifact: &Artifact, before: Timestamp) -> Result<(), StoreError> {
        let artifacts = self.artifacts.clone();
        let hash = artifact.hash.clone();
        blocking(move || artifacts.discard(&hash, before)).await
    }

    async fn snapshot(&self, file: &Path) -> Result<(), StoreError> {
        let file = std::path::absolute(file).map_err(StoreError::at(file))?;
        self.link.call(Request::Snapshot(file)).await.map(drop)
    }

    async fn tidy(&self, before: Timestamp) -> Result<(), StoreError> {
        self.link.call(Request::Tidy(before)).await.map(drop)
    }
}
