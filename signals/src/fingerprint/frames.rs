//! Names frames so that a new release, build or install folder does not change them.

use crate::trace::{Frame, Trace};

const APPLICATION_FRAMES: usize = 8;
const LIBRARY_FRAMES: usize = 3;
/// A chain of causes also passes through one function more than once, but not this often.
const RECURSION: usize = 3;
/// Files that are known by their folder.
const INDEX_FILES: &[&str] = &["index", "__init__", "mod", "views", "models", "route"];

pub(super) fn application(trace: &Trace) -> String {
    list(trace.frames().filter(|f| !f.library), APPLICATION_FRAMES)
}

pub(super) fn innermost(trace: &Trace) -> String {
    list(trace.frames(), LIBRARY_FRAMES)
}

/// Each name counts once, so the depth of a recursion does not.
fn list<'a>(frames: impl Iterator<Item = &'a Frame<'a>>, most: usize) -> String {
    let mut names: Vec<String> = Vec::new();
    let mut returns = 0;
    for name in frames.map(name) {
        if names.contains(&name) {
            returns += usize::from(names[0] == name && names.len() > 1);
        } else if names.len() < most {
            names.push(name);
        } else {
            break;
        }
    }
    // A stack that overflows in a cycle of calls may end at any of them.
    if returns >= RECURSION {
        names.sort();
    }
    names.join(" < ")
}

fn name(frame: &Frame) -> String {
    match (file(frame.file), function(frame.function)) {
        (file, function) if file.is_empty() => function,
        (file, function) if function.is_empty() => file,
        (file, function) => format!("{function} ({file})"),
    }
}

/// The file's name, without the hash that a bundler or a temporary file adds.
pub(super) fn file(path: &str) -> String {
    let mut folders = path.split('?').next().unwrap_or(path).rsplit(['/', '\\']);
    let name = folders.next().unwrap_or_default();
    let has_digit = |text: &str| text.bytes().any(|byte| byte.is_ascii_digit());
    let pieces = name.split_inclusive(['.', '-']);
    let name: String = pieces.filter(|p| p.len() < 7 || !has_digit(p)).collect();
    let stem = name.split('.').next().unwrap_or_default();
    match folders.next() {
        Some(folder) if INDEX_FILES.contains(&stem) && !has_digit(folder) => {
            format!("{folder}/{name}")
        }
        _ => name,
    }
}

/// Without the numbers that compilers give to closures: `lambda$run$0`, `main.func2`, `<Run>d__4`.
pub(super) fn function(name: &str) -> String {
    let mut plain = String::with_capacity(name.len());
    let mut rest = name;
    while let Some(digit) = rest.find(|c: char| c.is_ascii_digit()) {
        let (before, after) = rest.split_at(digit);
        plain += before;
        rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
        let marks = ["$", ".", ".func", "__", "DisplayClass", "gowrap", "#", "|"];
        let counter = marks.iter().any(|mark| plain.ends_with(mark));
        if !counter {
            plain += &after[..after.len() - rest.len()];
        }
    }
    plain + rest
}
