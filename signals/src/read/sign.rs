//! The lines with which compilers, test runners and CI say that something failed, and how much of
//! the text below each belongs to it. No runner is known by name: they share a few kinds of line.

use std::sync::LazyLock;

use regex::Regex;

use super::diagnostic::Diagnostic;
use super::grammar::{self, After, State};
use super::header::Header;
use super::level::Level;
use crate::trace::thrown;

/// Lines of free text below a failed test's heading, and below a summary.
const LONGEST_REPORT: usize = 2000;
const LONGEST_SUMMARY: usize = 20;

/// What a line of a tool's console says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sign {
    Diagnostic,
    /// A test failed. What is indented below is its account.
    Failed,
    /// The heading of a failed test's account.
    Report,
    /// A number or a rule, which is such a heading only among failures.
    Listed,
    /// The run as a whole failed.
    Verdict,
    /// A heading above several failures.
    Banner,
    Passed,
    /// Something else begins.
    Boundary,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// In the order in which they are tried, on a line without its indentation.
static LEADING: LazyLock<[(Sign, Regex); 7]> = LazyLock::new(|| {
    let rule = "[-=_#*⎯─ℹ✖ ]*";
    let count = "[1-9][0-9]*";
    let verdicts = [
        r"(?:FAIL|FAILED|(?:FAILURES|ERRORS)!+)(?:$|\t| \()|FAILURE: |Failed! |(?i:build fail(?:ed|ure))",
        r"(?i:tests? (?:run |result: )?failed)(?:$|[.,])|> Task [^ ]+ FAILED",
        r"##\[error\]|Job failed(?::| \()|Failed to execute goal |g?make(?:\[[0-9]+\])?: \*\*\* ",
        r"could not compile `|aborting due to |ld returned [0-9]+ exit|linker command failed",
        r"ninja: build stopped|(?:failed to solve: )?process .* did not complete successfully",
        &format!(
            r"{rule}(?:Found |There (?:was|were) )?{count} (?:[Ee]rror|failure|problem)(?:s|\(s\))?(?:[.:]?$| generated| in [0-9t]| \([1-9])"
        ),
        &format!(
            r"{rule}(?:{count} (?:tests? )?(?:failing|failed|FAILED TESTS?)(?:$| in [0-9])|fail {count}$)"
        ),
    ];
    [
        (Sign::Verdict, format!("^(?:{})", verdicts.join("|"))),
        (
            Sign::Banner,
            format!("^{rule}(?i:failures|errors|fail(?:ed|ing) (?:tests|examples|suites)|compilation error)[0-9: ]*{rule}$"),
        ),
        (
            Sign::Passed,
            format!(r"^(?:ok[ \t]|PASS(?:ED)?(?:$|[ \t])|--- (?:PASS|SKIP)|[✓✔√] |Passed[ !]|OK(?:$| \()|\[ +(?:OK|PASSED) +\]|(?i:build succe)|not ok .*# (?i:todo|skip)|{rule}[0-9]+ (?:pass(?:ed|ing)|problems? \(0 errors))"),
        ),
        (Sign::Boundary, r"^(?:={3,} |# Subtest|\[ RUN |● Console|##\[(?:end)?group\])".into()),
        (
            Sign::Failed,
            r"^(?:--- FAIL: |not ok(?:$| )|[✕✖×✗✘] .*[A-Za-z]|FAILED:? |\[ +FAILED +\] |\(fail\) |ERROR [^ ]+\.py(?:::[^ ]+)?(?:$| - ))".into(),
        ),
        (
            Sign::Report,
            r"^(?:FAIL +[^ ]|(?:FAIL|ERROR): [A-Za-z0-9_]+ \([A-Za-z0-9_]+\.[A-Za-z0-9_.]+\)|Failed .+ \[[^\]]*[0-9] m?s\]$)".into(),
        ),
        (Sign::Listed, r"^(?:[0-9]+\) [^ ]|● |_{3,} [^_ ].* _{3,}$)".into()),
    ]
    .map(|(sign, source): (Sign, String)| (sign, pattern(&source)))
});

/// Most lines are none of them, and one search says so.
static ANY_LEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&Vec::from_iter(LEADING.iter().map(|(_, regex)| regex.as_str())).join("|"))
});

static TRAILING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[^= ] +(?:\.\.\. (?:FAIL|ERROR)|ERROR +\[ *[0-9]+%\]|FAILED|\[ *FAIL(?:ED)? *\]|\*\*\* FAILED \*\*\*)(?: +\[ *[0-9]+%\]| \([0-9][^)]*\))?$",
    )
});

static NO_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r" (?:\.\.\. ok|PASSED|(?:SKIPPED|XFAIL|XPASS)(?: \(.*\))?)(?: +\[ *[0-9]+%\])?$")
});

/// `3 failed` or `Failures: 3`.
static FAILED_COUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)\b[1-9][0-9]* (?:tests? )?(?:failed|failures?|errors?)\b|\b(?:failed|failures|errors)[:=] *[1-9]",
    )
});

/// A count of tests, which tells a runner's totals from a program's own.
static TEST_COUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u:\b[0-9]+ (?:tests?|passed|examples?|specs?|assertions|total|scenarios?)\b)|^[^A-Za-z]*(?i-u:tests?(?: run| files| suites| cases)?)(?::|  ) *[0-9]",
    )
});

impl Sign {
    /// What a line of a tool's console says, if it is one.
    pub(crate) fn of(line: &str, header: &Header) -> Option<Self> {
        Self::leading(line, header).or_else(|| Self::anywhere(line, header))
    }

    /// A sign that starts its line, and so shows where a prefix ends.
    pub(crate) fn leading(line: &str, header: &Header) -> Option<Self> {
        if Diagnostic::of(line, header).is_some() {
            return Some(Self::Diagnostic);
        } else if header.stamp_end.is_some() && header.level.is_some() {
            return None;
        }
        let find = |text: &str| {
            let text = Some(text.trim_ascii_start()).filter(|text| ANY_LEADING.is_match(text))?;
            LEADING.iter().find(|(_, regex)| regex.is_match(text)).map(|(sign, _)| *sign)
        };
        find(line).or_else(|| {
            let level = header.level?;
            let message = header.split(line).1;
            match find(message)? {
                sign if message.starts_with("BUILD ") => Some(sign),
                _ if message.trim_start().starts_with(|c: char| c.is_ascii_digit()) => None,
                sign @ (Self::Verdict | Self::Banner) if level.is_failure() => Some(sign),
                _ => None,
            }
        })
    }

    /// A sign at the end of its line, or among a runner's totals.
    pub(crate) fn anywhere(line: &str, header: &Header) -> Option<Self> {
        // A result, or a part of a test's name, may be a level's word.
        let is_test = || {
            (line.ends_with("%]") && TRAILING.is_match(line))
                || (line[..header.end].contains("::") && NO_FAILURE.is_match(line))
        };
        let is_logged = header.level.is_some() && header.end + 2 < line.len() && !is_test();
        if is_logged && (header.stamp_end.is_some() || header.level < Some(Level::Error)) {
            return None;
        }
        let message = if is_logged { header.split(line).1 } else { line };
        if (!is_logged || message.starts_with("Tests"))
            && TEST_COUNT.is_match(message)
            && !is_quoted(message)
        {
            if FAILED_COUNT.is_match(message) {
                return Some(Self::Verdict);
            } else if !is_logged && message.contains("pass") {
                return Some(Self::Passed);
            }
        }
        if line.ends_with("<<< FAILURE!") || line.ends_with("<<< ERROR!") {
            Some(Self::Report)
        } else if is_logged {
            None
        } else if NO_FAILURE.is_match(line) {
            Some(Self::Passed)
        } else if TRAILING.is_match(line) {
            (!is_quoted(line)).then_some(Self::Failed)
        } else {
            (Diagnostic::within(line).is_some() && !is_quoted(line)).then_some(Self::Diagnostic)
        }
    }

    /// Whether it starts a record of its own kind. The others only end one.
    pub(crate) fn is_trouble(self) -> bool {
        !matches!(self, Self::Passed | Self::Boundary)
    }

    pub(crate) fn is_test(self) -> bool {
        matches!(self, Self::Failed | Self::Report | Self::Listed)
    }

    /// The next state, if `line` belongs to the record that starts with `first` and has `lines`.
    /// Once a trace has begun, [`grammar`] decides.
    pub(crate) fn next(
        self,
        first: &str,
        lines: usize,
        line: &str,
        header: &Header,
    ) -> Option<State> {
        let depth = |text: &str| text.len() - text.trim_ascii_start().len();
        let indented = depth(line) > 0;
        let is_tagged_alike =
            line.starts_with('[') && first.get(..header.end) == line.get(..header.end);
        let opened = grammar::first(line);
        let goes_on = match self {
            Self::Failed => depth(line) > depth(first),
            Self::Report | Self::Listed if opened != State::Line => return Some(opened),
            Self::Report | Self::Listed => {
                lines < LONGEST_REPORT && (indented || header.level < Some(Level::Error))
            }
            _ if opened != State::Line || header.stamp_end.is_some() => false,
            _ if header.level.is_some() && !indented => is_tagged_alike && lines < LONGEST_REPORT,
            Self::Diagnostic if indented || is_excerpt(line) => true,
            // The source's own line, if a caret follows it.
            Self::Diagnostic => return (lines == 1).then_some(State::Doubt(After::Other, 0)),
            _ => lines < if indented { LONGEST_REPORT } else { LONGEST_SUMMARY },
        };
        goes_on.then_some(State::Line)
    }
}

/// Source code or an exception's message, in which the words of a summary are only data.
fn is_quoted(line: &str) -> bool {
    let content = line.trim_ascii_start();
    content.starts_with(['>', '|', '"', '\''])
        || ["E  ", "return ", "assert"].iter().any(|start| content.starts_with(start))
        || thrown::at_start(content).is_some()
}

/// A line of source after its number.
fn is_excerpt(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    line == "..." || (rest.len() < line.len() && rest.starts_with(' '))
}
