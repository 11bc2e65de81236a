//! Artifacts in the database, in pieces, so that every worker reaches them in bounded memory.
//!
//! A reader needs a file, so each machine keeps a copy of those that it read in the last day.

use std::fs::File;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::bigint;
use super::link::{Link, column};
use crate::artifact_folder::ArtifactFolder;
use crate::error::blocking;
use crate::{Artifact, StoreError, Timestamp};

const CHUNK: u64 = 1 << 20;
const KEEP_COPIES: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Artifacts {
    link: Link,
    folder: PathBuf,
    copies: ArtifactFolder,
}

/// An empty artifact has one too.
fn pieces(artifact: &Artifact) -> i32 {
    i32::try_from(artifact.size.div_ceil(CHUNK).max(1)).unwrap_or(i32::MAX)
}

impl Artifacts {
    pub(super) fn open(link: Link, folder: PathBuf) -> Result<Self, StoreError> {
        Ok(Self { link, copies: ArtifactFolder::open(folder.clone())?, folder })
    }

    pub(super) async fn put_file(&self, path: &Path) -> Result<Artifact, StoreError> {
        let source = path.to_owned();
        let artifact = blocking(move || {
            let mut hasher = blake3::Hasher::new();
            let blame = StoreError::at(&source);
            File::open(&source).and_then(|file| hasher.update_reader(file)).map_err(blame)?;
            Ok(Artifact { hash: hasher.finalize().to_string(), size: hasher.count() })
        })
        .await?;
        let file = tokio::fs::File::open(path).await.map_err(StoreError::at(path))?;
        self.upload(artifact, file, path).await
    }

    pub(super) async fn put_bytes(&self, bytes: Vec<u8>) -> Result<Artifact, StoreError> {
        let hash = blake3::hash(&bytes).to_string();
        let size = bytes.len() as u64;
        self.upload(Artifact { hash, size }, Cursor::new(bytes), &self.folder).await
    }

    async fn upload(
        &self,
        artifact: Artifact,
        source: impl AsyncRead + Unpin,
        path: &Path,
    ) -> Result<Artifact, StoreError> {
        const PUT: &str = "select mendloop.put_chunk($1, $2, $3, $4, $5, $6)";
        let size = bigint(artifact.size);
        let pieces = pieces(&artifact);
        // What a straggler adds to a log after it was hashed is no part of the artifact.
        let mut source = source.take(artifact.size);
        for piece in 0..pieces {
            let mut bytes = Vec::new();
            let now = bigint(Timestamp::now().millis());
            let read = (&mut source).take(CHUNK).read_to_end(&mut bytes).await;
            read.map_err(StoreError::at(path))?;
            let hash = &artifact.hash;
            if self.link.value(PUT, &[hash, &size, &now, &piece, &pieces, &bytes]).await?
                == Some(true)
            {
                return Ok(artifact);
            }
        }
        Err(StoreError::Unreachable(format!("{} was deleted as it was stored", artifact.hash)))
    }

    pub(super) async fn fetch(&self, artifact: &Artifact) -> Result<PathBuf, StoreError> {
        const GET: &str = "select bytes from mendloop.chunks where hash = $1 and number = $2";
        match self.copies.find(&artifact.hash) {
            Ok(copy) => {
                let touched =
                    File::open(&copy).and_then(|file| file.set_modified(SystemTime::now()));
                return touched.map_err(StoreError::at(&self.folder)).map(|()| copy);
            }
            Err(cause) => tracing::trace!(%cause, "this machine has no copy"),
        }
        let damaged = |how| StoreError::Damaged(format!("artifact {} {how}", artifact.hash));
        let blame = StoreError::at(&self.folder);
        let (file, staged) =
            tempfile::NamedTempFile::new_in(&self.folder).map_err(&blame)?.into_parts();
        let mut file = tokio::fs::File::from_std(file);
        for piece in 0..pieces(artifact) {
            let bytes: Option<Vec<u8>> = self.link.value(GET, &[&artifact.hash, &piece]).await?;
            file.write_all(&bytes.ok_or_else(|| damaged("is gone"))?).await.map_err(&blame)?;
        }
        file.flush().await.map_err(&blame)?;
        let copies = self.copies.clone();
        if blocking(move || copies.put_file(&staged)).await?.hash != artifact.hash {
            return Err(damaged("has changed"));
        }
        self.copies.find(&artifact.hash)
    }

    pub(super) async fn older(&self, before: Timestamp) -> Result<Vec<Artifact>, StoreError> {
        const OLDER: &str = "select hash, size from mendloop.artifacts where whole and put < $1";
        let rows = self.link.query(OLDER, &[&bigint(before.millis())]).await?;
        let artifact =
            |row| Ok(Artifact { hash: column(row, 0)?, size: column::<i64>(row, 1)? as u64 });
        rows.iter().map(artifact).collect()
    }

    pub(super) async fn discard(&self, hash: &str, before: Timestamp) -> Result<(), StoreError> {
        const DISCARD: &str = "delete from mendloop.artifacts where hash = $1 and put < $2";
        self.link.query(DISCARD, &[&hash, &bigint(before.millis())]).await?;
        let copies = self.copies.clone();
        let hash = hash.to_owned();
        blocking(move || copies.discard(&hash, before)).await
    }

    /// Deletes what is left of uploads that were cut short, and this machine's old copies.
    pub(super) async fn tidy(&self, before: Timestamp) -> Result<(), StoreError> {
        const UNFINISHED: &str = "delete from mendloop.artifacts where not whole and put < $1";
        self.link.query(UNFINISHED, &[&bigint(before.millis())]).await?;
        let copies = self.copies.clone();
        let before = Timestamp::now() - KEEP_COPIES;
        blocking(move || {
            copies.older(before)?.iter().try_for_each(|copy| copies.discard(&copy.hash, before))
        })
        .await
    }
}
