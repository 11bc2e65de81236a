//! Reads logs: bytes to lines, lines to records, records to failures. How the bytes are split into
//! pieces never changes the result.

mod console;
mod dates;
mod diagnostic;
mod document;
mod envelope;
mod error_fields;
mod export;
mod former;
mod glance;
mod grammar;
mod header;
mod junit;
mod level;
mod logfmt;
mod output;
mod packing;
mod preamble;
mod prefix;
mod problem;
mod record;
mod router;
mod sign;
mod stream;
mod structured;
mod table;
mod test_report;
mod token;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use crate::colours::{clean, plain};
use crate::limits::MAX_LINE;
use crate::{Failure, Options};
use document::{Document, Format};
pub use former::read_again;
use level::Level;
use output::Output;
pub use packing::{is_gzip, unpacked};
pub use problem::{Problem, ProblemKind};
use router::Router;

/// What reading yields.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Failure(Box<Failure>),
    Problem(Problem),
}

/// How much has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    pub lines: u64,
    pub failures: u64,
    /// Failures that an ignore rule dropped. They are not in `failures`.
    pub ignored: u64,
    pub problems: u64,
    /// Above 0 if any record was known as one: by a level, a time, a trace or a test's result.
    pub understood: u64,
}

impl Totals {
    /// Whether there was something to read, and none of it was known. It may then hold any failure.
    pub fn is_not_understood(&self) -> bool {
        self.lines > 0 && self.understood == 0
    }
}

/// A place between two lines: the bytes and the lines before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    pub lines: u64,
}

/// A decoded line, with what its envelope said of it.
struct Line<'a> {
    text: &'a str,
    start: Position,
    time: Option<&'a str>,
    level: Option<Level>,
    /// It is from a service's export, in which a bare message is no signal of ours.
    exported: bool,
}

impl<'a> Line<'a> {
    fn new(text: &'a str, start: Position) -> Self {
        Self { text, start, time: None, level: None, exported: false }
    }
}

/// Reads UTF-8 that arrives in pieces, in bounded memory.
pub struct Reader {
    router: Router,
    /// The start of the unfinished line, and its first `MAX_LINE` bytes.
    position: Position,
    unfinished: Vec<u8>,
    unfinished_len: u64,
    /// Whether the input is known to be lines, and no document.
    is_lines: bool,
}

impl Reader {
    /// A reader at the start of an input.
    pub fn new(options: Options) -> Self {
        Self::resume(options, Position::default())
    }

    /// A reader for the bytes from `position` on, which [`Reader::complete`] gave.
    pub fn resume(options: Options, position: Position) -> Self {
        Self {
            router: Router::new(Output::new(options)),
            position,
            unfinished: Vec::new(),
            unfinished_len: 0,
            is_lines: false,
        }
    }

    /// Takes the next bytes. A record of text is held until a later line shows that it has ended.
    pub fn push(&mut self, bytes: &[u8], mut sink: impl FnMut(Event)) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            let line = &bytes[start..end];
            start = end + 1;
            if self.unfinished_len == 0 && line.len() <= MAX_LINE {
                self.line(line, line.len() as u64 + 1, false);
            } else {
                self.hold(line);
                self.end_held_line(1);
            }
            self.drain(&mut sink);
        }
        self.hold(&bytes[start..]);
    }

    /// Ends the held records, for when the input has gone quiet. An unfinished line stays held.
    pub fn flush(&mut self, mut sink: impl FnMut(Event)) {
        self.router.flush();
        self.drain(&mut sink);
    }

    /// Ends the input, whose last line may lack its line end.
    pub fn finish(mut self, sink: impl FnMut(Event)) -> Totals {
        if self.unfinished_len > 0 {
            self.end_held_line(0);
        }
        self.flush(sink);
        self.router.output.totals
    }

    /// Every record that starts before this position has been yielded. Where streams interleave,
    /// some that start after it have been too.
    pub fn complete(&self) -> Position {
        self.router.held_from().unwrap_or(self.position)
    }

    fn drain(&mut self, sink: &mut impl FnMut(Event)) {
        self.router.output.drain(sink);
    }

    fn hold(&mut self, bytes: &[u8]) {
        let room = MAX_LINE - self.unfinished.len();
        self.unfinished.extend(&bytes[..bytes.len().min(room)]);
        self.unfinished_len += bytes.len() as u64;
    }

    fn end_held_line(&mut self, line_end: u64) {
        let line = std::mem::take(&mut self.unfinished);
        let len = std::mem::take(&mut self.unfinished_len);
        self.line(&line, len + line_end, len > MAX_LINE as u64);
    }

    fn line(&mut self, bytes: &[u8], len: u64, cut: bool) {
        let start = self.position;
        self.position.offset += len;
        self.position.lines += 1;
        self.router.output.totals.lines += 1;
        let (decoded, _) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
        let text = plain(&decoded);
        // A file that was truncated under its writer starts with NULs.
        let mut text = text.trim_ascii_end().trim_start_matches('\0');
        if cut && router::is_json(text) {
            return (self.router.output).problem(start.lines + 1, ProblemKind::LineRefused);
        } else if cut {
            (self.router.output).problem(start.lines + 1, ProblemKind::LineCut);
            // The redactor would not know half a secret.
            text = text.rsplit_once(' ').map_or(text, |(whole, _)| whole);
        }
        if start.lines == 0
            && !self.is_lines
            && (matches!(text, "[" | "{") || text.starts_with("[{\""))
        {
            self.router.output.problem(1, ProblemKind::JsonDocument);
        }
        self.router.push(&Line::new(text, start));
    }
}

/// Reads a whole input, which may be gzip, and UTF-8 or (with a BOM) UTF-16: lines, or a
/// document that holds records. If it breaks off, the records before the break are yielded and the error is returned.
pub fn read(
    input: impl Read,
    options: &Options,
    mut sink: impl FnMut(Event),
) -> io::Result<Totals> {
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(unpacked(input)?);
    let mut reader = Reader { is_lines: true, ..Reader::new(options.clone()) };
    let mut head = Vec::new();
    let mut outcome = text.by_ref().take(MAX_LINE as u64 + 1).read_to_end(&mut head).map(|_| true);
    let format = Format::of(&head).filter(|_| outcome.is_ok());
    if let Some(format) = format {
        let mut document =
            Document { router: &mut reader.router, sink: &mut sink, at: Position::default() };
        outcome = document.read(format, &mut head, &mut text);
        reader.position = document.at;
        reader.router.output.totals.lines = reader.position.lines;
        if !matches!(outcome, Ok(true)) {
            head.clear();
        }
    }
    reader.push(&head, &mut sink);
    let mut buffer = vec![0; 128 << 10];
    while matches!(outcome, Ok(true)) {
        match text.read(&mut buffer) {
            Ok(0) => break,
            Ok(len) => reader.push(&buffer[..len], &mut sink),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => outcome = Err(error),
        }
    }
    let is_spoilt = reader.router.output.is_spoilt;
    let mut totals = reader.finish(&mut sink);
    totals.lines = totals.lines.max(format.is_some().into());
    if format.is_some() && totals.is_not_understood() && outcome.is_ok() && !is_spoilt {
        totals.problems += 1;
        sink(Event::Problem(Problem::new(1, ProblemKind::NoRecords)));
    }
    outcome.map(|_| totals)
}
