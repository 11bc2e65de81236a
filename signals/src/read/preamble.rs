//! Finds the message in a line that has no level, and so no sure end to its header.

use super::token::{Token, is_clock};

/// A header's time is among so many columns.
const COLUMNS: usize = 8;

/// `line` without the columns up to its time, and without the name of the program that wrote it.
/// `stamp_end` is where a time ends that the line starts with.
pub(super) fn message(line: &str, stamp_end: Option<usize>) -> &str {
    let end = last_time(line).max(stamp_end);
    let rest = line[end.unwrap_or_default()..].trim_start();
    let message = match end {
        Some(_) => after_syslog_tag(rest).or_else(|| after_program(rest)).unwrap_or(rest),
        None => rest,
    };
    Some(after_qualified_name(message).unwrap_or(message))
        .filter(|it| !it.is_empty())
        .unwrap_or(line)
}

/// Where the last time ends, in a line that starts with a number or a mark and is no sentence.
fn last_time(line: &str) -> Option<usize> {
    let bytes = line.as_bytes();
    let first = &bytes[..Token::at(bytes, 0).end];
    if first != b"-" && !first.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let mut end = 0;
    let mut last = None;
    for column in line.split(' ').take(COLUMNS) {
        end += column.len();
        let is_epoch =
            column.len() == 10 && column.starts_with('1') && column.parse::<u32>().is_ok();
        if is_epoch || is_clock(column.as_bytes()) {
            last = Some(end);
        }
        end += 1;
    }
    last
}

/// `host program[7]: message`, perhaps with the process that it speaks for in brackets.
fn after_syslog_tag(text: &str) -> Option<&str> {
    let (tag, message) = text.split_once(": ")?;
    let tag = tag.rsplit_once(" (").filter(|_| tag.ends_with(')')).map_or(tag, |(tag, _)| tag);
    (tag.ends_with(']') && !tag.contains(" [") && tag.split(' ').count() <= 2).then_some(message)
}

/// `program.exe - message`, perhaps with a note on the process.
fn after_program(text: &str) -> Option<&str> {
    let (source, message) = text.split_once(" - ")?;
    let (name, note) = source.split_once(' ').unwrap_or((source, ""));
    (name.trim_matches('.').contains('.') && !note.contains(char::is_alphabetic)).then_some(message)
}

/// `org.shop.worker: message`
fn after_qualified_name(text: &str) -> Option<&str> {
    let name =
        text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'.').count();
    let (name, rest) = text.split_at(name);
    let is_logger = name.starts_with(char::is_lowercase)
        && !name.ends_with("Exception")
        && !name.ends_with("Error");
    rest.strip_prefix(": ").filter(|_| is_logger && name.matches('.').count() > 1)
}
