//! Reads a CSV export, whose first row names a column of messages.

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};
use serde_json::{Map, Value};

use super::Position;

/// A column's name as a record of JSON would have it.
fn field(heading: &str) -> String {
    let heading = heading.trim_matches([' ', '"', '\u{feff}']);
    match heading.to_lowercase().as_str() {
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

/// The delimiter, if this line is a row of headings.
pub(super) fn delimiter(line: &str) -> Option<u8> {
    [b',', b';', b'\t'].into_iter().find(|&delimiter| {
        let headings = Vec::from_iter(line.split(char::from(delimiter)).map(field));
        let is_name = |name: &String| {
            name.split(' ').count() <= 3 && !name.starts_with(|c: char| c.is_ascii_digit())
        };
        headings.len() > 1
            && !line.contains(['{', ':', '='])
            && headings.iter().all(is_name)
            && headings.iter().any(|name| name == "message" || name == "reason")
    })
}

/// Gives each row as an object of JSON, and returns the number of lines.
pub(super) fn read(
    input: impl Read,
    delimiter: u8,
    mut each: impl FnMut(&str, Position),
) -> io::Result<u64> {
    let mut table = ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(input);
    let names = table.byte_headers()?.iter().map(|name| field(&String::from_utf8_lossy(name)));
    let names = Vec::from_iter(names);
    let mut row = ByteRecord::new();
    let mut lines = 1;
    while table.read_byte_record(&mut row)? {
        let cells = row.iter().map(|cell| Value::from(String::from_utf8_lossy(cell)));
        let filled = names.iter().cloned().zip(cells).filter(|(_, cell)| cell != "");
        let offset = row.position().map_or(0, csv::Position::byte);
        each(&Value::Object(Map::from_iter(filled)).to_string(), Position { offset, lines });
        lines += 1 + memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
    }
    Ok(lines)
}
