//! The one shape that every report of a failure takes. Only `reason` is required.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::time;

/// Why a JSON value is not a signal. Trying again cannot help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SignalError {
    #[error("a signal is a JSON object")]
    NotAnObject,
    #[error("a signal needs a `reason` (or `message` or `title`) that is not empty")]
    NoReason,
    #[error("`{field}` must be {expected}")]
    WrongType { field: String, expected: &'static str },
}

/// A failure, or a request for a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Signal {
    pub reason: String,
    /// See [`Signal::kind`] for the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// As it was written. [`Signal::unix_millis`] reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The stack trace, or any longer text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_exhausted: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual_output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_refs: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_touched: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_errors: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggested_next_action: Option<String>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Signal {
    /// A failure with only a reason.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    /// `failure`, unless the signal says otherwise.
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("failure")
    }

    /// When it happened, if `time` is in a known spelling.
    pub fn unix_millis(&self) -> Option<i64> {
        time::unix_millis(self.time.as_ref()?)
    }

    /// The message and the trace, as one text.
    pub fn sample(&self) -> Cow<'_, str> {
        match &self.detail {
            None => Cow::Borrowed(&self.reason),
            Some(detail) if detail.contains(&self.reason) => Cow::Borrowed(detail),
            Some(detail) => Cow::Owned(format!("{}\n{detail}", self.reason)),
        }
    }

    /// Sets a field by its name in JSON.
    pub(crate) fn set(&mut self, key: String, value: Value) -> Result<(), SignalError> {
        if let Some(field) = self.text_field(&key) {
            *field = match value {
                Value::Null => None,
                Value::String(kind) if key == "kind" => {
                    Some(kind.trim().to_lowercase()).filter(|kind| !kind.is_empty())
                }
                Value::String(text) => Some(text),
                other => Some(other.to_string()),
            };
            return Ok(());
        }
        match key.as_str() {
            "time" => self.time = Some(value),
            "expected_output" => self.expected_output = Some(value),
            "actual_output" => self.actual_output = Some(value),
            "attempt" => self.attempt = count(key, value)?,
            "max_attempts" => self.max_attempts = count(key, value)?,
            "retry_exhausted" => self.retry_exhausted = typed(key, value, "true or false")?,
            "artifact_refs" => self.artifact_refs = typed(key, value, "a list")?,
            "files_touched" => self.files_touched = typed(key, value, "a list of strings")?,
            "validation_errors" => self.validation_errors = typed(key, value, "a list")?,
            _ => drop(self.extra.insert(key, value)),
        }
        Ok(())
    }

    fn text_field(&mut self, key: &str) -> Option<&mut Option<String>> {
        Some(match key {
            "kind" => &mut self.kind,
            "id" => &mut self.id,
            "source" => &mut self.source,
            "severity" => &mut self.severity,
            "fingerprint" => &mut self.fingerprint,
            "release" => &mut self.release,
            "detail" => &mut self.detail,
            "workflow_id" => &mut self.workflow_id,
            "run_id" => &mut self.run_id,
            "task_id" => &mut self.task_id,
            "stage_id" => &mut self.stage_id,
            "agent_role" => &mut self.agent_role,
            "error_kind" => &mut self.error_kind,
            "tool_name" => &mut self.tool_name,
            "suggested_next_action" => &mut self.suggested_next_action,
            _ => return None,
        })
    }
}

/// `2`, or `2.0` and `"2"`, as spreadsheets and shell scripts write it.
fn count(field: String, value: Value) -> Result<Option<u64>, SignalError> {
    let number = value.as_str().and_then(|text| text.trim().parse().ok()).or(value.as_f64());
    match number.filter(|number| number.fract() == 0.0 && (0.0..1e15).contains(number)) {
        Some(number) => Ok(Some(number as u64)),
        None => typed(field, value, "a whole number"),
    }
}

fn typed<T: DeserializeOwned>(
    field: String,
    value: Value,
    expected: &'static str,
) -> Result<T, SignalError> {
    serde_json::from_value(value).map_err(|_| SignalError::WrongType { field, expected })
}

impl TryFrom<Value> for Signal {
    type Error = SignalError;

    fn try_from(value: Value) -> Result<Self, SignalError> {
        let Value::Object(fields) = value else {
            return Err(SignalError::NotAnObject);
        };
        let said = |value: &Value| value.as_str().is_some_and(|text| !text.trim().is_empty());
        let reason_key = ["reason", "message", "title"]
            .into_iter()
            .find(|name| fields.iter().any(|(key, value)| key == name && said(value)))
            .ok_or(SignalError::NoReason)?;
        let mut signal = Self::default();
        for (key, value) in fields {
            match value {
                Value::String(text) if key == reason_key => signal.reason = text,
                _ if key == "reason" => {}
                value => signal.set(key, value)?,
            }
        }
        Ok(signal)
    }
}
