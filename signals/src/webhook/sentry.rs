//! Sentry's envelope: a header line, then items of which only events matter here.

use super::{Malformed, content, object, sentry_event, text};
use crate::Signal;

/// What a Sentry SDK sent.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Envelope {
    /// The public key of the `dsn` in the header. Most SDKs send it with the request instead.
    pub key: Option<String>,
    /// What the reply should carry as `id`.
    pub event_id: Option<String>,
    /// Its events at error level or above. Sessions, transactions and attachments yield none.
    pub signals: Vec<Signal>,
}

/// Reads an envelope that has been decompressed.
pub fn sentry(body: &[u8]) -> Result<Envelope, Malformed> {
    let (header, mut rest) = split_line(content(body)?);
    let header = object(header, "the envelope's header")?;
    let mut envelope = Envelope {
        key: text(&header["dsn"]).and_then(public_key).map(str::to_owned),
        event_id: text(&header["event_id"]).map(str::to_owned),
        signals: Vec::new(),
    };
    while !rest.trim_ascii_start().is_empty() {
        let (item, after) = split_line(rest.trim_ascii_start());
        let item = object(item, "an item's header")?;
        let payload;
        (payload, rest) = match item["length"].as_u64() {
            Some(declared) => (usize::try_from(declared).ok())
                .and_then(|length| after.split_at_checked(length))
                .ok_or(Malformed::Truncated { declared, left: after.len() })?,
            None => split_line(after),
        };
        if item["type"] == "event" {
            let event = object(payload, "the event")?;
            let id = text(&event["event_id"]).map(str::to_owned).or(envelope.event_id.clone());
            envelope.event_id = envelope.event_id.or(id.clone());
            envelope.signals.extend(sentry_event::signal(&event).map(|s| Signal { id, ..s }));
        }
    }
    Ok(envelope)
}

fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'\n', bytes).map_or((bytes, &[]), |end| (&bytes[..end], &bytes[end + 1..]))
}

/// `scheme://KEY[:SECRET]@host/PROJECT`
fn public_key(dsn: &str) -> Option<&str> {
    let (user, _) = dsn.split_once("://")?.1.split_once('@')?;
    user.split(':').next().filter(|key| !key.is_empty())
}
