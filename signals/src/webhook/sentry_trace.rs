//! Prints Sentry's exceptions as the runtime would, so that one parser serves logs and events.

use serde_json::Value;

use super::text;
use crate::trace::{APPLICATION_MARK, LIBRARY_MARK};

/// The chain has its root cause first, and each stack has its crash site last.
pub(super) fn print(chain: &[Value], platform: &str) -> Option<String> {
    let lines = if platform == "python" { python(chain) } else { at_frames(chain, platform) };
    Some(lines.join("\n")).filter(|trace| !trace.trim().is_empty())
}

/// `module.Type: value`
pub(super) fn headline(thrown: &Value) -> String {
    let module = text(&thrown["module"]).filter(|name| !matches!(*name, "builtins" | "__main__"));
    let kind = text(&thrown["type"]).map(|kind| match module {
        Some(module) if !kind.contains(['.', ':', '\\']) => format!("{module}.{kind}"),
        _ => kind.to_owned(),
    });
    Vec::from_iter(kind.as_deref().into_iter().chain(text(&thrown["value"]))).join(": ")
}

fn python(chain: &[Value]) -> Vec<String> {
    let mut lines = Vec::new();
    for (at, thrown) in chain.iter().enumerate() {
        lines.push("Traceback (most recent call last):".into());
        for frame in frames(thrown) {
            let function = text(&frame["function"]).unwrap_or("<unknown>");
            let file = file(frame);
            let line = line(frame);
            let mark = mark(frame);
            lines.push(format!("  File \"{file}\", line {line}, in {function}{mark}"));
            lines.extend(text(&frame["context_line"]).map(|code| format!("    {}", code.trim())));
        }
        lines.push(headline(thrown));
        if at + 1 < chain.len() {
            lines.push(String::from(if thrown["mechanism"]["source"] == "__context__" {
                "\nDuring handling of the above exception, another exception occurred:\n"
            } else {
                "\nThe above exception was the direct cause of the following exception:\n"
            }));
        }
    }
    lines
}

fn at_frames(chain: &[Value], platform: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for thrown in chain.iter().rev() {
        let lead = if lines.is_empty() { "" } else { "Caused by: " };
        lines.push(format!("{lead}{}", headline(thrown)));
        for frame in frames(thrown).iter().rev() {
            let place = format!("{}:{}", file(frame), line(frame));
            let mark = mark(frame);
            // The JavaScript SDKs write `?` where V8 writes `<anonymous>`, or nothing.
            let function = text(&frame["function"]).filter(|name| *name != "?");
            lines.push(match (function, text(&frame["module"])) {
                (Some(method), Some(class)) if platform == "java" => {
                    format!("    at {class}.{method}({place}){mark}")
                }
                (Some(name), _) => {
                    format!("    at {} ({place}){mark}", name.replace(".?", ".<anonymous>"))
                }
                (None, _) => format!("    at {place}{mark}"),
            });
        }
    }
    lines
}

fn frames(thrown: &Value) -> &[Value] {
    thrown["stacktrace"]["frames"].as_array().map_or(&[], Vec::as_slice)
}

fn file(frame: &Value) -> &str {
    ["abs_path", "filename", "module"].iter().find_map(|key| text(&frame[key])).unwrap_or("unknown")
}

fn line(frame: &Value) -> u64 {
    frame["lineno"].as_u64().unwrap_or_default()
}

fn mark(frame: &Value) -> &'static str {
    match frame["in_app"].as_bool() {
        Some(true) => APPLICATION_MARK,
        Some(false) => LIBRARY_MARK,
        None => "",
    }
}
