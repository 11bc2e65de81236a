//! Takes terminals' colour codes out of text and records.

use std::borrow::Cow;

use serde_json::Value;

use crate::Redactor;

/// Text without colour codes.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    match memchr::memchr(0x1b, text.as_bytes()) {
        Some(_) => Cow::Owned(anstream::adapter::strip_str(text).to_string()),
        None => Cow::Borrowed(text),
    }
}

/// Redacts a record, after removing the colour codes that could part a secret from its name.
pub(crate) fn clean(record: &mut Value, redactor: &Redactor) {
    remove_colours(record);
    redactor.redact_json(record);
}

fn remove_colours(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(clean) = plain(text) {
                *text = clean;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(remove_colours),
        Value::Object(fields) => fields.values_mut().for_each(remove_colours),
        _ => {}
    }
}
