//! Splits a line of plain text into the logger's header and the message. A level counts only where
//! a header would put it, so "0 errors" and "retrying after ERROR" have none.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::level::Level;

const LONGEST_HEADER: usize = 240;

/// Positions in the line.
#[derive(Clone, Default)]
pub(super) struct Header {
    pub level: Option<Level>,
    /// Where the date and time end, if there are any.
    pub stamp_end: Option<usize>,
    /// Where the level ends, or else the stamp.
    pub end: usize,
    /// The last name before the level.
    name: Range<usize>,
}

impl Header {
    pub fn is_present(&self) -> bool {
        self.level.is_some() || self.stamp_end.is_some()
    }

    pub fn parse(line: &str) -> Self {
        let bytes = line.as_bytes();
        if let Some(header) = glog(bytes) {
            return header;
        }
        let mut header = Self::default();
        let (mut at, mut prose, mut capitals, mut in_stamp) = (0, 0, 0, true);
        while at < bytes.len().min(LONGEST_HEADER) {
            if matches!(bytes[at], b' ' | b'\t' | b'|') {
                at += 1;
                continue;
            }
            let end = token_end(bytes, at);
            let token = &bytes[at..end];
            let stamped = header.stamp_end.is_some();
            if let Some((level, level_end)) = level_in(bytes, at..end, prose, stamped) {
                header.level = Some(level);
                header.end = level_end;
                return header;
            }
            let numeric = token.iter().any(u8::is_ascii_digit);
            if in_stamp && (is_clock(token) || is_date(token) || (stamped && is_zone(token))) {
                header.stamp_end = Some(end);
                header.end = end;
            } else if numeric || token[0] == b'[' || !token.iter().any(u8::is_ascii_alphabetic) {
                in_stamp &= !stamped;
            } else if !stamped && is_calendar_word(token) {
            } else {
                in_stamp = false;
                header.name = at..end;
                let rest = &bytes[end..];
                let set_off = rest.starts_with(b" - ") || rest.starts_with(b" |");
                if token.iter().all(u8::is_ascii_uppercase) && stamped {
                    capitals += 1;
                } else if !set_off && !token.contains(&b'.') && !rest.starts_with(b"|") {
                    prose += 1;
                }
                if prose > u8::from(stamped) || capitals > 4 {
                    break;
                }
            }
            at = end;
        }
        header
    }

    /// The date and time, as they are written.
    pub fn time<'a>(&self, line: &'a str) -> Option<&'a str> {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            let clock = r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?";
            let zone = r"(?:Z| ?[+-][0-9]{2}:?[0-9]{2}| UTC| GMT)?";
            let numeric = r"[0-9]{2,4}[-/](?:[0-9]{2}|[A-Z][a-z]{2})[-/][0-9]{2,4}[T :]";
            let asctime = format!(r"[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} +[0-9]+ {clock} [0-9]{{4}}");
            let java = format!(r"[A-Z][a-z]{{2}} [0-9]+, [0-9]{{4}} {clock} [AP]M");
            Regex::new(&format!("{numeric}{clock}{zone}|{asctime}|{java}"))
                .expect("a valid pattern")
        });
        let header = &line[..line.floor_char_boundary(self.end + 40)];
        TIME.find(header).map(|time| time.as_str())
    }

    /// The logger's name, and the message.
    pub fn split<'a>(&self, line: &'a str) -> (Option<&'a str>, &'a str) {
        let mut rest = &line[self.end..];
        if self.level.is_none() {
            return (None, rest.strip_prefix([' ', '\t']).unwrap_or(rest));
        }
        // `ERROR:name:message`, as Python prints by default.
        if let Some((name, message)) = rest.strip_prefix(':').and_then(|r| r.split_once(':'))
            && !name.contains(' ')
        {
            return (Some(name), message);
        }
        let mut logger = Some(&line[self.name.clone()]).filter(|name| is_qualified(name));
        // `[2026-01-02T03:04:05Z ERROR name] message`, as env_logger prints.
        if line.starts_with('[')
            && !line[..self.end].contains(']')
            && let Some((name, message)) = rest.split_once(']')
            && !name.trim().is_empty()
        {
            return (name.split_whitespace().next(), message.trim_start());
        }
        rest = rest.trim_start_matches(' ').strip_prefix([']', ')', '>']).unwrap_or(rest);
        let mut named = false;
        loop {
            let next = rest.trim_start_matches([' ', '\t', '|']);
            let (token, after) = next.split_at(token_end(next.as_bytes(), 0));
            let bare = token.trim_end_matches(':');
            let set_off = bare != token
                || [" - ", " : ", "  ", " | ", "\t", "|"].iter().any(|s| after.starts_with(s));
            if token.is_empty() || after.trim().is_empty() {
                break;
            } else if matches!(token, "-" | "--" | "---" | ":") {
                if named {
                    rest = after;
                    break;
                }
            } else if is_context(token, after) {
                // It is neither the logger nor the message.
            } else if !named && self.stamp_end.is_some() && is_logger(bare, set_off, after) {
                logger = Some(bare);
                named = true;
                if bare != token {
                    rest = after;
                    break;
                }
            } else {
                break;
            }
            rest = after;
        }
        let message = rest.trim_start_matches([':', '|']);
        (logger, message.strip_prefix([' ', '\t']).unwrap_or(message))
    }
}

/// A thread, a time or a process id that follows the level.
fn is_context(token: &str, after: &str) -> bool {
    (token.starts_with('[') && !token.starts_with("[Errno"))
        || is_clock(token.as_bytes())
        || is_date(token.as_bytes())
        || (token.parse::<u32>().is_ok() && after.starts_with(" ---"))
}

fn is_qualified(name: &str) -> bool {
    name.trim_end_matches('.').contains(['.', ':']) && !name.contains(['/', '=', '(', '"'])
}

fn is_logger(name: &str, set_off: bool, after: &str) -> bool {
    let thrown = name.ends_with("Exception") || name.ends_with("Error");
    let source = after.starts_with('\t') || after.starts_with(" > ");
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && !thrown
        && (source || (is_qualified(name) && (set_off || after.starts_with(" ["))))
}

/// A token ends at white space, except inside square brackets.
fn token_end(bytes: &[u8], start: usize) -> usize {
    let bracketed = bytes.get(start) == Some(&b'[');
    let mut depth = 0usize;
    let mut first_space = None;
    for (at, &byte) in bytes.iter().enumerate().skip(start).take(LONGEST_HEADER) {
        match byte {
            b'[' if bracketed => depth += 1,
            b']' if depth > 0 => {
                depth -= 1;
                if depth == 0 && bytes.get(at + 1) != Some(&b':') {
                    return at + 1;
                }
            }
            b' ' | b'\t' | b'|' if depth == 0 => return at,
            b' ' => first_space = first_space.or(Some(at)),
            _ => {}
        }
    }
    let next_space = || memchr::memchr(b' ', &bytes[start..]).map(|at| start + at);
    first_space.or_else(next_space).unwrap_or(bytes.len())
}

/// The level in a token, and where it ends.
fn level_in(line: &[u8], token: Range<usize>, prose: u8, stamped: bool) -> Option<(Level, usize)> {
    let bracketed = matches!(line[token.start], b'[' | b'<' | b'(');
    let mut at = token.start;
    while at < token.end {
        let start = at;
        at += (line[at..token.end].iter()).take_while(|b| b.is_ascii_alphabetic()).count();
        let word = &line[start..at];
        let end = at;
        at += 1;
        if word.len() < 3 {
            continue;
        }
        let Some(level) = Level::from_word(word) else {
            continue;
        };
        let before = start.checked_sub(1).map_or(b' ', |at| line[at]);
        let rest = &line[end..];
        let after = rest.first().copied().unwrap_or(b' ');
        let closed = matches!(rest.trim_ascii_start().first(), Some(b']' | b'>' | b')'));
        let placed = if word.iter().all(u8::is_ascii_uppercase) {
            let monolog = before == b'.' && after == b':';
            let delimited = b" \t|[<(:]".contains(&before) && b" \t|]>):[/,".contains(&after);
            monolog || delimited
        } else if bracketed {
            closed && b"[<(: ".contains(&before) && (before != b' ' || start > token.start + 8)
        } else {
            let column = matches!(after, b'\t' | b'|') || rest.starts_with(b" |");
            let aligned = stamped && (rest.starts_with(b"  ") || rest.starts_with(b" ["));
            start == token.start && prose == 0 && (after == b':' || column || aligned)
        };
        // These are also ordinary words, and are levels only with a colon or in brackets.
        let ambiguous = [&b"log"[..], b"fail", b"alert", b"success", b"fine"]
            .iter()
            .any(|plain| word.eq_ignore_ascii_case(plain));
        if placed && !(ambiguous && level.is_failure() && after != b':' && !closed) {
            return Some((level, end));
        }
    }
    None
}

/// `E0102 15:04:05.000000 12 file.go:3] message`, from glog and Kubernetes.
fn glog(line: &[u8]) -> Option<Header> {
    let level = match line.first()? {
        b'I' => Level::Info,
        b'W' => Level::Warning,
        b'E' => Level::Error,
        b'F' => Level::Fatal,
        _ => return None,
    };
    let dated = line.get(1..5)?.iter().all(u8::is_ascii_digit) && is_clock(line.get(5..18)?);
    let end = memchr::memchr(b']', line).filter(|_| dated)?;
    Some(Header {
        level: Some(level),
        stamp_end: Some(end + 1),
        end: end + 1,
        name: memchr::memrchr(b' ', &line[..end])? + 1..end,
    })
}

/// It holds `4:05:06`, and is not an IPv6 or a hardware address.
fn is_clock(token: &[u8]) -> bool {
    let Some(colon) = token.iter().position(|&byte| byte == b':') else {
        return false;
    };
    let digit = |at: usize| token.get(at).is_some_and(u8::is_ascii_digit);
    let minutes = colon > 0 && digit(colon - 1) && digit(colon + 1) && digit(colon + 2);
    let rest = token.get(colon + 3..).unwrap_or_default();
    let seconds = rest.starts_with(b":") && digit(colon + 4) && digit(colon + 5);
    minutes
        && !token[..colon].contains(&b'=')
        && (matches!(rest, b"AM" | b"PM")
            || (seconds
                && (token.get(colon + 6) != Some(&b':')
                    || token.len() < colon + 11
                    || token[0] == b'[')))
}

/// `2026-01-02`, `2026/01/02`, `02-Jan-2026` or `260102`.
fn is_date(token: &[u8]) -> bool {
    match token {
        [a, _, _, _, b'-' | b'/' | b'.', _, _, b'-' | b'/' | b'.', _, z]
        | [a, _, b'-' | b'/', _, _, b'-' | b'/', .., z]
        | [a, _, b'-' | b'/', _, _, _, b'-' | b'/', _, _, _, z] => {
            a.is_ascii_digit() && z.is_ascii_digit() && token.len() <= 11
        }
        _ => matches!(token.len(), 6 | 10 | 13) && token.iter().all(u8::is_ascii_digit),
    }
}

fn is_zone(token: &[u8]) -> bool {
    matches!(token, b"AM" | b"PM" | b"UTC" | b"GMT" | [b'+' | b'-', b'0' | b'1', _, _, ..])
}

fn is_calendar_word(token: &[u8]) -> bool {
    const NAMES: &[u8] = b"MonTueWedThuFriSatSunJanFebMarAprMayJunJulAugSepOctNovDec";
    let word = token.strip_suffix(b",").unwrap_or(token);
    NAMES.chunks(3).any(|name| name == word)
}
