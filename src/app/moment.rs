//! Times as people type them.

use mendloop_engine::Period;
use mendloop_state::Timestamp;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// RFC 3339, or a date with or without a time of day, which is then in UTC.
pub(crate) fn time(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let spellings =
        [text.to_owned(), format!("{text}Z"), format!("{text}:00Z"), format!("{text}T00:00:00Z")];
    let time = spellings.iter().find_map(|text| text.parse::<jiff::Timestamp>().ok());
    let millis = time.and_then(|time| u64::try_from(time.as_millisecond()).ok());
    millis
        .map(Timestamp::from_millis)
        .ok_or("write a time after 1970 as 2027-03-13 or 2027-03-13T02:00:00+01:00")
}

/// That, or how long ago.
pub(crate) fn time_or_age(text: &str) -> Result<Timestamp, &'static str> {
    let ago = |_| text.parse().map(|period: Period| Timestamp::now() - period.0);
    time(text).or_else(ago).map_err(
        |_| "write a period such as 24h, or a time such as 2027-03-13 or 2027-03-13T02:00:00+01:00",
    )
}

/// For `deserialize_with`.
pub(crate) fn read<'de, D: Deserializer<'de>, T: From<Timestamp>>(from: D) -> Result<T, D::Error> {
    time_or_age(&String::deserialize(from)?).map(T::from).map_err(D::Error::custom)
}
