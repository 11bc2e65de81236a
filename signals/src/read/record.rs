//! A record of plain text: a first line and the lines that belong to it.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::grammar::{self, State};
use super::header::Header;
use super::level::Level;
use super::sign::Sign;
use super::{Line, Position, preamble, structured};
use crate::fingerprint::Admitted;
use crate::limits::{self, MAX_RECORD};
use crate::trace::{self, Trace, thrown};
use crate::{Redactor, Signal};

/// Between the lines of one record, where a logger gives each line a time.
const LONGEST_PAUSE_MILLIS: i64 = 1000;

/// Its buffers are used again for the stream's next record.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub start: Position,
    pub state: State,
    pub cut: bool,
    /// What its first line says, if that is a line of a tool's console.
    pub sign: Option<Sign>,
    pub exported: bool,
    pub lines: usize,
    text: String,
    header: Header,
    level: Option<Level>,
    crashed: bool,
    /// The envelope's time, if it had one.
    time: String,
    first_len: usize,
    blank_lines: usize,
    /// The byte and the line at which a Python traceback starts below a message.
    traceback: Option<(usize, u64)>,
    /// The byte at which the lines start that may not be this record's.
    doubt: Option<usize>,
    in_key: bool,
}

impl Record {
    pub(crate) fn is_open(&self) -> bool {
        !self.text.is_empty()
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn first_line(&self) -> &str {
        &self.text[..self.first_len]
    }

    /// Whether it is known to be no failure when it is none, unlike a line of free text.
    pub(crate) fn is_known(&self) -> bool {
        self.header.is_present()
            || self.level.is_some()
            || !self.time.is_empty()
            || self.sign == Some(Sign::Passed)
    }

    pub(crate) fn is_bare(&self) -> bool {
        !self.header.is_present()
    }

    /// Whether a logger gave it a time and a level of failure.
    pub(crate) fn is_logged_failure(&self) -> bool {
        self.header.stamp_end.is_some() && self.header.level.is_some_and(Level::is_failure)
    }

    pub(crate) fn is_in_key(&self) -> bool {
        self.in_key && self.is_open()
    }

    pub(crate) fn drop_doubtful_lines(&mut self) {
        if let Some(doubt) = self.doubt.take() {
            self.text.truncate(doubt);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.text.clear();
    }

    pub(crate) fn open(
        &mut self,
        line: &Line,
        header: Header,
        crash: Option<State>,
        sign: Option<Sign>,
    ) {
        self.sign = sign;
        self.exported = line.exported;
        self.lines = 1;
        self.text.push_str(line.text);
        self.time.clear();
        self.time.extend(line.time);
        self.start = line.start;
        self.first_len = line.text.len();
        // A level in the name of a test that passed is only a word.
        self.level = header.level.filter(|_| sign != Some(Sign::Passed)).or(line.level);
        self.crashed = crash.is_some();
        self.cut = false;
        self.blank_lines = 0;
        self.traceback = None;
        self.doubt = None;
        self.in_key = grammar::opens_a_key(line.text);
        self.state = crash.unwrap_or_else(|| match header.level {
            _ if sign.is_some() => State::Line,
            Some(Level::Info) => State::Line,
            Some(level)
                if level.is_failure() && grammar::is_traceback(header.split(line.text).1) =>
            {
                State::PythonFrames
            }
            Some(level) if header.stamp_end.is_some() && level >= Level::Warning => State::MESSAGE,

            Some(_) => State::Logged,
            None => grammar::first(header.split(line.text).1),
        });
        self.header = header;
    }

    /// java.util.logging prints the time and the method on one line, and the level on the next.
    pub(crate) fn take_second_header(&mut self, line: &str, header: &Header) -> bool {
        let expected = self.header.level.is_none() && self.text.len() == self.first_len;
        let follows = header.stamp_end.is_none() && line[header.end..].starts_with(": ");
        let Some(stamp_end) = self.header.stamp_end.filter(|_| expected && follows) else {
            return false;
        };
        let stamp = &self.text[..stamp_end];
        let source = self.text[stamp_end..].trim();
        if !stamp.starts_with(char::is_alphabetic) || source.split(' ').count() > 2 {
            return false;
        }
        let (level, message) = line.split_at(header.end);
        self.text = format!("{stamp} {level} {} -{}", source.replace(' ', "."), &message[1..]);
        self.first_len = self.text.len();
        self.header = Header::parse(&self.text);
        self.level = header.level;
        self.state = if header.level == Some(Level::Info) { State::Line } else { State::MESSAGE };
        true
    }

    pub(crate) fn note_blank_line(&mut self) {
        self.blank_lines += 1;
    }

    pub(crate) fn append(&mut self, text: &str, state: State, number: u64, redactor: &Redactor) {
        self.doubt = state.is_doubt().then(|| self.doubt.unwrap_or(self.text.len()));
        self.in_key = grammar::opens_a_key(text)
            || (self.in_key && grammar::is_key_line(text) && !text.contains("-----END "));
        for _ in 0..=std::mem::take(&mut self.blank_lines).min(2) {
            self.text.push('\n');
        }
        if state == State::PythonFrames && !self.state.is_trace() {
            self.traceback = Some((self.text.len(), number));
        }
        self.crashed |= matches!(self.state, State::Excerpt(_)) && state == State::MESSAGE;
        self.state = state;
        self.lines += 1;
        self.text.push_str(text);
        if self.text.len() > self.first_len + 2 * MAX_RECORD {
            // Redacting comes first, or the cut could part a secret from what gives it away.
            let mut rest = redactor.redact(&self.text[self.first_len..]).into_owned();
            limits::cut_middle(&mut rest, MAX_RECORD);
            self.text.replace_range(self.first_len.., &rest);
            self.cut = true;
            self.traceback = None;
            self.doubt = None;
        }
    }

    /// Splits off the traceback of a crash that merely came after a warning.
    pub(crate) fn take_crash(&mut self) -> Option<Self> {
        let (at, line) = self.traceback.take()?;
        if self.level?.is_failure() || !trace::is_uncaught_python(&self.text[at..]) {
            return None;
        }
        let text = self.text.split_off(at);
        self.text.truncate(self.text.trim_end().len().max(self.first_len));
        Some(Self {
            start: Position { lines: line - 1, ..self.start },
            first_len: text.find('\n').unwrap_or(text.len()),
            time: self.time.clone(),
            crashed: true,
            text,
            ..Self::default()
        })
    }

    pub(crate) fn is_failure(&self) -> bool {
        let thrown =
            || thrown::at_start(self.header.split(&self.text[..self.first_len]).1).is_some();
        let traced = || self.text.len() > self.first_len && Trace::parse(&self.text).is_some();
        self.crashed || self.level.map_or_else(|| thrown() || traced(), Level::is_failure)
    }

    pub(crate) fn digest(&self) -> u64 {
        if self.time.is_empty() {
            return xxh3_64(self.text.as_bytes());
        }
        xxh3_64_with_seed(self.text.as_bytes(), xxh3_64(self.time.as_bytes()))
    }

    pub(crate) fn signal(&self, redactor: &Redactor, admitted: Admitted) -> Signal {
        let first = &self.text[..self.first_len];
        let (logger, message) = self.header.split(first);
        let logger = logger.filter(|logger| !logger.is_empty());
        let message = match (self.header.level, admitted) {
            // Who wrote a failure is part of its identity, so there it stays in the message.
            (None, Admitted::AsOrdinary) => preamble::message(first, self.header.stamp_end),
            _ if message.trim().is_empty() => first,
            _ => message,
        };
        // A header can end in the name that gives a secret away, as in `ERROR db.password: x`.
        let whole = redactor.redact(&self.text);
        let header = &first[..first.len() - message.len()];
        let kept = whole.bytes().take(header.len()).eq(header.bytes());
        let (logger, body) = match kept.then(|| &whole[header.len()..]) {
            Some(body) => (logger, body),
            None => (None, &*whole),
        };
        let (message, rest) = body.split_once('\n').unwrap_or((body, ""));
        let mut signal = Signal::new(message.trim());
        let mut logger = logger;
        if self.is_dotnet_console(message) && !rest.is_empty() {
            logger = message.trim().split('[').next();
            let (message, rest) = rest.split_once('\n').unwrap_or((rest, ""));
            signal.reason = message.trim().to_owned();
            signal.detail = (!rest.is_empty()).then(|| rest.to_owned());
        } else if !rest.is_empty() {
            let unlogged = self.header.level.is_none() || grammar::is_traceback(message);
            let trace = unlogged.then(|| Trace::parse(body)).flatten();
            let raised = trace.and_then(|trace| Some(trace.chain.last()?.headline()));
            signal.detail = Some(match raised.filter(|raised| !raised.is_empty()) {
                Some(raised) => {
                    signal.reason = raised;
                    body.to_owned()
                }
                None => rest.to_owned(),
            });
        }
        if let Some(logged) = structured::in_message(&signal, redactor) {
            signal = logged;
        }
        self.date(&mut signal, redactor);
        let level = self.level.or(self.crashed.then_some(Level::Fatal));
        signal.severity = level.map(|level| level.name().to_owned());
        if let Some(logger) = logger {
            signal.extra.insert("logger".into(), logger.into());
        }
        signal
    }

    /// Whether a line was written too long after this record to be a part of it.
    pub(crate) fn is_long_before(&self, line: &Line, header: &Header) -> bool {
        let millis = |time: Option<&str>| crate::time::unix_millis(&time?.into());
        let own = millis(self.header.time(self.first_line()).or(Some(&self.time)));
        let other = millis(header.time(line.text).or(line.time));
        own.zip(other).is_some_and(|(own, other)| other - own > LONGEST_PAUSE_MILLIS)
    }

    /// Gives a signal this record's time.
    pub(crate) fn date(&self, signal: &mut Signal, redactor: &Redactor) {
        let outer = Some(self.time.as_str()).filter(|time| !time.is_empty());
        let inner = || self.header.is_present().then(|| self.header.time(self.first_line()))?;
        // syslog's time has no year, so the program's own is better.
        let dated = outer.is_some_and(|time| time.starts_with(|c: char| c.is_ascii_digit()));
        signal.time = match (!dated).then(inner).flatten() {
            Some(time) => Some(time.into()),
            None => outer.map(|time| redactor.redact(time).into()),
        };
    }

    /// `fail: Shop.Orders[0]`, with the message on the next line.
    fn is_dotnet_console(&self, message: &str) -> bool {
        self.header.level.is_some() && message.ends_with(']') && !message.trim().contains(' ')
    }
}
