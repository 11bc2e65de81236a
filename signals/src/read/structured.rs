//! Turns the fields of a JSON or logfmt record into a signal, whichever logger named them.

use serde_json::{Map, Value};

use super::clean;
use super::error_fields::{ErrorFields, take_first};
use super::level::{self, Level};
use crate::{Redactor, Signal};

type Fields = Map<String, Value>;

#[rustfmt::skip]
pub(super) const MESSAGES: &[&str] = &[
    "msg", "message", "Message", "event", "@m", "@message", "RenderedMessage", "@mt",
    "MessageTemplate", "short_message", "body", "Body", "textPayload", "text", "reason", "title",
    "Output",
];
#[rustfmt::skip]
pub(super) const TIMES: &[&str] = &[
    "time", "timestamp", "@timestamp", "ts", "t", "@t", "Timestamp", "asctime", "datetime",
    "timeMillis", "timeUnixNano", "date", "instant", "Time",
];

/// What a JSON object is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// A signal in our own format.
    Signal,
    /// A message and nothing that tells a signal from a log record.
    Message,
    Log(Option<Level>),
}

/// The level in a `status`, where a log service has put a word for one.
pub(super) fn status(fields: &Fields) -> Option<Level> {
    match fields.get("status")?.as_str()? {
        "ok" | "OK" => Some(Level::Info),
        word => Level::from_word(word.as_bytes()),
    }
}

/// Lifts the fields that loggers and log services put one level down.
pub(super) fn flatten(fields: &mut Fields) {
    if !fields.values().any(Value::is_object) || fields.contains_key("reason") {
        return;
    }
    // A search's hit is an id and such, around the record itself.
    let has = |fields: &Fields, names: &[&str]| names.iter().any(|name| fields.contains_key(*name));
    let is_hit = !has(fields, MESSAGES)
        && !has(fields, TIMES)
        && !fields.keys().any(|key| level::is_key(key));
    let is_record =
        |inner: &Fields| has(inner, MESSAGES) && (has(inner, TIMES) || status(inner).is_some());
    if is_hit
        && let Some(record) =
            fields.values_mut().filter_map(Value::as_object_mut).find(|inner| is_record(inner))
    {
        *fields = std::mem::take(record);
    }
    for (key, sign) in [
        ("fields", "level"),
        ("record", "text"),
        ("jsonPayload", "severity"),
        ("jsonPayload", "logName"),
        ("attributes", "status"),
    ] {
        if fields.contains_key(sign)
            && (sign != "status" || status(fields).is_some())
            && fields.get(key).is_some_and(Value::is_object)
            && let Some(Value::Object(inner)) = fields.shift_remove(key)
        {
            if let Some(target) = fields.shift_remove("target") {
                fields.insert("logger".into(), target);
            }
            for (key, value) in inner {
                fields.entry(key).or_insert(value);
            }
        }
    }
}

#[rustfmt::skip]
pub(super) fn shape(fields: &Fields) -> Shape {
    let mut level = None;
    let mut severity = None;
    let [mut reason, mut message, mut ours, mut theirs, mut declared] = [false; 5];
    for (key, value) in fields {
        match key.as_str() {
            "severity" => severity = Level::from_json(key, value),
            "reason" | "title" => reason = true,
            "message" => message = true,
            "kind" => {
                let kind = value.as_str().unwrap_or_default().trim();
                declared = ["failure", "task"].iter().any(|ours| kind.eq_ignore_ascii_case(ours));
            }
            "fingerprint" | "workflow_id" | "stage_id" | "error_kind" | "tool_name" | "run_id"
            | "detail" | "release" => ours = true,
            "msg" | "event" | "@t" | "@timestamp" | "asctime" | "ts" | "timestamp" | "logger"
            | "exc_info" | "exception" | "stack" | "err" | "pid" | "taskName" | "Time" => theirs = true,
            // A level's name says more than its number.
            _ if value.is_number() => level = level.or(Level::from_json(key, value)),
            _ => level = Level::from_json(key, value).or(level),
        }
    }
    // 40 is a warning to pino and bunyan, and an error to Python.
    let node = || ["msg", "hostname", "pid"].iter().any(|key| fields.contains_key(*key));
    let python = || fields.get("level").is_some_and(|level| *level == 40) && !node();
    match (level, severity.or_else(|| status(fields).filter(|_| !reason))) {
        (Some(Level::Warning), _) if python() => Shape::Log(Some(Level::Error)),
        (Some(level), _) if level.is_failure() && reason && !message && !theirs => Shape::Signal,
        (Some(level), _) => Shape::Log(Some(level)),
        _ if declared => Shape::Signal,
        (_, Some(level)) if (message && !(ours && level.is_failure())) || (theirs && !reason) => {
            Shape::Log(Some(level))
        }
        _ if (reason && !fields.contains_key("msg")) || (ours && (message || !theirs)) => Shape::Signal,
        _ if theirs || fields.keys().any(|key| level::is_key(key) && key != "severity") => Shape::Log(None),
        _ => Shape::Message,
    }
}

/// Whether a record without a level holds an exception.
pub(super) fn holds_exception(fields: &Fields) -> bool {
    let error = ErrorFields::take(&mut fields.clone());
    error.trace.is_some()
}

/// The fields must be redacted already.
pub(super) fn signal(mut fields: Fields, level: Option<Level>) -> Signal {
    let message =
        take_first(&mut fields, MESSAGES, |value| value.as_str().is_some_and(|t| !t.is_empty()));
    let message = message.as_ref().and_then(Value::as_str).unwrap_or_default();
    let time = take_first(&mut fields, TIMES, |_| true);
    let error = ErrorFields::take(&mut fields);
    let mut signal = Signal::new(match (message.trim_end(), error.message.as_deref()) {
        ("", None) => match &error.trace {
            Some(trace) => trace.lines().next().unwrap_or_default().to_owned(),
            None => Value::Object(fields.clone()).to_string(),
        },
        ("", Some(error)) => error.to_owned(),
        (message, Some(error)) if !message.contains(error) => format!("{message}: {error}"),
        (message, _) => message.to_owned(),
    });
    signal.time = time.map(|time| {
        let inner = ["timestamp", "$date", "epochSecond"].iter().find_map(|key| time.get(key));
        inner.cloned().unwrap_or(time)
    });
    signal.severity = level.map(|level| level.name().to_owned());
    signal.detail = error.trace;
    signal.error_kind = error.kind;
    for (key, value) in fields {
        keep(&mut signal, key, value);
    }
    signal
}

/// Some loggers print text, and then the fields as JSON. This finds a trace among those.
pub(super) fn in_message(text: &Signal, redactor: &Redactor) -> Option<Signal> {
    if !text.reason.ends_with('}') || !text.reason.contains("\\n") {
        return None;
    }
    let (message, json) = text.reason.split_at(text.reason.find("{\"")?);
    let mut json: Value = serde_json::from_str(json).ok()?;
    clean(&mut json, redactor);
    let mut fields = std::mem::take(json.as_object_mut()?);
    fields.insert("msg".into(), message.into());
    let mut signal = signal(fields, None);
    let trace = signal.detail.as_mut()?;
    trace.extend(text.detail.iter().flat_map(|more| ["\n", more]));
    Some(signal)
}

/// A logger's `id` or `kind` is not a signal's, so such fields are kept under another name.
#[rustfmt::skip]
fn keep(signal: &mut Signal, key: String, value: Value) {
    let key = match key.as_str() {
        _ if level::is_key(&key) => return,
        "source" if value.as_str().is_some_and(|source| source.contains(".go:")) => "caller".into(),
        "id" | "kind" | "source" | "detail" | "reason" | "time" => format!("log_{key}"),
        _ => key,
    };
    let typed = matches!(
        key.as_str(),
        "attempt" | "max_attempts" | "retry_exhausted" | "artifact_refs" | "files_touched" | "validation_errors"
    );
    let spare = typed.then(|| (format!("log_{key}"), value.clone()));
    if signal.set(key, value).is_err() {
        signal.extra.extend(spare);
    }
}
