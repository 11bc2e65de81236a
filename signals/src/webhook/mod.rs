//! Reads the bodies that other systems post. A body is taken whole or refused whole. The signals
//! are not redacted yet: pass each to [`Failure::from_signal`](crate::Failure::from_signal).

mod alertmanager;
mod sentry;
mod sentry_event;
mod sentry_trace;

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Deserializer, Value};

use crate::{Signal, SignalError};
pub use alertmanager::alertmanager;
pub use sentry::{Envelope, Sieve, sentry};

/// Why a body is refused. It never quotes the body, and sending the same again cannot help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Malformed {
    #[error("the body is empty")]
    Empty,
    #[error("{part} is not valid JSON: {why}")]
    Json { part: &'static str, why: String },
    #[error("signal {number}: {why}")]
    Signal { number: usize, why: SignalError },
    #[error("{part} must be {expected}")]
    Shape { part: &'static str, expected: &'static str },
    #[error("an envelope item declares {declared} bytes, but only {left} follow")]
    Truncated { declared: u64, left: usize },
}

/// Our own format: one object, an array of them, or JSON lines.
pub fn signals(body: &[u8]) -> Result<Vec<Signal>, Malformed> {
    let mut values = Vec::new();
    for document in Deserializer::from_slice(content(body)?).into_iter() {
        match document.map_err(not_json("the body"))? {
            Value::Array(items) => values.extend(items),
            one => values.push(one),
        }
    }
    let read =
        |(value, number)| Signal::try_from(value).map_err(|why| Malformed::Signal { number, why });
    values.into_iter().zip(1..).map(read).collect()
}

fn content(body: &[u8]) -> Result<&[u8], Malformed> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    if body.trim_ascii().is_empty() { Err(Malformed::Empty) } else { Ok(body) }
}

/// Parsing into a `Value` fails only on syntax, and those messages quote nothing.
fn object(bytes: &[u8], part: &'static str) -> Result<Value, Malformed> {
    // JavaScript and Python write half of a surrogate pair as it is, which no Rust string can hold.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\\\")
            .expect("the pattern is valid")
    });
    let text = String::from_utf8_lossy(bytes);
    let whole = ESCAPE.replace_all(&text, |found: &Captures| {
        if found.get(1).is_some() { "\u{fffd}".into() } else { found[0].to_owned() }
    });
    let value: Value = serde_json::from_str(&whole).map_err(not_json(part))?;
    value.is_object().then_some(value).ok_or(Malformed::Shape { part, expected: "a JSON object" })
}

fn not_json(part: &'static str) -> impl Fn(serde_json::Error) -> Malformed {
    move |error| Malformed::Json { part, why: error.to_string() }
}

/// A string that is not blank.
fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.trim().is_empty())
}
