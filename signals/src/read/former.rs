//! Reads again what an earlier release made of a record, where today's reader makes another signal of it.

use serde_json::Value;

use super::{Event, export, read};
use crate::{Failure, Options, Signal};

/// The failures that the record behind a stored signal gives today, if it can be told from the signal.
pub fn read_again(signal: &Signal, options: &Options) -> Vec<Failure> {
    let record = match serde_json::json!(signal) {
        // A log service's record, whose message and attributes were not looked into.
        Value::Object(mut fields) if signal.detail.is_none() && export::is_collected(&fields) => {
            fields.shift_remove("kind");
            let message = fields.shift_remove("reason");
            fields.insert("message".into(), message.into());
            Value::Object(fields).to_string()
        }
        // A failed test with its duration, whose mark was taken for a level.
        _ if signal.severity.is_some() && signal.reason.ends_with("s)") => {
            format!("--- FAIL: {}", signal.sample())
        }
        _ => return Vec::new(),
    };
    let mut failures = Vec::new();
    let keep = |event| {
        if let Event::Failure(failure) = event {
            failures.push(*failure);
        }
    };
    read(record.as_bytes(), options, keep).map_or(Vec::new(), |_| failures)
}
