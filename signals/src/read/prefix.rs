//! Finds the prefix that some tool has put before every line of a program's output.
//!
//! No tool is known by name. A prefix is columns of times and tags, and it shows itself when a trace,
//! a record or a failure starts behind them. It then lasts for as long as lines have those columns.

use super::grammar::{self, State};
use super::header::Header;
use super::level::Level;
use super::logfmt;
use super::sign::Sign;
use super::token::{Token, is_calendar_word, is_clock, is_date};

pub(super) const LONGEST: usize = 240;
const MOST_COLUMNS: usize = 8;
const MOST_FIELDS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    /// Any text up to a tab.
    Field,
    /// A time, a duration or a counter, which changes from line to line.
    Time,
    /// A name that cannot be a word of a sentence, with the kinds of its first and last byte.
    Tag(u8, u8),
    /// A name that could be one.
    Word,
}

impl Column {
    fn of(token: &str) -> Option<Self> {
        let inner = token.trim_matches(['[', ']', '(', ')', '<', '>', ' ', ':', '\u{feff}']);
        let bytes = inner.as_bytes();
        let number = inner.trim_end_matches('s').trim_end_matches('m');
        let is_number = number.starts_with(|c: char| c.is_ascii_digit()) && number.parse::<f64>().is_ok();
        let is_named = |byte: &u8| byte.is_ascii_alphanumeric();
        let kind = |byte: u8| if is_named(&byte) { b'a' } else { byte };
        if token.is_empty() || Level::from_word(bytes).is_some() {
            None
        } else if is_clock(bytes) || is_date(bytes) || (is_number && !token.ends_with(')')) {
            Some(Self::Time)
        } else if token.trim_end_matches(':').bytes().all(|byte| byte.is_ascii_alphabetic()) {
            Some(Self::Word)
        } else {
            let is_tag = token == "|" || token.starts_with('[') || bytes.iter().any(is_named);
            let ends = token.as_bytes();
            (is_tag && !token.contains(['"', '\'', '=', ',', '{']))
                .then(|| Self::Tag(kind(ends[0]), kind(ends[ends.len() - 1])))
        }
    }
}

/// How much a line's start shows that a prefix ends there.
#[derive(Clone, Copy, PartialEq)]
enum Opening {
    /// No sentence holds it.
    Certain,
    /// It needs the line above to have the same columns.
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
        while columns.len() < MOST_COLUMNS && at < LONGEST {
            let (token, next) = token_at(line, at);
            let Some(column) = Column::of(token).filter(|_| next < line.len()) else { break };
            if column == Column::Word && columns.last() == Some(&Column::Word) {
                break;
            }
            columns.push(column);
            at = next;
            let is_named = columns.iter().any(|column| matches!(column, Column::Time | Column::Tag(..)));
            if !is_named && !token.ends_with(':') {
                continue;
            }
            // A header's own rules take a trace from behind a time.
            let is_stamp = header.stamp_end.is_some_and(|end| end + 1 >= at);
            let Some(opening) = opening(&line[at..], header, is_stamp, signs) else { continue };
            let prefix = Self(columns.clone());
            let before = prefix.strip(above);
            let same = before.as_ref().zip(prefix.strip(line)).is_some_and(|(a, b)| a.source == b.source);
            let repeats = same || (before.is_some() && column != Column::Word);
            match opening {
                Opening::Certain => return Some(prefix),
                Opening::Likely if repeats || (above.is_empty() && is_named) => return Some(prefix),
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
                Column::Field => line[at..].split_once('\t').map(|(field, _)| (field, at + field.len() + 1))?,
                _ => token_at(line, at),
            };
            // One container's name may have a digit, and the next one's none.
            let is_name = |column| matches!(column, Column::Word | Column::Tag(b'a', b'a'));
            let fits = |found| found == column || (at > 0 && is_name(found) && is_name(column));
            if column != Column::Field && !Column::of(token).is_some_and(fits) {
                return None;
            } else if column != Column::Time {
                source.extend([token, " "]);
            } else if is_clock(token.as_bytes()) || is_date(token.as_bytes()) {
                stamp = Some((stamp.map_or(at, |(start, _)| start), next));
            }
            at = next;
        }
        let time = stamp.map(|(start, end)| line[start..end].trim_matches(['[', ']', ' ', '\t', '\u{feff}']));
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
    if grammar::crash(rest).is_some() || grammar::is_traceback(rest) {
        return (!is_stamp).then_some(Opening::Certain);
    } else if grammar::first(rest) != State::Line {
        return (!is_stamp).then_some(Opening::Likely);
    }
    let header = Header::parse(rest);
    // `ERROR Job failed` after a time is a logger's record.
    let counts = |sign: Sign| match sign {
        Sign::Diagnostic | Sign::Report => true,
        Sign::Verdict | Sign::Banner | Sign::Failed => whole.stamp_end.is_none() || whole.level.is_none() || header.level.is_none(),
        _ => false,
    };
    if signs && Sign::leading(rest, &header).is_some_and(counts) {
        return Some(Opening::Likely);
    } else if whole.level.is_none() && starts_a_record(rest, &header) {
        return Some(Opening::Likely);
    }
    (signs && Sign::anywhere(rest, &header).is_some_and(counts)).then_some(Opening::Possible)
}

fn starts_a_record(text: &str, header: &Header) -> bool {
    let (first, _) = token_at(text, 0);
    if text.starts_with("{\"") {
        ["level", "\"severity\""].iter().any(|key| text.contains(key))
    } else if logfmt::starts(text) {
        logfmt::level(text).is_some()
    } else {
        header.level.is_some()
            && (Column::of(first) != Some(Column::Word) || is_calendar_word(first.as_bytes()))
    }
}
