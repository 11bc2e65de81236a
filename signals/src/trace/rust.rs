//! Rust's panics, and the reports with `Caused by:` that anyhow and eyre print.

use super::{Frame, Thrown, Trace, contains_any, starts_with_any, without_position};

#[rustfmt::skip]
const LIBRARY_NAMES: &[&str] = &[
    "std::", "core::", "alloc::", "tokio::", "anyhow::", "eyre::", "futures", "hyper::", "test::",
    "rayon", "_", "rust_begin_unwind", "unknown>",
];
const LIBRARY_PATHS: &[&str] = &["/rustc/", "/registry/src/", "/git/checkouts/", "/rustlib/"];

pub(super) fn parse(text: &str) -> Option<Trace<'_>> {
    let (_, rest) = text.split_once("panicked at ")?;
    let (first, rest) = rest.split_once('\n').unwrap_or((rest, ""));
    // Before Rust 1.73 the message came first, in quotes.
    let quoted = first.strip_prefix('\'').and_then(|f| f.rsplit_once("', "));
    let below = rest.trim_start().lines().next().unwrap_or_default();
    let (message, place) = quoted.unwrap_or((below, first));
    let place = place.trim_end_matches(':');
    let file = without_position(place);
    if file == place {
        return None;
    }
    let mut thrown = Thrown::new("panic", message);
    thrown.frames = backtrace(rest);
    if thrown.frames.iter().all(|frame| frame.library) {
        let site = Frame { file, function: "", library: contains_any(file, LIBRARY_PATHS) };
        thrown.frames.insert(0, site);
    }
    Trace::of(vec![thrown])
}

pub(super) fn parse_report(text: &str) -> Option<Trace<'_>> {
    let (_, causes) = text.split_once("\nCaused by:\n")?;
    let causes =
        causes.lines().filter(|line| !line.is_empty()).take_while(|line| line.starts_with(' '));
    let mut chain: Vec<Thrown> =
        causes.map(|line| Thrown::new("", numbered(line).unwrap_or(line))).collect();
    chain.reverse();
    chain.first_mut()?.frames = backtrace(text);
    Trace::of(chain)
}

fn backtrace(text: &str) -> Vec<Frame<'_>> {
    let mut frames: Vec<Frame> = Vec::new();
    let (_, lines) = text.split_once("tack backtrace:").unwrap_or_default();
    for line in lines.lines() {
        if let Some(name) = numbered(line) {
            let name = name.split_once(" - ").map_or(name, |(_address, name)| name);
            let hashed = name.rsplit_once("::h").filter(|(_, hash)| {
                hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
            });
            let function = hashed.map_or(name, |(name, _)| name);
            frames.push(Frame {
                file: "",
                function,
                library: !function.contains("::")
                    || starts_with_any(function.trim_start_matches(['<', '&']), LIBRARY_NAMES),
            });
        } else if let Some(frame) = frames.last_mut() {
            frame.library |= contains_any(line, LIBRARY_PATHS);
        }
    }
    frames
}

fn numbered(line: &str) -> Option<&str> {
    let (number, rest) = line.trim().split_once(": ")?;
    number.parse::<u32>().is_ok().then(|| rest.trim())
}
