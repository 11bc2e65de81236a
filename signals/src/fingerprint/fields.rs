//! The structured fields that are part of an identity. All others, ids among them, never count.

use serde_json::{Map, Value};

use super::canonical::canonical;
use super::mask::{Codes, mask};
use super::{Admitted, PartKind, Parts, TEST_NAME, frames};
use crate::Signal;
use crate::trace::without_position;

const DEEPEST: usize = 3;

/// `located` says that a trace shows the place, which is then better than the logger's word for it.
pub(super) fn add(parts: &mut Parts, signal: &Signal, admitted: Admitted, located: bool) {
    if signal.kind() != "failure" {
        parts.add(PartKind::Kind, signal.kind());
    }
    for (kind, value) in [
        (PartKind::Workflow, &signal.workflow_id),
        (PartKind::Stage, &signal.stage_id),
        (PartKind::ErrorKind, &signal.error_kind),
        (PartKind::Tool, &signal.tool_name),
    ] {
        parts.add(kind, value.as_deref().unwrap_or_default());
    }
    if admitted == Admitted::AsOrdinary {
        return;
    }
    let mut found = Vec::new();
    collect(&signal.extra, 0, &mut found);
    found.sort();
    for (kind, value) in found {
        let value = canonical(&value).into_owned();
        let value = match kind {
            PartKind::Test => value,
            PartKind::Function | PartKind::Logger if located => continue,
            PartKind::Function if without_position(&value) != value || value.contains('/') => {
                frames::function(&frames::file(without_position(&value)))
            }
            PartKind::Function => frames::function(&value),
            PartKind::Logger => logger(&frames::file(without_position(&value))),
            PartKind::Status | PartKind::Code if is_code(&value) => value,
            _ => mask(&value, Codes::Kept),
        };
        parts.add(kind, value);
    }
}

/// Whether the fields say more about the error than a message does.
pub(super) fn are_evidence(signal: &Signal) -> bool {
    let listed = |list: &Option<Vec<Value>>| list.as_ref().is_some_and(|list| !list.is_empty());
    let mut found = Vec::new();
    collect(&signal.extra, 0, &mut found);
    signal.error_kind.is_some()
        || signal.actual_output.is_some()
        || listed(&signal.validation_errors)
        || listed(&signal.artifact_refs)
        || found.iter().any(|(kind, _)| *kind != PartKind::Logger)
        || (signal.extra.keys()).any(|key| matches!(key.as_str(), "err" | "error" | "exception"))
}

fn collect(fields: &Map<String, Value>, depth: usize, found: &mut Vec<(PartKind, String)>) {
    for (key, value) in fields {
        match (value, kind_of(key, depth)) {
            (Value::Object(inner), _) if depth < DEEPEST && describes_the_error(key) => {
                collect(inner, depth + 1, found);
            }
            (Value::String(text), Some(kind)) => found.push((kind, text.clone())),
            (Value::Number(number), Some(kind)) => found.push((kind, number.to_string())),
            _ => {}
        }
    }
}

#[rustfmt::skip]
fn describes_the_error(key: &str) -> bool {
    matches!(
        key,
        "err" | "error" | "exception" | "cause" | "res" | "response" | "http" | "httpRequest"
            | "log" | "origin" | "log.origin" | "log_source" | "src" | "context" | "extra"
            | "meta" | "metadata" | "attr" | "attributes" | "State" | "Properties"
            | "logging.googleapis.com/sourceLocation"
    )
}

#[rustfmt::skip]
fn kind_of(key: &str, depth: usize) -> Option<PartKind> {
    Some(match key {
        "status" | "status_code" | "statusCode" | "StatusCode" | "http_status" | "httpStatus"
        | "http.status" | "http.status_code" | "http.response.status_code" | "response_code"
        | "upstream_status" => PartKind::Status,
        "code" | "errno" | "error_code" | "errorCode" | "error.code" | "err.code" | "exit_code"
        | "exitCode" | "grpc.code" | "grpc_code" | "sqlstate" | "state_code" => PartKind::Code,
        "function" | "func" | "funcName" | "func_name" | "caller" | "code.function"
        | "code.function.name" | "log.origin.function" | "CODE_FUNC" => PartKind::Function,
        "logger" | "logger_name" | "loggerName" | "log.logger" | "SourceContext" | "Category"
        | "module" | "component" | "@module" => PartKind::Logger,
        TEST_NAME => PartKind::Test,
        "workflow" if depth == 0 => PartKind::Workflow,
        "stage" if depth == 0 => PartKind::Stage,
        "tool" if depth == 0 => PartKind::Tool,
        _ => return None,
    })
}

/// `503`, `-111`, `ECONNRESET` or `23505`, but not a voucher or an id that is also called `code`.
fn is_code(value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let lower = value.bytes().any(|byte| byte.is_ascii_lowercase());
    value.len() <= 48 && !value.contains(' ') && (digits == 0 || (digits <= 5 && !lower))
}

/// A logger may be named after a worker or a shard.
fn logger(name: &str) -> String {
    let pieces = name.split_inclusive(['.', '-', ':', '/', '@']);
    pieces
        .map(|piece| match piece.find(|c: char| c.is_ascii_digit()) {
            Some(0) => "",
            Some(digit) => &piece[..digit],
            None => piece,
        })
        .collect()
}
