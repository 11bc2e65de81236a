//! Writes a store as it stood at one moment, while others go on using it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::TryStreamExt;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter};
use uuid::Uuid;

use super::line::{Base64, Line};
use super::snapshot::frames;
use super::{Item, Tally, TransferError};
use crate::{Artifact, Store, StoreError, Timestamp, codec};

const PIECE: u64 = 1 << 20;

/// Writes all of `store` to `to`. The folder `scratch` holds a copy of its records meanwhile.
/// `files` go along, each under the relative path at which [`crate::import`] puts it.
pub async fn export(
    store: &Arc<dyn Store>,
    scratch: &Path,
    files: impl Future<Output = Result<Vec<(String, PathBuf)>, StoreError>>,
    to: impl AsyncWrite + Unpin,
) -> Result<Tally, TransferError> {
    // Listed on both sides of the moment, so that one which goes just after it is an error.
    let always = Timestamp::from_millis(u64::MAX);
    let mut artifacts = store.artifacts(always).await?;
    let blame = StoreError::at(scratch);
    let (file, path) = tempfile::NamedTempFile::new_in(scratch).map_err(&blame)?.into_parts();
    store.snapshot(&path).await?;
    drop(path);
    let at = Timestamp::now();
    artifacts.extend(store.artifacts(always).await?);

    let mut to = BufWriter::with_capacity(1 << 16, to);
    let mut tally = Tally::default();
    send(&mut to, Line::MendloopExport { format: codec::FORMAT, id: Uuid::new_v4(), at }).await?;
    let mut items = frames(File::from_std(file));
    while let Some(frame) = items.try_next().await.map_err(&blame)? {
        let item: Item = codec::decode(&frame)?;
        if item.travels() {
            tally.count(&item);
            send(&mut to, item.into()).await?;
        }
    }
    // After the records, so that no run is ahead of the files that it wrote.
    for (path, file) in files.await? {
        let bytes = tokio::fs::read(&file).await.map_err(StoreError::at(&file))?;
        send(&mut to, Line::File { path, bytes: Base64(bytes) }).await?;
        tally.files += 1;
    }
    let artifacts: BTreeMap<_, _> = artifacts.into_iter().map(|one| (one.hash, one.size)).collect();
    for (hash, size) in artifacts {
        send_artifact(store, &mut to, Artifact { hash, size }).await?;
        tally.artifacts += 1;
    }
    send(&mut to, Line::End(tally)).await?;
    to.flush().await.map_err(TransferError::Unsent)?;
    Ok(tally)
}

async fn send_artifact(
    store: &Arc<dyn Store>,
    to: &mut (impl AsyncWrite + Unpin),
    artifact: Artifact,
) -> Result<(), TransferError> {
    let path = store.fetch(&artifact).await?;
    let mut file = File::open(&path).await.map_err(StoreError::at(&path))?;
    let mut hasher = blake3::Hasher::new();
    for _ in 0..artifact.size.div_ceil(PIECE).max(1) {
        let mut bytes = Vec::new();
        (&mut file).take(PIECE).read_to_end(&mut bytes).await.map_err(StoreError::at(&path))?;
        hasher.update(&bytes);
        let Artifact { hash, size } = artifact.clone();
        send(to, Line::Artifact { hash, size, bytes: Base64(bytes) }).await?;
    }
    // Better to learn it now than on the day that the export is needed.
    if hasher.finalize().to_hex().as_str() != artifact.hash {
        let cause = format!("{} has changed; delete it, and export again", path.display());
        return Err(StoreError::Damaged(cause).into());
    }
    Ok(())
}

async fn send(to: &mut (impl AsyncWrite + Unpin), line: Line) -> Result<(), TransferError> {
    let mut bytes =
        serde_json::to_vec(&line).map_err(|cause| TransferError::Unsent(cause.into()))?;
    bytes.push(b'\n');
    to.write_all(&bytes).await.map_err(TransferError::Unsent)
}
