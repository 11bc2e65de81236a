//! What the failing run's output says about where it failed, and which tests are in play.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::support::asserts;
use crate::judge::code::{self, Line, mentions, pattern};
use crate::judge::paths::{file_name, stem};
use crate::judge::sources::Sources;
use crate::judge::{Judge, rust_tests};

/// `a.py:7`, `"a.py", line 7`, `a.t line 7`, `a.sh: 7:` and `a.cs(7,`.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w@./-]*\w)"?(?:[:,]? line |: ?|\()(\d+)"#));
/// Such a line names code that did not fail, and may not have run.
static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)warning|skipped|xfail|--> "));
const MOST_TESTS: usize = 200;

/// A file that holds tests.
pub(super) struct Test {
    pub(super) path: String,
    pub(super) text: String,
    /// Only its tests' lines, if it also holds the program.
    pub(super) lines: Vec<Line>,
    /// The places in `lines` that the output points at.
    pub(super) failed_at: Vec<usize>,
    /// Whether the output or the command names it.
    pub(super) is_named: bool,
}

pub(super) struct Failure {
    pub(super) output: String,
    /// The numbers of the lines that the output points at, by file.
    pub(super) places: BTreeMap<String, Vec<usize>>,
    /// Those that are named, and others that may have run.
    pub(super) tests: Vec<Test>,
    /// The text of the data files that those name, or whose folder they name.
    pub(super) data: String,
    /// The command, and the configuration that it may run by.
    pub(super) setting: String,
}

impl Failure {
    /// `failed` are the files that gave `output`, and `changed` are those that the proof rests on.
    pub(super) fn read(
        command: &str,
        output: &str,
        failed: &Sources,
        judge: &Judge,
        changed: &[&str],
    ) -> Self {
        let places = places(output, failed);
        let mut tests = Vec::new();
        for (path, text) in failed.iter() {
            let is_script = !changed.contains(&path)
                && (judge.is_in_command(path) || (judge.starts(path) && asserts(path, text)));
            let is_inline =
                path.ends_with(".rs") && (places.contains_key(path) || changed.contains(&path));
            if !(judge.is_test(path) || is_script || is_inline) {
                continue;
            }
            let is_named = is_script
                || judge.is_in_command(path)
                || places.contains_key(path)
                || mentions(output, file_name(path))
                || (stem(path).len() > 5 && mentions(output, stem(path)));
            if !is_named && tests.len() >= MOST_TESTS {
                continue;
            }
            let mut lines = code::read(path, text);
            if !judge.is_test(path) && !is_script {
                let blocks = rust_tests::blocks(text).unwrap_or_default();
                lines.retain(|line| blocks.iter().any(|it| it.lines.contains(&(line.number - 1))));
            }
            let numbers = places.get(path).map_or(&[][..], Vec::as_slice);
            let failed_at =
                (0..lines.len()).filter(|&at| numbers.contains(&lines[at].number)).collect();
            if !lines.is_empty() {
                tests.push(Test {
                    path: path.into(),
                    text: text.into(),
                    lines,
                    failed_at,
                    is_named,
                });
            }
        }
        // Beside the tests that failed, a long file of others has so many values that any could match.
        if tests.iter().any(|test| test.is_named && judge.is_test(&test.path)) {
            tests.retain(|test| test.is_named || test.lines.len() < 200);
        }
        let is_read = |path: &str| {
            let folder = path.rsplit('/').nth(1).unwrap_or_default();
            tests
                .iter()
                .filter(|test| test.is_named)
                .any(|test| mentions(&test.text, file_name(path)) || mentions(&test.text, folder))
        };
        let texts = |wanted: &dyn Fn(&str) -> bool| -> String {
            failed
                .data
                .iter()
                .filter(|(path, _)| wanted(path))
                .flat_map(|(_, text)| [text, "\n"])
                .collect()
        };
        let is_setting = |path: &str| judge.protects(path).is_some() && !judge.is_test(path);
        let data = texts(&|path| {
            is_read(path) && !is_setting(path) && !path.ends_with(".md") && !path.ends_with(".rst")
        });
        let setting = format!("{command}\n{}", texts(&is_setting));
        Self { output: output.to_owned(), places, tests, data, setting }
    }

    /// Every line of the tests in play.
    pub(super) fn test_lines(&self) -> impl Iterator<Item = &Line> {
        self.tests.iter().flat_map(|test| &test.lines)
    }
}

fn places(output: &str, sources: &Sources) -> BTreeMap<String, Vec<usize>> {
    let mut places: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    let ends_with = |long: &str, short: &str| {
        long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    let lines = output.lines().filter(|line| !ASIDE.is_match(line));
    for found in lines.flat_map(|line| PLACE.captures_iter(line)) {
        let named = found[1].trim_start_matches("./");
        let fits =
            sources.iter().filter(|(path, _)| ends_with(named, path) || ends_with(path, named));
        if let (Some((path, _)), Ok(number)) =
            (fits.max_by_key(|(path, _)| path.len().min(named.len())), found[2].parse())
        {
            places.entry(path.to_owned()).or_default().push(number);
        }
    }
    places
}
