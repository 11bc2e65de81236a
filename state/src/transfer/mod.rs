//! Moves a whole store through a file of JSON lines, between any two kinds of store.
//!
//! Rows are carried as the bytes that they are stored as. The census is not carried, but taken anew.

mod export;
mod import;
mod line;
mod snapshot;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::StoreError;
pub use export::export;
pub use import::{import, is_importing};
pub(crate) use snapshot::Item;

/// The row of [`crate::Table::Notes`] that says which export was imported, and whether all of it.
const IMPORTED: &str = "import";

/// How much an export holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    pub runs: u64,
    pub entries: u64,
    pub rows: u64,
    pub counters: u64,
    pub timers: u64,
    pub artifacts: u64,
    #[serde(default)]
    pub files: u64,
}

impl Tally {
    fn count(&mut self, item: &Item) {
        match item {
            Item::Entry(_, position, _) => {
                self.runs += u64::from(*position == 0);
                self.entries += 1;
            }
            Item::Row(..) => self.rows += 1,
            Item::Counter(..) => self.counters += 1,
            Item::Timer(..) => self.timers += 1,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runs, entries, rows, counters, timers, artifacts, files } = self;
        write!(f, "runs: {runs}, journal entries: {entries}, rows: {rows}, ")?;
        write!(f, "counters: {counters}, timers: {timers}, artifacts: {artifacts}, files: {files}")
    }
}

/// Why an export or an import did not happen.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    /// The store says whether a retry can help.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Whoever was to receive the export did not take it.
    #[error("cannot write the export: {0}")]
    Unsent(std::io::Error),
    /// The file is not a whole export. Nothing was imported.
    #[error("line {line}: {cause}")]
    Invalid { line: u64, cause: String },
    /// An import would overwrite history. Nothing was imported.
    #[error("the store already holds runs, incidents or lessons")]
    Occupied,
}
