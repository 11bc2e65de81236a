//! Reads `key=value` lines, as Go's loggers and Heroku print them.

use serde_json::{Map, Value};

use super::level::Level;

/// Whether the line starts with `key=`.
pub(super) fn starts(line: &str) -> bool {
    let in_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-@".contains(byte);
    let key = line.bytes().take_while(in_key).count();
    key > 0 && line.as_bytes().get(key) == Some(&b'=')
}

pub(super) fn level(line: &str) -> Option<Level> {
    pairs(line).find_map(|(key, value)| {
        let key = if key == "at" { "level" } else { key };
        Level::from_field(key, value.trim_matches(['"', '\'']))
    })
}

/// Whether a line without a level is a record all the same.
pub(super) fn has_message(line: &str) -> bool {
    pairs(line).any(|(key, _)| matches!(key, "msg" | "message"))
}

pub(super) fn fields(line: &str) -> Map<String, Value> {
    pairs(line).map(|(key, value)| (key.to_owned(), unquote(value).into())).collect()
}

/// Each key, and its value with any quotes. A word without `=` is passed over.
fn pairs(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let equals = memchr::memchr(b'=', rest.as_bytes())?;
        let key_start = rest[..equals].rfind(' ').map_or(0, |space| space + 1);
        let key = &rest[key_start..equals];
        let after = &rest[equals + 1..];
        let value;
        (value, rest) = after.split_at(value_len(after.as_bytes()));
        Some((key, value))
    })
}

fn value_len(text: &[u8]) -> usize {
    let Some(&quote @ (b'"' | b'\'')) = text.first() else {
        return memchr::memchr(b' ', text).unwrap_or(text.len());
    };
    let mut escaped = false;
    let close = text[1..].iter().position(|&byte| {
        let closes = byte == quote && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    close.map_or(text.len(), |close| close + 2)
}

fn unquote(value: &str) -> String {
    let Some(quote) = value.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        return value.to_owned();
    };
    // Go's and Python's escapes go beyond JSON's, and the others are left as they are written.
    serde_json::from_str(value).unwrap_or_else(|_| {
        let inner = value[1..].strip_suffix(quote).unwrap_or(&value[1..]);
        (inner.replace("\\n", "\n").replace("\\t", "\t"))
            .replace(&format!("\\{quote}"), &value[..1])
    })
}
