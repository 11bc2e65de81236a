//! Finds the error in a structured record, and prints its trace as the language itself would.

use serde_json::{Map, Value};

#[rustfmt::skip]
const ERRORS: &[&str] = &[
    "err", "error", "exception", "Exception", "exc_info", "exc", "@x", "thrown", "throwable", "e",
    "error.message", "exception.message", "error_message", "errorMessage", "panic", "cause", "reason",
];
#[rustfmt::skip]
const STACKS: &[&str] = &[
    "errorVerbose", "stack", "stacktrace", "stack_trace", "stackTrace", "StackTrace", "traceback",
    "backtrace", "error.stack_trace", "error.stack", "exception.stacktrace", "extendedStackTrace",
    "trace", "full_message",
];
const KINDS: &[&str] =
    &["error.type", "error.kind", "exception.type", "error_type", "errorType", "exc_type"];
const OWN_KINDS: &[&str] = &["type", "name", "class", "kind", "exception_class"];
const OWN_MESSAGES: &[&str] = &["message", "msg", "value", "exception_message"];

#[derive(Default)]
pub(super) struct ErrorFields {
    pub kind: Option<String>,
    pub message: Option<String>,
    pub trace: Option<String>,
}

impl ErrorFields {
    /// Moves traces out of `fields`. An error's other fields stay, for its code and status.
    pub(crate) fn take(fields: &mut Map<String, Value>) -> Self {
        let mut error =
            Self { kind: first_text(fields, KINDS), trace: take_stack(fields), message: None };
        for name in ERRORS {
            if let Some((_, value)) = fields.iter_mut().find(|(key, _)| key == name) {
                error.absorb(value);
            }
        }
        // Monolog nests it, and loguru prints the trace only in its rendered text.
        if let Some(nested) = fields.get_mut("context").and_then(|c| c.get_mut("exception")) {
            error.absorb(nested);
        }
        let rendered = |text: &Value| text.as_str().is_some_and(|t| t.contains("\nTraceback ("));
        error.trace = error.trace.or_else(|| {
            let text = take_first(fields, &["text"], rendered)?;
            Some(text.as_str()?.split_once('\n')?.1.to_owned())
        });
        fields.retain(|key, value| !(value.is_null() && ERRORS.contains(&key.as_str())));
        error.trace = error.trace.map(|trace| trace.trim_end().to_owned());
        error.complete_the_trace();
        error
    }

    /// Some loggers keep only the frames in a trace, and the exception's own line in other fields.
    fn complete_the_trace(&mut self) {
        let (Some(kind), Some(message), Some(trace)) = (&self.kind, &self.message, &mut self.trace)
        else {
            return;
        };
        let is_indented = |line: &str| line.starts_with([' ', '\t']);
        if trace.trim_start().starts_with("File \"") {
            let frames = trace.trim_end();
            if frames.lines().next_back().is_some_and(is_indented) {
                *trace = format!("Traceback (most recent call last):\n{frames}\n{kind}: {message}");
            }
        } else if trace.trim_start().starts_with("at ")
            || !trace.contains(message.lines().next().unwrap_or_default())
        {
            trace.insert_str(0, &format!("{kind}: {message}\n"));
        }
    }

    fn absorb(&mut self, value: &mut Value) {
        let found = match value {
            Value::String(text) if text.trim_end().contains('\n') && self.trace.is_none() => {
                self.trace = Some(std::mem::take(text));
                *value = Value::Null;
                return;
            }
            Value::String(text)
                if !matches!(text.as_str(), "" | "<nil>" | "null" | "NoneType: None") =>
            {
                Self { message: Some(text.clone()), ..Self::default() }
            }
            Value::Object(error) => Self::of_object(error),
            Value::Array(chain) => {
                let trace = python_chain(chain);
                if trace.is_some() {
                    *value = Value::Null;
                }
                Self { trace, ..Self::default() }
            }
            _ => return,
        };
        self.kind = self.kind.take().or(found.kind);
        self.message = self.message.take().or(found.message);
        self.trace = self.trace.take().or(found.trace);
    }

    fn of_object(error: &mut Map<String, Value>) -> Self {
        // Monolog lists the callers, and gives the place of the `throw` apart.
        if let (Some(place), Some(Value::Array(callers))) =
            (error.get("file").cloned(), error.get_mut("trace"))
        {
            callers.insert(0, place);
        }
        let mut found = Self {
            kind: first_text(error, OWN_KINDS),
            message: first_text(error, OWN_MESSAGES),
            trace: take_stack(error),
        };
        found.complete_the_trace();
        let cause = error.iter_mut().find(|(key, _)| matches!(key.as_str(), "cause" | "previous"));
        if let Some((_, Value::Object(cause))) = cause {
            let cause = Self::of_object(cause);
            match (&mut found.trace, &mut found.message, cause.trace, cause.message) {
                (Some(trace), _, Some(more), _) if !trace.contains(&more) => {
                    *trace += &format!("\nCaused by: {more}");
                }
                (_, Some(message), _, Some(more)) if !message.contains(&more) => {
                    *message += &format!(": {more}");
                }
                _ => {}
            }
        }
        found
    }
}

fn first_text(fields: &Map<String, Value>, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| {
        let text = fields.iter().find(|(key, _)| key == name)?.1.as_str()?;
        (!text.is_empty()).then(|| text.to_owned())
    })
}

fn take_stack(fields: &mut Map<String, Value>) -> Option<String> {
    // A `stack` without white space names a deployment.
    let usable = |value: &Value| match value {
        Value::String(text) => text.contains(char::is_whitespace),
        Value::Array(frames) => !frames.is_empty(),
        _ => false,
    };
    match take_first(fields, STACKS, usable)? {
        Value::String(text) => Some(text),
        frames => {
            let lines = frames.as_array()?.iter().map(|frame| match frame {
                Value::String(place) if !place.contains(' ') => format!("    at {place}"),
                Value::String(line) => line.trim_end().to_owned(),
                frame => {
                    let function = text(frame, &["func", "function", "method", "methodName"]);
                    let file = text(frame, &["source", "file", "filename", "fileName"]);
                    let line = text(frame, &["line", "lineno", "lineNumber"]);
                    match text(frame, &["class", "className"]).as_str() {
                        "" => format!("    at {function} ({file}:{line})"),
                        class => format!("    at {class}.{function}({file}:{line})"),
                    }
                }
            });
            Some(lines.collect::<Vec<_>>().join("\n"))
        }
    }
}

fn text(object: &Value, names: &[&str]) -> String {
    match names.iter().find_map(|name| object.get(name)) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => String::new(),
    }
}

/// structlog's list of exceptions, which starts with the last one raised.
fn python_chain(chain: &[Value]) -> Option<String> {
    let mut trace = String::new();
    for (at, thrown) in chain.iter().enumerate().rev() {
        trace += "Traceback (most recent call last):\n";
        for frame in thrown.get("frames")?.as_array()? {
            let [file, line, name] = ["filename", "lineno", "name"].map(|key| text(frame, &[key]));
            trace += &format!("  File \"{file}\", line {line}, in {name}\n");
        }
        trace += &format!("{}: {}\n", text(thrown, &["exc_type"]), text(thrown, &["exc_value"]));
        if at > 0 && thrown["is_cause"] == true {
            trace += "\nThe above exception was the direct cause of the following exception:\n\n";
        } else if at > 0 {
            trace += "\nDuring handling of the above exception, another exception occurred:\n\n";
        }
    }
    (!trace.is_empty()).then_some(trace)
}

pub(super) fn take_first(
    fields: &mut Map<String, Value>,
    names: &[&str],
    usable: impl Fn(&Value) -> bool,
) -> Option<Value> {
    let present = |name: &&&str| fields.iter().any(|(key, value)| key == **name && usable(value));
    let name = names.iter().find(present)?;
    fields.shift_remove(*name)
}
