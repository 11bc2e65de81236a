//! Small values that records share. Each reads naturally in JSON and is compact in the store.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// A run's id: random hex digits, so that a short prefix is already unique.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct RunId(String);

impl RunId {
    /// A fresh id.
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string()[..12].to_owned())
    }

    /// The id that `text` spells, if it spells a whole one.
    pub fn parse(text: &str) -> Option<Self> {
        let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        (text.len() == 12 && text.bytes().all(is_digit)).then(|| Self(text.to_owned()))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Milliseconds since 1970, written as RFC 3339 for people.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(rename = "Time", description = "A time in RFC 3339, in UTC.", extend("format" = "date-time"))]
pub struct Timestamp(#[schemars(with = "String")] u64);

impl Timestamp {
    /// The end of the year 9999, which is as far as RFC 3339 goes.
    const LAST: u64 = 253_402_300_799_999;

    /// The system's time.
    pub fn now() -> Self {
        Self(0) + UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// The time that many milliseconds after 1970.
    pub fn from_millis(millis: u64) -> Self {
        Self(millis.min(Self::LAST))
    }

    /// Milliseconds since 1970.
    pub fn millis(self) -> u64 {
        self.0
    }

    /// In RFC 3339, to the second.
    pub fn to_second(self) -> String {
        format!("{:.19}Z", self.to_string())
    }

    /// How long after `earlier` this is; zero if it is before.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        let millis = u64::try_from(span.as_millis()).unwrap_or(u64::MAX);
        Self::from_millis(self.0.saturating_add(millis))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(u64::try_from(span.as_millis()).unwrap_or(u64::MAX)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(self.0)).fmt(f)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { to.serialize_u64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if !from.is_human_readable() {
            return u64::deserialize(from).map(Self::from_millis);
        }
        let time: SystemTime =
            humantime::parse_rfc3339(&String::deserialize(from)?).map_err(D::Error::custom)?;
        Ok(Self(0) + time.duration_since(UNIX_EPOCH).unwrap_or_default())
    }
}

/// JSON inside a record. bincode writes a bare `Value` but cannot read it back, so this is text.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Json(pub serde_json::Value);

impl Json {
    /// The deepest nesting that may be stored. serde_json refuses to read past 128 levels.
    pub const MAX_DEPTH: usize = 100;

    /// Whether `value` nests deeper than `levels`.
    pub fn deeper_than(value: &serde_json::Value, levels: usize) -> bool {
        use serde_json::Value::{Array, Object};
        match value {
            Array(_) | Object(_) if levels == 0 => true,
            Array(items) => items.iter().any(|item| Self::deeper_than(item, levels - 1)),
            Object(map) => map.values().any(|item| Self::deeper_than(item, levels - 1)),
            _ => false,
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            self.0.serialize(to)
        } else if Self::deeper_than(&self.0, Self::MAX_DEPTH) {
            Err(serde::ser::Error::custom("its JSON nests too deeply"))
        } else {
            to.serialize_str(&self.0.to_string())
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            return serde_json::Value::deserialize(from).map(Self);
        }
        serde_json::from_str(&String::deserialize(from)?).map(Self).map_err(D::Error::custom)
    }
}

/// A reference to stored bytes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Artifact {
    /// BLAKE3, in hex.
    pub hash: String,
    pub size: u64,
}
