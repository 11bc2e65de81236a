//! Reads an input that is one document, and not lines: JSON, XML, CSV or OTLP's protobuf.

use std::io::{self, Read};

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::router::{Router, is_json};
use super::{Event, Line, Position, ProblemKind, export, junit, table};
use crate::limits::{MAX_DOCUMENT, MAX_LINE};
use crate::otlp;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Json,
    Xml,
    Table(table::Layout),
    Protobuf,
}

impl Format {
    /// By an input's first bytes, of which there must be more than [`MAX_LINE`] if it has so many.
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        if otlp::looks_like_protobuf(head) {
            return Some(Self::Protobuf);
        }
        let text = without_bom(head).trim_ascii_start();
        let end = memchr::memchr(b'\n', text).unwrap_or(text.len());
        let first = String::from_utf8_lossy(text[..end].trim_ascii_end());
        let items = text.strip_prefix(b"[").map(<[u8]>::trim_ascii_start);
        let is_unfinished = || {
            first.ends_with(['[', '{', ',']) && serde_json::from_str::<IgnoredAny>(&first).is_err()
        };
        if items.is_some_and(|items| {
            items.starts_with(b"{") || items.starts_with(b"[{") || items.trim_ascii() == b"]"
        }) || matches!(&*first, "{" | "[")
            || (is_json(&first) && (head.len() > MAX_LINE && end == text.len() || is_unfinished()))
        {
            Some(Self::Json)
        } else if first.starts_with("<?xml") || first.starts_with("<testsuite") {
            Some(Self::Xml)
        } else {
            table::Layout::of(without_bom(head)).map(Self::Table)
        }
    }
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Feeds a document's records to a router.
pub(super) struct Document<'a, S> {
    pub router: &'a mut Router,
    pub sink: &'a mut S,
    /// How far it has been read.
    pub at: Position,
}

impl<S: FnMut(Event)> Document<'_, S> {
    /// `bytes` is the start of the input. It is left with what is to be read as lines, before the
    /// rest of `input`. Returns whether to go on with those.
    pub(crate) fn read(
        &mut self,
        format: Format,
        bytes: &mut Vec<u8>,
        input: &mut impl Read,
    ) -> io::Result<bool> {
        bytes.drain(..bytes.len() - without_bom(bytes).len());
        if let Format::Table(layout) = format {
            let head = std::mem::take(bytes);
            let each = |row: &str, start| self.record(row, start, true);
            self.at.lines = table::read(head.as_slice().chain(input), layout, each)?;
            return Ok(false);
        }
        loop {
            input.by_ref().take((MAX_DOCUMENT + 1 - bytes.len()) as u64).read_to_end(bytes)?;
            let is_whole = bytes.len() <= MAX_DOCUMENT;
            let offset = self.at.offset;
            let goes_on = match format {
                Format::Json => self.json(bytes, is_whole),
                Format::Xml if is_whole => Some(self.xml(&String::from_utf8_lossy(bytes))),
                Format::Protobuf if is_whole => Some(self.protobuf(bytes)),
                _ => None,
            };
            match goes_on {
                Some(goes_on) => return Ok(goes_on),
                None if self.at.offset > offset => {}
                None => {
                    self.router.output.problem(self.at.lines + 1, ProblemKind::DocumentRefused);
                    return Ok(false);
                }
            }
        }
    }

    /// Reads values, one after another, and takes them from `bytes`. `None` asks for more.
    fn json(&mut self, bytes: &mut Vec<u8>, is_whole: bool) -> Option<bool> {
        let mut values = Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
        let mut done = 0;
        let error = loop {
            let start = bytes.len() - bytes[done..].trim_ascii_start().len();
            self.pass(&bytes[done..start]);
            done = start;
            if !matches!(bytes.get(done), Some(b'[' | b'{')) {
                break None;
            } else if let Some(Err(error)) = values.next() {
                break Some(error);
            }
            done = values.byte_offset();
            self.value(&String::from_utf8_lossy(&bytes[start..done]));
        };
        let newlines = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count();
        let lines_before = newlines(&bytes[..done]);
        bytes.drain(..done);
        let Some(error) = error else {
            return (is_whole || !bytes.is_empty()).then_some(true);
        };
        let line = error.line().saturating_sub(lines_before);
        if error.is_eof() && !is_whole {
            return None;
        } else if error.is_eof() || line > 2 {
            self.router.output.problem(self.at.lines + line as u64, ProblemKind::BrokenDocument);
            let passed: usize =
                bytes.split_inclusive(|byte| *byte == b'\n').take(line).map(<[u8]>::len).sum();
            self.pass(&bytes[..passed]);
            bytes.drain(..passed);
        }
        // What goes wrong at once is no document, but a log that starts with a bracket.
        Some(true)
    }

    fn value(&mut self, json: &str) {
        let listed = export::records(json);
        self.router.output.totals.understood +=
            u64::from(listed.as_ref().is_some_and(Vec::is_empty));
        let is_export = listed.is_some() && json.starts_with('{');
        let mut done = 0;
        for record in listed.unwrap_or_else(|| vec![json]) {
            let start = record.as_ptr().addr() - json.as_ptr().addr();
            self.pass(&json.as_bytes()[done..start]);
            done = start;
            self.record(record, self.at, is_export);
        }
        self.pass(&json.as_bytes()[done..]);
    }

    fn xml(&mut self, xml: &str) -> bool {
        let report = junit::read(xml, &self.router.output.options.redactor);
        if !report.has_suites {
            return true;
        }
        self.router.output.totals.understood += 1;
        let mut done = 0;
        for (offset, signal) in report.failures {
            let offset = offset.clamp(done, xml.len());
            self.pass(&xml.as_bytes()[done..offset]);
            done = offset;
            let json = serde_json::json!(signal).to_string();
            self.router.output.signal(&signal, &Line::new(&json, self.at));
            self.drain();
        }
        if let Some(offset) = report.broken_at {
            self.pass(&xml.as_bytes()[done..offset.max(done)]);
            done = offset.max(done);
            self.router.output.problem(self.at.lines + 1, ProblemKind::BrokenDocument);
        }
        self.pass(&xml.as_bytes()[done..]);
        self.at.lines += u64::from(!xml.ends_with('\n'));
        false
    }

    /// It has no lines, so each record stands for one.
    fn protobuf(&mut self, bytes: &[u8]) -> bool {
        let Some(records) = otlp::from_file(bytes) else {
            return true;
        };
        self.router.output.totals.understood += 1;
        for record in records {
            self.record(&record, self.at, true);
            self.at.lines += 1;
        }
        false
    }

    fn record(&mut self, json: &str, start: Position, exported: bool) {
        if json.len() > MAX_LINE && !otlp::starts_an_export(json) {
            self.router.output.problem(start.lines + 1, ProblemKind::LineRefused);
        } else {
            self.router.push_record(&Line { exported, ..Line::new(json, start) });
        }
        self.drain();
    }

    fn drain(&mut self) {
        self.router.output.drain(&mut *self.sink);
    }

    fn pass(&mut self, bytes: &[u8]) {
        self.at.offset += bytes.len() as u64;
        self.at.lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
    }
}
