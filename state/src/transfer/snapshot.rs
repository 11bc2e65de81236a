//! The file that [`crate::Store::snapshot`] writes: items, each behind its length.

use serde::{Deserialize, Serialize};
use tokio::fs::File;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use crate::{
    Commit, Row, RunId, RunSummary, StoreError, Table, Timestamp, Write, census, codec, migrate,
};

/// One thing that a store holds. A run's entries come together, and in order.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Item {
    Entry(RunId, u64, Vec<u8>),
    Row(Table, String, Vec<u8>),
    Counter(String, i64),
    Timer(RunId, Timestamp),
}

impl Item {
    /// Whether it means something in another store.
    pub(crate) fn travels(&self) -> bool {
        match self {
            Self::Row(Table::Notes, key, _) => key != super::IMPORTED,
            Self::Row(table, ..) => *table != Table::Census,
            Self::Counter(name, _) => !name.starts_with(census::COUNTERS),
            Self::Entry(..) | Self::Timer(..) => true,
        }
    }

    /// Adds it to a commit of another store, and gives the size of its value.
    pub(crate) fn write(self, commit: &mut Commit) -> usize {
        let size =
            if let Self::Entry(.., bytes) | Self::Row(.., bytes) = &self { bytes.len() } else { 0 };
        match self {
            Self::Entry(run, position, bytes) => {
                commit.write(Write::Append { run, position, entry: Row(bytes) })
            }
            Self::Row(table, key, bytes) => migrate::row(commit, table, key, Row(bytes)),
            Self::Counter(counter, amount) => {
                commit.write(Write::Clear { counter: counter.clone() });
                commit.write(Write::Add { counter, amount });
            }
            Self::Timer(run, due) => commit.write(Write::Timer { run, due: Some(due) }),
        }
        size
    }

    /// Whether it makes a run live or due, or counts it.
    pub(crate) fn starts_a_run(&self) -> bool {
        match self {
            Self::Row(Table::Runs, _, bytes) => {
                codec::decode(bytes).is_ok_and(|run: RunSummary| !run.status.is_finished())
            }
            other => matches!(other, Self::Timer(..) | Self::Row(Table::Live, ..)),
        }
    }

    pub(crate) fn frame(&self) -> Result<Vec<u8>, StoreError> {
        let bytes = codec::encode(self)?;
        Ok([&(bytes.len() as u32).to_be_bytes()[..], &bytes].concat())
    }
}

pub(super) fn frames(file: File) -> FramedRead<File, LengthDelimitedCodec> {
    let codec = LengthDelimitedCodec::builder().max_frame_length(codec::MAX_BYTES).new_codec();
    FramedRead::with_capacity(file, codec, 1 << 20)
}
