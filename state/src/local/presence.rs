//! Who is alive. Each process locks a file of its own, and the kernel unlocks it on any death.
//!
//! So a claim needs no lease here: it is free the moment that its holder is killed.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::pinned::Pinned;
use crate::StoreError;

const FOLDER: &str = "holders";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Holder {
    id: Uuid,
    pid: u32,
}

impl Holder {
    fn file(&self, home: &Path) -> PathBuf {
        home.join(FOLDER).join(self.id.to_string())
    }

    pub(super) fn is_alive(&self, home: &Path) -> Result<bool, StoreError> {
        is_locked(&self.file(home))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {}", self.pid)
    }
}

pub(super) struct Presence {
    holder: Holder,
    path: PathBuf,
    /// It is in its place for as long as the store's folder is the one that was opened.
    pub pinned: Pinned,
    _lock: File,
}

impl Presence {
    pub(super) fn announce(home: &Path) -> Result<Self, StoreError> {
        let holder = Holder { id: Uuid::new_v4(), pid: std::process::id() };
        let path = holder.file(home);
        // Locked before it has its name, so that no sweep can take it for a dead holder's.
        let lock = fs::create_dir_all(home.join(FOLDER))
            .and_then(|()| tempfile::NamedTempFile::new_in(home))
            .and_then(|staged| {
                staged.as_file().lock()?;
                Ok(staged.persist(&path)?)
            })
            .map_err(StoreError::at(home))?;
        let pinned = Pinned::new(path.clone(), &lock.metadata().map_err(StoreError::at(home))?);
        Ok(Self { holder, path, pinned, _lock: lock })
    }

    pub(super) fn holder(&self) -> &Holder {
        &self.holder
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if let Err(cause) = fs::remove_file(&self.path) {
            tracing::debug!(%cause, "the next owner will sweep this holder's file");
        }
    }
}

/// Removes the files of holders that were killed.
pub(super) fn sweep(home: &Path) -> Result<(), StoreError> {
    let folder = home.join(FOLDER);
    for entry in fs::read_dir(&folder).map_err(StoreError::at(&folder))? {
        let path = entry.map_err(StoreError::at(&folder))?.path();
        if !is_locked(&path)?
            && let Err(cause) = fs::remove_file(&path)
            && cause.kind() != ErrorKind::NotFound
        {
            return Err(StoreError::at(&path)(cause));
        }
    }
    Ok(())
}

fn is_locked(path: &Path) -> Result<bool, StoreError> {
    // A shared lock, so that two processes that look at once do not see each other.
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Ok(false),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        Ok(Err(TryLockError::Error(cause))) | Err(cause) => Err(StoreError::at(path)(cause)),
    }
}
