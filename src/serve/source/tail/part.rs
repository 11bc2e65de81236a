//! Reads the next part of one log, and moves its cursor past the records that have ended.
//!
//! Only the cursor is carried from one read to the next: a record that may still grow is read again.
//! Where streams interleave, so is one that ends after it, so that its last lines are no new record.

use std::io;
use std::time::Duration;

use mendloop_signals::{Event, Failure, Options, Position, Problem, ProblemKind, Reader};

use super::cursor::Cursor;
use super::log_file::{Found, LogFile, Text};

/// Over the longest line and the longest record, and so bounds a batch.
const PART_BYTES: usize = 2 << 20;
/// How far back a read may start, to see the beginning of a record that another interrupts.
const CONTEXT_BYTES: u64 = 1 << 20;
/// How much longer a log must be quiet if it stops inside an indented block, such as a trace.
const IN_A_TRACE: u32 = 5;
/// How long a rotated log must be quiet before a last line without a line end is taken as whole.
const ABANDONED: Duration = Duration::from_secs(60);

/// When a last record is taken to have ended.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// The log has been quiet for this long.
    pub quiet: Duration,
    /// It has been waited for long enough, because another stream keeps the file busy.
    pub is_over: bool,
}

#[derive(Default)]
pub(super) struct Part {
    pub failures: Vec<Failure>,
    pub problems: Vec<Problem>,
    /// There is more to read at once.
    pub more: bool,
    /// A record was left, in case it grows.
    pub holds: bool,
}

pub(super) fn read(
    text: &mut Text,
    file: &LogFile,
    cursor: &mut Cursor,
    options: &Options,
    patience: Patience,
) -> io::Result<Part> {
    let before = cursor.position;
    let checked = cursor.overlap_start();
    let from = cursor.context.map_or(checked, |context| context.offset.min(checked));
    let bytes = text.part(from, (before.offset - from) as usize + PART_BYTES)?;
    let since = |offset: u64| bytes.get((offset - from) as usize..).unwrap_or_default();
    if !cursor.fits(since(checked)) {
        // It was truncated just now. The next look finds where its text went.
        return Ok(Part::default());
    }
    let mut part = Part { more: since(before.offset).len() == PART_BYTES, ..Part::default() };
    let (start, mid_line) = first_record(since(before.offset), before, cursor.mid_line);
    let resume = cursor.context.filter(|_| start == before).unwrap_or(start);
    let Pass { mut reader, mut events, open } = Pass::over(since(resume.offset), resume, options);
    let past_start = |at: Position| if at.offset < start.offset { start } else { at };
    let ended = past_start(reader.complete());
    let last = from + bytes.len() as u64;

    let has_grown = !file.gzip && last != file.len;
    let quiet = file.modified.elapsed().ok().filter(|_| !has_grown).unwrap_or_default();
    let needed =
        patience.quiet * if stops_in_a_trace(since(start.offset)) { IN_A_TRACE } else { 1 };
    let is_settled = !part.more && (file.gzip || patience.is_over || quiet >= needed);
    let is_final = file.gzip || (file.found != Found::Named && quiet >= ABANDONED);
    let is_stuck = part.more && ended == before;

    cursor.mid_line = mid_line;
    cursor.context = None;
    let mut end = ended;
    if is_settled && is_final {
        let lines = resume.lines + reader.finish(|event| events.push(event)).lines;
        end = Position { offset: last, lines };
    } else if is_settled || is_stuck {
        reader.flush(|event| events.push(event));
        end = past_start(reader.complete());
    } else {
        reader.flush(drop);
        part.holds = past_start(reader.complete()) != ended;
        let context =
            open.into_iter().find(|(read, _)| *read == ended.offset).map(|(_, open)| open);
        cursor.context = context.filter(|context| ended.offset - context.offset <= CONTEXT_BYTES);
    }
    if is_stuck && end == before {
        end = Position { offset: last, lines: end.lines + 1 };
        cursor.mid_line = true;
        events.push(Event::Problem(Problem::new(end.lines, ProblemKind::LineRefused)));
    }
    cursor.advance(since(checked), end);
    cursor.done = (!part.more && end.offset == last && !has_grown).then(|| file.stamp());

    // Earlier records are stored already. Later ones, of another stream, will be read again.
    let own = start.lines + 1..=end.lines;
    for event in events {
        match event {
            Event::Failure(failure) if own.contains(&failure.line) => part.failures.push(*failure),
            Event::Problem(problem) if own.contains(&problem.line) => part.problems.push(problem),
            _ => {}
        }
    }
    Ok(part)
}

/// A reader that has been given some text.
struct Pass {
    reader: Reader,
    events: Vec<Event>,
    /// After each line: its end, and the start of the first record that was then open.
    open: Vec<(u64, Position)>,
}

impl Pass {
    fn over(text: &[u8], from: Position, options: &Options) -> Self {
        let mut reader = Reader::resume(options.clone(), from);
        let mut events = Vec::new();
        let mut open = Vec::new();
        let mut read = from.offset;
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            reader.push(line, |event| events.push(event));
            read += line.len() as u64;
            open.push((read, reader.complete()));
        }
        Self { reader, events, open }
    }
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

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;

    /// Docker's log of a program whose tracebacks on stderr are interrupted by lines on stdout.
    fn interleaved(random: &mut fastrand::Rng) -> String {
        let line = |stream: &str, text: &str| {
            format!(
                "{}\n",
                json!({"log": format!("{text}\n"), "stream": stream, "time": "2026-03-01T10:00:00Z"})
            )
        };
        let mut log = String::new();
        for number in 0..30 {
            let frame = format!("  File \"/srv/a.py\", line 2, in f{number}");
            let cause = format!("KeyError: {number}");
            for text in ["Traceback (most recent call last):", &frame, "    return x[y]", &cause] {
                log += &line("stderr", text);
                log.extend(
                    (random.usize(..3) == 0)
                        .then(|| line("stdout", ["INFO ok", "ERROR no route"][random.usize(..2)])),
                );
            }
        }
        log
    }

    #[test]
    fn a_log_that_arrives_in_any_pieces_gives_the_failures_of_the_whole() {
        let options = Options::default();
        for seed in 0..10 {
            let mut random = fastrand::Rng::with_seed(seed);
            let log = interleaved(&mut random);
            let mut expected = Vec::new();
            mendloop_signals::read(log.as_bytes(), &options, |event| {
                if let Event::Failure(failure) = event {
                    expected.push(*failure);
                }
            })
            .unwrap();

            let mut written = tempfile::NamedTempFile::new().unwrap();
            let look = |path: &std::path::Path| LogFile::look(path, Found::Named).unwrap().unwrap();
            let mut cursor = Cursor::at_start(&look(written.path()));
            let mut rest = log.as_bytes();
            let mut found = Vec::new();
            while !rest.is_empty() {
                written
                    .write_all(rest.split_off(..random.usize(1..=rest.len().min(500))).unwrap())
                    .unwrap();
                let file = look(written.path());
                let patience =
                    Patience { quiet: Duration::from_secs(3600), is_over: rest.is_empty() };
                let mut text = file.open().unwrap().unwrap();
                found.extend(
                    read(&mut text, &file, &mut cursor, &options, patience).unwrap().failures,
                );
            }
            [&mut found, &mut expected]
                .into_iter()
                .for_each(|all| all.sort_by_key(|failure| failure.line));
            assert_eq!(found, expected, "seed {seed}");
        }
    }
}
