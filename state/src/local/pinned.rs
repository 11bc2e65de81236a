//! Notices that a file was deleted or replaced while it was open.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// Tells a file from any that later has its path.
#[derive(Clone)]
pub(super) struct Pinned(PathBuf, (u64, u64));

impl Pinned {
    pub(super) fn new(path: PathBuf, file: &fs::Metadata) -> Self {
        Self(path, (file.dev(), file.ino()))
    }

    pub(super) fn is_in_place(&self) -> bool {
        self.0.metadata().is_ok_and(|found| (found.dev(), found.ino()) == self.1)
    }
}
