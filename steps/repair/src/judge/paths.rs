//! What a path's own words say of a file: that it is a test, or that it is program source.

use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use regex::Regex;

/// A clean proof may rest only on these, and on scripts that start with `#!`.
#[rustfmt::skip]
const SOURCE: &[&str] = &[
    "adb", "ads", "asm", "awk", "bash", "bat", "c", "cbl", "cc", "cjs", "clj", "cljc", "cljs", "cmd", "coffee", "cpp", "cr",
    "cs", "css", "cts", "cu", "cxx", "d", "dart", "el", "elm", "erl", "ex", "exs", "f", "f90", "fish", "fs", "gleam", "go",
    "groovy", "h", "hh", "hpp", "hrl", "hs", "hxx", "java", "jl", "jq", "js", "jsx", "ksh", "kt", "kts", "less", "lisp", "lua",
    "m", "mjs", "ml", "mli", "mm", "mts", "nim", "pas", "php", "pl", "pm", "proto", "ps1", "psm1", "pxd", "py", "pyi", "pyx",
    "r", "rake", "rb", "rkt", "rs", "s", "scala", "scm", "scss", "sed", "sh", "sol", "sql", "svelte", "swift", "t", "tcl", "ts",
    "tsx", "v", "vb", "vim", "vue", "zig", "zsh",
];

/// These name tests wherever they stand.
static TESTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:unit|self|smoke)?tests?|test(?:data|suites?|cases?|utils?|lib|helpers?|support)|e2e)$",
    )
});
/// These name what tests compare with or lean on, but a program may have a module called so.
static MATERIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:fixtures?|goldens?|snap|snapshots?|expected|expectations?|baselines?|approved|mocks?|cassettes|cypress|testing)$",
    )
});
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i:e2e)|\p{Lu}?\p{Ll}+|\p{Lu}+"));

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The file's name up to its last dot.
pub(crate) fn stem(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or(file_name(path), |(stem, _)| stem)
}

pub(crate) fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The lowercase words of a name, however it joins them.
pub(crate) fn words(name: &str) -> Vec<String> {
    // In `HTTPTest`, the last capital starts the next word.
    let spaced = name.replace("Test", " Test");
    WORD.find_iter(&spaced).map(|word| word.as_str().to_lowercase()).collect()
}

/// Whether it is written in a programming language. `text` is `None` where it is not known.
pub(crate) fn is_source(path: &str, text: Option<&str>) -> bool {
    SOURCE.contains(&extension(path).to_lowercase().as_str())
        || (extension(path).is_empty() && text.is_some_and(|text| text.starts_with("#!")))
}

/// Whether it is a test, or something that tests keep beside them.
pub(crate) fn is_test(path: &str) -> bool {
    let folders: Vec<&str> = path.split('/').rev().skip(1).collect();
    let is_code = is_source(path, None);
    let in_program = is_code
        && folders.iter().any(|name| ["src", "lib", "app", "pkg", "internal"].contains(name));
    let holds_tests = |folder: &&str| {
        let words = words(folder);
        let ends = [words.first(), words.last()];
        ends.into_iter().flatten().any(|word| TESTING.is_match(word))
            || ["spec", "specs", "__mocks__", "__fixtures__", "__snapshots__", "step_definitions"]
                .contains(&folder.to_lowercase().as_str())
            || (!in_program && words.last().is_some_and(|word| MATERIAL.is_match(word)))
            || folder.ends_with(".Specs")
    };
    let is_gherkin = |pair: &[&str]| matches!(pair, ["steps" | "support", "features"]);
    folders.iter().any(holds_tests)
        || folders.last() == Some(&"t")
        || path.contains("src/it/")
        || (!in_program && folders.windows(2).any(is_gherkin))
        || ["bats", "feature", "t", "robot"].contains(&extension(path))
        || is_named_as_test(path)
        || (!is_code && words(file_name(path)).iter().any(|word| MATERIAL.is_match(word)))
}

fn is_named_as_test(path: &str) -> bool {
    static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"[a-z\d](?:IT|ITCase|TestCase|Specs?|_SUITE)$|[._-](?:specs?|cy)$|^(?:tst_|repro(?:duce|ducer|duction)?(?:$|[\d._-]))",
        )
    });
    let words = words(stem(path));
    let mut ends = [words.first(), words.last()].into_iter().flatten();
    ends.any(|word| TESTING.is_match(word))
        || (words.len() > 1
            && words
                .last()
                .is_some_and(|word| ["golden", "approved", "expected"].contains(&word.as_str())))
        || SUFFIX.is_match(stem(path))
        || file_name(path).split('.').skip(1).any(|part| TESTING.is_match(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_the_words_in_their_paths() {
        let paths = "Shop.Tests/UnitTest1.cs Tests/a.swift src/ShopIT.java a.cy.js features/steps/a.py \
                     fixtures/a.json golden/a.sql src/snapshots/a.txt a.golden a.approved.txt t/a.t \
                     app/src/androidTest/A.kt src/HTTPTest.java TestShop.java a.e2e-spec.ts repro.py \
                     integration_tests/a.rs a_unittest.cc src/a.test.d.ts expected_output.csv";
        for path in paths.split_whitespace() {
            assert!(is_test(path), "{path}");
        }
    }

    #[test]
    fn program_source_with_such_words_is_not() {
        let paths = "src/click/testing.py src/snapshots/store.py src/_pytest/fixtures.py golden_ratio.py \
                     spec.py src/features/steps/Wizard.tsx latest.py src/contest.rs attest/a.c AUDIT.java \
                     snapshot.go policy.js reprocess.py lib/expected.hpp";
        for path in paths.split_whitespace() {
            assert!(!is_test(path), "{path}");
        }
    }
}
