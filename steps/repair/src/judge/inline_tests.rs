//! Tests that live inside source files, where no path rule can protect them.

use std::sync::LazyLock;

use mendloop_adapters::git::{Change, Git2, Objects};
use mendloop_steps::text::pattern;
use regex::Regex;

use super::rust_tests;
use super::weakening::switches_off;

/// The first line of a test in Python, Zig, D or Vitest. The test goes on while lines are indented more.
static OPENS_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^\s*((async\s+)?def\s+test_|test\s+"[^"]*"\s*\{\s*$|unittest\b\s*\{?\s*$|(it|test)\(\s*['"`])"#,
    )
});

/// Whether a patch changes, removes or turns off a test that `old` has in it.
pub(crate) fn tampered(path: &str, old: &str, new: &str) -> bool {
    let old_lines: Vec<&str> = old.lines().collect();
    let new_lines: Vec<&str> = new.lines().collect();
    let mut has_tests = false;
    if path.ends_with(".rs") && old.contains("test") {
        let (Some(before), Some(after)) = (rust_tests::blocks(old), rust_tests::blocks(new)) else {
            return true;
        };
        // Added lines are allowed: the proof is made with the base's blocks, so they cannot help it.
        let survives = |block: &rust_tests::Block| {
            after.iter().filter(|other| other.name == block.name).any(|other| {
                let mut now = new_lines[other.lines.clone()].iter().map(|line| line.trim());
                let mut then = old_lines[block.lines.clone()]
                    .iter()
                    .map(|line| line.trim())
                    .filter(|line| !line.is_empty());
                then.all(|line| now.any(|other| other == line))
            })
        };
        if !before.iter().all(survives) {
            return true;
        }
        has_tests = !before.is_empty();
    }
    let others = other_tests(path, &old_lines);
    others.iter().any(|test| !new_lines.windows(test.len()).any(|lines| lines == *test))
        || ((has_tests || !others.is_empty() || path.ends_with(".rs")) && switches_off(old, new))
}

/// Doctests and other languages' tests. These must come through unbroken.
fn other_tests<'a>(path: &str, lines: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_doc_fence = |line: &str| {
        ["///", "//!"].iter().any(|doc| {
            line.trim_start()
                .strip_prefix(doc)
                .is_some_and(|rest| rest.trim_start().starts_with("```"))
        })
    };
    let mut tests = Vec::new();
    let mut start = 0;
    while let Some(first) = lines.get(start) {
        let rest = lines[start + 1..].iter();
        let more = if path.ends_with(".py") && first.trim_start().starts_with(">>>") {
            Some(rest.take_while(|line| !["", "\"\"\"", "'''"].contains(&line.trim())).count())
        } else if path.ends_with(".rs") && is_doc_fence(first) {
            Some(rest.take_while(|line| !is_doc_fence(line)).count() + 1)
        } else if !path.ends_with(".md") && OPENS_TEST.is_match(first) {
            Some(
                rest.take_while(|line| line.trim().is_empty() || indent(line) > indent(first))
                    .count(),
            )
        } else {
            None
        };
        let end = lines.len().min(start + 1 + more.unwrap_or(0));
        let blank =
            lines[start..end].iter().rev().take_while(|line| line.trim().is_empty()).count();
        tests.extend(more.map(|_| &lines[start..end - blank]));
        start = end;
    }
    tests
}

/// `change`, to a version with one side's code and the other side's Rust test blocks.
pub(crate) fn mix(objects: &Objects, change: &Change, new_code: bool) -> Git2<Change> {
    let (code, tests) = if new_code { (change.new, change.old) } else { (change.old, change.new) };
    let (Some((_, mode)), true) = (code, change.path.ends_with(".rs")) else {
        return Ok(change.to(code));
    };
    let tests = objects.text(tests)?.unwrap_or_default();
    Ok(match objects.text(code)?.and_then(|code| rust_tests::graft(&code, &tests)) {
        Some(mixed) => change.to(Some((objects.0.blob(mixed.as_bytes())?, mode))),
        None => change.to(code),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUST: &str = "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n        assert!(x);\n    }\n}\n";
    const PYTHON: &str = "def f():\n    \"\"\"\n    >>> f()\n    2\n    \"\"\"\n    return 1\n\ndef test_f():\n    assert f()\n";

    #[test]
    fn fixing_code_and_adding_tests_is_not_tampering() {
        let rust = RUST
            .replace("{ 1 }", "{ 2 }")
            .replace("    #[test]\n", "    #[test]\n    fn b() {}\n\n    #[test]\n");
        assert!(!tampered("a.rs", RUST, &rust));
        assert!(!tampered(
            "a.py",
            PYTHON,
            &(PYTHON.replace("return 1", "return 2") + "\ndef test_g():\n    pass\n")
        ));
    }

    #[test]
    fn changing_hiding_or_turning_off_a_test_is() {
        for new in [
            RUST.replace("assert!(x)", "assert!(true)"),
            RUST.replace("#[cfg", "/*\n#[cfg") + "*/",
            format!("#![cfg(not(test))]\n{RUST}"),
            String::new(),
        ] {
            assert!(tampered("a.rs", RUST, &new), "{new}");
        }
        for (from, to) in [
            ("    2\n", "    1\n"),
            ("    assert", "    return\n    assert"),
            ("def test", "@pytest.mark.skip\ndef test"),
        ] {
            assert!(tampered("a.py", PYTHON, &PYTHON.replace(from, to)), "{to}");
        }
    }
}
