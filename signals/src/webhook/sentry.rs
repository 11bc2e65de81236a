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

/// Takes an envelope as it arrives, and keeps its events. An attachment of any size then costs no memory.
#[derive(Default)]
pub struct Sieve {
    kept: Vec<u8>,
    /// Where the line that is being read starts.
    line: usize,
    has_header: bool,
    /// Whether the payload that is being read is kept, and how much of it is left if its item says so.
    payload: Option<(bool, Option<u64>)>,
    declared: u64,
}

impl Sieve {
    pub fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (keeps, left) = self.payload.unwrap_or((true, None));
            let end = match left {
                Some(left) => usize::try_from(left).ok().filter(|left| *left <= bytes.len()),
                None => memchr::memchr(b'\n', bytes).map(|end| end + 1),
            };
            let (part, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            self.kept.extend_from_slice(if keeps { part } else { &[] });
            bytes = rest;
            if end.is_none() {
                self.payload =
                    self.payload.map(|_| (keeps, left.map(|left| left - part.len() as u64)));
            } else {
                if self.payload.take().is_none() && std::mem::replace(&mut self.has_header, true) {
                    self.begin_item();
                }
                self.line = self.kept.len();
            }
        }
    }

    /// What is no item's header stays, for [`sentry`] to refuse.
    fn begin_item(&mut self) {
        let Ok(item) = object(&self.kept[self.line..], "") else { return };
        let keeps = item["type"] == "event";
        self.kept.truncate(if keeps { self.kept.len() } else { self.line });
        self.declared = item["length"].as_u64().unwrap_or(0);
        self.payload = Some((keeps, item["length"].as_u64()));
    }

    pub fn kept(&self) -> usize {
        self.kept.len()
    }

    pub fn finish(self) -> Result<Envelope, Malformed> {
        match self.payload {
            Some((false, Some(left @ 1..))) => Err(Malformed::Truncated {
                declared: self.declared,
                left: (self.declared - left) as usize,
            }),
            _ => sentry(&self.kept),
        }
    }
}

fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'\n', bytes).map_or((bytes, &[]), |end| (&bytes[..end], &bytes[end + 1..]))
}

/// `scheme://KEY[:SECRET]@host/PROJECT`
fn public_key(dsn: &str) -> Option<&str> {
    let (user, _) = dsn.split_once("://")?.1.split_once('@')?;
    user.split(':').next().filter(|key| !key.is_empty())
}
