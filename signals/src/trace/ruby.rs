//! Ruby's backtraces, which print the innermost frame first and causes after their effects.

use super::{Frame, Thrown, Trace, contains_any, thrown, without_position};

const LIBRARY: &[&str] = &["/gems/", "/lib/ruby/", "<internal:"];

pub(super) fn parse(text: &str) -> Option<Trace<'_>> {
    if !text.contains(":in ") {
        return None;
    }
    let mut chain: Vec<Thrown> = Vec::new();
    let mut logged = None;
    for line in text.lines().map(untagged) {
        let Some((frame, said)) = frame(line) else {
            logged = described(line).or(logged);
            // The type follows a message's last line, which may only underline the source.
            if let Some(thrown) = logged.as_mut().filter(|thrown| thrown.message.starts_with('^')) {
                thrown.message = text.lines().next().map_or("", untagged);
            }
            continue;
        };
        if let Some(said) = said {
            chain.push(described(said).unwrap_or_else(|| Thrown::new("", said)));
        } else if logged.is_some() || chain.is_empty() {
            chain.push(logged.take().unwrap_or_default());
        }
        logged = None;
        chain.last_mut()?.frames.push(frame);
    }
    chain.reverse();
    Trace::of(chain)
}

/// Whether this is the first line of an uncaught exception, or of its cause.
pub(crate) fn is_head(line: &str) -> bool {
    frame(line).is_some_and(|(frame, said)| said.is_some() && !frame.file.contains(' '))
}

/// Whether this is a line of a backtrace, after its first.
pub(crate) fn is_frame(line: &str) -> bool {
    line.ends_with('\'')
        && frame(untagged(line))
            .is_some_and(|(frame, said)| said.is_none() && !frame.file.contains(' '))
}

/// Without the `[request id]` that Rails puts before every line.
fn untagged(line: &str) -> &str {
    let mut line = line.trim();
    while let Some((_, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
        line = rest.trim_start();
    }
    line
}

/// Ruby prints a cause just as it prints the next crash. But a cause has another type, and passed
/// through the method that then raised its effect.
pub(crate) fn is_cause(effect: &str, cause: &str) -> bool {
    let (Some(effect), Some(cause)) = (parse(effect), parse(cause)) else {
        return false;
    };
    let mut raisers = effect.root().frames.iter().filter(|frame| !frame.library);
    raisers.next().is_some_and(|raiser| {
        let method = raiser.function.trim_start_matches("rescue in ");
        effect.root().kind != cause.root().kind && cause.frames().any(|f| f.function == method)
    })
}

/// `message (Type)`, Rails's `Type (message):`, or `Type: message`.
fn described(line: &str) -> Option<Thrown<'_>> {
    let is_type = |name: &str| {
        name.starts_with(char::is_uppercase)
            && (name.chars()).all(|c| c.is_alphanumeric() || c == ':' || c == '_')
    };
    let ruby = line.strip_suffix(')').and_then(|l| l.rsplit_once(" ("));
    let rails = line.strip_suffix("):").and_then(|l| l.split_once(" ("));
    match (ruby, rails) {
        (Some((message, kind)), _) if is_type(kind) => Some(Thrown::new(kind, message)),
        (_, Some((kind, message))) if is_type(kind) => Some(Thrown::new(kind, message)),
        _ => thrown::within(line),
    }
}

/// The frame, and what follows it on an exception's first line.
fn frame(line: &str) -> Option<(Frame<'_>, Option<&str>)> {
    let (place, rest) = line.trim_start_matches("from ").split_once(":in ")?;
    let file = without_position(place);
    let (function, rest) = rest.strip_prefix(['`', '\''])?.split_once('\'')?;
    let frame = Frame { file, function, library: contains_any(file, LIBRARY) };
    (file != place).then_some((frame, rest.strip_prefix(": ")))
}
