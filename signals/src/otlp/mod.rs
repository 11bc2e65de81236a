//! OpenTelemetry's protocol. Its log records, and the exceptions of its spans, become lines of JSON
//! that [`read`](crate::read) takes like any logger's. They are not redacted yet.

mod proto;
mod records;

use prost::Message;
use prost::encoding::{decode_varint, encoded_len_varint};
use serde::Serialize;
use serde_json::Value;

pub(crate) use records::from_json;

/// A bare message costs two bytes on the wire, and some hundreds once it is decoded.
const MAX_ITEMS: usize = 100_000;

/// What a request exports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    Logs,
    Traces,
}

/// Why a request is refused. It never quotes the body.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Malformed {
    #[error("the body is not valid JSON: {0}")]
    Json(String),
    #[error("the body must be an object with a list `{0}`")]
    Shape(&'static str),
    #[error("the body is not this export in OTLP's protobuf")]
    Protobuf,
    #[error("the body has more than {MAX_ITEMS} records or spans")]
    TooMany,
}

impl Export {
    /// The records in a request's body of JSON.
    pub fn read_json(self, body: &[u8]) -> Result<Vec<String>, Malformed> {
        let request: Value =
            serde_json::from_slice(body).map_err(|cause| Malformed::Json(cause.to_string()))?;
        let key = if self == Self::Logs { "resourceLogs" } else { "resourceSpans" };
        match request.as_object() {
            Some(fields) if fields.is_empty() => Ok(Vec::new()),
            Some(fields) if request[key].is_array() => Ok(from_json(fields).unwrap_or_default()),
            _ => Err(Malformed::Shape(key)),
        }
    }

    /// The records in a request's body of protobuf.
    pub fn read_protobuf(self, body: &[u8]) -> Result<Vec<String>, Malformed> {
        if count(body, &[1, 2, 2]) > MAX_ITEMS {
            return Err(Malformed::TooMany);
        }
        match self {
            Self::Logs => decode::<proto::Logs>(body),
            Self::Traces => decode::<proto::Traces>(body),
        }
    }
}

fn decode<T: Message + Default + Serialize>(body: &[u8]) -> Result<Vec<String>, Malformed> {
    let request = serde_json::json!(T::decode(body).map_err(|_| Malformed::Protobuf)?);
    Ok(request.as_object().and_then(from_json).unwrap_or_default())
}

/// How many messages lie on a path of field numbers, at any of its steps.
fn count(mut message: &[u8], path: &[u8]) -> usize {
    let Some((field, deeper)) = path.split_first() else {
        return 0;
    };
    let mut found = 0;
    while let Some((tag, inner, rest)) = delimited(message) {
        if tag >> 3 == *field {
            found += 1 + count(inner, deeper);
        }
        message = rest;
    }
    found
}

/// The tag and the content of the length-delimited field that `bytes` starts with, and the rest.
fn delimited(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let (&tag, mut rest) = bytes.split_first().filter(|(tag, _)| **tag & 0x87 == 2)?;
    let len = usize::try_from(decode_varint(&mut rest).ok()?).ok()?;
    let (inner, rest) = rest.split_at_checked(len)?;
    Some((tag, inner, rest))
}

/// Whether a file starts as a request does: a first resource, in which a message is nested.
pub(crate) fn looks_like_protobuf(head: &[u8]) -> bool {
    let request = if head.first() == Some(&0) { head.get(4..).unwrap_or_default() } else { head };
    let Some(mut rest) = request.strip_prefix(b"\n") else {
        return false;
    };
    let is_binary = request.iter().take(4096).any(|byte| matches!(byte, 0x12 | 0x1a));
    is_binary
        && decode_varint(&mut rest).is_ok_and(|len| encoded_len_varint(len) <= 4)
        && matches!(rest.first(), Some(0x0a | 0x12))
}

/// Whether this JSON is a request, which may be of any length.
pub(crate) fn starts_an_export(json: &str) -> bool {
    let key = json.trim_start_matches(['{', ' ', '\t', '\r', '\n']);
    key.starts_with("\"resourceLogs\"") || key.starts_with("\"resourceSpans\"")
}

/// The records of a saved request, or of several that each follow their length in four bytes, as the
/// Collector's file exporter writes them.
pub(crate) fn from_file(mut bytes: &[u8]) -> Option<Vec<String>> {
    let either = |body| {
        Export::Logs.read_protobuf(body).or_else(|_| Export::Traces.read_protobuf(body)).ok()
    };
    if bytes.first() != Some(&0) {
        return either(bytes);
    }
    let mut records = Vec::new();
    while !bytes.is_empty() {
        let (len, rest) = bytes.split_first_chunk()?;
        let body;
        (body, bytes) = rest.split_at_checked(u32::from_be_bytes(*len) as usize)?;
        records.extend(either(body)?);
    }
    Some(records)
}
