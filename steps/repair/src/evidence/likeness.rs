//! Whether a run of a command shows the failure that is being repaired, or fails in another way.
//!
//! Exit codes cannot tell: a broken build and a failed test often share one. Whole outputs cannot
//! either, since a trace quotes source that changes from commit to commit. So only the lines that
//! tell what went wrong are compared, less whatever varies between two runs of one commit.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use regex::Regex;

use super::CommandResult;

/// An output of no more lines than this is all message.
const TERSE: usize = 6;

/// A line that reports a failure, by the conventions that compilers, runtimes and runners share.
static REPORTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i:error|exception|fatal|failure|failed|panic(?:ked at \S+)?)(?: ?\[\w+\]| \w*\d+)?(?::|!|$)",
        r"|^\W*(?:FAIL|ERROR|E  |not ok\b|Assertion\b|assertion\b)|^\s*[✕✖✗×●] ",
    ))
});
/// A report that the code under test could not even be loaded.
static CANNOT_RUN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i): (?:command )?not found$|no such file|can(?:'t|not) (?:open|find|execute)|syntax ?error|permission denied",
    )
});
/// Source code that handles errors, and warnings, only look like reports.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\W*(?:except|raise|throw|catch|class|if|elif|def|\d+ +\|)\s|(?i:warning)")
});
/// The values that an assertion prints can change while the fault stays the same.
static VALUES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(\bassert\w*).*"));
/// Colours, the folders of a path, and names that a machine made up.
static NOISE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\x1b\[m|\x1b?\[[\d;]+m|[^\s'\x22(]*/|\b(?:0x)?[[:xdigit:]]{7,}\b"));

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Report,
    CannotRun,
    /// Not indented, so it is the program's own words and no frame or quoted source.
    Said,
    Quoted,
}

struct Line<'a> {
    text: &'a str,
    /// Its letters, which numbers, paths and layout do not change.
    wording: String,
    role: Role,
}

impl Line<'_> {
    fn reports(&self) -> bool {
        matches!(self.role, Role::Report | Role::CannotRun)
    }
}

fn read(output: &str) -> Vec<Line<'_>> {
    let mut lines: Vec<Line> = Vec::new();
    for text in output.lines() {
        let plain = NOISE.replace_all(text.trim_end(), "");
        let role = match () {
            () if HARMLESS.is_match(&plain) => Role::Quoted,
            () if CANNOT_RUN.is_match(&plain) => Role::CannotRun,
            () if REPORTS.is_match(&plain) => Role::Report,
            () if plain.starts_with(char::is_whitespace) => Role::Quoted,
            () => Role::Said,
        };
        let kept = if role == Role::Report { VALUES.replace(&plain, "$1") } else { plain.clone() };
        let wording: String = kept.chars().filter(|c| c.is_alphabetic()).collect();
        if wording.is_empty() {
            continue;
        }
        // The statement just above a report says which of several assertions it was.
        if let Some(above) = lines.last_mut()
            && role == Role::Report
            && above.text.trim_start_matches([' ', '\t', '>']).starts_with("assert")
        {
            above.role = Role::Report;
        }
        lines.push(Line { text, wording, role });
    }
    lines
}

/// The lines that say what went wrong.
fn telling<'a>(lines: &'a [Line<'a>]) -> impl Iterator<Item = &'a Line<'a>> {
    let first_report = lines.iter().position(Line::reports);
    let is_telling = move |(position, line): &(usize, &Line)| match (line.role, first_report) {
        (Role::Report | Role::CannotRun, _) => true,
        (Role::Quoted, _) => false,
        (Role::Said, _) if lines.len() <= TERSE => true,
        // The only report may be a wrapper's, such as make's, just after the real message.
        (Role::Said, Some(first)) => position + 1 == first && line.text.split(' ').count() > 2,
        (Role::Said, None) => position + 2 >= lines.len(),
    };
    lines.iter().enumerate().filter(is_telling).map(|(_, line)| line)
}

/// The wording of lines that were in one failure of the base and not in the next.
pub(super) type Unsteady = BTreeSet<String>;

impl CommandResult {
    /// Whether this run fails as `failure` did, in whole or in part, and perhaps with more besides.
    pub(super) fn shows(&self, failure: &Self, unsteady: &Unsteady) -> bool {
        let ours = read(&self.output);
        let theirs = read(&failure.output);
        let lacks = |lines: &[Line], line: &Line| lines.iter().all(|it| it.wording != line.wording);
        let wanted: Vec<&Line> =
            telling(&theirs).filter(|line| !unsteady.contains(&line.wording)).collect();
        let missing = wanted.iter().filter(|line| lacks(&ours, line)).count();
        let new: Vec<&Line> = telling(&ours).filter(|line| lacks(&theirs, line)).collect();
        let has_report = |line: &&Line| line.reports() && !lacks(&ours, line);

        let has_all = missing * 5 <= wanted.len();
        let is_accounted_for = |line: &&Line| match line.role {
            _ if !unsteady.is_empty() && wanted.is_empty() => true,
            Role::CannotRun => !unsteady.is_empty(),
            // Another test may fail too, but only a report of ours shows that ours still does.
            Role::Report => wanted.iter().any(has_report) || !unsteady.is_empty(),
            Role::Said | Role::Quoted => !wanted.is_empty(),
        };
        let has_part =
            wanted.iter().any(has_report) || wanted.last().is_some_and(|last| !lacks(&ours, last));
        self.code == failure.code
            && ((has_all && new.iter().all(is_accounted_for)) || (has_part && new.is_empty()))
    }

    /// Whether this run reports all that `other` does, and not only part of it.
    pub(super) fn has_reports_of(&self, other: &Self) -> bool {
        let ours = read(&self.output);
        let theirs = read(&other.output);
        telling(&theirs)
            .all(|line| !line.reports() || ours.iter().any(|it| it.wording == line.wording))
    }

    /// The telling lines of this run that `other` lacks.
    pub(super) fn unsteady_beside(&self, other: &Self) -> Vec<String> {
        let ours = read(&self.output);
        let theirs = read(&other.output);
        let own = telling(&ours).filter(|line| theirs.iter().all(|it| it.wording != line.wording));
        own.map(|line| line.wording.clone()).collect()
    }

    /// The one line that best says how this run differs from `failure`, or else how it ended.
    pub(super) fn headline(&self, failure: Option<&Self>) -> String {
        let ours = read(&self.output);
        let theirs = failure.map(|failure| read(&failure.output)).unwrap_or_default();
        let new: Vec<&Line> = telling(&ours)
            .filter(|line| theirs.iter().all(|it| it.wording != line.wording))
            .collect();
        let named = new.iter().find(|line| line.reports() && line.text.contains(':'));
        match named.or(new.last()) {
            Some(line) => format!("{:.200}", line.text.trim()),
            None => self.ending(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use mendloop_steps::process::Exit;

    fn failed(output: &str) -> CommandResult {
        CommandResult { code: Exit(Some(1)), output: output.into() }
    }

    fn shows(run: &str, failure: &str) -> bool {
        failed(run).shows(&failed(failure), &Unsteady::new())
    }

    fn traceback(source: &str, error: &str) -> String {
        let frames = "  File \"/a/b.py\", line 3, in f\n    g()\n".repeat(3);
        format!("Traceback (most recent call last):\n{frames}    {source}\n{error}\n")
    }

    #[test]
    fn quoted_source_values_paths_and_chatter_make_no_difference() {
        let error = "TypeError: unhashable type: 'Node'";
        assert!(shows(&traceback("old(x)", error), &traceback("raise Error(y)", error)));
        let source = "assert len(parts) == 3, parts";
        assert!(shows(
            &traceback(source, "AssertionError: ['a']"),
            &traceback(source, "AssertionError: ['a', 'b']")
        ));
        assert!(shows("building\n/b/a.sh:9: got 6, not 5", "/app/a.sh:7: got -1, not 5"));
        assert!(shows("add is wrong", "building\nadd is wrong"));
        assert!(shows("\x1b[31mfailed\x1b[0m", "failed") && shows("", "\n"));
    }

    #[test]
    fn another_error_another_assertion_or_a_broken_build_is_another_failure() {
        let ours = traceback("assert a == b", "AssertionError");
        assert!(!shows(&traceback("import calc", "ModuleNotFoundError: no calc"), &ours));
        assert!(!shows(&traceback("assert ready()", "AssertionError"), &ours));
        assert!(!shows("t.sh: 2: add: not found\nadd is wrong", "add is wrong"));
        assert!(!shows("does not build", "") && !shows("", "add is wrong"));
        let make = |said: &str| format!("{}{said}\nmake: *** [test] Error 1", "cc a\n".repeat(9));
        assert!(!shows(&make("it does not build"), &make("add is wrong")));
    }

    #[test]
    fn a_suite_shows_the_failure_with_fewer_or_more_failing_tests_but_not_with_others_only() {
        let suite = |names: &str| -> String {
            let lines =
                names.split(' ').map(|name| format!("FAILED t.py::test_{name} - assert 1\n"));
            lines.collect()
        };
        assert!(shows(&suite("add"), &suite("add sum")) && shows(&suite("add mul"), &suite("add")));
        assert!(!shows(&suite("mul"), &suite("add")));
    }

    #[test]
    fn what_varies_between_runs_of_one_commit_is_left_out() {
        let [one, two, three] =
            ["kqx", "wzv", "jjm"].map(|it| failed(&format!("Error: lost {it}")));
        assert!(three.shows(&one, &one.unsteady_beside(&two).into_iter().collect()));
    }
}
