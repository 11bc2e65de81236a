//! One line of an export.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use uuid::Uuid;

use super::{Item, Tally};
use crate::{Entry, RunId, Table, Timestamp, codec, migrate};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    /// The first line.
    MendloopExport {
        format: u8,
        id: Uuid,
        at: Timestamp,
    },
    Entry {
        run: RunId,
        position: u64,
        entry: Value,
    },
    /// An entry that JSON would not give back byte for byte, such as a damaged one.
    RawEntry {
        run: RunId,
        position: u64,
        bytes: Base64,
    },
    Row {
        table: Table,
        key: String,
        bytes: Base64,
    },
    Counter {
        name: String,
        value: i64,
    },
    Timer {
        run: RunId,
        due: Timestamp,
    },
    /// The next piece of an artifact, which ends when `size` bytes have come.
    Artifact {
        hash: String,
        size: u64,
        bytes: Base64,
    },
    /// A file from beside the store, by its path from there. It comes whole.
    File {
        path: String,
        bytes: Base64,
    },
    /// The last line, without which the export was cut short.
    End(Tally),
}

impl From<Item> for Line {
    fn from(item: Item) -> Self {
        match item {
            Item::Entry(run, position, bytes) => match readable(&bytes) {
                Some(entry) => Self::Entry { run, position, entry },
                None => Self::RawEntry { run, position, bytes: Base64(bytes) },
            },
            Item::Row(table, key, bytes) => Self::Row { table, key, bytes: Base64(bytes) },
            Item::Counter(name, value) => Self::Counter { name, value },
            Item::Timer(run, due) => Self::Timer { run, due },
        }
    }
}

fn readable(bytes: &[u8]) -> Option<Value> {
    let entry = serde_json::to_value(migrate::entry(bytes).ok()?).ok()?;
    (stored(&entry).ok()?[1..] == bytes[1..]).then_some(entry)
}

/// The bytes that an entry is stored as.
pub(super) fn stored(entry: &Value) -> Result<Vec<u8>, String> {
    let entry = Entry::deserialize(entry).map_err(|cause| cause.to_string())?;
    codec::encode(&entry).map_err(|cause| cause.to_string())
}

pub(super) struct Base64(pub(super) Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(from)?).map(Self).map_err(D::Error::custom)
    }
}
