//! Takes off what Docker, Kubernetes, Compose, syslog and journald put around a program's lines.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::level::Level;

/// One line of one program's output.
#[derive(Default)]
pub(super) struct Envelope<'a> {
    pub payload: Cow<'a, str>,
    /// Lines of different streams never join one record.
    pub stream: Cow<'a, str>,
    pub time: Option<Cow<'a, str>>,
    pub level: Option<Level>,
    /// The line goes on in the stream's next envelope.
    pub partial: bool,
}

pub(super) fn from_text(line: &str) -> Option<Envelope<'_>> {
    // Around a blank line there is only the envelope.
    let space = memchr::memchr(b' ', line.as_bytes());
    let (first, rest) = space.map_or((line, ""), |space| (&line[..space], &line[space + 1..]));
    let wrap = |stream, time: Option<_>, payload, partial| Envelope {
        payload: Cow::Borrowed(payload),
        stream: Cow::Borrowed(stream),
        time: time.map(Cow::Borrowed),
        level: None,
        partial,
    };
    let iso = first.as_bytes().get(10) == Some(&b'T') && first.as_bytes()[4] == b'-';
    if iso && (rest.starts_with("stdout ") || rest.starts_with("stderr ")) {
        let (tag, payload) = rest[7..].split_once(' ').unwrap_or((&rest[7..], ""));
        return matches!(tag, "F" | "P")
            .then(|| wrap(&rest[..6], Some(first), payload, tag == "P"));
    }
    if iso {
        if let Some((stream, payload)) = syslog_tag(rest, true) {
            return Some(wrap(stream, Some(first), payload, false));
        }
        // `docker logs -t`, `kubectl logs --timestamps` and CI print seven or nine decimals.
        let added = first.ends_with('Z') && matches!(first.len(), 28 | 30);
        return added.then(|| wrap("", Some(first), rest, false));
    }
    if first.len() == 3
        && matches!(rest.as_bytes(), [_, b'0'..=b'9', b' ', _, _, b':', _, _, b':', _, _, b' ', ..])
    {
        let (stream, payload) = syslog_tag(&rest[12..], false)?;
        return Some(wrap(stream, Some(&line[..15]), payload, false));
    }
    // `kubectl logs --prefix`
    if first.starts_with("[pod/") && first.ends_with(']') {
        return Some(wrap(first, None, rest, false));
    }
    let payload = rest.trim_start_matches(' ').strip_prefix('|')?;
    let (service, replica) = first.rsplit_once(['-', '_', '.'])?;
    (service.starts_with(char::is_alphabetic) && replica.parse::<u16>().is_ok())
        .then(|| wrap(first, None, payload.strip_prefix(' ').unwrap_or(payload), false))
}

/// `host program[pid]: payload`. After an ISO time only the pid tells it from a logger's header.
fn syslog_tag(text: &str, needs_pid: bool) -> Option<(&str, &str)> {
    let colon = memchr::memchr(b':', text.as_bytes())?;
    let tag = &text[..colon];
    let payload = &text[colon + 1..];
    let has_pid = || {
        let pid = tag.strip_suffix(']').and_then(|tag| tag.rsplit_once('['));
        pid.is_some_and(|(_, pid)| pid.parse::<u32>().is_ok()) && !tag.contains(" [")
    };
    if needs_pid && !has_pid() {
        return None;
    }
    let mut words = tag.split(' ');
    let first = words.next()?;
    let plain = words.count() <= 1 && !first.starts_with('[');
    (plain && Level::from_word(first.as_bytes()).is_none())
        .then(|| (tag, payload.strip_prefix(' ').unwrap_or(payload)))
}

/// A whole line exactly as Docker writes it, with only the commonest escapes. Most are, and this is
/// twice as fast as the JSON parser, which reads the others.
pub(super) fn plain_docker(line: &str) -> Option<Envelope<'_>> {
    let rest = line.strip_prefix(r#"{"log":""#)?.strip_suffix(r#""}"#)?;
    let (rest, time) = rest.split_at(memchr::memrchr2(b'"', b'\\', rest.as_bytes())? + 1);
    let rest = rest.strip_suffix(r#"","time":""#)?;
    let stream = ["stdout", "stderr"].into_iter().find(|stream| rest.ends_with(stream))?;
    let escaped = rest.strip_suffix(stream)?.strip_suffix(r#"\n","stream":""#)?;
    Some(Envelope {
        payload: unescaped(escaped)?,
        stream: stream.into(),
        time: Some(time.into()),
        ..Envelope::default()
    })
}

fn unescaped(text: &str) -> Option<Cow<'_, str>> {
    if memchr::memchr2(b'"', b'\\', text.as_bytes()).is_none() {
        return Some(text.into());
    }
    let mut plain = vec![0; text.len()];
    let mut len = 0;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        plain[len] = match byte {
            b'"' => return None,
            b'\\' => match bytes.next()? {
                b't' => b'\t',
                same @ (b'"' | b'\\') => same,
                _ => return None,
            },
            _ => byte,
        };
        len += 1;
    }
    plain.truncate(len);
    String::from_utf8(plain).ok().map(Cow::Owned)
}

pub(super) fn docker<'a>(
    mut log: String,
    stream: Option<Cow<'a, str>>,
    time: Option<Cow<'a, str>>,
) -> Envelope<'a> {
    // Docker splits a line every 16 KiB. Other shippers of this shape drop the line end.
    let partial = !log.ends_with('\n') && log.len() >= 16_000;
    log.truncate(log.trim_end_matches(['\n', '\r']).len());
    Envelope {
        payload: Cow::Owned(log),
        stream: stream.unwrap_or_default(),
        time,
        level: None,
        partial,
    }
}

pub(super) fn from_json(fields: &Map<String, Value>) -> Option<Envelope<'_>> {
    let text = |key: &str| fields.get(key).and_then(Value::as_str);
    let has = |name: &str| fields.keys().any(|key| key == name);
    if has("log") && !has("message") && !has("msg") && !has("reason") && !has("level") {
        let borrowed = |key| text(key).map(Cow::Borrowed);
        let log = text("log")?.to_owned();
        return Some(docker(log, borrowed("stream"), borrowed("time")));
    }
    if !has("MESSAGE") {
        return None;
    }
    let payload = match fields.get("MESSAGE")? {
        Value::String(text) => Cow::Borrowed(text.as_str()),
        Value::Array(items) => match items.first()? {
            Value::String(text) => Cow::Borrowed(text.as_str()),
            _ => {
                let bytes = items.iter().filter_map(|byte| byte.as_u64()?.try_into().ok());
                Cow::Owned(String::from_utf8_lossy(&bytes.collect::<Vec<u8>>()).into_owned())
            }
        },
        _ => Cow::Borrowed("(journalctl left out a long message; use its --all)"),
    };
    let level = text("PRIORITY").and_then(|priority| Level::from_field("level", priority));
    Some(Envelope {
        payload,
        stream: Cow::Borrowed(text("_PID").or(text("SYSLOG_IDENTIFIER")).unwrap_or_default()),
        time: text("__REALTIME_TIMESTAMP").map(Cow::Borrowed),
        // A service's output is filed as `info`, whatever it says.
        level: level.filter(|level| *level != Level::Info),
        partial: false,
    })
}
