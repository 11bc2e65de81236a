//! The ways on from a store that is refused. None of them deletes anything.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use serde::Serialize;
use sled::IVec;

use super::home::{Home, open_tree};
use super::layout::Tree;
use super::{LocalStore, mark, upkeep};
use crate::error::blocking;
use crate::transfer::Item;
use crate::{Commit, Store, StoreError, Timestamp};

const WRITES_IN_A_COMMIT: usize = 1000;

/// A local store that no process has open.
pub struct Rescue {
    home: Home,
    _lock: Option<File>,
}

/// What a rescue did.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Rescued {
    /// Where the old store is now.
    pub set_aside: Option<PathBuf>,
    /// How many records were carried over.
    pub records: u64,
    /// How many records, or stretches of them, could not be read.
    pub unreadable: u64,
}

impl Rescue {
    /// Takes the store that [`LocalStore::open_marked`] would open.
    pub fn begin(folder: &Path, mark: &Path) -> Result<Self, StoreError> {
        let home = Home { folder: folder.to_owned(), mark: mark.to_owned() };
        if let Err(newer @ StoreError::Newer { .. }) = home.inspect() {
            return Err(newer);
        }
        let in_use = || {
            StoreError::Refused(format!(
                "another process has {} open; stop it first",
                folder.display()
            ))
        };
        let lock = folder.exists().then(|| home.lock()?.ok_or_else(in_use)).transpose()?;
        Ok(Self { home, _lock: lock })
    }

    /// Takes the store as it is, whatever it once had.
    pub fn accept(self) -> Result<Rescued, StoreError> {
        if self.home.has_data() {
            mark::forget(&self.home.mark).map(|()| Rescued::default())
        } else {
            self.start_afresh()
        }
    }

    /// Sets the store aside. The next to be opened is empty.
    pub fn start_afresh(self) -> Result<Rescued, StoreError> {
        let folder = &self.home.folder;
        let aside = folder
            .exists()
            .then(|| folder.with_extension(format!("old-{}", Timestamp::now().millis())));
        aside
            .iter()
            .try_for_each(|aside| fs::rename(folder, aside))
            .map_err(StoreError::at(folder))?;
        mark::forget(&self.home.mark)?;
        Ok(Rescued { set_aside: aside, ..Rescued::default() })
    }

    /// Puts all that can be read into a new store, which takes the old one's place only when it is whole.
    pub async fn salvage(self) -> Result<Rescued, StoreError> {
        let old = self.home.folder.clone();
        let blame = StoreError::at(&old);
        let staged = tempfile::tempdir_in(old.with_file_name(".")).map_err(&blame)?;
        let new = staged.path().join("store");
        let store = LocalStore::open(&new).await?;
        let (sender, mut items) = tokio::sync::mpsc::channel(WRITES_IN_A_COMMIT);
        let (from, to) = (old.clone(), staged.path().join("copy"));
        let reading =
            blocking(move || read_all(&from, &to, |item| drop(sender.blocking_send(item))));
        let writing = async {
            let mut batch = Vec::new();
            let mut records = 0;
            while items.recv_many(&mut batch, WRITES_IN_A_COMMIT).await > 0 {
                let mut commit = Commit::default();
                records += batch.len() as u64;
                for item in batch.drain(..) {
                    Item::write(item, &mut commit);
                }
                store.commit(commit).await?;
            }
            Ok(records)
        };
        let (unreadable, records) = tokio::try_join!(reading, writing)?;
        // Each is stored under the hash of what it holds now, so one that has changed counts as gone.
        for file in old.join("artifacts").read_dir().into_iter().flatten().flatten() {
            store.put_file(&file.path()).await?;
        }
        drop(store);
        fs::remove_file(new.join("mark")).map_err(&blame)?;
        let rescued = self.start_afresh()?;
        fs::rename(new, &old).map_err(&blame)?;
        Ok(Rescued { records, unreadable, ..rescued })
    }
}

/// Gives how much it had to pass over. It works on a copy, since sled changes what it opens.
fn read_all(old: &Path, copy: &Path, mut sink: impl FnMut(Item)) -> Result<u64, StoreError> {
    let mut files = BTreeMap::new();
    for file in
        old.join("sled").read_dir().into_iter().flatten().flatten().filter(|it| it.path().is_file())
    {
        files.insert(file.file_name(), file.path());
    }
    // sled can do without its other files, which may be the damaged ones.
    let open = |folder: PathBuf, only_data: bool| {
        let blame = StoreError::at(&folder);
        fs::create_dir_all(folder.join("sled")).map_err(&blame)?;
        for (name, file) in files.iter().filter(|(name, _)| !only_data || *name == "db") {
            fs::copy(file, folder.join("sled").join(name)).map_err(&blame)?;
        }
        for name in ["values", "sled/blobs"].into_iter().filter(|name| old.join(name).exists()) {
            std::os::unix::fs::symlink(
                std::path::absolute(old.join(name)).map_err(&blame)?,
                folder.join(name),
            )
            .map_err(&blame)?;
        }
        open_tree(&folder)?.ok_or_else(|| StoreError::Unreachable("the copy is in use".into()))
    };
    let tree = open(copy.join("whole"), false).or_else(|_| open(copy.join("data"), true))?;
    let mut unreadable = 0;
    let holes = each_pair(&tree, |key, value| {
        match tree.unpack(value).and_then(|value| upkeep::item(key, &value)) {
            Ok(item) => item.into_iter().filter(Item::travels).for_each(&mut sink),
            Err(_) => unreadable += 1,
        }
    });
    Ok(unreadable + holes)
}

/// Visits each pair that sled can read, and counts the holes. A damaged page ends an iteration, so this
/// looks further and further ahead for a page that reads, and comes back from there to the hole.
fn each_pair(tree: &Tree, mut visit: impl FnMut(&IVec, &IVec)) -> u64 {
    let mut holes = 0;
    let mut from = vec![0];
    loop {
        let mut is_whole = true;
        for pair in tree.db.range(from.clone()..) {
            let Ok((key, value)) = pair else {
                is_whole = false;
                break;
            };
            visit(&key, &value);
            from = [&key[..], &[0]].concat();
        }
        if is_whole {
            return holes;
        }
        holes += 1;
        let bumps = |len: usize| {
            let stem = &from[..len];
            (from[len]..=u8::MAX).skip(1).map(move |byte| [stem, &[byte]].concat())
        };
        let reads = |key: &Vec<u8>| !matches!(tree.db.range(key.clone()..).next(), Some(Err(_)));
        let past = (0..from.len()).rev().flat_map(bumps).find(reads);
        let behind =
            (Bound::Included(from.clone()), past.clone().map_or(Bound::Unbounded, Bound::Excluded));
        tree.db
            .range(behind)
            .rev()
            .map_while(Result::ok)
            .for_each(|(key, value)| visit(&key, &value));
        let Some(past) = past else { return holes };
        from = past;
    }
}
