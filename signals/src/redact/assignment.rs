//! Finds the value after a name such as `password`, and tells a secret from code or prose.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input};

use super::REDACTED;
use super::compile;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Key {
    Password,
    Token,
}

/// A longer value is neither prose nor code. Hiding it also keeps the search linear.
const LONGEST_WORD: usize = 512;

/// Values that refer to a secret, or name its type or its absence.
static NOT_A_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    compile(&[
        r"^(?i:none|null|nil|undefined|true|false|str|string|bytes|int|bool|any|text|required|missing|invalid|expired|empty|timeout|forbidden|denied|unauthori[sz]ed|unavailable|incorrect|mismatch|yes|no|await|new|[iu](?:8|16|32|64|size))\W*$",
        r"^(?:\$[A-Z_]+$|\$[{(]|[{<\[(&]|%[sdvq(]|[^A-Za-z0-9\x80-\xff]+$)",
        r"^[A-Za-z_][A-Za-z_.:]*(?:(?:8|16|32|64|256)[A-Za-z_.:]*)?!?[(\[<](?:[A-Za-z_&*.:()\[\]<>]*|[0-9]{1,2}\]?)$",
        r"^(?:self|this|cls|args|config|settings|env|os|process|req|request)\.[A-Za-z_.]+$",
        r"^(?:[A-Za-z]+[_.])*(?i:password|passwd|secret|token|api_?key|secretstr|secretstring)s?$",
    ])
});

/// The value of `name = value`, where `name` spans the name's ending and the separator.
pub(super) fn value(text: &[u8], name: Range<usize>, key: Key) -> Option<Range<usize>> {
    let start = name.end;
    let head = &text[name.clone()];
    if let Some(inner) = quoted(text, start) {
        let value = &text[inner.clone()];
        let template = value.starts_with(b"${") || value.starts_with(b"{{");
        // A parser's `unexpected token: '}'` is not a credential.
        let lexeme = key == Key::Token && value.len() < 6;
        return (!template && !lexeme).then_some(inner);
    }
    if matches!(text.get(start), Some(b'=' | b':')) {
        return None;
    }
    let tight = head.ends_with(b"=") || head.ends_with(b"D") || head.ends_with(b"d");
    if !tight && head.trim_ascii_end().ends_with(b"=") && !head.contains(&b'\t') {
        // `password= user=ana` has an empty value.
        let before = head.trim_ascii_end().split_last()?.1;
        if !before.ends_with(b" ") {
            return None;
        }
    }
    let range = bare(text, start);
    let value = &text[range.clone()];
    if value.len() > LONGEST_WORD {
        return Some(range);
    }
    if value.is_empty() || NOT_A_VALUE.is_match(value) {
        return None;
    }
    let rest = &text[range.end..];
    let wordy = value.iter().all(|&b| b.is_ascii_alphabetic() || b"_.:".contains(&b));
    let prose = rest.len() > 1 && rest[0] == b' ' && rest[1].is_ascii_alphabetic();
    let secret = match (key, tight) {
        (Key::Password, true) => true,
        (Key::Password, false) => !(wordy && (prose || value.ends_with(b":"))),
        (Key::Token, true) => value.len() >= 6 || !(wordy || value.iter().all(u8::is_ascii_digit)),
        (Key::Token, false) => value.len() >= if wordy { 24 } else { 8 },
    };
    secret.then_some(range)
}

/// The argument of `--password`, which starts at `start`.
pub(super) fn flag_value(text: &[u8], start: usize) -> Option<Range<usize>> {
    static USAGE: LazyLock<Regex> = LazyLock::new(|| {
        compile(&[r"^(?:-|[A-Z_]+$|(?:is|was|and|or|to|flag|option|argument|requires|must)$)"])
    });
    let range = quoted(text, start).unwrap_or_else(|| bare(text, start));
    let value = &text[range.clone()];
    (!NOT_A_VALUE.is_match(value) && !USAGE.is_match(value)).then_some(range)
}

/// The value of an `Authorization` or `Cookie` header.
pub(super) fn header_value(text: &[u8], name: Range<usize>) -> Option<Range<usize>> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        compile(&[
            r"(?i:digest|oauth|AWS4-[\w-]+) \w+=[^\r\n]+",
            r#"(?i:bearer|basic|token|negotiate|ntlm|api-?key|bot|ssws|key) +[^\s"'\\,;{}$<\[\]]+"#,
            r#"[\w.-]+=[^\s;"'\\]*(?:; ?[\w.-]+(?:=[^\s;"'\\]*)?)*"#,
        ])
    });
    // Go prints a header's values as a list.
    let listed =
        text[name.end..].starts_with(b"[") && !text[name.end..].starts_with(REDACTED.as_bytes());
    let start = name.end + usize::from(listed);
    let input = Input::new(text).range(start..).anchored(Anchored::Yes);
    match VALUE.search(&input) {
        Some(found) => Some(found.range()),
        None => value(text, name.start..start, Key::Token),
    }
}

/// The inside of a string literal at `start`, whose quotes may themselves be escaped.
pub(super) fn quoted(text: &[u8], start: usize) -> Option<Range<usize>> {
    let wrapper = [&b"Some("[..], b"SecretStr(", b"[", b"b", b"u"]
        .iter()
        .find(|wrapper| text[start..].starts_with(wrapper))
        .map_or(0, |wrapper| wrapper.len());
    let start = start + wrapper;
    let depth = text[start..].iter().take_while(|&&b| b == b'\\').count();
    let quote = *text.get(start + depth).filter(|b| matches!(b, b'"' | b'\''))?;
    let inner = start + depth + 1;
    for at in memchr::memchr3_iter(quote, b'\n', b'\r', &text[inner..]).map(|at| inner + at) {
        if text[at] != quote {
            return Some(inner..at);
        }
        let slashes = text[inner..at].iter().rev().take_while(|&&b| b == b'\\').count();
        if slashes % (2 * depth + 2) == depth {
            return Some(inner..at - depth);
        }
    }
    Some(inner..text.len())
}

/// An unquoted value. It may hold punctuation, so it ends only where the next field clearly starts.
fn bare(text: &[u8], start: usize) -> Range<usize> {
    static END: LazyLock<Regex> =
        LazyLock::new(|| compile(&[r#"[\s\x00\x1b]|\\*["']|\\[nr]|[&;,][\w.-]+=|%26"#]));
    let end = END.search(&Input::new(text).range(start..)).map_or(text.len(), |end| end.start());
    let closers = text[start..end].iter().rev().take_while(|b| b",;)}]".contains(b)).count();
    start..end - closers
}
