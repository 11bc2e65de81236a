//! The file that [`crate::Store::snapshot`] writes: items, each behind its length.

use serde::{Deserialize, Serialize};
use tokio::fs::File;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use crate::{RunId, StoreError, Table, Timestamp, codec};

/// One thing that a store holds. A run's entries come together, and in order.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Item {
    Entry(RunId, u64, Vec<u8>),
    Row(Table, String, Vec<u8>),
    Counter(String, i64),
    Timer(RunId, Timestamp),
}

impl Item {
    pub(crate) fn frame(&self) -> Result<Vec<u8>, StoreError> {
        let bytes = codec::encode(self)?;
        Ok([&(bytes.len() as u32).to_be_bytes()[..], &bytes].concat())
    }
}

pub(super) fn frames(file: File) -> FramedRead<File, LengthDelimitedCodec> {
    let codec = LengthDelimitedCodec::builder().max_frame_length(codec::MAX_BYTES).new_codec();
    FramedRead::with_capacity(file, codec, 1 << 20)
}
