//! Reads the next part of one log, and moves its cursor past the records that have ended.
//!
//! Nothing is carried from one read to the next: a record that may still grow is read again.

use std::io;
use std::time::Duration;

use mendloop_signals::{Event, Failure, Options, Position, Problem, ProblemKind, Reader};

use super::cursor::Cursor;
use super::log_file::{Found, LogFile, Text};

/// Over the longest line and the longest record, and so bounds a batch.
const PART_BYTES: usize = 2 << 20;
/// How much longer a log must be quiet if it stops inside an indented block, such as a trace.
const IN_A_TRACE: u32 = 5;
/// How long a rotated log must be quiet before a last line without a line end is taken as whole.
const ABANDONED: Duration = Duration::from_secs(60);

/// When a last record is taken to have ended.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// The log has been quiet for this long.
    pub(super) quiet: Duration,
    /// It has been waited for long enough, because another stream keeps the file busy.
    pub(super) is_over: bool,
}

#[derive(Default)]
pub(super) struct Part {
    pub(super) failures: Vec<Failure>,
    pub(super) problems: Vec<Problem>,
    /// There is more to read at once.
    pub(super) more: bool,
    /// A record was left, in case it grows.
    pub(super) holds: bool,
}

pub(super) fn read(
    text: &mut Text,
    file: &LogFile,
    cursor: &mut Cursor,
    options: &Options,
    patience: Patience,
) -> io::Result<Part> {
    let (edge, before) = (cursor.edge(), cursor.position);
    let bytes = text.part(cursor.overlap_start(), edge + PART_BYTES)?;
    if !cursor.fits(&bytes) {
        // It was truncated just now. The next look finds where its text went.
        return Ok(Part::default());
    }
    let (new, mut part) = (&bytes[edge..], Part::default());
    part.more = new.len() == PART_BYTES;
    let (start, mid_line) = first_record(new, before, cursor.mid_line);
    let new = &new[(start.offset - before.offset) as usize..];

    let (mut reader, mut events) = (Reader::resume(options.clone(), start), Vec::new());
    reader.push(new, |event| events.push(event));
    let ended = reader.complete();
    let has_grown = !file.gzip && start.offset + new.len() as u64 != file.len;
    let quiet = file.modified.elapsed().ok().filter(|_| !has_grown).unwrap_or_default();
    let needed = patience.quiet * if stops_in_a_trace(new) { IN_A_TRACE } else { 1 };
    let is_stuck = part.more && ended == before;
    let is_settled = !part.more && (file.gzip || patience.is_over || quiet >= needed);
    let mut flushed = Vec::new();
    reader.flush(|event| flushed.push(event));
    let mut end = ended;
    if is_stuck || is_settled {
        end = reader.complete();
        events.append(&mut flushed);
    } else {
        part.holds = reader.complete() != ended;
    }

    let last = Position { offset: start.offset + new.len() as u64, lines: end.lines + 1 };
    let is_final = file.gzip || (file.found != Found::Named && quiet >= ABANDONED);
    cursor.mid_line = mid_line;
    if is_stuck && end == before {
        events.push(Event::Problem(Problem { line: last.lines, kind: ProblemKind::LineRefused }));
        (end, cursor.mid_line) = (last, true);
    } else if is_settled && is_final && end.offset < last.offset {
        // Read as one with the lines before it, since it may be the end of their record.
        events.clear();
        let mut whole = Reader::resume(options.clone(), start);
        whole.push(new, |event| events.push(event));
        whole.finish(|event| events.push(event));
        end = last;
    }
    cursor.advance(&bytes, end);
    let is_done = !part.more && end.offset == last.offset && (file.gzip || end.offset == file.len);
    cursor.done = is_done.then(|| file.stamp());

    // Where streams interleave, a later record can end first. It will be read again.
    for event in events {
        match event {
            Event::Failure(failure) if failure.line <= end.lines => part.failures.push(*failure),
            Event::Problem(problem) if problem.line <= end.lines => part.problems.push(problem),
            _ => {}
        }
    }
    Ok(part)
}

/// Where reading starts, and whether that is still inside a line that is being skipped.
fn first_record(new: &[u8], at: Position, mid_line: bool) -> (Position, bool) {
    let past = |bytes: usize| Position { offset: at.offset + bytes as u64, ..at };
    match mid_line.then(|| new.iter().position(|byte| *byte == b'\n')) {
        Some(Some(line_end)) => (past(line_end + 1), false),
        Some(None) => (past(new.len()), true),
        // A writer that does not append leaves a hole after its file is truncated.
        None => (past(new.iter().take_while(|byte| **byte == 0).count()), false),
    }
}

fn stops_in_a_trace(text: &[u8]) -> bool {
    let mut last_two = text.rsplit(|byte| *byte == b'\n').take(2);
    last_two.any(|line| line.starts_with(b" ") || line.starts_with(b"\t"))
}
