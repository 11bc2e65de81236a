//! Checks a line of JSON without building it, since most lines are not failures.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::envelope::{self, Envelope};
use super::level::Level;

pub(super) enum Glance<'a> {
    /// Valid JSON, with a level below error.
    Ordinary,
    Docker(Envelope<'a>),
    /// It has to be read in full.
    Unknown,
}

#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(borrow, alias = "levelname", alias = "log.level", alias = "lvl")]
    #[serde(alias = "LogLevel", alias = "@level", alias = "error_severity")]
    level: Option<&'a RawValue>,
    #[serde(borrow)]
    severity: Option<&'a RawValue>,
    #[serde(borrow, alias = "msg")]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    kind: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "text_or_section")]
    log: Option<String>,
    stream: Option<&'a str>,
    #[serde(borrow)]
    time: Option<&'a RawValue>,
}

pub(super) fn glance(line: &str) -> Glance<'_> {
    let Ok(fields) = serde_json::from_str::<Fields>(line) else {
        return Glance::Unknown;
    };
    let severity = (fields.severity).filter(|_| fields.message.is_some() && fields.kind.is_none());
    match (fields.level.or(severity), fields.log, fields.stream) {
        (Some(level), ..) => {
            // A lone 40 is an error on Python's scale, so the rest of the record must be seen.
            let level =
                Some(unquoted(level)).filter(|level| *level != "40" || line.contains("\"msg\""));
            match level.and_then(|level| Level::from_field("level", level)) {
                Some(level) if !level.is_failure() => Glance::Ordinary,
                _ => Glance::Unknown,
            }
        }
        (None, Some(log), Some(stream)) if fields.message.is_none() => {
            let time = fields.time.map(|time| Cow::Borrowed(unquoted(time)));
            Glance::Docker(envelope::docker(log, Some(Cow::Borrowed(stream)), time))
        }
        _ => Glance::Unknown,
    }
}

fn unquoted(value: &RawValue) -> &str {
    value.get().trim_matches('"')
}

/// Docker's `log` is a line, and Elastic's is a section.
fn text_or_section<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    struct Log;
    impl<'de> Visitor<'de> for Log {
        type Value = Option<String>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("text or an object")
        }

        fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
            Ok(Some(text.to_owned()))
        }

        fn visit_map<A: MapAccess<'de>>(self, section: A) -> Result<Self::Value, A::Error> {
            IgnoredAny.visit_map(section).map(|_| None)
        }
    }
    input.deserialize_any(Log)
}
