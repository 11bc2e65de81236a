//! Finds the prefix that some tool has put before every line of a program's output.
//!
//! No tool is known by name. A prefix is columns of times and tags, and it shows itself when a trace,
//! a record or a failure starts behind them. It then lasts for as long as lines have those columns.

use std::sync::LazyLock;

use regex::Regex;

use super::grammar::{self, State};
use super::header::Header;
use super::level::Level;
use super::logfmt;
use super::sign::Sign;
use super::token::{Token, is_calendar_word, is_clock, is_date};

pub(super) const LONGEST: usize = 240;
const MOST_COLUMNS: usize = 8;
const MOST_FIELDS: usize = 3;

/// mendloop's own progress quotes failures, and intake knows it by this start, which must stay.
static OWN_PROGRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\[[ 0-9]{4}\.[0-9]s\] ").expect("a valid pattern"));

#[derive(Clone, Copy, PartialEq)]
enum Column {
    /// Any text up to a tab.
    Field,
    /// A date or a time of day.
    Clock,
    /// A duration or a counter.
    Number,
    /// A name that cannot be a word of a sentence, with the kinds of its first and last byte.
    Tag(u8, u8),
    /// A name that could be one.
    Word,
}

impl Column {
    fn of(token: &str) -> Option<Self> {
        let is_mark = |byte: &&u8| b"[]()<> :".contains(byte);
        let token = token.strip_prefix('\u{feff}').unwrap_or(token);
        let whole = token.as_bytes();
        let (&first, &last) = whole.first().zip(whole.last())?;
        let start = whole.iter().take_while(is_mark).count();
        let end = whole.len() - whole[start..].iter().rev().take_while(is_mark).count();
        let inner = &whole[start..end];
        let kind = |byte: u8| if byte.is_ascii_alphanumeric() { b'a' } else { byte };
        let is_number = || {
            let number = token[start..end].trim_end_matches('s').trim_end_matches('m');
            last != b')' && number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        };
        if inner.iter().all(u8::is_ascii_alphabetic) && first != b'|' {
            let is_word = start == 0 && (end == whole.len() || last == b':');
            let column = if is_word { Self::Word } else { Self::Tag(kind(first), kind(last)) };
            (Level::from_word(inner).is_none() && (is_word || first == b'[')).then_some(column)
        } else if is_clock(inner) || is_date(inner) {
            Some(Self::Clock)
        } else if inner[0].is_ascii_digit() && is_number() {
            Some(Self::Number)
        } else {
            let is_tag = matches!(whole, [b'|' | b'[', ..] | b"-")
                || inner.iter().any(u8::is_ascii_alphanumeric);
            let name = whole.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\":"));
            (is_tag && !name.unwrap_or(whole).iter().any(|byte| b"\"'=,{".contains(byte)))
                .then(|| Self::Tag(kind(first), kind(last)))
        }
    }
}

/// How much a line's start shows that a prefix ends there.
#[derive(Clone, Copy, PartialEq)]
enum Opening {
    /// No sentence holds it.
    Certain,
    /// It, and the next, need the line above to have the same columns.
    Trace,
    Likely,
    /// It could start anywhere, so it needs the same names above.
    Possible,
}

/// The columns before each line.
#[derive(Clone)]
pub(super) struct Prefix(Vec<Column>);

/// A line without its prefix.
pub(super) struct Stripped<'a> {
    pub payload: &'a str,
    /// The columns that say whose line it is.
    pub source: String,
    pub time: Option<&'a str>,
}

impl Prefix {
    /// The prefix that `line` shows, below the line `above`. `signs` admits a console's signs.
    pub(crate) fn find(line: &str, header: &Header, above: &str, signs: bool) -> Option<Self> {
        if line.starts_with([' ', '\t']) || header.level.is_some_and(|level| !level.is_failure()) {
            return None;
        }
        let mut columns = Vec::new();
        let mut at = 0;
        while let Some(tab) = memchr::memchr(b'\t', &line.as_bytes()[at..line.len().min(LONGEST)])
            && columns.len() < MOST_FIELDS
            && tab > 0
            && !is_clock(&line.as_bytes()[at..at + tab])
            && !line[..at + tab].ends_with(' ')
        {
            columns.push(Column::Field);
            at += tab + 1;
        }
        let mut possible = None;
        // A word is a name only as the first column or the last.
        while columns.len() < MOST_COLUMNS
            && at < LONGEST
            && (columns.len() < 2 || columns.last() != Some(&Column::Word))
        {
            let (token, next) = token_at(line, at);
            let Some(column) = Column::of(token).filter(|_| next < line.len()) else { break };
            let is_past_level = header.level.is_some() && header.end <= next;
            if is_past_level || (column == Column::Word && columns.last() == Some(&Column::Word)) {
                break;
            }
            columns.push(column);
            at = next;
            let is_named =
                columns.iter().any(|column| !matches!(column, Column::Field | Column::Word));
            if token == "-" || (!is_named && !token.ends_with(':')) {
                continue;
            }
            let is_stamp = columns.iter().all(|column| *column == Column::Clock);
            let Some(opening) = opening(&line[at..], header, is_stamp, signs) else { continue };
            let prefix = Self(columns.clone());
            let before = prefix.strip(above);
            let same =
                before.as_ref().zip(prefix.strip(line)).is_some_and(|(a, b)| a.source == b.source);
            let repeats = same || (before.is_some() && column != Column::Word);
            // With no line above to compare, a word and a number are the start of a sentence.
            let is_first = above.is_empty() && is_named && columns[0] != Column::Word;
            match opening {
                // A header's own rules take a trace from behind a time.
                Opening::Certain | Opening::Trace if is_stamp => return None,
                Opening::Certain => return Some(prefix),
                _ if OWN_PROGRESS.is_match(line) => return None,
                Opening::Trace | Opening::Likely if repeats || is_first => return Some(prefix),
                Opening::Possible if same => possible = Some(prefix),
                _ => {}
            }
        }
        possible
    }

    pub(crate) fn strip<'a>(&self, line: &'a str) -> Option<Stripped<'a>> {
        let mut source = String::new();
        let mut stamp: Option<(usize, usize)> = None;
        let mut at = 0;
        if line.starts_with([' ', '\t']) {
            return None;
        }
        for &column in &self.0 {
            let (token, next) = match column {
                Column::Field => {
                    line[at..].split_once('\t').map(|(field, _)| (field, at + field.len() + 1))?
                }
                _ => token_at(line, at),
            };
            // One container's name may have a digit, and the next one's none.
            let is_name = |column| matches!(column, Column::Word | Column::Tag(b'a', b'a'));
            let fits = |found| found == column || (at > 0 && is_name(found) && is_name(column));
            if column != Column::Field && !Column::of(token).is_some_and(fits) {
                return None;
            } else if column == Column::Clock {
                stamp = Some((stamp.map_or(at, |(start, _)| start), next));
            } else if column != Column::Number {
                source.extend([token, " "]);
            }
            at = next;
        }
        let time = stamp
            .map(|(start, end)| line[start..end].trim_matches(['[', ']', ' ', '\t', '\u{feff}']));
        // A clock without a date says less than the program's own time.
        Some(Stripped { payload: &line[at..], source, time: time.filter(|time| time.len() > 15) })
    }
}

/// The next column, and where the text starts after the one space that ends it.
fn token_at(line: &str, from: usize) -> (&str, usize) {
    let bytes = line.as_bytes();
    let start = from + bytes[from..].iter().take_while(|byte| **byte == b' ').count();
    let mut end = Token::at(bytes, start).end;
    end += bytes[end..].iter().take_while(|byte| !matches!(byte, b' ' | b'\t')).count();
    (&line[start..end], line.len().min(end + 1))
}

fn opening(rest: &str, whole: &Header, is_stamp: bool, signs: bool) -> Option<Opening> {
    let (first, _) = token_at(rest, 0);
    let column = Column::of(first);
    let may_be_header = column != Some(Column::Word) || is_calendar_word(first.as_bytes());
    let header = if may_be_header || signs { Header::parse(rest) } else { Header::default() };
    // A time here is the program's own.
    let is_timed = column == Some(Column::Clock) && header.level.is_none();
    let said = if is_timed { header.split(rest).1 } else { rest };
    if grammar::crash(said).is_some() || grammar::is_traceback(said) || grammar::is_goroutine(said)
    {
        return Some(Opening::Certain);
    } else if grammar::first(said) != State::Line {
        return Some(Opening::Trace);
    }
    // `ERROR Job failed` after a time is a logger's record.
    let counts = |sign: Sign| match sign {
        Sign::Diagnostic | Sign::Report | Sign::Failed | Sign::Boundary => true,
        Sign::Verdict | Sign::Banner => {
            whole.stamp_end.is_none()
                || header.level.is_none()
                || (!is_stamp && rest.starts_with('['))
        }
        Sign::Listed | Sign::Passed => false,
    };
    // In `order 7 failed`, the number is no count.
    let leads = signs && !rest.starts_with(|c: char| c.is_ascii_digit());
    let is_record = || (may_be_header && header.level.is_some()) || has_a_level_field(rest);
    if (leads && Sign::leading(rest, &header).is_some_and(counts))
        || (whole.level.is_none() && is_record())
    {
        return Some(Opening::Likely);
    }
    (signs && Sign::anywhere(rest, &header).is_some_and(counts)).then_some(Opening::Possible)
}

fn has_a_level_field(text: &str) -> bool {
    if text.starts_with("{\"") {
        ["level", "\"severity\""].iter().any(|key| text.contains(key))
    } else {
        logfmt::starts(text) && logfmt::level(text).is_some()
    }
}
