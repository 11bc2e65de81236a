//! Recognises the `Type: message` line that most languages print for an exception.

use super::Thrown;

/// The exception that `line` starts with.
pub(crate) fn at_start(line: &str) -> Option<Thrown<'_>> {
    let in_name =
        |b: u8| b.is_ascii_alphanumeric() || matches!(b, b'.' | b'_' | b'$' | b'\\' | b'`' | b'+');
    let (kind, mut rest) = line.split_at(line.bytes().take_while(|&b| in_name(b)).count());
    let named = ["Error", "Exception", "Throwable", "Fault"].iter().any(|end| kind.ends_with(end));
    if !named || !kind.rsplit(['.', '\\']).next()?.starts_with(|c: char| c.is_ascii_uppercase()) {
        return None;
    }
    // Node prints `Error [ERR_X]: …`, and .NET `SqlException (0x80131904): …`.
    if (rest.starts_with(" [") || rest.starts_with(" ("))
        && let Some(end) = rest.find([']', ')'])
        && !rest[2..end].contains(' ')
    {
        rest = &rest[end + 1..];
    }
    // xUnit prints a space before the colon.
    match rest.strip_prefix(':').or_else(|| rest.strip_prefix(" : ")) {
        Some(message) if !message.starts_with(':') => Some(Thrown::new(kind, message)),
        _ => rest.trim().is_empty().then(|| Thrown::new(kind, "")),
    }
}

/// The first exception that `line` names, after whatever the logger put before it.
pub(crate) fn within(line: &str) -> Option<Thrown<'_>> {
    let starts = line.match_indices([' ', '[', '(']).map(|(at, _)| at + 1);
    std::iter::once(0).chain(starts).find_map(|start| at_start(&line[start..]))
}

/// A line that is known to be an exception, whatever its type is called.
pub(super) fn known(line: &str) -> Thrown<'_> {
    let line = line.trim();
    at_start(line).unwrap_or_else(|| {
        let (kind, message) = line.split_once(": ").unwrap_or((line, ""));
        if kind.contains(' ') {
            Thrown::new("", line)
        } else {
            Thrown::new(kind.trim_end_matches(':'), message)
        }
    })
}
