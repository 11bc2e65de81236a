//! The bodies here are model-written, after the senders' documented formats.

use mendloop_signals::webhook::{self, Malformed};
use mendloop_signals::{Failure, Options, Signal, SignalError};
use serde_json::{Value, json};

use crate::{TRACEBACK, only_failure};

pub fn event() -> Value {
    let frames = json!([
        {"abs_path": "/app/vendored/web.py", "function": "serve", "lineno": 1, "in_app": false},
        {"abs_path": "/app/shop.py", "function": "total", "lineno": 9, "in_app": true,
         "context_line": "  return row['price']", "vars": {"card": "4242"}},
    ]);
    json!({
        "event_id": "e1", "platform": "python", "release": "1.2", "timestamp": "2026-03-02T10:00:00",
        "exception": {"values": [{"type": "KeyError", "value": "'price'", "stacktrace": {"frames": frames}}]},
        "request": {"cookies": "sid=4242"},
    })
}

pub fn envelope(event: &Value) -> String {
    let header = json!({"dsn": "https://key1@example.com/7"});
    let attachment = json!({"type": "attachment", "length": 3});
    format!("{header}\n{attachment}\na\nb\n{}\n{event}\n", json!({"type": "event"}))
}

pub fn alerts() -> Value {
    let alert = |status, queue, instance| {
        json!({
            "status": status, "startsAt": "2026-03-02T10:00:00Z", "annotations": {"summary": "stuck"},
            "labels": {"alertname": "Backlog", "queue": queue, "instance": instance},
        })
    };
    json!({"version": "4", "status": "firing", "alerts": [
        alert("firing", "mail", "a:1"), alert("firing", "mail", "b:1"),
        alert("firing", "jobs", "a:1"), alert("resolved", "sync", "a:1"),
    ]})
}

fn signals_of(event: &Value) -> Vec<Signal> {
    webhook::sentry(envelope(event).as_bytes()).unwrap().signals
}

fn failure_of(event: &Value) -> Failure {
    Failure::from_signal(&signals_of(event)[0], &Options::default()).unwrap().unwrap()
}

#[test]
fn own_format_is_an_object_an_array_or_lines() {
    let both = [Signal::new("a"), Signal::new("b")];
    for body in
        [r#"[{"reason":"a"},{"title":"b"}]"#, "\u{feff}{\"reason\":\"a\"}\r\n{\"message\":\"b\"}"]
    {
        assert_eq!(webhook::signals(body.as_bytes()).unwrap(), both);
    }
}

#[test]
fn bad_body_is_refused_whole_with_its_cause() {
    let second = Malformed::Signal { number: 2, why: SignalError::NoReason };
    assert_eq!(webhook::signals(br#"[{"reason":"a"},{}]"#), Err(second));
    assert_eq!(webhook::signals(b" \n"), Err(Malformed::Empty));
    let cut = webhook::signals(br#"{"password":"hunter2"#).unwrap_err().to_string();
    assert!(cut.contains("not valid JSON") && !cut.contains("hunter2"), "{cut}");
    let short = webhook::sentry(b"{}\n{\"type\":\"event\",\"length\":99}\n{}");
    assert_eq!(short, Err(Malformed::Truncated { declared: 99, left: 2 }));
    assert_eq!(webhook::alertmanager(b"{}").unwrap_err().to_string(), "`alerts` must be a list");
}

#[test]
fn sentry_event_is_the_same_failure_as_its_logged_traceback() {
    let read = webhook::sentry(envelope(&event()).as_bytes()).unwrap();
    assert_eq!((read.key.as_deref(), read.event_id.as_deref()), (Some("key1"), Some("e1")));
    let failure = failure_of(&event());
    assert_eq!(failure.fingerprint, only_failure(TRACEBACK).fingerprint);
    assert_eq!(failure.signal.release.as_deref(), Some("1.2"));
    assert_eq!(failure.signal.unix_millis(), Some(1_772_445_600_000));
    assert!(!format!("{:?}", failure.signal).contains("4242"));
}

#[test]
fn sentry_chain_is_known_by_its_root_cause_on_any_platform() {
    let thrown = |kind, function| {
        let frame = json!({"filename": "/app/a.js", "module": "shop.Cart", "function": function, "lineno": 1});
        json!({"type": kind, "value": "x", "stacktrace": {"frames": [frame]}})
    };
    for platform in ["node", "java", "python", "go", "ruby"] {
        let chain = [thrown("RangeError", "inner"), thrown("WrapError", "outer")];
        let title = failure_of(&json!({"platform": platform, "exception": chain})).title();
        assert!(title.starts_with("RangeError: x (in ") && title.ends_with("inner)"), "{title}");
    }
}

#[test]
fn sentry_level_and_fingerprint_are_honoured() {
    assert_eq!(signals_of(&json!({"level": "warning", "message": "slow"})), []);
    let id = |given: Value| failure_of(&json!({"message": "x", "fingerprint": given})).fingerprint;
    assert_eq!(id(json!(["db", 7])).id(), "db | 7");
    assert_eq!(id(json!(["{{default}}"])), id(Value::Null));
    assert_ne!(id(json!(["{{ default }}", "eu"])), id(json!(["{{ default }}", "us"])));
}

#[test]
fn firing_alert_is_one_failure_on_all_its_replicas() {
    let signals = webhook::alertmanager(alerts().to_string().as_bytes()).unwrap();
    let [one, replica, other, cleared] = &signals[..] else { panic!("{signals:#?}") };
    assert!(cleared.is_resolved() && !one.is_resolved());
    assert_eq!(one.reason, "Backlog: stuck");
    assert!(one.fingerprint == replica.fingerprint && one.id != replica.id);
    assert_ne!(one.fingerprint, other.fingerprint);
}
