//! Flattens a request in OTLP's JSON into records with a logger's usual fields.

use std::collections::HashSet;

use serde_json::{Map, Value};

type Fields = Map<String, Value>;

/// What a record keeps of its resource, and under which name.
const RESOURCE: &[(&str, &str)] = &[
    ("service.name", "service.name"),
    ("service.version", "release"),
    ("deployment.environment.name", "environment"),
    ("deployment.environment", "environment"),
    ("host.name", "host"),
];
/// Each record repeats these names, so a longer one is left out.
const LONGEST_NAME: usize = 200;

/// The records of an export of logs or traces, each as a line of JSON. `None` for other objects.
pub(crate) fn from_json(request: &Fields) -> Option<Vec<String>> {
    let mut records = Vec::new();
    match (request.get("resourceLogs"), request.get("resourceSpans")) {
        (None, None) => return None,
        (logs, spans) => {
            for resource in logs.map(list).unwrap_or_default() {
                add_logs(resource, &mut records);
            }
            for resource in spans.map(list).unwrap_or_default() {
                add_exceptions(resource, &mut records);
            }
        }
    }
    Some(records)
}

fn add_logs(resource: &Value, records: &mut Vec<String>) {
    let origin = origin(resource);
    for scope in list(&resource["scopeLogs"]) {
        let logger = name(&scope["scope"]["name"]);
        for record in list(&scope["logRecords"]) {
            let mut fields = attributes(&record["attributes"]);
            match plain(&record["body"]) {
                Value::Object(body) => fields.extend(body),
                Value::Null => {}
                Value::String(text) => drop(fields.insert("msg".into(), text.into())),
                other => drop(fields.insert("msg".into(), other.to_string().into())),
            }
            fields.extend(level(record));
            fields.extend(logger.map(|logger| ("logger".into(), logger.into())));
            let time = [&record["timeUnixNano"], &record["observedTimeUnixNano"]];
            records.push(line(fields, &origin, record, time));
        }
    }
}

/// JSON may give an enum's number or its name.
fn level(record: &Value) -> Option<(String, Value)> {
    let number = &record["severityNumber"];
    if let Some(number) = integer(number).filter(|number| *number > 0) {
        return Some(("severityNumber".into(), number.into()));
    }
    let named = number.as_str().and_then(|name| name.strip_prefix("SEVERITY_NUMBER_"));
    let named = named
        .filter(|name| *name != "UNSPECIFIED")
        .map(|name| name.trim_end_matches(char::is_numeric));
    Some(("severityText".into(), named.or(name(&record["severityText"]))?.into()))
}

fn add_exceptions(resource: &Value, records: &mut Vec<String>) {
    let origin = origin(resource);
    let spans = || list(&resource["scopeSpans"]).iter().flat_map(|scope| list(&scope["spans"]));
    // An exception is recorded again by each span that it passes through.
    let mut from_below = HashSet::new();
    for span in spans() {
        if let Some(parent) = name(&span["parentSpanId"]) {
            from_below.extend(failures(span).into_iter().map(|(said, ..)| (parent, said)));
        }
    }
    for span in spans() {
        let id = name(&span["spanId"]).unwrap_or_default();
        for (said, mut fields, time) in failures(span) {
            if !from_below.contains(&(id, said.clone())) {
                fields.insert("msg".into(), said.into());
                fields.insert("level".into(), "error".into());
                fields.extend(name(&span["name"]).map(|name| ("span".into(), name.into())));
                records.push(line(fields, &origin, span, [time, &span["endTimeUnixNano"]]));
            }
        }
    }
}

/// A span's exceptions unless it is known to be well, or else the message of its status as an error.
fn failures(span: &Value) -> Vec<(String, Fields, &Value)> {
    let code = &span["status"]["code"];
    if integer(code) == Some(1) || code == "STATUS_CODE_OK" {
        return Vec::new();
    }
    let events = list(&span["events"]).iter().filter(|event| event["name"] == "exception");
    let mut failures = Vec::from_iter(events.map(|event| {
        let fields = attributes(&event["attributes"]);
        let words = ["exception.type", "exception.message"].map(|key| fields.get(key)?.as_str());
        let words = Vec::from_iter(words.into_iter().flatten().filter(|text| !text.is_empty()));
        let said = if words.is_empty() { "an exception".into() } else { words.join(": ") };
        (said, fields, &event["timeUnixNano"])
    }));
    let is_error = integer(code) == Some(2) || code == "STATUS_CODE_ERROR";
    if let Some(message) = span["status"]["message"].as_str().filter(|text| !text.is_empty())
        && is_error
        && failures.is_empty()
    {
        failures.push((message.to_owned(), Fields::new(), &span["endTimeUnixNano"]));
    }
    failures
}

fn line(mut fields: Fields, origin: &Fields, item: &Value, times: [&Value; 2]) -> String {
    let time = times.into_iter().filter_map(integer).find(|time| *time > 0);
    fields.insert("timestamp".into(), time.into());
    fields.extend(name(&item["traceId"]).map(|id| ("trace_id".into(), id.into())));
    fields.extend(origin.clone());
    Value::Object(fields).to_string()
}

fn origin(resource: &Value) -> Fields {
    let all = attributes(&resource["resource"]["attributes"]);
    let kept =
        |(theirs, ours): &(&str, &str)| Some(((*ours).to_owned(), name(all.get(*theirs)?)?.into()));
    RESOURCE.iter().filter_map(kept).collect()
}

fn attributes(pairs: &Value) -> Fields {
    let pair = |pair: &Value| Some((pair["key"].as_str()?.to_owned(), plain(&pair["value"])));
    list(pairs).iter().filter_map(pair).collect()
}

/// `{"intValue": "7"}` is 7.
fn plain(any: &Value) -> Value {
    match any.as_object().and_then(|typed| typed.iter().next()) {
        Some((kind, value)) => match kind.as_str() {
            "intValue" => integer(value).into(),
            "arrayValue" => list(&value["values"]).iter().map(plain).collect(),
            "kvlistValue" => attributes(&value["values"]).into(),
            _ => value.clone(),
        },
        None => Value::Null,
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn name(value: &Value) -> Option<&str> {
    value.as_str().filter(|name| (1..=LONGEST_NAME).contains(&name.len()))
}
