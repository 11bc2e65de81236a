//! Decides whether a line of plain text goes on with the record before it.

use crate::trace::{ruby, thrown};

/// Lines of free text that may follow a record's header.
const LONGEST_MESSAGE: u8 = 100;

/// Lines of free text that may turn out to be the rest of an exception's message.
const LONGEST_DOUBT: u8 = 8;

/// Whose exception a doubtful line follows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum After {
    Python,
    Ruby,
    Other,
}

/// What the open record expects next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum State {
    /// Only indented lines.
    #[default]
    Line,
    /// A trace, which a logger may print below its message.
    Logged,
    /// The same, or so many more lines of a message.
    Message(u8),
    /// The source line and the caret above Node's uncaught error.
    Excerpt(u8),
    /// The message of a Rust panic, whatever it looks like.
    PanicMessage,
    /// The frames below an exception that no logger printed.
    Thrown,
    /// The last lines are a message's if the trace goes on below them, and else they are not ours.
    Doubt(After, u8),
    PythonFrames,
    PythonRaised,
    PythonChained,
    Frames,
    Goroutines,
    Ruby,
    Closed,
}

impl State {
    pub(crate) const MESSAGE: Self = Self::Message(LONGEST_MESSAGE);

    /// Whether a trace has begun.
    pub(crate) fn is_trace(self) -> bool {
        !matches!(self, Self::Line | Self::Logged | Self::Message(_) | Self::Excerpt(_))
    }

    pub(crate) fn is_doubt(self) -> bool {
        matches!(self, Self::Doubt(..))
    }
}

/// The state after the first line of something that only a crash prints.
pub(super) fn crash(line: &str) -> Option<State> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
    let found = match line.as_bytes().first()? {
        b'E' => starts(&["Exception in thread ", "Exception ignored ", "Exception in callback "]),
        b'U' => starts(&["Unhandled exception. ", "Unhandled Exception:", "Uncaught "]),
        b'P' | b'F' => starts(&[
            "PHP Fatal error: ",
            "PHP Parse error: ",
            "Fatal error: ",
            "Fatal Python error: ",
        ]),
        b'p' | b'f' | b'h' => starts(&["panic: ", "fatal error: ", "http: panic serving "]),
        b't' if line.starts_with("thread '") => {
            if line.contains(" panicked at ") && line.ends_with(':') {
                return Some(State::PanicMessage);
            }
            line.contains(" panicked at ") || line.ends_with("has overflowed its stack")
        }
        _ => false,
    };
    if found {
        return Some(State::MESSAGE);
    }
    (line.ends_with(')') && ruby::is_head(line)).then_some(State::Ruby)
}

/// The state after a first line that has no level and is no crash.
pub(super) fn first(line: &str) -> State {
    if is_traceback(line) {
        State::PythonFrames
    } else if is_script_position(line) {
        State::Excerpt(2)
    } else if thrown::at_start(line).is_some() {
        State::Thrown
    } else {
        State::Line
    }
}

/// The next state, if `line` belongs to the record. `sure` admits only what is plainly part of a
/// trace, for a line that has a header of its own.
pub(super) fn next(state: State, line: &str, sure: bool) -> Option<State> {
    use State::*;
    let content = line.trim_ascii_start();
    let indented = content.len() < line.len();
    match state {
        Closed => None,
        PanicMessage => Some(State::MESSAGE),
        Excerpt(_) if content.starts_with('^') => Some(State::MESSAGE),
        Excerpt(2) => Some(Excerpt(1)),
        Excerpt(_) => None,
        PythonChained if is_traceback(line) => Some(PythonFrames),
        _ if is_traceback(line) => matches!(state, Logged | Message(_)).then_some(PythonFrames),
        PythonFrames if line.starts_with("    +--") => Some(PythonRaised),
        PythonFrames if indented || line.starts_with("> File ") || line.starts_with(['│', '╰']) => {
            Some(PythonFrames)
        }
        PythonFrames | PythonRaised | Doubt(After::Python, _) if is_chain(line) => {
            Some(PythonChained)
        }
        PythonFrames | PythonChained => is_raised(line).then_some(PythonRaised),
        Ruby | Doubt(After::Ruby, _) | Thrown | Line | Logged | Message(_)
            if ruby::is_frame(content) =>
        {
            Some(Ruby)
        }
        Thrown | Doubt(After::Other, _) if is_frame(content, indented) => Some(Frames),
        PythonRaised if !sure && is_database_note(line) => Some(state),
        Ruby if line.starts_with("Did you mean?") => Some(state),
        PythonRaised | Ruby | Thrown | Doubt(..) if sure => None,
        PythonRaised => after_exception(After::Python, LONGEST_DOUBT, line),
        Ruby => after_exception(After::Ruby, LONGEST_DOUBT, line),
        Thrown if line == "Caused by:" => Some(Frames),
        Thrown => after_exception(After::Other, LONGEST_DOUBT, line),
        Doubt(after, left) => after_exception(after, left, line),
        Goroutines => ((indented && !sure) || is_goroutine_line(line)).then_some(state),
        _ if is_frame(content, indented) => Some(Frames),
        _ if is_goroutine(line) => Some(Goroutines),
        Frames | Message(_) if is_last_line(line) => Some(Closed),
        Frames if content.starts_with("Caused by: ") || line.starts_with("Next ") => {
            Some(Message(20))
        }
        Frames => ((indented && !sure) || is_between_frames(content)).then_some(state),
        _ if line == "Caused by:" => Some(Frames),
        Logged | Message(_) if !sure && thrown::at_start(line).is_some() => Some(State::MESSAGE),
        Line | Logged | Message(_) if is_between_frames(content) && content.len() > 2 => {
            Some(State::MESSAGE)
        }
        Message(_) if sure && is_postgres_note(line) => Some(state),
        _ if sure || is_script_position(line) => None,
        // asyncio describes the task between its message and the traceback.
        Logged if line.split_once(": <").is_some_and(|(name, _)| !name.contains(' ')) => {
            Some(state)
        }
        Message(left) if left > 0 && !indented => Some(Message(left - 1)),
        _ => indented.then_some(state),
    }
}

/// Free text below an exception may be its message, or the program's next output.
fn after_exception(after: After, left: u8, line: &str) -> Option<State> {
    let content = line.trim_ascii_start();
    if content.len() < line.len() {
        return (!is_frame(content, true)).then_some(match after {
            After::Python => State::PythonRaised,
            After::Ruby => State::Ruby,
            After::Other => State::Thrown,
        });
    }
    let another = thrown::within(line).is_some() || is_script_position(line);
    (left > 0 && !another).then(|| State::Doubt(after, left - 1))
}

pub(super) fn is_traceback(line: &str) -> bool {
    let boxed = line.starts_with('╭') && line.contains(" Traceback (most recent call last) ");
    boxed
        || (line.ends_with("Traceback (most recent call last):")
            && (line.starts_with("Traceback") || line.starts_with("  + Exception Group")))
}

pub(super) fn is_goroutine(line: &str) -> bool {
    line.starts_with("goroutine ") && line.ends_with("]:")
}

pub(super) fn opens_a_key(line: &str) -> bool {
    line.ends_with("-----") && line.contains("-----BEGIN ") && line.contains(" PRIVATE KEY")
}

/// A line of a PEM block, after its first.
pub(super) fn is_key_line(line: &str) -> bool {
    let line = line.trim_ascii_start();
    line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        || ["Proc-Type: ", "DEK-Info: ", "-----END "].iter().any(|start| line.starts_with(start))
}

/// PostgreSQL repeats its prefix before each note on an error.
fn is_postgres_note(line: &str) -> bool {
    line.split_once(":  ").is_some_and(|(prefix, _)| {
        let word = prefix.rsplit(' ').next().unwrap_or(prefix);
        matches!(word, "DETAIL" | "HINT" | "CONTEXT" | "QUERY" | "STATEMENT" | "LOCATION")
    })
}

fn is_chain(line: &str) -> bool {
    line.starts_with("The above exception was the direct cause")
        || line.starts_with("During handling of the above exception")
}

/// `module.Type: message`, or a type alone.
fn is_raised(line: &str) -> bool {
    let name = line.split(':').next().unwrap_or(line);
    name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !name.contains(' ')
}

/// What database drivers add below an exception's first line.
fn is_database_note(line: &str) -> bool {
    ["[SQL", "[parameters", "(Background on", "DETAIL:", "HINT:", "LINE ", "CONTEXT:"]
        .iter()
        .any(|note| line.starts_with(note))
}

fn is_frame(content: &str, indented: bool) -> bool {
    match content.as_bytes() {
        [b'a', b't', b' ', ..] => indented && content.contains(['(', ':']),
        [b'#', b'0'..=b'9', ..] => content.contains(['(', '{']),
        _ => matches!(content, "stack backtrace:" | "Stack backtrace:"),
    }
}

fn is_between_frames(content: &str) -> bool {
    let numbered = content.starts_with(|c: char| c.is_ascii_digit())
        && (content.split_once(':')).is_some_and(|(number, rest)| {
            number.parse::<u16>().is_ok() && rest.starts_with(' ') && rest.contains("::")
        });
    numbered
        || matches!(content, "}" | "]" | "\"}" | "\"} []" | "Stack trace:" | "[stacktrace]")
        || [
            "Caused by: ",
            "--- End of ",
            "---> ",
            "[previous exception]",
            "[cause]: ",
            "thrown in ",
        ]
        .iter()
        .any(|start| content.starts_with(start))
        || (content.starts_with("... ")
            && (content.ends_with(" more") || content.ends_with(" omitted")))
}

fn is_last_line(line: &str) -> bool {
    line.starts_with("Node.js v") || (line.starts_with("note: ") && line.contains("RUST_BACKTRACE"))
}

fn is_goroutine_line(line: &str) -> bool {
    let call =
        line.ends_with(')') && line.split_once('(').is_some_and(|(name, _)| !name.contains(' '));
    call || line.starts_with('\t')
        || ["goroutine ", "created by ", "exit status ", "...", "runtime stack:"]
            .iter()
            .any(|start| line.starts_with(start))
}

/// `/app/main.js:12` or `node:fs:573`.
fn is_script_position(line: &str) -> bool {
    let place = line.trim_end_matches(|c: char| c.is_ascii_digit());
    place.strip_suffix(':').filter(|_| place.len() < line.len()).is_some_and(|file| {
        let script = [".js", ".mjs", ".cjs", ".ts", "[eval]"].iter().any(|end| file.ends_with(end));
        (script || file.starts_with("node:")) && !file.contains(' ')
    })
}
