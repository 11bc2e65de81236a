//! A store's folder on disk: making it, and opening it only if it is whole.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::layout::{INLINE, Tree, key};
use super::mark::Progress;
use super::pinned::Pinned;
use crate::{StoreError, Table, codec, migrate};

const CACHE_BYTES: u64 = 8 << 20;
const FORMAT_FILE: &str = "format";
/// Has the name of [`FORMAT_FILE`] only once the store is whole and on disk.
const NEXT_FORMAT: &str = "format.new";

#[derive(Clone)]
pub(super) struct Home {
    pub folder: PathBuf,
    pub mark: PathBuf,
}

/// A store that this process has to itself.
pub(super) struct Opened {
    pub tree: Tree,
    /// sled's file.
    pub file: File,
    pub pinned: Pinned,
    pub mark: File,
    pub progress: Progress,
}

impl Home {
    /// There is none while another process has it.
    pub(super) fn lock(&self) -> Result<Option<File>, StoreError> {
        let lock = File::create(self.folder.join("lock")).map_err(StoreError::at(&self.folder))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(StoreError::at(&self.folder)(cause)),
        }
    }

    /// Refuses a store that is newer, or gone, before anything touches it. Gives its format.
    pub(super) fn inspect(&self) -> Result<Option<u8>, StoreError> {
        // The mark first: another process may be making the store, and writes that last.
        let marked = Progress::marked(&self.mark)?;
        let path = self.folder.join(FORMAT_FILE);
        let format = match fs::read_to_string(&path).map(|text| text.trim().parse::<u8>()) {
            Ok(Ok(found @ 1..=codec::FORMAT)) => Some(found),
            Ok(Ok(found @ 1..)) => return Err(StoreError::Newer { found, known: codec::FORMAT }),
            Ok(_) => {
                return Err(StoreError::Damaged(format!(
                    "{} holds no known format",
                    path.display()
                )));
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            Err(cause) => return Err(StoreError::at(&path)(cause)),
        };
        match marked {
            _ if self.has_data() => Ok(format),
            Some(marked) => Err(marked.lost(&self.folder, "is gone")),
            None if format.is_none() => Ok(None),
            None => Err(StoreError::Lost(format!(
                "the store in {} has lost sled/db, and with it every record",
                self.folder.display()
            ))),
        }
    }

    pub(super) fn has_data(&self) -> bool {
        self.folder.join("sled/db").metadata().is_ok_and(|file| file.len() > 0)
    }

    /// The caller has the lock. There is none while the last owner is still closing it.
    pub(super) fn open(&self) -> Result<Option<Opened>, StoreError> {
        let blame = StoreError::at(&self.folder);
        let format = self.inspect()?;
        if format.is_none() && self.has_data() && !self.folder.join(NEXT_FORMAT).exists() {
            return Err(StoreError::Damaged(format!(
                "{} has no `format` file",
                self.folder.display()
            )));
        } else if format.is_none() {
            self.begin().map_err(&blame)?;
        }
        let path = self.folder.join("sled/db");
        let file =
            File::options().write(true).create(true).truncate(false).open(&path).map_err(&blame)?;
        // A killed owner may have left writes that are not on disk, and sled is about to build on them.
        file.sync_data().map_err(&blame)?;
        let Some(tree) = open_tree(&self.folder)? else { return Ok(None) };
        let found = Progress::of(&tree)?;
        let marked = Progress::marked(&self.mark)?;
        marked.iter().try_for_each(|marked| marked.expect_of(&tree, found.as_ref()))?;
        let progress = found
            .into_iter()
            .chain(marked)
            .max_by_key(|it| it.commits)
            .unwrap_or_else(Progress::new);
        if format != Some(codec::FORMAT) {
            let put = |key: Vec<u8>, value: &[u8]| tree.db.insert(key, [&[INLINE], value].concat());
            put(key::PROGRESS.into(), &codec::encode(&progress)?)
                .map_err(|cause| tree.blame(cause))?;
            if format.is_some() {
                put(key::row(Table::Notes, migrate::UPGRADE), migrate::beginning()?.bytes())
                    .map_err(|cause| tree.blame(cause))?;
            }
            tree.db.flush().map_err(|cause| tree.blame(cause))?;
            self.take_format().map_err(&blame)?;
        }
        let mark = File::options().write(true).create(true).truncate(false).open(&self.mark);
        let mark = mark
            .and_then(|mark| progress.mark(&mark).map(|()| mark))
            .map_err(StoreError::at(&self.mark))?;
        let pinned = Pinned::new(path, &file.metadata().map_err(&blame)?);
        Ok(Some(Opened { tree, file, pinned, mark, progress }))
    }

    /// Nothing was acknowledged by a store that never got its format, so what is left of one goes.
    fn begin(&self) -> io::Result<()> {
        let sled = self.folder.join("sled");
        File::create(self.folder.join(NEXT_FORMAT))?;
        if sled.exists() {
            fs::remove_dir_all(&sled)?;
        }
        sync(&self.folder)?;
        fs::create_dir(sled)
    }

    fn take_format(&self) -> io::Result<()> {
        let next = self.folder.join(NEXT_FORMAT);
        fs::write(&next, format!("{}\n", codec::FORMAT))?;
        for name in ["sled/db", "sled/conf", "sled", NEXT_FORMAT] {
            sync(&self.folder.join(name))?;
        }
        fs::rename(next, self.folder.join(FORMAT_FILE))?;
        sync(&self.folder).and_then(|()| sync(&self.folder.join("..")))
    }
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// There is none while sled's last user is still closing it.
pub(super) fn open_tree(folder: &Path) -> Result<Option<Tree>, StoreError> {
    let config = sled::Config::new()
        .path(folder.join("sled"))
        .cache_capacity(CACHE_BYTES)
        .flush_every_ms(None);
    // sled would take a snapshot that it never finished for its newest, and call the store corrupt.
    for file in folder.join("sled").read_dir().into_iter().flatten().flatten() {
        if file.path().extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(file.path()).map_err(StoreError::at(folder))?;
        }
    }
    let unreadable = |cause: &dyn std::fmt::Display| {
        StoreError::Lost(format!("the store in {} cannot be opened: {cause}", folder.display()))
    };
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| config.open())) {
        Ok(Ok(db)) => Tree::new(db, folder).map(Some),
        // Only the text tells this error from others.
        Ok(Err(cause)) if cause.to_string().contains("could not acquire lock") => Ok(None),
        Ok(Err(sled::Error::Io(cause))) if cause.raw_os_error().is_some() => {
            Err(StoreError::at(&folder.join("sled"))(cause))
        }
        Ok(Err(cause)) => Err(unreadable(&cause)),
        Err(_) => Err(unreadable(&"sled panics on it")),
    }
}
