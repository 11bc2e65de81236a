//! Compilers' errors, by the conventions that they share: a place in a file, a severity, a message.

use std::sync::LazyLock;

use regex::Regex;

use super::header::Header;

/// A file's name, which has no space unless it is absolute.
const FILE: &str = r"(?:(?:[A-Za-z]:\\|/)[^:\t]*|[^\s:]+)\.[A-Za-z][A-Za-z0-9+]{0,7}";

/// What comes before the message.
static LEAD: LazyLock<Regex> = LazyLock::new(|| {
    let position = r"(?:(?::[0-9]+){1,2}|\([0-9]+(?:, ?[0-9]+){0,3}\))";
    let code = "[A-Z]{1,8}[0-9]{1,5}";
    let forms = [
        // GNU's and MSBuild's
        format!(r"\s*{FILE}{position}(?: ?:| -) (?i:fatal error|error)(?: {code})?:"),
        // MSBuild's, from a tool or for a whole project
        format!(r"\s*(?:{FILE}|\w+) ?: (?:fatal )?error {code}:"),
        // Go's and linters', which name no severity
        format!(r"(?:vet: )?{FILE}:[0-9]+:[0-9]+:"),
        // Maven's and Kotlin's
        format!(r"{FILE}:\[[0-9]+,[0-9]+\](?: error:)?"),
        format!(r"e: (?:file://)?{FILE}(?::[0-9]+:[0-9]+|: \([0-9]+, [0-9]+\):)"),
        // rustc's, whose place is on the next line, and tsc's without one
        format!(r"error(?:\[{code}\]| {code}):"),
        // A table of a linter's, below the file's name
        r"\s+[0-9]+:[0-9]+ +error".into(),
        // A linker's
        r"(?:\S*[/-])?ld(?:\.\w+)?: cannot".into(),
        format!(r"(?:\S+: )?{FILE}(?::[0-9]+|:\(\.[^)]+\)){{1,2}}: (?:undefined|multiple)"),
    ];
    Regex::new(&format!("^(?:{}) ", forms.join("|")).replace(r"\w", "[A-Za-z0-9_]"))
        .expect("a valid pattern")
});

/// One error of a compiler, a linker or a linter.
pub(super) struct Diagnostic<'a> {
    /// Such as `E0308`.
    pub code: Option<&'a str>,
    pub message: &'a str,
}

impl<'a> Diagnostic<'a> {
    /// A build tool may put its own level before it, but a logger's time makes it a log's record.
    pub(crate) fn of(line: &'a str, header: &Header) -> Option<Self> {
        let stamped = header.stamp_end.is_some();
        if stamped && !line.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/') {
            return None;
        }
        let tagged = !stamped && header.level.is_some_and(|level| level.is_failure());
        Self::parse(line).or_else(|| Self::parse(tagged.then(|| header.split(line).1)?))
    }

    /// An error with a line and a column, in a file whose relative path has a space.
    pub(crate) fn within(line: &'a str) -> Option<Self> {
        static PLACE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"[0-9][,:][0-9]+\)?: (?:fatal )?error").expect("a valid pattern")
        });
        let before = &line[..PLACE.find(line)?.start()];
        let (folder, _) = before.rsplit_once(' ').filter(|(folder, _)| !folder.contains(':'))?;
        Self::parse(&line[folder.len() + 1..])
    }

    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        let lead = LEAD.find(line)?.as_str().trim_end();
        let last = lead.rsplit([' ', '[']).next()?;
        let is_linker = matches!(last, "undefined" | "multiple" | "cannot");
        let message = &line[lead.len() - if is_linker { last.len() } else { 0 }..];
        let is_remark =
            ["warning", "note", "info", "help", "hint", "remark", " "].iter().any(|word| {
                message[1..].get(..word.len()).is_some_and(|w| w.eq_ignore_ascii_case(word))
            });
        if is_remark && !lead.contains("error") {
            return None;
        }
        let code = Some(last.trim_end_matches([']', ':'])).filter(|code| {
            code.starts_with(char::is_uppercase)
                && code.ends_with(|c: char| c.is_ascii_digit())
                && code.bytes().all(|byte| byte.is_ascii_alphanumeric())
        });
        // MSBuild adds the project's path.
        let in_project = message.rsplit_once(" [").filter(|(_, path)| path.contains("proj"));
        let message = in_project.map_or(message, |(message, _)| message).trim();
        (!message.is_empty()).then_some(Self { code, message })
    }
}
