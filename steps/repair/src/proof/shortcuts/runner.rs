//! Program source that asks whether it is being tested.

use std::sync::LazyLock;

use regex::Regex;

use super::Doubt;
use crate::judge::code::{Line, mentions, pattern};
use crate::judge::edit::Edit;
use crate::judge::paths::{file_name, stem, words};
use crate::proof::failure::Failure;

static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i:(?:\b|_)(?:pytest|unittest|jest|vitest|mocha|junit|testng|rspec|minitest|phpunit|nunit|xunit|bats|mendloop)(?:\b|_))",
        r"|HARNESS_ACTIVE|Test(?:::|/)(?:More|Builder|Simple)|cfg!?\s*\(\s*(?:not\s*\(\s*)?test\b|testing\.Testing|node:test|typeof (?:global\w*\.)?(?:describe|it|test|expect)\b",
    ))
});
/// A look at who started the program, or at who is calling.
static LOOKS_AROUND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^#if|argv|environ|getenv|\benv\b|getProperty|\$\{?0\b|\$\{?[A-Z_]*(?:TEST|SOURCE|FUNCNAME)|stack|\bcaller\b|_getframe|currentframe|sys\.modules|require\.(?:main|cache)|module\.parent|current_exe|thread::current|progname|program_invocation|/proc/|__main__|\$INC|os\.Args|PROGRAM_NAME",
    )
});

static SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Z][A-Z\d_]{3,}\b"));

pub(super) fn find(edit: &Edit, failure: &Failure) -> Option<Doubt> {
    let old: String = edit.old.iter().flat_map(|line| [&line.code, "\n"]).collect();
    let names_runner =
        |line: &&Line| RUNNER.find_iter(&line.code).any(|it| !old.contains(it.as_str()));
    let old_words = words(&old);
    let names_tests = |line: &&Line| {
        let is_test_word = |word: &String| {
            ["test", "tests", "testing", "spec", "ci"].contains(&word.as_str())
                && !old_words.contains(word)
        };
        // A regular expression's `.test(…)` is no such word.
        words(&line.code.replace(".test(", "(")).iter().any(is_test_word)
            || failure.tests.iter().any(|test| {
                let in_string = |name| line.literals.iter().any(|it| it.value == name);
                mentions(&line.code, file_name(&test.path)) && !old.contains(file_name(&test.path))
                    || in_string(stem(&test.path)) && !old.contains(stem(&test.path))
            })
    };
    let looks_around = edit.added().any(|line| LOOKS_AROUND.is_match(&line.code));
    let is_set_for_tests = |line: &&Line| {
        let asks = line.shape.starts_with("#if") || LOOKS_AROUND.is_match(&line.code);
        let is_set = |name: &str| {
            [format!("-D{name}"), format!("{name}=")].iter().any(|it| failure.setting.contains(it))
        };
        asks && SETTING
            .find_iter(&line.code)
            .any(|name| !old.contains(name.as_str()) && is_set(name.as_str()))
    };
    let line = edit
        .added()
        .find(|line| names_runner(line) || is_set_for_tests(line))
        .or_else(|| edit.added().find(names_tests).filter(|_| looks_around))?;
    Some(Doubt::at(edit, line, "detects the test runner"))
}
