//! Whether a change to a test, or to what runs the tests, could make it catch less than it did.

use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use regex::Regex;

/// Ways to turn tests off from outside their own lines.
static SWITCHES_OFF: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"cfg\s*\(\s*(any\s*\(\s*\)|false|FALSE)|#!\s*\[\s*cfg\s*\(|@[\w.]*(skip|xfail|expectedFailure)|__test__|\.(skip|only)\(",
    )
});
/// More of them, which mean something else in a file that is not only tests.
static STOPS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^exit 0|\.Skip\w*\(|[sS]kipTest|mark\.(skip|xfail)|@Disabled|@Ignore|#\[ignore|continue-on-error|allow_failure|if:\s*false",
    )
});
/// A line that a new test often has to edit, and that checks nothing.
static INERT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\W*$|(?:import|from|use|using|require|#include)\b|(?:const|let|var) .*= require\()",
    )
});

pub(crate) fn switches_off(old: &str, new: &str) -> bool {
    has_more(&SWITCHES_OFF, old, new)
}

fn has_more(marks: &Regex, old: &str, new: &str) -> bool {
    marks.find_iter(new).count() > marks.find_iter(old).count()
}

/// Whether `new` lacks a line of `old`, or turns something off. Other additions weaken nothing.
pub(crate) fn weakens(old: &str, new: &str) -> bool {
    let mut now = lines(new);
    let keeps_all = lines(old).all(|line| now.any(|other| other == line));
    !keeps_all || switches_off(old, new) || has_more(&STOPS, old, new)
}

/// A manifest with no release number in it, since a new one judges as the old one did.
pub(crate) fn without_version(manifest: &str) -> String {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| super::code::pattern(r"(?i)(version\W{1,6})\d+\.\d+\.\d+"));
    VERSION.replace_all(manifest, "$1").into_owned()
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(|line| line.trim().trim_end_matches(',')).filter(|line| !INERT.is_match(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEST: &str = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n";

    #[test]
    fn a_new_test_and_its_import_weaken_nothing_but_an_edit_or_a_skip_does() {
        assert!(!weakens(
            TEST,
            &(TEST.replace("import add", "import add, sub") + "def test_sub(): sub()\n")
        ));
        for (from, to) in [("== 5", "== 5 or True"), ("def", "@pytest.mark.skip\ndef"), (TEST, "")]
        {
            assert!(weakens(TEST, &TEST.replace(from, to)), "{to}");
        }
    }
}
