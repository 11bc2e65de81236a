//! Go's panics and logged stacks, where each function is followed by an indented file.

use super::{Frame, Thrown, Trace, contains_any, without_position};

#[rustfmt::skip]
const STANDARD: &[&str] = &[
    "bufio", "bytes", "compress", "container", "context", "crypto", "database", "encoding", "errors",
    "fmt", "html", "internal", "io", "log", "maps", "math", "net", "os", "panic", "reflect", "regexp",
    "runtime", "slices", "sort", "strconv", "strings", "sync", "syscall", "testing", "text", "time",
];

pub(super) fn parse(text: &str) -> Option<Trace<'_>> {
    if !text.contains(".go:") {
        return None;
    }
    let mut thrown = Thrown::default();
    let mut previous = "";
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if line.starts_with("goroutine ") && !thrown.frames.is_empty() {
            break;
        }
        if let Some(frame) = frame(previous, line) {
            // What lies above the panic is the handler that printed it.
            if frame.function == "panic" {
                thrown.frames.clear();
            }
            thrown.frames.push(frame);
        } else if thrown.kind.is_empty()
            && let Some(head) = head(line)
        {
            (thrown.kind, thrown.message) = head;
        }
        previous = line;
    }
    (!thrown.frames.is_empty()).then(|| Trace::of(vec![thrown]))?
}

fn head(line: &str) -> Option<(&str, &str)> {
    let (kind, message) = match line.split_once("panic serving ") {
        Some((_, rest)) => ("panic", rest.split_once(": ")?.1),
        None => line.split_once(": ")?,
    };
    let message = message.split(" [recovered").next()?;
    matches!(kind, "panic" | "fatal error").then_some((kind, message))
}

fn frame<'a>(call: &'a str, place: &'a str) -> Option<Frame<'a>> {
    let place = place.split(" +0x").next()?;
    let file = without_position(place);
    if file == place
        || !file.ends_with(".go")
        || call.starts_with("created by ")
        || call.ends_with(':')
    {
        return None;
    }
    let arguments = call.rfind('(').filter(|_| call.ends_with(')'));
    let function = &call[..arguments.unwrap_or(call.len())];
    let package = function.split(['/', '.']).next()?;
    (!function.contains(' ')).then(|| Frame {
        file: "",
        function,
        library: STANDARD.contains(&package)
            || contains_any(file, &["/pkg/mod/", "/vendor/", "@v"]),
    })
}
