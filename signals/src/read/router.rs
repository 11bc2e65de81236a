//! Sends each line to the reader of its format. Formats may be mixed, since a program that logs
//! JSON still crashes in plain text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::envelope::{self, Envelope};
use super::glance::{Glance, glance};
use super::output::Output;
use super::stream::Stream;
use super::structured::{self, Shape};
use super::{Line, Position, ProblemKind, logfmt, plain};
use crate::limits::MAX_LINE;

/// Streams that may be in the middle of a record at once.
const STREAMS: usize = 32;
/// Envelopes around one line, such as Compose's around a timestamp's.
const ENVELOPES: u8 = 2;

pub(super) struct Router {
    pub output: Output,
    /// The most recently used is last.
    streams: Vec<Stream>,
}

impl Router {
    pub(crate) fn new(output: Output) -> Self {
        Self { output, streams: Vec::new() }
    }

    pub(crate) fn held_from(&self) -> Option<Position> {
        let starts = self.streams.iter().filter_map(Stream::held_from);
        starts.min_by_key(|start| start.offset)
    }

    pub(crate) fn flush(&mut self) {
        let partial = |stream: &mut Stream| Some((stream.partial.take()?, stream.name.clone()));
        let unfinished: Vec<_> = self.streams.iter_mut().filter_map(partial).collect();
        for ((start, text), name) in unfinished {
            self.route(&Line::new(&text, start), &name, ENVELOPES);
        }
        (self.streams).sort_by_key(|stream| stream.held_from().map(|start| start.offset));
        for stream in &mut self.streams {
            stream.close(&mut self.output);
        }
    }

    pub(crate) fn push(&mut self, line: &Line) {
        self.route_each(line, "", 0);
    }

    /// A lone carriage return ends a line too, as after a progress bar, but is not counted as one.
    fn route_each(&mut self, lines: &Line, stream: &str, depth: u8) {
        let text = lines.text;
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
            if !text[end..].starts_with("\r\n") {
                let text = text[start..end].trim_ascii_end();
                self.route(&Line { text, ..*lines }, stream, depth);
                start = end + 1;
            }
        }
    }

    fn route(&mut self, line: &Line, stream: &str, depth: u8) {
        if is_json(line.text) {
            return self.json(line, stream, depth);
        }
        if depth < ENVELOPES
            && let Some(envelope) = envelope::from_text(line.text)
        {
            return self.unwrap(&envelope, line, stream, depth);
        }
        if logfmt::starts(line.text) {
            let level = logfmt::level(line.text);
            if level.is_some() || logfmt::has_message(line.text) {
                self.close(stream);
                if self.output.options.all || level.is_none_or(|level| level.is_failure()) {
                    (self.output).structured(logfmt::fields(line.text), Shape::Log(level), line);
                }
                return;
            }
        }
        self.text(line, stream);
    }

    fn text(&mut self, line: &Line, stream: &str) {
        let at = self.stream(stream);
        self.streams[at].push(line, &mut self.output);
    }

    fn close(&mut self, stream: &str) {
        if let Some(open) = self.streams.iter_mut().rfind(|open| open.is_named(stream)) {
            open.close(&mut self.output);
        }
    }

    fn json(&mut self, line: &Line, stream: &str, depth: u8) {
        if let Some(envelope) = envelope::plain_docker(line.text).filter(|_| depth < ENVELOPES) {
            return self.unwrap(&envelope, line, stream, depth);
        }
        if !self.output.options.all {
            match glance(line.text) {
                Glance::Ordinary => {
                    self.close(stream);
                    return self.output.saw_json();
                }
                Glance::Docker(envelope) if depth < ENVELOPES => {
                    return self.unwrap(&envelope, line, stream, depth);
                }
                _ => {}
            }
        }
        let parsed = serde_json::from_str::<Map<String, Value>>(line.text)
            .or_else(|error| serde_json::from_str(&finite(line.text)).map_err(|_| error));
        if let Ok(fields) = &parsed
            && let Some(envelope) = envelope::from_json(fields).filter(|_| depth < ENVELOPES)
        {
            return self.unwrap(&envelope, line, stream, depth);
        }
        let record = parsed.map(|mut fields| {
            structured::flatten(&mut fields);
            (structured::shape(&fields), fields)
        });
        // A message may quote a response's body, and an indented line belongs to the one above.
        let quoted = |open: &Stream| open.is_named(stream) && open.is_in_message();
        let logged = matches!(record, Ok((Shape::Log(Some(_)) | Shape::Signal, _)));
        if !logged && self.streams.iter().any(quoted) {
            return self.text(line, stream);
        }
        self.close(stream);
        match record {
            Ok((shape, fields)) => {
                self.output.saw_json();
                self.output.structured(fields, shape, line);
            }
            Err(error) => {
                let kind = match error.to_string().split(" at line ").next() {
                    Some("recursion limit exceeded") => ProblemKind::TooDeep,
                    _ => ProblemKind::BadJson { column: error.column() },
                };
                self.output.problem(line.start.lines + 1, kind);
            }
        }
    }

    fn unwrap(&mut self, envelope: &Envelope, outer: &Line, outer_stream: &str, depth: u8) {
        let name = if envelope.stream.is_empty() { outer_stream } else { &envelope.stream };
        let at = self.stream(name);
        let mut joined = self.streams[at].partial.take();
        if envelope.partial || joined.is_some() {
            let (start, text) = joined.get_or_insert((outer.start, String::new()));
            if text.len() <= MAX_LINE {
                text.push_str(&envelope.payload);
                if text.len() > MAX_LINE {
                    self.output.problem(start.lines + 1, ProblemKind::LineCut);
                }
            }
            if envelope.partial {
                self.streams[at].partial = joined;
                return;
            }
        }
        let (start, payload) = match &joined {
            Some((start, text)) => (*start, plain(text)),
            None => (outer.start, plain(&envelope.payload)),
        };
        let line = Line {
            text: &payload,
            start,
            time: envelope.time.as_deref().or(outer.time),
            level: envelope.level.or(outer.level),
        };
        if is_json(&payload) {
            self.route(&line, name, depth + 1)
        } else {
            self.route_each(&line, name, depth + 1)
        }
    }

    fn stream(&mut self, name: &str) -> usize {
        match self.streams.iter().rposition(|stream| stream.is_named(name)) {
            Some(at) if at + 1 == self.streams.len() => {}
            Some(at) => self.streams[at..].rotate_left(1),
            None => {
                if self.streams.len() == STREAMS {
                    let mut oldest = self.streams.remove(0);
                    oldest.close(&mut self.output);
                    if let Some((start, _)) = oldest.partial {
                        self.output.problem(start.lines + 1, ProblemKind::LineRefused);
                    }
                }
                let mut stream = Stream::default();
                stream.name = name.to_owned();
                self.streams.push(stream);
            }
        }
        self.streams.len() - 1
    }
}

/// Quotes `NaN` and `Infinity`, which Python's loggers write although JSON has no such numbers.
fn finite(json: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""((?:[^"\\]|\\.)*)"|(NaN|-?Infinity)"#).expect("a valid pattern")
    });
    TOKEN.replace_all(json, "\"$1$2\"")
}

/// Whether the line sets out to be a JSON object.
pub(super) fn is_json(line: &str) -> bool {
    line.strip_prefix('{').is_some_and(|rest| rest.trim_ascii_start().starts_with('"'))
}
