//! Python tracebacks, which print the root cause first and the innermost frame last.

use super::{Frame, Trace, contains_any, marked, thrown, without_position};
use crate::limits::CUT;

const START: &str = "Traceback (most recent call last):";
const LIBRARY: &[&str] = &[
    "site-packages",
    "dist-packages",
    "/lib/python",
    "/lib64/python",
    "\\Lib\\",
    "\\lib\\",
    "<frozen ",
];

pub(super) fn parse(text: &str) -> Option<Trace<'_>> {
    if !text.contains(START.trim_end_matches(':')) && !text.contains("  File \"") {
        return None;
    }
    let mut chain = Vec::new();
    let mut frames = Vec::new();
    let mut frame_indent = 0;
    let mut while_handling = false;
    let mut in_box = false;
    let mut members = 0;
    let mut in_member = 0;
    for line in text.lines().filter(|line| line.trim() != CUT.trim()) {
        // An exception group draws a margin around its members. The first stands for them all.
        if line.trim_start().starts_with("+-") {
            members += 1;
            if members > 1 {
                break;
            }
            continue;
        }
        // Rich draws a box around the frames.
        let drawn = line.trim_start();
        if in_box || drawn.starts_with('╭') {
            in_box = !drawn.starts_with('╰');
            frames.extend(boxed_frame(drawn));
            frame_indent = line.len() - drawn.len() + 1;
            continue;
        }
        let line = line.trim_start().strip_prefix("| ").unwrap_or(line);
        let content = line.trim_start_matches([' ', '\t', '>']);
        let indent = line.len() - content.len();
        if let Some(frame) = marked(content, frame) {
            frames.push(frame);
            frame_indent = indent;
        } else if content.starts_with("During handling of the above") {
            while_handling = true;
        } else if !frames.is_empty() && !content.is_empty() && indent < frame_indent.max(1) {
            let mut thrown = thrown::known(content);
            thrown.frames = frames.drain(..).rev().collect();
            thrown.while_handling = std::mem::take(&mut while_handling);
            chain.insert(if members > 0 { in_member } else { chain.len() }, thrown);
            in_member += usize::from(members > 0);
        }
    }
    if !frames.is_empty() {
        // AWS Lambda prints the exception above its frames.
        let above = text.split_once(START).and_then(|(above, _)| above.lines().next_back());
        let named = above.filter(|_| chain.is_empty()).and_then(thrown::within);
        let mut unfinished = named.unwrap_or_default();
        unfinished.frames = frames.into_iter().rev().collect();
        chain.push(unfinished);
    }
    Trace::of(chain)
}

fn frame(line: &str) -> Option<Frame<'_>> {
    let (file, rest) = line.strip_prefix("File \"")?.split_once('"')?;
    Some(Frame {
        file,
        function: rest.split_once(", in ").map_or("", |(_, name)| name.trim()),
        library: contains_any(file, LIBRARY),
    })
}

/// `│ /app/shop.py:12 in total │`. A long path is wrapped, and only its last line has the function.
fn boxed_frame(line: &str) -> Option<Frame<'_>> {
    let (place, function) =
        line.strip_prefix("│ ")?.trim_end_matches(['│', ' ']).split_once(" in ")?;
    let file = without_position(place);
    (file != place && !file.contains(' ')).then(|| Frame {
        file,
        function,
        library: contains_any(file, LIBRARY),
    })
}

/// A traceback starts where the exception was caught, so one that starts at the top was not.
pub(crate) fn is_uncaught(text: &str) -> bool {
    let Some((_, last)) = text.rsplit_once(START) else {
        return false;
    };
    let outermost = last.lines().find_map(|line| frame(line.trim_start()));
    // loguru prints the frames above the handler too, and marks the handler.
    outermost.is_some_and(|frame| matches!(frame.function, "<module>" | "_run_module_as_main"))
        && !last.contains("\n> File ")
}
