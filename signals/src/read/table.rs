//! Reads a CSV export, whose row of headings names a column of messages.

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};
use serde_json::{Map, Value};

use super::header::Header;
use super::level::{self, Level};
use super::sign::Sign;
use super::{Position, grammar, structured};

/// A spreadsheet may put a title, or `sep=;`, above the headings.
const LINES_ABOVE: usize = 4;

/// Where a table starts, and what parts its cells.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Layout {
    start: Position,
    delimiter: u8,
}

/// A column's name as a record of JSON would have it, without a unit such as `[UTC]`.
fn field(heading: &str) -> String {
    let heading = heading.trim_matches([' ', '"', '\u{feff}']);
    let name = heading.split(['[', '(']).next().unwrap_or(heading);
    match name.trim_end().to_lowercase().as_str() {
        "message" | "@message" | "msg" | "content" | "_raw" | "textpayload" | "body" | "line" => {
            "message"
        }
        "date" | "time" | "_time" | "timestamp" | "@timestamp" | "datetime" => "timestamp",
        known @ ("status" | "level" | "severity" | "host" | "service" | "reason") => {
            return known.into();
        }
        _ => heading,
    }
    .to_owned()
}

/// Such as `jsonPayload.message` or `RenderedMessage`.
fn names_a_message(field: &str) -> bool {
    field.to_lowercase().ends_with("message") || field.ends_with(".msg")
}

/// The delimiter, if this line is a row of headings.
fn delimiter(line: &str) -> Option<u8> {
    [b',', b';', b'\t'].into_iter().find(|&delimiter| {
        let headings = Vec::from_iter(line.split(char::from(delimiter)).map(field));
        let is_name = |name: &String| {
            name.split(' ').count() <= 3 && !name.starts_with(|c: char| c.is_ascii_digit())
        };
        headings.len() > 1
            && !line.contains(['{', ':', '='])
            && headings.iter().all(is_name)
            && headings.iter().any(|name| names_a_message(name) || name == "reason")
    })
}

impl Layout {
    /// Of an input that starts with `head`, if that is a table.
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        let mut start = Position::default();
        for bytes in head.split_inclusive(|byte| *byte == b'\n').take(LINES_ABOVE + 1) {
            let line = String::from_utf8_lossy(bytes.trim_ascii());
            let header = Header::parse(&line);
            if header.level.is_some() || Sign::of(&line, &header).is_some() {
                return None;
            } else if let Some(delimiter) = delimiter(&line) {
                // A sentence with a comma can look like headings, but has no such rows below it.
                let rows = &head[start.offset as usize..];
                let mut table = ReaderBuilder::new().delimiter(delimiter).from_reader(rows);
                let is_table = table.byte_records().next().is_none_or(|row| row.is_ok());
                return (is_table || start.lines == 0).then_some(Self { start, delimiter });
            } else if grammar::crash(&line).is_some()
                || grammar::first(&line) != grammar::State::Line
            {
                return None;
            }
            start = Position { offset: start.offset + bytes.len() as u64, lines: start.lines + 1 };
        }
        None
    }
}

/// Finds a row's message and level, where no column has the usual name.
fn complete(row: &mut Map<String, Value>) {
    if row.contains_key("reason") {
        return;
    }
    if !row.contains_key("message")
        && let Some(name) = row.keys().find(|name| names_a_message(name)).cloned()
        && let Some(message) = row.shift_remove(&name)
    {
        row.insert("message".into(), message);
    }
    if !row.keys().any(|name| level::is_key(name)) && structured::status(row).is_none() {
        let cells = row.iter().filter(|(name, _)| *name != "message");
        let level = cells.filter_map(|(_, cell)| Level::from_word(cell.as_str()?.as_bytes())).max();
        row.extend(level.map(|level| ("level".into(), level.name().into())));
    }
}

/// Gives each row as an object of JSON, and returns the number of lines.
pub(super) fn read(
    mut input: impl Read,
    Layout { start, delimiter }: Layout,
    mut each: impl FnMut(&str, Position),
) -> io::Result<u64> {
    io::copy(&mut input.by_ref().take(start.offset), &mut io::sink())?;
    let mut table = ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(input);
    let names = table.byte_headers()?.iter().map(|name| field(&String::from_utf8_lossy(name)));
    let names = Vec::from_iter(names);
    let mut row = ByteRecord::new();
    let mut lines = start.lines + 1;
    while table.read_byte_record(&mut row)? {
        let cells = row.iter().map(|cell| Value::from(String::from_utf8_lossy(cell)));
        let filled = names.iter().cloned().zip(cells).filter(|(_, cell)| cell != "");
        let mut fields = Map::from_iter(filled);
        complete(&mut fields);
        let offset = start.offset + row.position().map_or(0, csv::Position::byte);
        each(&Value::Object(fields).to_string(), Position { offset, lines });
        lines += 1 + memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
    }
    Ok(lines)
}
