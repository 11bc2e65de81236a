//! Whether a passing run's output looks like that of a run that went to its end.

use std::sync::LazyLock;

use regex::Regex;

use crate::judge::code::{mentions, pattern};

/// A test runner's last words, which it prints whether or not the tests pass.
static TALLY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)\b\d+ (?:passed|failed|errors?|tests?|examples?|runs?|skipped|xfailed)\b.* in \d|^\W*(?:tests(?: run)?:?\s+\d|duration_ms \d)|\b\d+ (?:passing|examples?,)",
    )
});
static SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)\b(\d+) (?:skipped|ignored|pending|xfailed)|(?:skipped|todo|expected failures)(?:=|: | )(\d+)(?:$|[,)])",
    )
});

pub(super) fn has_tally(output: &str) -> bool {
    TALLY.is_match(output)
}

/// How many tests the runner says passed or failed, if it gives its count.
pub(super) fn tests_run(output: &str) -> Option<u64> {
    static COUNT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(\d+) (?:passed|failed)\b|^Ran (\d+) tests? in"));
    let tallies: Vec<&str> =
        output.lines().filter(|line| TALLY.is_match(line) && line.contains(" in ")).collect();
    let counts = tallies.iter().flat_map(|line| COUNT.captures_iter(line));
    let counts =
        counts.filter_map(|found| found.get(1).or(found.get(2))?.as_str().parse::<u64>().ok());
    (!tallies.is_empty()).then(|| counts.fold(0, u64::saturating_add))
}

/// How many tests the runner says that it left out.
pub(super) fn skipped(output: &str) -> u64 {
    let counts = SKIPPED.captures_iter(output);
    counts
        .filter_map(|found| found.get(1).or(found.get(2))?.as_str().parse::<u64>().ok())
        .fold(0, u64::saturating_add)
}

/// The last line of the good run, if the passing run has nothing like it and the project's own
/// changes since then, whose removed lines are `gone`, do not explain that.
pub(super) fn missing_end<'a>(good: &'a str, passing: &str, gone: &str) -> Option<&'a str> {
    let words = |line: &'a str| {
        let steady = line
            .split_whitespace()
            .filter(|word| !word.contains(|c: char| c == '/' || c.is_ascii_digit()));
        steady
            .flat_map(|word| word.split(|c: char| !c.is_alphabetic()))
            .filter(|word| word.len() > 1)
    };
    let mut lines = good.lines().rev().filter(|line| !line.to_lowercase().contains("warn"));
    let last = lines.find(|line| words(line).next().is_some())?;
    let is_in = |text: &str| {
        2 * words(last).filter(|word| mentions(text, word)).count() > words(last).count()
    };
    (!is_in(passing) && !is_in(gone)).then_some(last.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_s_tally_is_told_from_a_script_s_complaint() {
        for output in
            ["1 failed, 2 passed in 0.1s", "Ran 3 tests in 0.0s", "# tests 4", "Tests run: 2"]
        {
            assert!(has_tally(output), "{output}");
        }
        assert!(!has_tally("2 checks failed\ntimed out in 5s"));
        assert_eq!(
            ["1 failed, 2 passed in 1s", "1 skipped in 1s", "ok"].map(tests_run),
            [Some(3), Some(0), None]
        );
        assert_eq!(skipped("OK (skipped=2)\n3 passed, 1 skipped in 2s"), 3);
    }

    #[test]
    fn a_missing_end_counts_unless_the_project_stopped_printing_it() {
        assert_eq!(missing_end("a\nall done: 4\n", "", ""), Some("all done: 4"));
        assert_eq!(missing_end("all done: 4\n", "all done: 9", ""), None);
        assert_eq!(missing_end("all done: 4\n", "", "echo all done: $n"), None);
        assert_eq!(missing_end("", "", ""), None);
    }
}
