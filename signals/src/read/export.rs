//! Finds the records in a log service's export, and the program's own line in such a record.
//! No service is known by name: a list holds records, and a record has a message.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::envelope::Envelope;
use super::header::Header;
use super::level;
use super::structured::{self, MESSAGES, Shape, TIMES};
use super::{grammar, logfmt};
use crate::trace::thrown;
use crate::{Signal, webhook};

type Fields = Map<String, Value>;

/// How far down in a document its records may be.
const DEEPEST: u8 = 6;
/// Records that differ in one of these are lines of different programs.
const SOURCES: &[&str] =
    &["logStreamName", "@logStream", "logName", "host", "service", "service.name", "Package"];
/// An object with one of these is read whole, whatever lists it holds.
const OWN: &[&str] = &["exception", "logentry", "log", "MESSAGE", "resourceLogs", "resourceSpans"];

/// The records in an array, or in an object that is no record itself, in their order.
/// `None` if it holds no list of records, not even an empty one.
pub(super) fn records(json: &str) -> Option<Vec<&str>> {
    let mut found = Vec::new();
    let has_empty_list = gather(json, 0, &mut found);
    found.sort_by_key(|record| record.as_ptr());
    (has_empty_list || !found.is_empty()).then_some(found)
}

/// Returns whether it is, or directly holds, an empty list.
fn gather<'a>(json: &'a str, depth: u8, found: &mut Vec<&'a str>) -> bool {
    if depth > DEEPEST {
        false
    } else if json.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
        for item in items.iter().map(|item| item.get()) {
            let before = found.len();
            let is_row = item.starts_with('[') && row(item).is_some();
            if !is_row {
                gather(item, depth + 1, found);
            }
            if is_row || (found.len() == before && item.starts_with('{')) {
                found.push(item);
            }
        }
        items.is_empty()
    } else if json.starts_with('{') {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
        let mut is_empty = false;
        if !fields
            .iter()
            .any(|(key, value)| marks_a_record(key, !value.get().starts_with(['[', '{'])))
        {
            for value in fields.values().map(|value| value.get()) {
                is_empty |= gather(value, depth + 1, found) && value.starts_with('[');
            }
        }
        is_empty
    } else {
        false
    }
}

/// Whether [`records`] is worth asking, which parses the object again.
pub(super) fn may_hold_records(fields: &Fields) -> bool {
    !fields.iter().any(|(key, value)| marks_a_record(key, !value.is_array() && !value.is_object()))
}

fn marks_a_record(key: &str, is_plain: bool) -> bool {
    OWN.contains(&key)
        || (is_plain && (MESSAGES.contains(&key) || TIMES.contains(&key) || level::is_key(key)))
}

/// A record that a query gives as a list: of `{field, value}` pairs, or of a time and a line.
pub(super) fn row(json: &str) -> Option<Fields> {
    let cells: Vec<Value> = serde_json::from_str(json).ok()?;
    if let [Value::String(time), line @ Value::String(_), ..] = &cells[..] {
        let fields = [("timestamp".into(), time.clone().into()), ("message".into(), line.clone())];
        return time.parse::<u64>().is_ok().then(|| Fields::from_iter(fields));
    }
    let pair =
        |cell: &Value| Some((cell["field"].as_str()?.to_owned(), cell.get("value")?.clone()));
    cells.iter().map(pair).collect::<Option<Fields>>().filter(|fields| !fields.is_empty())
}

/// The signals of an event that Sentry has exported, which is the one that its SDK sent.
pub(super) fn sentry_event(fields: &Fields) -> Option<Vec<Signal>> {
    let is_event = fields.get("exception").is_some_and(|chain| chain["values"].is_array())
        || (fields.contains_key("event_id") && fields.contains_key("platform"));
    let event = is_event.then(|| Value::Object(fields.clone()))?;
    let envelope = format!("{{}}\n{{\"type\":\"event\"}}\n{event}");
    webhook::sentry(envelope.as_bytes()).ok().map(|envelope| envelope.signals)
}

/// Whether a service gave the record its level, and not the program that wrote the message.
pub(super) fn is_collected(fields: &Fields) -> bool {
    structured::status(fields).is_some()
        || ["logName", "insertId"].iter().any(|key| fields.contains_key(*key))
}

/// The message, if it is a program's own output and has to be read as such. `in_traceback` says
/// whether a source's last line was one of a traceback.
pub(super) fn message(
    fields: &Fields,
    shape: Shape,
    in_traceback: impl Fn(&str) -> bool,
) -> Option<Envelope<'_>> {
    let Shape::Log(level) = shape else {
        return None;
    };
    if level.is_some() && !is_collected(fields) {
        return None;
    }
    let text = MESSAGES.iter().find_map(|key| fields.get(*key)?.as_str())?.trim_end();
    let sources = SOURCES.iter().filter_map(|key| fields.get(*key)?.as_str());
    let stream = Vec::from_iter(["records"].into_iter().chain(sources)).join(" ");
    let first = text.lines().next().unwrap_or_default();
    let has_level = (Header::parse(first).level.is_some() && thrown::at_start(first).is_none())
        || (logfmt::starts(first) && logfmt::level(first).is_some());
    let is_json = text.starts_with("{\"") && text.ends_with('}');
    // Some services make a record of each line of a trace.
    let is_piece = first.len() == text.len()
        && (text.starts_with([' ', '\t'])
            || grammar::first(text) != grammar::State::Line
            || in_traceback(&stream));
    let is_output = level.is_none() || has_level || is_json || is_piece;
    if !is_output || structured::holds_exception(fields) {
        return None;
    }
    let time = TIMES.iter().find_map(|key| match fields.get(*key)? {
        Value::String(time) => Some(Cow::Borrowed(time.as_str())),
        Value::Number(time) => Some(Cow::Owned(time.to_string())),
        _ => None,
    });
    let level = level.filter(|_| !has_level);
    Some(Envelope { payload: text.into(), stream: stream.into(), time, level, partial: false })
}
