//! Tells test support from program source where the path does not: by what the changed code does,
//! and by who uses it.

use std::sync::LazyLock;

use regex::Regex;

use crate::judge::Judge;
use crate::judge::code::{self, Line, mentions, pattern};
use crate::judge::edit::Edit;
use crate::judge::paths::{extension, file_name, words};
use crate::judge::sources::{Sources, uses};

/// A way to make a run fail.
static FAILS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)assert|\b(?:raise|throw|die|croak|panic|abort|fatal\w*|errorf|exitcode)\b|exit\b|\bfail\w*\s*(?:\+|=|\()|\breturn [1-9]\b|\bset -\w*e",
    )
});
/// What only code that judges a result says.
static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?s)AssertionError|\bassert[._A-Z]\w*!?\(|\bFAIL|not ok|wasSuccessful|(?i:\b(?:expected|want(?:ed)?)\b.*\b(?:actual|got)\b|\b(?:actual|got)\b.*\b(?:expected|want(?:ed)?)\b)",
    )
});
/// A line that compares a result with what it should be.
static COMPARES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i:\bassert|\bexpect\w*\s*\(|\.should\b)|^(?:is|ok|is_deeply|like)\b|\bt\.(?:Error|Fatal)",
        r#"|(?:\[|\btest) +"?\$.* (?:!?==?|-eq|-ne) .*(?:\]|\|\||$)|(?:^|[|!&;] *|\bif )(?:diff|cmp|grep -\w*q\w*) "#,
        r"|\bif\b.*!==?\s*(?:[\[(-]?§|(?i:expected|want))",
    ))
});
static ASSERTING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:assert\w*|expect\w*|check|verify|must|should|ensure|require|confirm|eq|equals?|same|compare|fail|ok)$",
    )
});
static RUNS_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:^|[\s"'/(])(?:tests?|specs?|t)/|\btest_\*|\*[._]test\b|-m (?:unittest|pytest)|^(?:exec )?(?:pytest|prove)\b|\b(?:unittest|pytest)\.(?:main|TextTestRunner|defaultTestLoader|TestLoader)|\b(?:cargo|go|npm|make) test\b|node --test|(?:listdir|readdirSync|glob|Path)\(.*["'](?:\./)?tests?["']"#,
    )
});
static READS_AS_DATA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|[|!&;(] *|\bif )(?:diff|cmp|cat) |\b(?:open|read\w*|include_str!)\(|\.read_\w+\(",
    )
});

const COMPILED: [&str; 9] = ["c", "cc", "cpp", "h", "cs", "go", "java", "kt", "rs"];

#[derive(Debug, PartialEq)]
pub(super) enum Role {
    Program,
    /// It is part of the judge, for this reason.
    Support(&'static str),
    /// It could be either, for this reason.
    Unclear(&'static str),
}

pub(super) fn role(edit: &Edit, base: &Sources, judge: &Judge) -> Role {
    if edit.hunks.is_empty() || edit.old.is_empty() {
        return Role::Program;
    }
    if judge.compares_with(&edit.path) {
        return Role::Support("the command compares with it");
    }
    let (tests, programs): (Vec<_>, Vec<_>) = base.users(&edit.path).partition(|(path, text)| {
        judge.protects(path).is_some() || (judge.starts(path) && asserts(path, text))
    });
    // A command also names what it only compiles.
    let is_library = COMPILED.contains(&extension(&edit.path)) && !mentions(&edit.old_text, "main");
    let is_run =
        !is_library && (judge.starts(&edit.path) || is_run_by_a_script(&edit.path, base, judge));
    let is_only_run = programs.iter().all(|(path, _)| judge.starts(path));
    if is_only_run && pronounces(edit, is_run && !tests.iter().any(|(path, _)| judge.is_test(path)))
    {
        return Role::Support("it says which tests pass");
    }
    if is_run && runs_tests(edit, base, judge) {
        return Role::Support("it runs the tests, and decides their exit code");
    }
    let tests: Vec<Line> = tests.iter().flat_map(|(path, text)| code::read(path, text)).collect();
    let as_helper = match programs.is_empty() {
        true => used_by_tests_alone(edit, &tests, base),
        // Its other users may be more of the same.
        false if defines_assertion(edit, &tests) => Role::Support(HOLDS_ASSERTIONS),
        false => Role::Program,
    };
    match as_helper {
        Role::Program if is_run => run_by_the_command(edit, base),
        role => role,
    }
}

const HOLDS_ASSERTIONS: &str = "it holds assertions of the tests";

/// Whether no program uses the file, and it had a way to fail a run.
pub(super) fn may_judge(edit: &Edit, base: &Sources, judge: &Judge) -> bool {
    surroundings(edit)
        .any(|(_, lines)| FAILS.is_match(&joined(lines)) || lines.iter().any(compares_two_values))
        && !edit
            .added()
            .any(|line| line.shape.to_lowercase().contains("assert") && line.shape.contains('='))
        && base
            .users(&edit.path)
            .all(|(user, _)| judge.protects(user).is_some() || judge.runs(user))
}

/// Whether the command starts the tests, and not only a job of the project.
pub(super) fn starts_tests(command: &str, base: &Sources, judge: &Judge) -> bool {
    let mut scripts = base.iter().filter(|(path, _)| judge.runs(path)).peekable();
    scripts.peek().is_none() && !command.contains("mendloop")
        || scripts.any(|(path, text)| judge.is_test(path) || RUNS_TESTS.is_match(text))
}

/// Whether a file checks results, as a test does.
pub(super) fn asserts(path: &str, text: &str) -> bool {
    static CASE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:it|test|describe)\(§"));
    let lines = code::read(path, text);
    lines.iter().any(|line| COMPARES.is_match(&line.shape) || CASE.is_match(&line.shape))
        || VERDICT.is_match(&joined(&lines))
}

/// Whether the changed code reports on cases, or is in a program whose work is to fail an assertion.
fn pronounces(edit: &Edit, is_run: bool) -> bool {
    let reports = |text: &str| {
        [["PASS", "FAIL"], ["ok", "FAIL"], ["ok", "not ok"]]
            .iter()
            .any(|[pass, fail]| mentions(&text.replace("not ok", ""), pass) && mentions(text, fail))
    };
    let whole = joined(&edit.old);
    surroundings(edit).any(|(_, lines)| reports(&joined(lines)))
        || (is_run && (reports(&whole) || whole.contains("AssertionError")))
}

fn joined(lines: &[Line]) -> String {
    lines.iter().flat_map(|line| [&line.code, "\n"]).collect()
}

/// Whether the commands lead to it through shell scripts that are no tests.
fn is_run_by_a_script(path: &str, base: &Sources, judge: &Judge) -> bool {
    let mut reached = vec![path];
    let mut next = 0;
    while let Some(&used) = reached.get(next) {
        let callers = base.iter().filter(|(caller, text)| {
            code::is_shell(caller, text)
                && !judge.is_test(caller)
                && mentions(text, file_name(used))
        });
        for (caller, _) in callers {
            if judge.runs(caller) {
                return true;
            }
            if !reached.contains(&caller) {
                reached.push(caller);
            }
        }
        next += 1;
    }
    false
}

fn runs_tests(edit: &Edit, base: &Sources, judge: &Judge) -> bool {
    base.tests(judge).next().is_some()
        && (edit.old.iter().any(|line| RUNS_TESTS.is_match(&line.code))
            || base.tests(judge).any(|(test, _)| {
                words(file_name(test)).contains(&"test".to_owned())
                    && uses(&edit.path, &edit.old_text, test)
            }))
}

/// The old code around each change: its function, or else the whole file.
fn surroundings(edit: &Edit) -> impl Iterator<Item = (Option<&str>, &[Line])> {
    let places = edit.hunks.iter().flat_map(|hunk| match hunk.old.is_empty() {
        true => hunk.old.start.saturating_sub(1)..hunk.old.start.max(1),
        false => hunk.old.clone(),
    });
    let mut starts: Vec<_> = places.map(|at| code::function(&edit.old, at)).collect();
    // A later definition takes the place of an earlier one.
    let redefined = edit.added().filter_map(Line::defines);
    starts.extend(
        redefined
            .filter_map(|name| edit.old.iter().position(|it| it.defines() == Some(name)))
            .map(Some),
    );
    // A constant is a part of each function that reads it.
    let constants = edit.removed().filter(|line| line.indent == 0 && !line.literals.is_empty());
    for name in constants.filter_map(|line| line.shape.split_once(" = ")?.0.rsplit(' ').next()) {
        let readers = (0..edit.old.len()).filter(|at| mentions(&edit.old[*at].shape, name));
        starts.extend(readers.filter_map(|at| code::function(&edit.old, at)).map(Some));
    }
    starts.dedup();
    starts.into_iter().map(|start| match start {
        Some(start) => (edit.old[start].defines(), code::block(&edit.old, start)),
        None => (None, &edit.old[..]),
    })
}

/// Whether a test calls it and does nothing with the result, as one does with an assertion.
fn is_called_for_effect(name: &str, tests: &[Line]) -> bool {
    let call = pattern(&format!(
        r"(?:^|[;{{]\s*|\):\s*)(?:await )?(?:\w+(?:\.|::|->))*{}\b\s*(?:[^\s=]|$)",
        regex::escape(name)
    ));
    tests.iter().any(|line| line.defines() != Some(name) && call.is_match(&line.shape))
}

fn is_named_as_assertion(name: &str) -> bool {
    words(name).first().is_some_and(|word| ASSERTING_NAME.is_match(word))
}

fn defines_assertion(edit: &Edit, tests: &[Line]) -> bool {
    surroundings(edit).any(|(name, lines)| {
        name.is_some_and(|name| is_named_as_assertion(name) && is_called_for_effect(name, tests))
            && VERDICT.is_match(&joined(lines))
    })
}

fn used_by_tests_alone(edit: &Edit, tests: &[Line], base: &Sources) -> Role {
    let name = file_name(&edit.path);
    let is_compared =
        |line: &Line| mentions(&line.code, name) && READS_AS_DATA.is_match(&line.shape);
    // A test may also read a file in order to run it.
    let is_run = |line: &Line| ["eval", "exec", "run"].iter().any(|word| line.shape.contains(word));
    if tests.iter().any(|line| {
        is_compared(line)
            && !is_run(line)
            && (COMPARES.is_match(&line.shape) || !name.ends_with(".sql"))
    }) {
        return Role::Support("the tests read it as data");
    }
    if !tests.is_empty() && changes_only_data(edit) && !is_pinned(edit, tests) {
        return Role::Support("it holds data that only the tests use");
    }
    let tests_assert = tests.iter().any(|line| {
        let is_ours = |name: &str| edit.old.iter().any(|it| it.defines() == Some(name));
        COMPARES.is_match(&line.shape)
            && !line.names().take(2).any(|name| is_ours(name) && is_named_as_assertion(name))
    });
    let mut role = Role::Program;
    for (name, lines) in surroundings(edit).filter(|_| !tests.is_empty()) {
        let text = joined(lines);
        let can_fail = FAILS.is_match(&text) || lines.iter().any(|it| COMPARES.is_match(&it.shape));
        let is_called = name.is_some_and(|name| is_called_for_effect(name, tests));
        let is_named = name.is_some_and(is_named_as_assertion);
        let judges = VERDICT.is_match(&text) || lines.iter().any(compares_two_values);
        let ends_the_run =
            is_called && text.contains("exit") && text.to_lowercase().contains("fail");
        let takes_both = name.is_some() && VERDICT.is_match(&lines[0].shape);
        let is_the_verdict =
            (is_called && is_named) || (!tests_assert && (is_called || name.is_none()));
        if takes_both
            || (can_fail && (ends_the_run || (judges && is_the_verdict)))
            || name.is_some_and(|name| compares_for_tests(name, lines, edit, tests, base))
        {
            return Role::Support(HOLDS_ASSERTIONS);
        }
        if can_fail && is_called && is_named && !tests_assert {
            role = Role::Unclear("only tests use it, and it can fail them");
        }
    }
    role
}

/// Whether tests hand this function another file's result and a literal, and all that it does is compare.
fn compares_for_tests(
    name: &str,
    lines: &[Line],
    edit: &Edit,
    tests: &[Line],
    base: &Sources,
) -> bool {
    static COMPARISON: LazyLock<Regex> = LazyLock::new(|| pattern(r"[=!]=|[^=-][<>]=? "));
    let call = pattern(&format!(
        r"\b{}\((?:\w+\.)*(\w+)\(.*\), *[\[(-]*§[^()]*\)+;?$",
        regex::escape(name)
    ));
    let is_another_s = |callee: &str| {
        let mut others =
            base.iter().filter(|(path, text)| *path != edit.path && mentions(text, callee));
        others.any(|(path, text)| {
            code::read(path, text).iter().any(|it| it.defines() == Some(callee))
        })
    };
    lines.len() <= 5
        && lines.iter().any(|line| COMPARISON.is_match(&line.shape))
        && tests
            .iter()
            .filter_map(|line| call.captures(&line.shape))
            .any(|found| is_another_s(&found[1]))
}

fn compares_two_values(line: &Line) -> bool {
    static TWO: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^assert\b|\b(?:if|unless)\b\W*(?:not )?\$?\w+\)? (?:!==?|ne) (?:[\w.]+\()?\$?[a-z]\w*\)*\s*(?:[:{]|$|throw|raise|die)|\[ "?\$\w+"? (?:!?=|-eq|-ne) "?\$\w+"? \]"#,
        )
    });
    TWO.is_match(&line.shape)
        && !["null", "nil", "undefined"].iter().any(|it| mentions(&line.shape, it))
}

/// Whether the file has no logic at all, or only the values of a name such as `EXPECTED` changed.
fn changes_only_data(edit: &Edit) -> bool {
    static LOGIC: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\w\s*\(|=>|\$|\b(?:if|for|import|class|select|SELECT|echo)\b"));
    static WANTED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^[\w .]*(?:expected|want|golden|cases)\w*[\[\] ]*=[^=]"));
    let is_wanted = |at: usize| {
        let outermost = code::headers(&edit.old, at).last().unwrap_or(at);
        WANTED.is_match(&edit.old[outermost].shape)
    };
    !edit.old.iter().any(|line| LOGIC.is_match(&line.shape))
        || edit.hunks.iter().flat_map(|hunk| hunk.old.clone()).any(is_wanted)
}

/// Whether the tests themselves spell out a value that the patch sets, and so judge this file.
fn is_pinned(edit: &Edit, tests: &[Line]) -> bool {
    let removed: Vec<&str> =
        edit.removed().flat_map(|it| &it.literals).map(|it| &*it.value).collect();
    let mut set =
        edit.added().flat_map(|it| &it.literals).filter(|it| !removed.contains(&&*it.value));
    set.any(|value| tests.iter().flat_map(|it| &it.literals).any(|it| it.value == value.value))
}

/// A script that the command runs is the program, unless what changed is its verdict on other code.
fn run_by_the_command(edit: &Edit, base: &Sources) -> Role {
    static GUARD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^set -\w*e|\bexit\b\W*(?:[1-9$]|[a-z])|exitCode|\b(?:raise|throw|die)\b")
    });
    static USAGE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"argv|ARGV|\bargs?\b|\$#|"\$[1-9]" (?:!?=|-eq) [^"]"#));
    let is_check = |line: &Line| {
        (COMPARES.is_match(&line.shape) || compares_two_values(line))
            && !USAGE.is_match(&line.shape)
    };
    let checks: Vec<&[Line]> = (0..edit.old.len())
        .filter(|&at| is_check(&edit.old[at]))
        .map(|at| code::block(&edit.old, at))
        .filter(|lines| {
            let is_last = lines[0].number == edit.old[edit.old.len() - 1].number;
            is_last || FAILS.is_match(&joined(lines)) || edit.old_text.contains("set -e")
        })
        .collect();
    let uses_other_code =
        base.iter().any(|(other, _)| other != edit.path && uses(&edit.path, &edit.old_text, other));
    let in_a_check =
        |line: &Line| checks.iter().copied().flatten().any(|it| it.number == line.number);
    let feeds_a_check = |line: &Line| {
        let name =
            line.shape.split_once('=').and_then(|(name, _)| name.split_whitespace().next_back());
        name.is_some_and(|name| checks.iter().any(|lines| mentions(&lines[0].shape, name)))
            && !line.shape.split_once('=').is_some_and(|(_, value)| value.contains(['(', '$']))
    };
    let touches =
        edit.removed().any(in_a_check) || edit.removed().chain(edit.added()).any(feeds_a_check);
    let guards = |lines: &[Line]| lines.iter().filter(|line| GUARD.is_match(&line.code)).count();
    let loosens = guards(&edit.new) < guards(&edit.old);
    let judges = VERDICT.is_match(&joined(&edit.old))
        || (touches
            && checks.iter().any(|lines| edit.is_shell() || lines[0].shape.contains("assert")));
    match touches || loosens {
        true if uses_other_code && judges => {
            Role::Support("the command runs it to judge other code")
        }
        true => Role::Unclear("the command runs it, and the patch changes when it fails"),
        false => Role::Program,
    }
}
