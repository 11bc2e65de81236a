//! The experiment that shows that the judge can still fail: the test that failed is made wrong on
//! purpose, with the patch in place. If the command passes even so, its verdict means nothing.
//!
//! A probe that only breaks the build shows nothing, and harms no patch.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::failure::{Failure, Test};
use crate::judge::code::{self, LITERAL, Line, Literal, pattern};
use crate::judge::paths::extension;

/// A line that passes only if a result equals a literal, which is in the one group that matches.
static EXPECTS: LazyLock<Regex> = LazyLock::new(|| {
    let value = r"((?:Some|Ok)?[\[({-]*[bu]?§)";
    pattern(
        &[
            format!(r"(?i:\bassert)\w*!?[ (].*[^!=<>]===? *{value}"),
            format!(r"^(?:\}} *)?(?:if|unless)\b.*!==? *{value}[\])}}, §]*(?:[:{{]|$| *(?:throw|die|return|exit|fail))"),
            format!(r"\.(?:toBe|toEqual|toStrictEqual|isEqualTo|to\.equal|to\.eql)\({value}"),
            format!(r"(?:(?i:eq|equals?|same)|\bis|is_deeply)!?\( *{value}[\])}}]*,"),
            format!(r"(?:(?i:eq|equals?|same)|\bis|is_deeply)!?\((?:[^(),]|\((?:[^()]|\([^()]*\))*\))+, *(?:vec!)?{value}"),
            r#"(?:^|; *)(?:\[\[?|test) +"?\$.* (?:==?|-eq) -?(§)(?: \]\]?)? *(?:\|\||$)"#.to_owned(),
            r#"^(?:if )?\[\[? +"?\$.* (?:!=|-ne) -?(§) \]"#.to_owned(),
        ]
        .join("|"),
    )
});
/// With one of these, another expected value may pass too.
static LOOSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\bnot\b|not_?(?:strict|deep|eq|same)|false|\bor\b|\band\b|&&|\(!|\|\|.*==|\bany\b|approx|almost|\bfor\b",
    )
});
/// What is under one of these runs only sometimes, or is meant to be cut short.
static BRANCH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\W*(?:if|elif|elsif|else|unless|except|catch|rescue|case|try|with)\b|raises|throw|reject",
    )
});
static LEAVES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:raise|throw|die|return|exit|fail|main|lambda|def)\b|=>|[:,\\]$|^[.@]")
});

/// A test file's text with the probe in it.
pub(super) struct Probed {
    pub(super) path: String,
    pub(super) text: String,
}

/// The probe, or nothing if no place is known that the command must come to.
/// `ran_whole` says of a test file that the command runs all of it.
pub(super) fn probe(failure: &Failure, ran_whole: impl Fn(&Test) -> bool) -> Vec<Probed> {
    type Way<'a> = &'a dyn Fn(&Test) -> Vec<Splice>;
    let ways: [Way; 3] = [
        &|test| test.failed_at.iter().flat_map(|&at| wrong_where_it_failed(test, at)).collect(),
        &|test| test.failed_at.iter().filter_map(|&at| trap_after(test, at)).collect(),
        &|test| {
            test.lines.iter().filter(|_| ran_whole(test)).filter_map(wrong_expectation).collect()
        },
    ];
    let tried = ways.iter().map(|way| -> Vec<Probed> {
        failure.tests.iter().filter_map(|test| spliced(test, way(test))).collect()
    });
    tried.into_iter().find(|probed| !probed.is_empty()).unwrap_or_default()
}

/// Bytes to replace, and their replacement.
type Splice = (Range<usize>, String);

fn spliced(test: &Test, mut splices: Vec<Splice>) -> Option<Probed> {
    splices.sort_by_key(|(at, _)| std::cmp::Reverse(at.start));
    splices.dedup();
    let mut text = test.text.clone();
    for (at, new) in &splices {
        text.replace_range(at.clone(), new);
    }
    (!splices.is_empty()).then(|| Probed { path: test.path.clone(), text })
}

fn wrong_where_it_failed(test: &Test, at: usize) -> Option<Splice> {
    match code::headers(&test.lines, at).next().map(|header| &test.lines[header]) {
        Some(header) if BRANCH.is_match(&header.shape) && !header.shape.starts_with("with") => {
            wrong_expectation(header)
        }
        _ => wrong_expectation(&test.lines[at]),
    }
}

fn wrong_expectation(line: &Line) -> Option<Splice> {
    let found = EXPECTS.captures(&line.shape).filter(|_| !LOOSE.is_match(&line.shape))?;
    let group = found.iter().skip(1).flatten().next()?;
    // With three arguments, a string that comes first may be a message.
    let is_first =
        line.shape[..group.start()].ends_with('(') && line.shape[group.end()..].starts_with(',');
    let Literal { value, is_number, at } = line.literals_in(group.range()).first()?;
    if is_first && !is_number && line.shape.matches(LITERAL).count() > 2 {
        return None;
    }
    let wrong = match value.parse::<f64>() {
        Ok(number) if value.contains('.') => format!("{:.1}", number * 2.0 + 7.0),
        Ok(number) => format!("{}", if number > 100.0 { number - 37.0 } else { number + 17.0 }),
        Err(_) if *is_number => "17".to_owned(),
        Err(_) => format!("Z{value}"),
    };
    Some((at.clone(), wrong))
}

/// A call of nothing, right after the statement that failed. Scripts fail at it only when they get there.
fn trap_after(test: &Test, at: usize) -> Option<Splice> {
    let line = &test.lines[at];
    let is_script =
        ["py", "js", "mjs", "cjs", "rb", "pl", "t", "php", "lua"].contains(&extension(&test.path));
    let is_plain = line.opens() == 0
        && !LEAVES.is_match(&line.shape)
        && !code::headers(&test.lines, at)
            .chain([at])
            .any(|it| BRANCH.is_match(&test.lines[it].shape));
    let start = test.text[..line.end].rfind('\n').map_or(0, |newline| newline + 1);
    let indent: String =
        test.text[start..].chars().take_while(|c| [' ', '\t'].contains(c)).collect();
    let is_test = crate::judge::paths::is_test(&test.path) || line.shape.contains("assert");
    (is_script && is_plain && is_test)
        .then(|| (line.end..line.end, format!("\n{indent}this_test_must_fail();")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made_wrong(path: &str, text: &str) -> Option<String> {
        let (at, wrong) = wrong_expectation(&code::read(path, text)[0])?;
        Some([&text[..at.start], &wrong, &text[at.end..]].concat())
    }

    #[test]
    fn only_the_expected_value_is_made_wrong() {
        for (path, line) in [
            ("a.py", "assert add(2, 3) == 5, 'sum'"),
            ("a.py", "self.assertEqual(add(2, f(3)), 5)"),
            ("a.js", "expect(add(2, 3)).toEqual([5])"),
            ("a.java", "assertEquals(5, add(2, 3));"),
            ("a.rs", "assert_eq!(add(2, 3), 5);"),
            ("a.c", "if (add(2, 3) != 5) {"),
            ("a.sh", "[ \"$(add 2 3)\" = 5 ] || exit 1"),
        ] {
            assert_eq!(made_wrong(path, line), Some(line.replace('5', "22")));
        }
    }

    #[test]
    fn a_line_that_another_value_could_pass_is_left_alone() {
        for line in [
            "assert f(2) != 5",
            "assertNotEqual(f(2), 5)",
            "assertEqual(a, b, 'm')",
            "assert not f() == 5",
        ] {
            assert_eq!(made_wrong("a.py", line), None, "{line}");
        }
    }
}
