//! A failure's identity. It is a function of one signal and the rules, so the order of the input
//! cannot change it. Any change to what it hashes needs a new `VERSION`.

mod canonical;
mod fields;
mod frames;
mod mask;
mod shape;
mod vocabulary;

use std::fmt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::trace::Trace;
use crate::{Rules, Signal};
pub(crate) use canonical::FIXED_SPACES;
use canonical::canonical;
use mask::{Codes, mask};

/// In a signal's own fingerprint this stands for the computed one, which the rest then divides.
pub(crate) const COMPUTED: &str = "{{ default }}";
/// The same, and the message is masked as a failure's is, whatever the signal's kind.
const MASKED: &str = "{{ masked }}";

/// The field with the name of the test that failed, as OpenTelemetry calls it.
pub(crate) const TEST_NAME: &str = "test.case.name";

/// How a computed id starts. It names the way in which parts are hashed, so an id outlives a new
/// `Fingerprint::VERSION` that leaves its parts alone.
const PREFIX: &str = "v1-";
/// The kinds whose messages a program wrote, and so have variables to mask.
const TROUBLES: [&str; 5] = ["failure", "docs-failure", "manual", "blocked", "notice"];
const HEX: &[u8; 16] = b"0123456789abcdef";

/// Why a record is counted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Admitted {
    AsFailure,
    /// Only because every record is.
    AsOrdinary,
}

/// An id, and the parts that it was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    id: String,
    version: u32,
    parts: Vec<Part>,
}

/// One thing that all failures with a fingerprint have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    pub kind: PartKind,
    pub value: String,
}

/// What a part is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PartKind {
    // The numbers are hashed.
    Given = 0,
    Rule = 1,
    RootCause = 2,
    RaisedNext = 3,
    Frames = 4,
    LibraryFrames = 5,
    CauseMessage = 6,
    Message = 7,
    Kind = 8,
    Workflow = 9,
    Stage = 10,
    ErrorKind = 11,
    Tool = 12,
    Status = 13,
    Code = 14,
    Function = 15,
    Logger = 16,
    Words = 17,
    Detail = 18,
    Test = 19,
}

impl fmt::Display for PartKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Given => "the signal's own fingerprint",
            Self::Rule => "group rule",
            Self::RootCause => "root cause",
            Self::RaisedNext => "raised while handling it",
            Self::Frames => "application frames, innermost first",
            Self::LibraryFrames => "library frames, innermost first",
            Self::CauseMessage => "root cause's masked message",
            Self::Message => "masked message",
            Self::Kind => "kind",
            Self::Workflow => "workflow",
            Self::Stage => "stage",
            Self::ErrorKind => "error kind",
            Self::Tool => "tool",
            Self::Status => "status",
            Self::Code => "error code",
            Self::Function => "logged from",
            Self::Logger => "logger",
            Self::Words => "message",
            Self::Detail => "hash of the detail",
            Self::Test => "test",
        })
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.value)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id)
    }
}

impl Fingerprint {
    /// The version of the method. When it rises, stored incidents are carried over.
    pub const VERSION: u32 = 2;

    /// The fingerprint of a signal that has been redacted.
    pub fn of(signal: &Signal, rules: &Rules) -> Self {
        analyse(signal, rules, Admitted::AsFailure).fingerprint
    }

    /// `v1-` and 16 hex digits, or the signal's own fingerprint as it was given.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The version of the method that made it.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// What it was made from. Each part prints as a line in words.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    fn from_parts(Parts(parts): Parts) -> Self {
        let id = match parts.as_slice() {
            [only] if only.kind == PartKind::Given => only.value.clone(),
            parts => {
                let mut bytes = Vec::with_capacity(256);
                for part in parts {
                    // No UTF-8 text holds 0xff, so parts cannot run into each other.
                    bytes.extend([0xff, part.kind as u8]);
                    bytes.extend(part.value.as_bytes());
                }
                let hash = xxh3_64(&bytes);
                let digit = |at: u32| char::from(HEX[(hash >> (4 * at)) as usize & 0xf]);
                let mut id = String::with_capacity(PREFIX.len() + 16);
                id.push_str(PREFIX);
                id.extend((0..16).rev().map(digit));
                id
            }
        };
        Self { id, version: Self::VERSION, parts }
    }
}

#[derive(Default)]
struct Parts(Vec<Part>);

impl Parts {
    fn add(&mut self, kind: PartKind, value: impl Into<String>) {
        let part = Part { kind, value: value.into() };
        if !part.value.is_empty() && !self.0.contains(&part) {
            self.0.push(part);
        }
    }
}

pub(crate) struct Analysis {
    pub fingerprint: Fingerprint,
    pub evidence: bool,
    /// The root cause and where it was raised, in words.
    pub cause: Option<String>,
}

pub(crate) fn analyse(signal: &Signal, rules: &Rules, admitted: Admitted) -> Analysis {
    let sample = signal.sample();
    let sample = canonical(&sample);
    let reason = canonical(&signal.reason);
    let trace = Trace::parse(&sample);
    let symbol = trace.is_none().then(|| symbol(&sample)).flatten();
    let mut parts = Parts::default();
    let given = signal.fingerprint.as_deref().map(str::trim);
    parts.add(PartKind::Given, given.unwrap_or_default());
    let masks = given.is_some_and(|given| given.contains(MASKED));
    if !masks && given.is_some_and(|given| !given.is_empty() && !given.contains(COMPUTED)) {
        // It says all there is to say.
    } else if let Some(name) = rules.group_of(signal) {
        parts.add(PartKind::Rule, name);
    } else {
        let codes = match admitted {
            Admitted::AsFailure => Codes::Kept,
            Admitted::AsOrdinary => Codes::Masked,
        };
        let located = match &trace {
            Some(trace) => add_trace(&mut parts, trace, &reason, codes),
            None if !masks && !TROUBLES.contains(&signal.kind()) => {
                // "Raise the limit to 50" and "to 100" are two requests, and so are two advisories.
                parts.add(PartKind::Words, reason.trim());
                if let Some(detail) = signal.detail.as_ref().filter(|_| signal.kind() == "task") {
                    let words = canonical(detail).split_whitespace().collect::<Vec<_>>().join(" ");
                    parts.add(PartKind::Detail, format!("{:016x}", xxh3_64(words.as_bytes())));
                }
                false
            }
            None => {
                parts.add(PartKind::Message, mask(&reason, codes));
                parts.add(PartKind::CauseMessage, symbol.clone().unwrap_or_default());
                // `Request failed:` leaves the error to its next line.
                if let Some(detail) =
                    signal.detail.as_ref().filter(|_| signal.reason.ends_with(':'))
                {
                    let next = detail.trim_start().lines().next().unwrap_or_default();
                    parts.add(PartKind::CauseMessage, mask(&canonical(next), codes));
                }
                false
            }
        };
        fields::add(&mut parts, signal, admitted, located);
    }
    Analysis {
        fingerprint: Fingerprint::from_parts(parts),
        evidence: trace.is_some() || fields::are_evidence(signal),
        cause: trace.as_ref().and_then(describe).or_else(|| {
            let said = reason.lines().next()?;
            let test = || Some(placed(said.to_owned(), signal.extra.get(TEST_NAME)?.as_str()?));
            symbol.map(|symbol| format!("{said}: {symbol}")).or_else(test)
        }),
    }
}

/// The name that a compiler's error is about, where that has a line of its own below the message.
fn symbol(sample: &str) -> Option<String> {
    let mut below = sample.lines().skip(1).take(4);
    let name = below.find_map(|line| line.trim_start().strip_prefix("symbol: "))?;
    Some(name.trim().to_owned())
}

/// A headline, short enough to leave room in a title for where it happened.
fn placed(mut headline: String, place: &str) -> String {
    let room = headline.floor_char_boundary(110);
    if room < headline.len() {
        headline.replace_range(room.., "…");
    }
    format!("{headline} (in {place})")
}

/// Returns whether the trace shows where in the application it happened.
fn add_trace(parts: &mut Parts, trace: &Trace, reason: &str, codes: Codes) -> bool {
    let root = trace.root();
    parts.add(PartKind::RootCause, root.kind);
    if let Some(next) = trace.chain.iter().rfind(|thrown| thrown.while_handling) {
        parts.add(PartKind::RaisedNext, next.kind);
    }
    let application = frames::application(trace);
    let located = !application.is_empty();
    if located {
        parts.add(PartKind::Frames, application);
    } else {
        parts.add(PartKind::LibraryFrames, frames::innermost(trace));
    }
    parts.add(PartKind::CauseMessage, mask(root.message, codes));
    // The words of whoever caught it add nothing to a cause and a place, and often name the data.
    if !located || root.kind.is_empty() {
        let said = reason.lines().next().unwrap_or_default();
        parts.add(PartKind::Message, mask(said, codes));
    }
    if codes == Codes::Kept {
        let wrappers = trace.chain.iter().skip(1).map(|thrown| thrown.message);
        let properties = trace.properties.iter().copied();
        let said = reason.lines().take(1);
        for text in wrappers.chain(properties).chain(said).take(16) {
            for code in mask::codes(text) {
                parts.add(PartKind::Code, code);
            }
        }
    }
    located
}

fn describe(trace: &Trace) -> Option<String> {
    let raised_next = trace.chain.iter().rfind(|thrown| thrown.while_handling);
    let thrown = raised_next.unwrap_or(trace.root());
    if thrown.kind.is_empty() {
        return None;
    }
    let mut own = trace.frames().filter(|frame| !frame.library);
    Some(match own.find(|frame| !frame.function.is_empty()) {
        Some(frame) => placed(thrown.headline(), frame.function),
        None => thrown.headline(),
    })
}
