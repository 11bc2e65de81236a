//! Files addressed by their hash. One is synced, with its folder, before anything refers to it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{Artifact, StoreError, Timestamp};

/// A folder of artifacts.
#[derive(Debug, Clone)]
pub(crate) struct ArtifactFolder(PathBuf);

impl ArtifactFolder {
    pub(crate) fn open(folder: PathBuf) -> Result<Self, StoreError> {
        fs::create_dir_all(&folder).map_err(StoreError::at(&folder))?;
        Ok(Self(folder))
    }

    pub(crate) fn find(&self, hash: &str) -> Result<PathBuf, StoreError> {
        let hash = blake3::Hash::from_hex(hash)
            .map_err(|_| StoreError::Damaged(format!("`{hash}` is not an artifact's hash")))?;
        let path = self.0.join(hash.to_string());
        match path.try_exists().map_err(StoreError::at(&path))? {
            true => Ok(path),
            false => Err(StoreError::Damaged(format!("{} is gone", path.display()))),
        }
    }

    pub(crate) fn put_bytes(&self, bytes: &[u8]) -> Result<Artifact, StoreError> {
        let hash = blake3::hash(bytes).to_string();
        self.place(&hash, |path| self.write(path, |file| file.write_all(bytes)))?;
        Ok(Artifact { hash, size: bytes.len() as u64 })
    }

    pub(crate) fn put_file(&self, source: &Path) -> Result<Artifact, StoreError> {
        let mut hasher = blake3::Hasher::new();
        let file = File::open(source).map_err(StoreError::at(source))?;
        hasher.update_reader(&file).map_err(StoreError::at(source))?;
        let hash = hasher.finalize().to_string();
        self.place(&hash, |path| {
            // A link has the time of its source, which may have been silent for days.
            file.set_modified(SystemTime::now())?;
            file.sync_all()?;
            // A link spares a second copy of a large log, but cannot cross file systems.
            fs::hard_link(source, path).or_else(|_| {
                self.write(path, |copy| io::copy(&mut File::open(source)?, copy).map(drop))
            })
        })?;
        Ok(Artifact { hash, size: hasher.count() })
    }

    pub(crate) fn older(&self, before: Timestamp) -> Result<Vec<Artifact>, StoreError> {
        let files = fs::read_dir(&self.0).map_err(StoreError::at(&self.0))?.flatten();
        let older = files.filter_map(|file| {
            let hash = blake3::Hash::from_hex(file.file_name().to_str()?).ok()?.to_string();
            let size = file.metadata().ok().filter(|about| is_older(about, before))?.len();
            Some(Artifact { hash, size })
        });
        Ok(older.collect())
    }

    pub(crate) fn discard(&self, hash: &str, before: Timestamp) -> Result<(), StoreError> {
        // Nobody may put it again between the look at its time and its removal.
        let folder = File::open(&self.0).map_err(StoreError::at(&self.0))?;
        folder.lock().map_err(StoreError::at(&self.0))?;
        match self.find(hash) {
            Ok(path) if path.metadata().is_ok_and(|about| is_older(&about, before)) => {
                fs::remove_file(&path).map_err(StoreError::at(&path))
            }
            _ => Ok(()),
        }
    }

    fn place(
        &self,
        hash: &str,
        create: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<(), StoreError> {
        let path = self.0.join(hash);
        let folder = File::open(&self.0).map_err(StoreError::at(&self.0))?;
        folder.lock_shared().map_err(StoreError::at(&self.0))?;
        // Its time says when it was last wanted, which keeps a collector off it.
        File::open(&path)
            .map_or_else(|_| create(&path), |file| file.set_modified(SystemTime::now()))
            .map_err(StoreError::at(&path))?;
        // Also when it exists: whoever put it there may have died before this sync.
        folder.sync_all().map_err(StoreError::at(&self.0))
    }

    fn write(&self, path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let mut staged = tempfile::NamedTempFile::new_in(&self.0)?;
        fill(staged.as_file_mut())?;
        staged.as_file().sync_all()?;
        staged.persist(path)?;
        Ok(())
    }
}

fn is_older(file: &fs::Metadata, before: Timestamp) -> bool {
    file.modified().is_ok_and(|time| time < UNIX_EPOCH + Duration::from_millis(before.millis()))
}
