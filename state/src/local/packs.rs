//! Values that are too large for sled, one after another in a file. All of a group's share one sync.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Timestamp;

const FULL_BYTES: u64 = 64 << 20;
const EXTENSION: &str = "pack";

/// Where a value is. If its pack has been collected, it is in a file that is named for its hash.
#[derive(Serialize, Deserialize)]
pub(super) struct Packed {
    pub hash: [u8; 32],
    pack: Uuid,
    offset: u64,
    pub len: usize,
}

fn path(folder: &Path, pack: Uuid) -> PathBuf {
    folder.join(format!("{pack}.{EXTENSION}"))
}

impl Packed {
    pub(super) fn path(&self, folder: &Path) -> PathBuf {
        path(folder, self.pack)
    }

    /// There is nothing if the pack is gone, or too short.
    pub(super) fn read(&self, folder: &Path) -> io::Result<Option<Vec<u8>>> {
        let mut value = vec![0; self.len];
        match File::open(self.path(folder))
            .and_then(|file| file.read_exact_at(&mut value, self.offset))
        {
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) =>
            {
                Ok(None)
            }
            read => read.map(|()| Some(value)),
        }
    }
}

/// The writer's end. A pack that it has closed is never written again.
pub(super) struct Packer {
    folder: PathBuf,
    open: Option<(Uuid, File)>,
    len: u64,
    synced: u64,
}

impl Packer {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, open: None, len: 0, synced: 0 }
    }

    pub(super) fn add(&mut self, value: &[u8]) -> io::Result<Packed> {
        let (pack, file) = match &mut self.open {
            Some(open) => open,
            none => {
                let pack = Uuid::new_v4();
                none.insert((pack, File::create_new(path(&self.folder, pack))?))
            }
        };
        file.write_all_at(value, self.len)?;
        let packed = Packed {
            hash: blake3::hash(value).into(),
            pack: *pack,
            offset: self.len,
            len: value.len(),
        };
        self.len += value.len() as u64;
        Ok(packed)
    }

    /// This comes before sled hears of the values, so that no key can outlive its value.
    pub(super) fn sync(&mut self) -> io::Result<()> {
        let Some((_, file)) = self.open.as_ref().filter(|_| self.len > self.synced) else {
            return Ok(());
        };
        file.sync_data()?;
        if self.synced == 0 {
            File::open(&self.folder)?.sync_all()?;
        }
        self.synced = self.len;
        if self.len > FULL_BYTES {
            self.close();
        }
        Ok(())
    }

    fn close(&mut self) {
        *self = Self::new(std::mem::take(&mut self.folder));
    }

    /// Closes the open pack, and lists those that were last written before `before`.
    pub(super) fn older(&mut self, before: Timestamp) -> io::Result<Vec<PathBuf>> {
        self.close();
        let before = UNIX_EPOCH + Duration::from_millis(before.millis());
        let is_old = |path: &PathBuf| {
            path.extension().is_some_and(|it| it == EXTENSION)
                && path.metadata().and_then(|about| about.modified()).is_ok_and(|at| at < before)
        };
        Ok(fs::read_dir(&self.folder)?.flatten().map(|file| file.path()).filter(is_old).collect())
    }
}
