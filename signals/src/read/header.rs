//! Splits a line of plain text into the logger's header and the message. A level counts only where
//! a header would put it, so "0 errors" and "retrying after ERROR" have none.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::level::Level;
use super::token::{
    DIGIT, DOT, LOWER, Token, is_calendar_word, is_clock, is_date, is_numeric_stamp, is_zone,
};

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
    pub(crate) fn is_present(&self) -> bool {
        self.level.is_some() || self.stamp_end.is_some()
    }

    pub(crate) fn parse(line: &str) -> Self {
        let bytes = line.as_bytes();
        if let Some(header) = glog(bytes).or_else(|| tornado(bytes)) {
            return header;
        }
        let mut header = Self::default();
        let mut at = 0;
        let mut prose = 0;
        let mut capitals = 0;
        let mut in_stamp = true;
        let mut named_first = false;
        while at < bytes.len().min(LONGEST_HEADER) {
            if matches!(bytes[at], b' ' | b'\t' | b'|') {
                at += 1;
                continue;
            }
            let Token { end, shape, letters } = Token::at(bytes, at);
            let token = &bytes[at..end];
            let rest = &bytes[end..];
            let stamped = header.stamp_end.is_some();
            let level = match token {
                [letter] | [letter, b'!'] if stamped && prose + capitals == 0 => {
                    Level::from_letter(*letter).map(|level| (level, end))
                }
                _ if letters >= 3 => level_in(bytes, at..end, prose, stamped),
                _ => None,
            };
            if let Some((level, end)) = level {
                return Self { level: Some(level), end, ..header };
            }
            let numeric = shape & DIGIT != 0;
            let dated =
                || is_clock(token) || is_date(token) || is_numeric_stamp(token, rest, stamped);
            if in_stamp && ((numeric && dated()) || (stamped && is_zone(token))) {
                header.stamp_end = Some(end);
                header.end = end;
            } else if numeric || token[0] == b'[' || letters == 0 {
                in_stamp &= !stamped;
            } else if !stamped && is_calendar_word(token) {
                // The stamp goes on.
            } else if !stamped && !named_first && starts_with_stamp(rest) {
                named_first = true;
                header.name = at..end;
            } else {
                in_stamp = false;
                header.name = at..end;
                let set_off = [&b" - "[..], b" |", b"|"].iter().any(|mark| rest.starts_with(mark));
                if stamped && shape & LOWER == 0 && token[end - at - 1] != b':' {
                    capitals += 1;
                } else if !set_off && shape & DOT == 0 {
                    prose += 1;
                }
                if prose > u8::from(stamped) || capitals > 4 {
                    break;
                }
            }
            at = end;
        }
        // Without a level, `Started 10:00:00` is a sentence.
        if named_first { Self::default() } else { header }
    }

    /// The date and time, as they are written.
    pub(crate) fn time<'a>(&self, line: &'a str) -> Option<&'a str> {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            let clock = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?";
            let zone = r"(?:Z| ?[+-][0-9]{2}:?[0-9]{2}| UTC| GMT)?";
            let numeric =
                r"[0-9]{1,4}(?:[-/.][0-9]{1,2}[-/.]|[-/ ][A-Z][a-z]{2}[-/ ])[0-9]{1,4}(?:[T :]|, )";
            let half = r"[ \x{202f}][AP]M";
            let asctime = format!(r"[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} +[0-9]+ {clock} [0-9]{{4}}");
            let java = format!(r"[A-Z][a-z]{{2,8}} [0-9]+, [0-9]{{4}} {clock}(?:{half})?");
            let yearless =
                format!(r"(?:[A-Z][a-z]{{2}} +[0-9]{{1,2}}|[01][0-9]-?[0-3][0-9]) {clock}");
            Regex::new(&format!("{numeric}{clock}(?:{half}|{zone})|{asctime}|{java}|{yearless}"))
                .expect("a valid pattern")
        });
        let header = &line[..line.floor_char_boundary(self.end + 40)];
        TIME.find(header).map(|time| time.as_str())
    }

    /// The logger's name, and the message.
    pub(crate) fn split<'a>(&self, line: &'a str) -> (Option<&'a str>, &'a str) {
        let mut rest = &line[self.end..];
        if !self.is_present() {
            return (None, line);
        } else if self.level.is_none() {
            return (None, rest.strip_prefix([' ', '\t']).unwrap_or(rest));
        }
        // `ERROR:name:message`, as Python prints by default.
        if let Some((name, message)) = rest.strip_prefix(':').and_then(|r| r.split_once(':'))
            && !name.contains(' ')
        {
            return (Some(name), message);
        }
        // `ERROR -- name: message`, as Ruby prints.
        if let Some((name, message)) = rest.strip_prefix(" -- ").and_then(|r| r.split_once(':'))
            && !name.contains(' ')
        {
            let name = Some(name).filter(|name| !name.is_empty());
            return (name, message.strip_prefix(' ').unwrap_or(message));
        }
        // `ERROR (name/123 on host): message`, as pino-pretty prints.
        if let Some((who, message)) = rest.strip_prefix(" (").and_then(|r| r.split_once(')'))
            && let Some(message) = message.strip_prefix(':')
            && who.contains(|c: char| c.is_ascii_digit())
        {
            return (None, message.trim_start());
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
            let (token, after) = next.split_at(Token::at(next.as_bytes(), 0).end);
            let bare = token.trim_end_matches(':');
            let set_off = bare != token
                || [" - ", " : ", "  ", " | ", "\t", "|"].iter().any(|s| after.starts_with(s));
            if token.is_empty() || after.trim().is_empty() {
                break;
            } else if matches!(token, "-" | "--" | "---" | ":" | ">") {
                if named {
                    rest = after;
                    break;
                }
            } else if is_context(token, after) {
                // It is neither the logger nor the message.
            } else if let Some(after_spans) = after_spans(token, next) {
                rest = after_spans;
                continue;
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
        let message = rest.trim_start_matches([':', '|', ';', ',']);
        (logger, message.strip_prefix([' ', '\t']).unwrap_or(message))
    }
}

/// A thread, a time or a process id that follows the level.
fn is_context(token: &str, after: &str) -> bool {
    (token.starts_with('[') && !token.starts_with("[Errno"))
        || is_clock(token.as_bytes())
        || is_date(token.as_bytes())
        || (token.parse::<u32>().is_ok() && after.starts_with(" ---"))
        || token.starts_with("ThreadId(")
        || is_nginx_worker(token)
}

/// `12#12:`, and the connection's `*7`.
fn is_nginx_worker(token: &str) -> bool {
    let number =
        token.strip_prefix('*').or_else(|| Some(token.strip_suffix(':')?.split_once('#')?.1));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

/// What follows `request{id=7}:query{n=1}:`, the spans that Rust's tracing prints.
fn after_spans<'a>(token: &str, text: &'a str) -> Option<&'a str> {
    let (name, fields) = token.split_once('{')?;
    let named = name.starts_with(char::is_lowercase) && fields.contains('=');
    named.then(|| Some(&text[text.find("}: ")? + 2..]))?
}

fn is_qualified(name: &str) -> bool {
    name.trim_end_matches('.').contains(['.', ':']) && !name.contains(['/', '=', '(', '"'])
}

fn is_logger(name: &str, set_off: bool, after: &str) -> bool {
    let thrown = name.ends_with("Exception") || name.ends_with("Error");
    let source = after.starts_with('\t') || after.starts_with(" > ");
    let named = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    !thrown && (source || (named && is_qualified(name) && (set_off || after.starts_with(" ["))))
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
            let in_row =
                before == after && b";,".contains(&after) && is_clock(&line[token.clone()]);
            monolog || delimited || in_row
        } else if bracketed {
            closed && b"[<(: ".contains(&before) && (before != b' ' || start > token.start + 8)
        } else {
            let column = matches!(after, b'\t' | b'|') || rest.starts_with(b" |");
            let aligned = stamped && (rest.starts_with(b"  ") || rest.starts_with(b" ["));
            // `panic:` starts Go's crash.
            let labels = after == b':' && word != b"panic";
            start == token.start && prose == 0 && (labels || column || aligned)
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
    let level = Level::from_letter(*line.first()?)?;
    let dated = line.get(1..5)?.iter().all(u8::is_ascii_digit) && is_clock(line.get(5..18)?);
    let end = memchr::memchr(b']', line).filter(|_| dated)?;
    Some(Header {
        level: Some(level),
        stamp_end: Some(end + 1),
        end: end + 1,
        name: memchr::memrchr(b' ', &line[..end])? + 1..end,
    })
}

/// `[E 260102 15:04:05 module:3] message`, from Tornado and Jupyter.
fn tornado(line: &[u8]) -> Option<Header> {
    let [b'[', letter, b' ', b'0'..=b'9', ..] = line else {
        return None;
    };
    let end = memchr::memchr(b']', line).filter(|&end| is_clock(&line[..end]))?;
    Some(Header {
        level: Some(Level::from_letter(*letter)?),
        stamp_end: Some(end + 1),
        end: end + 1,
        name: memchr::memrchr(b' ', &line[..end])? + 1..end,
    })
}

fn starts_with_stamp(rest: &[u8]) -> bool {
    matches!(rest, [b' ', b'[' | b'0'..=b'9', ..]) && {
        let token = &rest[1..Token::at(rest, 1).end];
        is_clock(token)
            || is_date(token)
            || (token.len() >= 10 && is_numeric_stamp(token, b"", false))
    }
}
