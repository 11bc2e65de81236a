//! Finds the root cause and the frames in a printed stack trace. Line numbers are never kept.

mod at_frames;
mod go;
mod php;
mod python;
pub(crate) mod ruby;
mod rust;
pub(crate) mod thrown;

pub(crate) use python::is_uncaught as is_uncaught_python;

/// These end a frame's line where its source knows whose code it is, and overrule our guess.
pub(crate) const APPLICATION_MARK: &str = " [application]";
pub(crate) const LIBRARY_MARK: &str = " [library]";

/// One call in a trace. Either name may be empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Frame<'a> {
    pub file: &'a str,
    pub function: &'a str,
    /// It belongs to the runtime or to a dependency.
    pub library: bool,
}

/// One exception of a chain, with its innermost frame first.
#[derive(Debug, Default)]
pub(crate) struct Thrown<'a> {
    pub kind: &'a str,
    pub message: &'a str,
    pub frames: Vec<Frame<'a>>,
    /// It was raised while the one before was handled, and need not be a mere wrapper of it.
    pub while_handling: bool,
}

impl<'a> Thrown<'a> {
    fn new(kind: &'a str, message: &'a str) -> Self {
        Self { kind, message: message.trim(), ..Self::default() }
    }

    /// `Type: message`, or whichever of them there is.
    pub(crate) fn headline(&self) -> String {
        match (self.kind, self.message) {
            (only, "") | ("", only) => only.to_owned(),
            (kind, message) => format!("{kind}: {message}"),
        }
    }
}

/// A chain of exceptions that is never empty, with the root cause first.
#[derive(Debug)]
pub(crate) struct Trace<'a> {
    pub chain: Vec<Thrown<'a>>,
    /// Lines such as `status: 503`, printed as properties of the error.
    pub properties: Vec<&'a str>,
}

impl<'a> Trace<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        if !text.contains('\n') && !text.contains("panicked at ") {
            return None;
        }
        let parsers = [
            python::parse,
            rust::parse,
            go::parse,
            php::parse,
            at_frames::parse,
            ruby::parse,
            rust::parse_report,
        ];
        parsers.iter().find_map(|parse| parse(text))
    }

    fn of(chain: Vec<Thrown<'a>>) -> Option<Self> {
        (!chain.is_empty()).then_some(Self { chain, properties: Vec::new() })
    }

    pub(crate) fn root(&self) -> &Thrown<'a> {
        &self.chain[0]
    }

    /// From the root cause outwards.
    pub(crate) fn frames(&self) -> impl Iterator<Item = &Frame<'a>> {
        self.chain.iter().flat_map(|thrown| &thrown.frames)
    }
}

/// `main.rs:7:39` without its line and column.
pub(crate) fn without_position(mut place: &str) -> &str {
    while let Some((file, number)) = place.rsplit_once(':')
        && !number.is_empty()
        && number.bytes().all(|byte| byte.is_ascii_digit())
    {
        place = file;
    }
    place
}

/// The frame that `parse` finds in a line that may end in a mark.
fn marked<'a>(line: &'a str, parse: fn(&'a str) -> Option<Frame<'a>>) -> Option<Frame<'a>> {
    match (line.strip_suffix(APPLICATION_MARK), line.strip_suffix(LIBRARY_MARK)) {
        (Some(line), _) => Some(Frame { library: false, ..parse(line)? }),
        (_, Some(line)) => Some(Frame { library: true, ..parse(line)? }),
        _ => parse(line),
    }
}

fn contains_any(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}
