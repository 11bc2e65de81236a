//! A run's one copy of the user's dependencies, put back as it was before each trial.
//!
//! Looking at every file is far cheaper than copying it. The kernel stamps a file on any change to
//! it, and a folder on any change to its listing, and no command can set that stamp back. So what
//! still has its stamp is as it was copied, and only the rest is copied again.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mendloop_steps::error::{Blame, Result, if_exists};
use walkdir::WalkDir;

use super::copy::{copy, copy_one};
use super::moves::Moves;
use super::repository::remove;

const MAX_THREADS: usize = 8;

/// A file's inode and the time of its last change. All zeros if it is missing.
type Stamp = [u8; 16];

/// One copied folder or file.
pub(super) struct Stock {
    source: PathBuf,
    copy: PathBuf,
    /// Holds `entries`, where the commands cannot write.
    ledger: PathBuf,
    /// Each folder comes before what is in it.
    entries: Vec<Entry>,
}

struct Entry {
    /// From the top, with a leading slash. It is empty for the top itself.
    path: Vec<u8>,
    stamp: Stamp,
    /// Of the user's own, for a folder and for the top. An install changes those.
    original: Stamp,
}

fn stamp(found: std::io::Result<Metadata>) -> Stamp {
    found.map_or(Stamp::default(), |found| {
        let changed = found.ctime().wrapping_mul(1_000_000_000).wrapping_add(found.ctime_nsec());
        (u128::from(found.ino()) << 64 | u128::from(changed.cast_unsigned())).to_le_bytes()
    })
}

impl Entry {
    fn under(&self, top: &Path) -> PathBuf {
        OsStr::from_bytes(&[top.as_os_str().as_bytes(), &self.path].concat()).into()
    }
}

impl Stock {
    /// Makes a copy of `source` as the user has it now, with as little copying as will do.
    pub(super) fn open(source: &Path, ledgers: &Path, moves: &Moves) -> Result<Self> {
        let copy = PathBuf::from(moves.apply(&source.to_string_lossy()));
        let ledger = ledgers.join(&blake3::hash(source.as_os_str().as_bytes()).to_hex()[..16]);
        let entries = parse(&if_exists(fs::read(&ledger)).at(&ledger)?.unwrap_or_default());
        let mut stock = Self { source: source.to_owned(), copy, ledger, entries };
        let mut watched = stock.entries.iter().filter(|entry| entry.original != Stamp::default());
        let is_current = watched.all(|it| stamp(it.under(source).metadata()) == it.original);
        if is_current && !stock.entries.is_empty() {
            stock.restore(moves)?;
        } else {
            stock.copy_afresh(moves)?;
        }
        Ok(stock)
    }

    fn copy_afresh(&mut self, moves: &Moves) -> Result<()> {
        remove(&self.ledger).and_then(|()| remove(&self.copy)).at(&self.copy)?;
        copy(&self.source, &self.copy, moves)?;
        self.entries.clear();
        for found in WalkDir::new(&self.copy) {
            let found = found.at(&self.copy)?;
            let path = found.path().as_os_str().as_bytes()[self.copy.as_os_str().len()..].to_vec();
            let stamp_now = stamp(found.path().symlink_metadata());
            let mut entry = Entry { path, stamp: stamp_now, original: Stamp::default() };
            if found.depth() == 0 || found.file_type().is_dir() {
                entry.original = stamp(entry.under(&self.source).metadata());
            }
            self.entries.push(entry);
        }
        self.save()
    }

    /// Undoes whatever has been done to the copy.
    pub(super) fn restore(&mut self, moves: &Moves) -> Result<()> {
        // A link that a command left above the copy would lead these writes out of the checkout.
        let above = self.copy.ancestors().skip(1).filter(|folder| folder.is_symlink()).last();
        above.map_or(Ok(()), remove).at(&self.copy)?;
        let changed = self.changed();
        if changed.is_empty() {
            return Ok(());
        }
        let known: HashSet<&[u8]> = self.entries.iter().map(|entry| &*entry.path).collect();
        for entry in changed.iter().map(|position| &self.entries[*position]) {
            if !self.put_back(entry, &known, moves).at(&entry.under(&self.copy))? {
                return self.copy_afresh(moves);
            }
        }
        // Putting a file back changes its folder's stamp too.
        for position in self.changed() {
            let entry = &mut self.entries[position];
            entry.stamp = stamp(entry.under(&self.copy).symlink_metadata());
        }
        self.save()
    }

    /// Gives false if a folder is gone or replaced, which leaves nothing below it to go by.
    fn put_back(
        &self,
        entry: &Entry,
        known: &HashSet<&[u8]>,
        moves: &Moves,
    ) -> std::io::Result<bool> {
        let source = entry.under(&self.source);
        let copy = entry.under(&self.copy);
        let original =
            if entry.path.is_empty() { source.metadata() } else { source.symlink_metadata() };
        let Some(original) = if_exists(original)? else { return Ok(false) };
        if !original.is_dir() {
            remove(&copy)?;
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            return copy_one(&source, &original, &copy, moves).map(|()| true);
        }
        if !copy.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Ok(false);
        }
        for child in copy.read_dir()? {
            let child = child?;
            if !known.contains(&*[&entry.path, &b"/"[..], child.file_name().as_bytes()].concat()) {
                remove(&child.path())?;
            }
        }
        Ok(true)
    }

    /// The positions of the entries that have lost their stamps, in order.
    fn changed(&self) -> Vec<usize> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let share = self.entries.len().div_ceil(cores).max(1000);
        let look = |first: usize| -> Vec<usize> {
            let entries = self.entries.iter().enumerate().skip(first).take(share);
            entries
                .filter(|(_, it)| stamp(it.under(&self.copy).symlink_metadata()) != it.stamp)
                .map(|(position, _)| position)
                .collect()
        };
        std::thread::scope(|scope| {
            let starts = (0..self.entries.len()).step_by(share);
            let threads: Vec<_> = starts.map(|first| scope.spawn(move || look(first))).collect();
            threads.into_iter().flat_map(|it| it.join().expect("looking cannot panic")).collect()
        })
    }

    fn save(&self) -> Result<()> {
        let mut bytes = Vec::new();
        for Entry { path, stamp, original } in &self.entries {
            for part in [stamp, original, &path[..], b"\0"] {
                bytes.extend_from_slice(part);
            }
        }
        let staged = self.ledger.with_extension("new");
        fs::write(&staged, bytes).and_then(|()| fs::rename(&staged, &self.ledger)).at(&self.ledger)
    }
}

fn parse(mut bytes: &[u8]) -> Vec<Entry> {
    let mut entries = Vec::new();
    while let Some((stamp, rest)) = bytes.split_first_chunk()
        && let Some((original, rest)) = rest.split_first_chunk()
        && let Ok(path) = std::ffi::CStr::from_bytes_until_nul(rest)
    {
        entries.push(Entry { path: path.to_bytes().to_vec(), stamp: *stamp, original: *original });
        bytes = &rest[path.count_bytes() + 1..];
    }
    entries
}

/// Empties `folder`, but for the paths in `kept`.
pub(super) fn clear(folder: &Path, kept: &[PathBuf]) -> std::io::Result<()> {
    for child in folder.read_dir()? {
        let child = child?;
        let path = child.path();
        if kept.contains(&path) {
            continue;
        }
        match child.file_type()?.is_dir() && kept.iter().any(|other| other.starts_with(&path)) {
            true => clear(&path, kept)?,
            false => remove(&path)?,
        }
    }
    Ok(())
}
