//! Sends each line to the reader of its format. Formats may be mixed, since a program that logs
//! JSON still crashes in plain text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::envelope::{self, Envelope};
use super::glance::{Glance, glance};
use super::header::Header;
use super::output::Output;
use super::sign::Sign;
use super::stream::Stream;
use super::structured::{self, Shape};
use super::{Line, Position, ProblemKind, export, grammar, logfmt, plain};
use crate::fingerprint::FIXED_SPACES;
use crate::limits::MAX_LINE;
use crate::otlp;

/// Streams that may be in the middle of a record at once.
const STREAMS: usize = 32;
/// Envelopes around one line, such as Compose's around a timestamp's.
const ENVELOPES: u8 = 5;
/// Parts the name of a stream from that of a source behind its prefix.
const BEHIND: char = '\0';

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
        let starts =
            self.streams.iter().filter_map(Stream::held_from).chain(self.output.held_from());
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
        self.output.flush();
    }

    pub(crate) fn push(&mut self, line: &Line) {
        self.output.advance(line);
        self.route_each(line, "", 0);
    }

    /// One record of a document, which may be spread over lines.
    pub(crate) fn push_record(&mut self, record: &Line) {
        self.output.advance(record);
        self.listed(record, "", 0);
    }

    fn listed(&mut self, record: &Line, stream: &str, depth: u8) {
        match record.text.starts_with('[').then(|| export::row(record.text)).flatten() {
            Some(row) => {
                let text = Value::Object(row).to_string();
                self.json(&Line { text: &text, exported: true, ..*record }, stream, depth);
            }
            None => self.json(record, stream, depth),
        }
    }

    fn export<'a>(
        &mut self,
        records: impl IntoIterator<Item = &'a str>,
        line: &Line,
        stream: &str,
        depth: u8,
    ) {
        for text in records {
            self.listed(&Line { text, exported: true, ..*line }, stream, depth + 1);
        }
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
        if memchr::memchr2(0xc2, 0xe2, line.text.as_bytes()).is_some()
            && line.text.contains(FIXED_SPACES)
        {
            // A configured secret may hold such a space, and would not be known without it.
            let text = self
                .output
                .options
                .redactor
                .redact_configured(line.text)
                .replace(FIXED_SPACES, " ");
            return self.route(&Line { text: text.trim_ascii_end(), ..*line }, stream, depth);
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
                self.output.totals.understood += 1;
                if self.output.options.all || level.is_none_or(|level| level.is_failure()) {
                    (self.output).structured(logfmt::fields(line.text), Shape::Log(level), line);
                }
                return;
            }
        }
        let header = Header::parse(line.text);
        if depth >= ENVELOPES
            || line.text.is_empty()
            || !self.behind_prefix(line, &header, stream, depth)
        {
            self.text(line, header, stream);
        }
    }

    fn text(&mut self, line: &Line, header: Header, stream: &str) {
        let at = self.stream(stream);
        self.streams[at].push(line, header, &mut self.output);
    }

    /// Reads the line in the stream of its source, if it has its stream's prefix or shows a new one.
    fn behind_prefix(&mut self, line: &Line, header: &Header, stream: &str, depth: u8) -> bool {
        let mut at = self.stream(stream);
        let mut known = None;
        if let Some((prefix, last)) = self.streams[at].prefix.take() {
            known = prefix.strip(line.text).map(|stripped| (prefix, stripped, false));
            if known.is_none() {
                self.end_prefix(stream, &last);
                at = self.stream(stream);
            }
        }
        let found = || {
            let (prefix, has_it) =
                self.streams[at].find_prefix(line.text, header, !self.output.options.all)?;
            prefix.strip(line.text).map(|stripped| (prefix, stripped, has_it))
        };
        let Some((prefix, stripped, has_open_record)) = known.or_else(found) else {
            return false;
        };
        let name = format!("{stream}{BEHIND}{}", stripped.source);
        self.streams[at].prefix = Some((prefix, name.clone()));
        if has_open_record {
            match self.streams[at].take_lone_line() {
                Some((text, start)) => {
                    self.behind_prefix(
                        &Line { text: &text, start, ..*line },
                        &Header::parse(&text),
                        stream,
                        depth,
                    );
                }
                None => self.swap_records(stream, &name),
            }
        }
        self.close(stream);
        let payload = stripped.payload;
        let at = self.stream(&name);
        // The time before a level may be the logger's own, and its header is read as it always is.
        let is_header = header.level.is_some()
            && header.stamp_end.is_some_and(|end| end < line.text.len() - payload.len())
            && !payload.starts_with([' ', '\t'])
            && !self.streams[at].is_in_console()
            && grammar::crash(payload).is_none()
            && grammar::first(payload) == grammar::State::Line
            && Sign::of(payload, &Header::parse(payload)).is_none();
        if is_header {
            self.text(line, header.clone(), &name);
        } else {
            let time = stripped.time.or(line.time);
            self.route(&Line { text: payload, time, ..*line }, &name, depth + 1);
        }
        true
    }

    /// The last record may go on without the prefix, which was then a header of its first lines.
    fn end_prefix(&mut self, stream: &str, last: &str) {
        self.swap_records(stream, last);
        let behind = format!("{stream}{BEHIND}");
        for source in self.streams.iter_mut().filter(|source| source.name.starts_with(&behind)) {
            source.close(&mut self.output);
        }
    }

    fn swap_records(&mut self, one: &str, other: &str) {
        self.stream(one);
        self.stream(other);
        if let [.., one, other] = &mut self.streams[..] {
            one.swap_records(other);
        }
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
                    self.output.totals.understood += 1;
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
        if let Ok(fields) = &parsed
            && depth < ENVELOPES
            && self.whole_export(fields, line, stream, depth)
        {
            return;
        }
        let record = parsed.map(|mut fields| {
            structured::flatten(&mut fields);
            let shape = match structured::shape(&fields) {
                Shape::Message if line.exported => Shape::Log(line.level),
                Shape::Signal
                    if line.exported
                        && (line.level.is_some() || !fields.contains_key("reason")) =>
                {
                    Shape::Log(line.level)
                }
                shape => shape,
            };
            (shape, fields)
        });
        // A message may quote a response's body, and an indented line belongs to the one above.
        let quoted = |open: &Stream| open.is_named(stream) && open.is_in_message();
        let logged = matches!(record, Ok((Shape::Log(Some(_)) | Shape::Signal, _)));
        if !logged && self.streams.iter().any(quoted) {
            return self.text(line, Header::parse(line.text), stream);
        }
        self.close(stream);
        match record {
            Ok((shape, fields)) => {
                let in_traceback = |name: &str| {
                    self.streams.iter().any(|open| open.is_named(name) && open.is_in_traceback())
                };
                if depth < ENVELOPES
                    && line.level.is_none()
                    && let Some(message) = export::message(&fields, shape, in_traceback)
                {
                    return self.unwrap(&message, &Line { exported: true, ..*line }, stream, depth);
                }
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

    /// Reads an object that is a standard's own, or that holds records. Returns whether it is one.
    fn whole_export(
        &mut self,
        fields: &Map<String, Value>,
        line: &Line,
        stream: &str,
        depth: u8,
    ) -> bool {
        if let Some(signals) = export::sentry_event(fields) {
            signals.iter().for_each(|signal| self.output.signal(signal, line));
        } else if let Some(records) = otlp::from_json(fields) {
            self.export(records.iter().map(String::as_str), line, stream, depth);
        } else if let Some(records) =
            export::may_hold_records(fields).then(|| export::records(line.text)).flatten()
        {
            self.output.totals.understood += u64::from(records.is_empty() && !line.exported);
            self.export(records, line, stream, depth);
            return true;
        } else {
            return false;
        }
        self.output.totals.understood += 1;
        true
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
            exported: outer.exported,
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
