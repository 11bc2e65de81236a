//! One Sentry event as a signal. Local variables, headers, cookies and the user are left behind.

use serde_json::Value;

use super::{sentry_trace, text};
use crate::Signal;
use crate::fingerprint::COMPUTED;

const KEPT: &[&str] = &["environment", "logger", "platform", "server_name", "transaction", "tags"];

/// `None` for an event below error level.
pub(super) fn signal(event: &Value) -> Option<Signal> {
    let level = text(&event["level"]).unwrap_or("error");
    if matches!(level, "debug" | "info" | "log" | "warning") {
        return None;
    }
    let chain = values(&event["exception"]);
    let raised = chain.last().map(sentry_trace::headline).filter(|raised| !raised.is_empty());
    let reason = message(event).map(str::to_owned).or(raised);
    let mut signal = Signal::new(reason.unwrap_or_else(|| "an event without a message".into()));
    let platform = text(&event["platform"]).unwrap_or_default();
    signal.detail = match chain {
        // A message may come with the stack of the thread that sent it.
        [] => (values(&event["threads"]).iter())
            .find(|thread| thread["crashed"] == true || thread["current"] == true)
            .and_then(|thread| sentry_trace::print(std::slice::from_ref(thread), platform)),
        chain => sentry_trace::print(chain, platform),
    };
    signal.source = Some("sentry".into());
    signal.severity = Some(level.to_owned());
    signal.release = text(&event["release"]).map(str::to_owned);
    signal.time = event.get("timestamp").map(utc);
    signal.fingerprint = fingerprint(event);
    for &key in KEPT {
        signal.extra.extend(event.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    Some(signal)
}

/// `{"values": […]}`, or the bare list.
fn values(list: &Value) -> &[Value] {
    list.get("values").unwrap_or(list).as_array().map_or(&[], Vec::as_slice)
}

fn message(event: &Value) -> Option<&str> {
    [&event["logentry"], &event["message"]]
        .into_iter()
        .find_map(|entry| text(entry).or(text(&entry["formatted"])).or(text(&entry["message"])))
}

/// Sentry's times are UTC even when they name no zone, unlike a log's.
fn utc(time: &Value) -> Value {
    match time.as_str().and_then(|text| text.split_once('T')) {
        Some((date, clock)) if !clock.contains(['Z', 'z', '+', '-']) => {
            format!("{date}T{clock}Z").into()
        }
        _ => time.clone(),
    }
}

fn fingerprint(event: &Value) -> Option<String> {
    let piece = |piece: &Value| match piece.as_str() {
        Some(text) if text.replace(' ', "") == "{{default}}" => COMPUTED.to_owned(),
        Some(text) => text.to_owned(),
        None => piece.to_string(),
    };
    let pieces: Vec<String> = event["fingerprint"].as_array()?.iter().map(piece).collect();
    pieces.iter().any(|piece| piece != COMPUTED).then(|| pieces.join(" | "))
}
