//! Gathers one stream's lines of plain text into records.

use super::grammar::{self, State};
use super::header::Header;
use super::level::Level;
use super::output::Output;
use super::prefix::{self, Prefix};
use super::record::Record;
use super::sign::Sign;
use super::{Line, Position};
use crate::trace::{ruby, thrown};

#[derive(Default)]
pub(super) struct Stream {
    pub name: String,
    /// The start of a line that its envelope has split.
    pub partial: Option<(Position, String)>,
    /// The prefix that its lines now have, and the stream of the last one behind it.
    pub prefix: Option<(Prefix, String)>,
    /// The start of its last line that was not blank.
    above: String,
    record: Record,
    /// A Ruby exception that waits to learn whether the open record is its cause.
    effect: Option<Record>,
}

impl Stream {
    /// The usual name is empty, and on some CPUs `memcmp` is slow over an empty string's pointer.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name.len() == name.len() && (name.is_empty() || self.name == name)
    }

    /// Where the earliest record that may still grow starts.
    pub(crate) fn held_from(&self) -> Option<Position> {
        let effect = self.effect.as_ref().map(|record| record.start);
        let open = self.record.is_open().then_some(self.record.start);
        effect.or(open).or(self.partial.as_ref().map(|(start, _)| *start))
    }

    /// Whether the next line is part of a message or a trace, even if it looks like a record.
    pub(crate) fn is_in_message(&self) -> bool {
        self.record.is_open()
            && (matches!(self.record.state, State::Message(_) | State::PanicMessage)
                || self.is_in_test())
    }

    fn is_in_test(&self) -> bool {
        self.record.is_open() && self.record.sign.is_some_and(Sign::is_test)
    }

    pub(crate) fn is_in_traceback(&self) -> bool {
        self.record.is_open() && self.record.state == State::PythonFrames
    }

    /// Whether the open record starts with a line of a tool's console.
    pub(crate) fn is_in_console(&self) -> bool {
        self.record.is_open() && self.record.sign.is_some_and(Sign::is_trouble)
    }

    /// The prefix that this line shows, and whether the open record is behind it too.
    pub(crate) fn find_prefix(
        &self,
        line: &str,
        header: &Header,
        signs: bool,
    ) -> Option<(Prefix, bool)> {
        let prefix = Prefix::find(line, header, &self.above, signs)?;
        let source = |line| prefix.strip(line).map(|stripped| stripped.source);
        let has_it = self.record.is_open() && source(self.record.first_line()) == source(line);
        // What a failure's own text holds is no prefix, nor is the place in a compiler's error.
        let is_quoted =
            self.is_in_test() || (self.is_in_message() && self.record.is_logged_failure());
        let is_whole = grammar::crash(line).is_some()
            || grammar::first(line) != State::Line
            || Sign::leading(line, &Header::default()).is_some();
        ((has_it || !is_quoted) && !is_whole).then_some((prefix, has_it))
    }

    /// Takes back the open record if it is one line, to be read again.
    pub(crate) fn take_lone_line(&mut self) -> Option<(String, Position)> {
        let lone =
            (self.record.lines == 1).then(|| (self.record.text().to_owned(), self.record.start))?;
        self.record.clear();
        Some(lone)
    }

    /// Exchanges the open records, when a prefix comes or goes in the middle of one.
    pub(crate) fn swap_records(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.record, &mut other.record);
        std::mem::swap(&mut self.effect, &mut other.effect);
    }

    pub(crate) fn push(&mut self, line: &Line, header: Header, output: &mut Output) {
        let text = line.text;
        if text.trim_ascii_start().is_empty() {
            return self.record.note_blank_line();
        }
        self.above.clear();
        self.above += &text[..text.floor_char_boundary(prefix::LONGEST)];
        let indented = text.starts_with([' ', '\t']);
        let in_trace = self.record.is_open() && self.record.state.is_trace();
        let mut header = if indented && in_trace { Header::default() } else { header };
        let sign = self.sign(line, &header, output);
        if sign.is_none()
            && header.stamp_end.is_none()
            && header.level.is_some()
            && self.is_prose(text, &header)
        {
            header = Header::default();
        }
        // The redactor has to see a private key whole.
        if self.record.is_in_key() && grammar::is_key_line(header.split(text).1) {
            let text = header.split(text).1;
            let state = self.record.state;
            return self.record.append(text, state, line.start.lines + 1, &output.options.redactor);
        }
        let crash = match header.level {
            None => grammar::crash(header.split(text).1),
            Some(_) => None,
        };
        if self.record.is_open() {
            if crash.is_none() && sign.is_none() && self.extend(line, &header, output) {
                return;
            }
            if crash == Some(State::Ruby) && self.record.state == State::Ruby {
                self.settle_effect(output);
                self.effect = Some(std::mem::take(&mut self.record));
            } else {
                self.close(output);
            }
        }
        self.record.open(line, header, crash, sign.filter(|_| crash.is_none()));
    }

    /// What the line says as one of a tool's console, unless it is the text of a failure.
    fn sign(&self, line: &Line, header: &Header, output: &mut Output) -> Option<Sign> {
        let record = &self.record;
        let is_text = record.is_open()
            && match record.state {
                State::PanicMessage => true,
                State::PythonFrames => line.text.starts_with(' '),
                State::Message(_) => record.is_logged_failure(),
                _ => false,
            };
        // A logger's failure ends where another header starts.
        if output.options.all || line.level.is_some() || (is_text && !header.is_present()) {
            return None;
        }
        let sign = Sign::of(line.text, header)?;
        output.console.believes(sign, line.start.lines + 1).then_some(sign)
    }

    /// Whether a level without a time is only a word of a message.
    fn is_prose(&self, text: &str, header: &Header) -> bool {
        let (before, after) = text.split_at(header.end);
        let indent = text.len() - text.trim_ascii_start().len();
        let capitals = before.ends_with(|c: char| c.is_ascii_uppercase());
        let aligned = (indent < 4 && header.end <= 8) || (capitals && after.starts_with("  "));
        // A program's `error: …`, which a logged message quotes.
        let quoted = !capitals && after.starts_with(':') && self.record.is_logged_failure();
        (indent > 0 && self.record.is_open() && !aligned)
            || (quoted && self.is_in_message() && header.level.is_some_and(Level::is_failure))
            || thrown::at_start(text).is_some()
    }

    fn extend(&mut self, line: &Line, header: &Header, output: &Output) -> bool {
        let state = self.record.state;
        let number = line.start.lines + 1;
        if let Some(sign) =
            self.record.sign.filter(|sign| sign.is_trouble() && state == State::Line)
        {
            let next = sign.next(self.record.first_line(), self.record.lines, line.text, header);
            let text = if line.text.starts_with('[') && header.level.is_some() {
                header.split(line.text).1
            } else {
                line.text
            };
            return next
                .map(|next| self.record.append(text, next, number, &output.options.redactor))
                .is_some();
        }
        if header.level.is_some() && self.record.take_second_header(line.text, header) {
            return true;
        }
        // Some loggers put their header before every line of a trace.
        let text = match header.level {
            _ if state == State::PanicMessage && header.stamp_end.is_none() => line.text,
            Some(level) if !level.is_failure() || state == State::Line => return false,
            _ => header.split(line.text).1,
        };
        if text.trim_ascii_start().is_empty() && (state.is_trace() || header.level.is_none()) {
            self.record.note_blank_line();
            return true;
        }
        let Some(next) = grammar::next(state, text, header.is_present()) else {
            return false;
        };
        let is_later = || header.level.is_some() && self.record.is_long_before(line, header);
        if (next.is_doubt() && output.options.all) || (!state.is_trace() && is_later()) {
            return false;
        }
        (self.record).append(text, next, number, &output.options.redactor);
        true
    }

    pub(crate) fn close(&mut self, output: &mut Output) {
        if !self.record.is_open() {
            return;
        }
        self.record.drop_doubtful_lines();
        self.settle_effect(output);
        let crash = self.record.take_crash();
        output.text(&self.record);
        if let Some(crash) = crash {
            output.text(&crash);
        }
        self.record.clear();
    }

    fn settle_effect(&mut self, output: &mut Output) {
        let Some(mut effect) = self.effect.take() else {
            return;
        };
        if ruby::is_cause(effect.text(), self.record.text()) {
            let line = self.record.start.lines + 1;
            effect.append(self.record.text(), State::Ruby, line, &output.options.redactor);
            self.record = effect;
        } else {
            output.text(&effect);
        }
    }
}
