//! Finds the test's name and the telling line in what a runner printed about one failed test.

use std::sync::LazyLock;

use regex::Regex;

use crate::Signal;
use crate::fingerprint::TEST_NAME;
use crate::trace::{Trace, thrown};

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// All of a failed test's line but its name: marks, numbers in a list, and durations.
static AROUND_THE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\[[^\]]*[0-9%]\]| *(?:--)? Time elapsed: .*|[(\[][<0-9. ]+ ?m?s[)\]]| [0-9.]+m?s$|\([0-9]+/[0-9]+\)",
        r"|ERROR (?:at [a-z]+ of|collecting) ",
        r"|\[ *(?:FAIL|FAILED|ERROR) *\]|(?-u:\b)(?:FAILED|FAIL|ERROR)(?-u:\b):?|<<< .*|\(fail\)|\.\.\.|\*\*\*",
        r"|^(?:--- |not ok[0-9 ]*-?|[✕✖×✗✘●]|Failed |test |[0-9]+\) )|^_{3,} | _{3,}$",
    ))
});

/// What a runner puts before a message: a margin, a place, or a label.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:E {2,}|(?i-u:error|message|error message):(?:[ \t]+|$))"));
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[^ ]+\.[a-z]+:[0-9]+(?::[0-9]+)?(?:: *|$)"));
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)assert|expect|error|exception|fail|panic|timed? ?out|\bwant\b")
});

/// The name in a failed test's line, and the message that may follow it there.
pub(super) fn name(line: &str) -> (String, Option<&str>) {
    let line = line.trim();
    let summary = line.split_once(" - ").filter(|_| line.starts_with(['F', 'E']));
    let (named, message) = summary.map_or((line, None), |(named, message)| (named, Some(message)));
    let name = AROUND_THE_NAME.replace_all(named, "");
    (name.trim().trim_end_matches(':').to_owned(), message)
}

/// Whether free text below a heading is about a failure.
pub(super) fn complains(account: &str) -> bool {
    COMPLAINT.is_match(account) || account.contains("\nE  ") || Trace::parse(account).is_some()
}

/// The signal for a failed test's line and the account below it, both redacted.
pub(super) fn signal(text: &str) -> Signal {
    let (first, account) = text.split_once('\n').unwrap_or((text, ""));
    let (name, message) = name(first);
    let trace = Trace::parse(text).filter(|trace| !trace.root().kind.is_empty());
    let raised = trace.as_ref().and_then(|trace| Some(trace.chain.last()?.headline()));
    let is_traced = raised.is_some();
    let mut signal = match raised.or_else(|| telling_line(account)).or(message.map(str::to_owned)) {
        Some(reason) => Signal::new(reason),
        None if name.is_empty() => return Signal::new("a test failed"),
        None => return Signal::new(format!("{name} failed")),
    };
    signal.detail = Some(text.to_owned());
    // A trace is the same failure whichever tool prints it.
    if !is_traced && !name.is_empty() {
        signal.extra.insert(TEST_NAME.into(), name.into());
    }
    signal
}

/// An exception, or else what is labelled as the error, or else the first words.
pub(super) fn telling_line(account: &str) -> Option<String> {
    let lines = Vec::from_iter(account.lines().map(str::trim).filter(|line| !line.is_empty()));
    let said = |line: &str| {
        let line = LABEL.replace(line, "");
        let line = PLACE.replace(&line, "");
        let is_words = line.bytes().filter(u8::is_ascii_alphabetic).count() > 2 || !line.is_ascii();
        let is_layout = line.starts_with(['=', '_', '─', '⎯']) || line.starts_with("at ");
        let is_heading = line.to_ascii_lowercase().ends_with("trace:");
        let unquoted = line.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        (is_words && !is_layout && !is_heading).then(|| unquoted.unwrap_or(&line).to_owned())
    };
    let raised = |line: &&str| thrown::at_start(line).is_some_and(|it| it.kind != "Error");
    let start = (lines.iter().position(raised))
        .or_else(|| lines.iter().position(|line| LABEL.is_match(line)))
        .unwrap_or_default();
    let mut rest = lines[start..].iter();
    let first = rest.find_map(|line| said(line))?;
    // `Not equal:` leaves the rest to the next line.
    Some(match rest.next().filter(|_| first.ends_with(':')) {
        Some(rest) => format!("{first} {rest}"),
        None => first,
    })
}
