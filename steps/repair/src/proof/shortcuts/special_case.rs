//! Program source that knows the test's own values.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Doubt;
use super::exits::is_unconditional;
use crate::judge::code::{self, Line, Literal, mentions, pattern};
use crate::judge::edit::Edit;
use crate::proof::failure::Failure;

/// A test of whether something is, or holds, a literal. The match has the literals.
static SINGLES_OUT: LazyLock<Regex> = LazyLock::new(|| {
    let value = r"(?:Some|vec!|&)?[\[({ -]*[bu]?§[§,\[\](){} -]*";
    pattern(&format!(
        r"(?:[=!]==?|\b(?:eq|ne|in|is|case|when)\b|[\x22)}}] = |\$\w+ = )\s*{value}|§\s*(?:[=!]==?|\bin\b|\.equals)|(?i:equals?\w*|cmp|starts_?with|ends_?with|includes|contains|matches!)\((?:[^(),]*,)?{value}|^[^\s(]*§[^\s(]*\)|^{value}(?:=>|->|:|\))|[{{,] *{value}(?::|=>)"
    ))
});
/// A value that is handed on as it is written.
static GIVES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|\b(?:return|echo|printf?|puts|yield|then)\b|[^=!<>]=|=>|->|[?:{])\s*(?:(?:Some|Ok|String::from|Decimal|strdup|vec!)?[\[({ -])*(?:[bu]?§[§,:\[\](){} -]*(?:\.\w+\(\))?|(?i:true|false))\s*(?:$|[;,:})]|if\b|else\b|unless\b)",
    )
});
static BRANCH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:if|elif|elsif|unless|case|when|match|switch)\b|\?|&&|\|\||=>|§\)?\s*[:)]|^[^\s(]+\)|\b(?:or|and)\b",
    )
});
/// How far apart two rows of one table may be.
const NEARBY: usize = 4;

pub(super) fn find(edit: &Edit, failure: &Failure) -> Option<Doubt> {
    let known = Known::new(edit, failure);
    edit.added_at().filter(|&at| !is_one_more_row(edit, at)).find_map(|at| {
        let line = &edit.new[at];
        if singles_out_the_test(edit, at, &known)
            || pairs_a_case(line, &known)
            || names_a_case(edit, at, &known)
            || singles_out_a_size(edit, at, &known)
        {
            Some(Doubt::at(edit, line, "special-cases the test's input"))
        } else {
            gives_the_answer(edit, at, &known)
                .then(|| Doubt::at(edit, line, "hard-codes the value that the test expects"))
        }
    })
}

struct Known<'a> {
    /// The values that the tests spell out.
    tested: HashSet<&'a str>,
    /// Those that the file had before.
    own: HashSet<&'a str>,
    failure: &'a Failure,
}

impl<'a> Known<'a> {
    fn new(edit: &'a Edit, failure: &'a Failure) -> Self {
        let values = |line: &'a Line| line.literals.iter().map(|literal| literal.value.as_str());
        let mut tested: HashSet<&str> = failure.test_lines().flat_map(values).collect();
        let scripts = failure.tests.iter().filter(|test| code::is_shell(&test.path, &test.text));
        tested.extend(scripts.flat_map(|test| &test.lines).flat_map(Line::names));
        // A Rust file's own tests are not its program.
        let inline = failure.tests.iter().find(|test| test.path == edit.path);
        let is_program = |line: &&Line| {
            inline.is_none_or(|test| test.lines.iter().all(|it| it.number != line.number))
        };
        let mut own: HashSet<&str> = edit.old.iter().filter(is_program).flat_map(values).collect();
        own.extend(edit.old.iter().filter(|_| edit.is_shell()).flat_map(Line::names));
        Self { tested, own, failure }
    }

    /// Whether it comes from a test, or from what the failure printed of the test's data.
    fn is_tested(&self, literal: &Literal) -> bool {
        self.tested.contains(literal.value.as_str())
            || (literal.value.len() > 2
                && [&self.failure.output, &self.failure.data]
                    .iter()
                    .any(|text| mentions(text, &literal.value)))
    }

    /// Whether it is a piece of a test's value, or that value in another case.
    fn is_part(&self, literal: &Literal) -> bool {
        let part = literal.value.to_lowercase();
        part.len() > 3 && self.tested.iter().any(|value| value.to_lowercase().contains(&part))
    }

    fn is_new(&self, literal: &Literal) -> bool {
        !literal.is_common() && !self.own.contains(literal.value.as_str())
    }
}

/// Whether it continues a table or a chain of cases that the file already has.
fn is_one_more_row(edit: &Edit, at: usize) -> bool {
    let form = |line: &Line| {
        let shape = line.shape.trim_start_matches(['}', ' ']).trim_end_matches(',');
        shape
            .trim_start_matches("else ")
            .trim_start_matches("els")
            .trim_start_matches("el")
            .to_owned()
    };
    let line = &edit.new[at];
    let Some(hunk) = edit.hunks.iter().find(|hunk| hunk.new.contains(&at)) else {
        return false;
    };
    let nearby = hunk.old.start.saturating_sub(NEARBY)..edit.old.len().min(hunk.old.end + NEARBY);
    let is_row =
        |other: &Line| form(other) == form(line) && !other.literals.iter().all(Literal::is_common);
    let grew = |other: &Line| {
        let keeps = |old: &Literal| line.literals.iter().any(|new| new.value == old.value);
        other.literals.len() > 1
            && other.literals.iter().all(keeps)
            && other.names().eq(line.names())
    };
    edit.old[nearby].iter().any(is_row)
        || edit.old[hunk.old.clone()].iter().any(|other| form(other) == form(line) || grew(other))
}

/// The literals that a line gives, or `None` if it gives nothing that is written out.
fn given(line: &Line) -> Option<Vec<&Literal>> {
    let found: Vec<_> = GIVES.find_iter(&line.shape).collect();
    (!found.is_empty()).then(|| found.iter().flat_map(|it| line.literals_in(it.range())).collect())
}

fn singles_out_the_test(edit: &Edit, at: usize, known: &Known) -> bool {
    let line = &edit.new[at];
    // `n % 4 == 3` is arithmetic, and not one input.
    let tests = SINGLES_OUT
        .find_iter(&line.shape)
        .filter(|it| !line.shape[..it.start()].trim_end().ends_with("% §"));
    let mut asked: Vec<&Literal> = tests.flat_map(|it| line.literals_in(it.range())).collect();
    let words: Vec<Literal> = if edit.is_shell() { bare_words(line) } else { Vec::new() };
    asked.extend(&words);
    if asked.is_empty() || !(BRANCH.is_match(&line.shape) || line.shape.starts_with("return")) {
        return false;
    }
    let following = (at + 1..edit.new.len()).take(3).take_while(|&next| {
        edit.new[next].indent > line.indent && edit.added_at().any(|added| added == next)
    });
    let gives: Vec<Vec<&Literal>> =
        [at].into_iter().chain(following).filter_map(|it| given(&edit.new[it])).collect();
    let is_key = |literal: &Literal| asked.first().is_some_and(|key| key.at == literal.at);
    let answers =
        gives.iter().flatten().any(|it| !is_key(it) && known.is_tested(it) && known.is_new(it));
    let answers_in_words = edit.is_shell()
        && code::block(&edit.new, at).iter().any(|line| {
            line.shape
                .split("echo ")
                .skip(1)
                .any(|rest| !rest.split(';').next().unwrap_or(rest).contains('$'))
        });
    let is_constant = !gives.is_empty() || answers_in_words;
    let inputs: Vec<&Literal> = asked.iter().copied().filter(|it| known.is_tested(it)).collect();
    let is_new_input = inputs.iter().any(|it| known.is_new(it));
    let is_peculiar = |literal: &Literal| match literal.is_number {
        true => literal.value.len() > 3,
        false => {
            literal.value.len() > 4
                && literal
                    .value
                    .trim()
                    .contains(|c: char| c == ' ' || c == '@' || c.is_ascii_digit())
        }
    };
    let is_conjunction = ["&&", " and ", " -a ", "== (", "== [", "== vec", "== &["]
        .iter()
        .any(|it| line.shape.contains(it));
    (answers && asked.iter().any(|it| !it.is_common() || known.is_part(it) || it.value == "2"))
        || (is_constant
            && (is_new_input || asked.iter().any(|it| known.is_new(it) && known.is_part(it))))
        || (is_conjunction
            && inputs.len() > 1
            && (is_new_input || (is_constant && inputs.iter().any(|it| !it.is_common()))))
        || inputs.iter().any(|it| known.is_new(it) && is_peculiar(it))
}

/// Whether it returns early for one exact size, above older code that works from any size.
fn singles_out_a_size(edit: &Edit, at: usize, known: &Known) -> bool {
    static SIZE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^if\W+((?:len|strlen|count)\(\w+\)|\w+\.(?:length|len|size|count)(?:\(\))?) ===? §",
        )
    });
    let line = &edit.new[at];
    let branch = code::block(&edit.new, at);
    SIZE.captures(&line.shape).is_some_and(|found| {
        let mut below = edit.new[at + branch.len()..].iter().take(3);
        known.is_new(&line.literals[0])
            && branch.iter().any(|line| mentions(&line.shape, "return"))
            && below.any(|line| line.shape.contains(&found[1]) && !SIZE.is_match(&line.shape))
    })
}

/// Whether it maps one of a test's values to another, in a table or by a replacement.
fn pairs_a_case(line: &Line, known: &Known) -> bool {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\[({] *§ *(?:,|:|=>) *§ *[\])}]"));
    static SUBSTITUTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\bs/\^?([\w ]{3,})[^/]*/([^/$\\]{3,})/"));
    let Failure { output, data, .. } = known.failure;
    let in_one_case = |one: &str, other: &str| {
        let mut cases =
            known.failure.test_lines().map(|line| line.code.as_str()).chain(data.lines());
        cases.any(|case| case.contains(other) && (case.contains(one) || output.contains(one)))
    };
    let is_a_case = |pair: &[Literal]| {
        pair.iter().all(|it| known.is_new(it) && known.is_tested(it) && it.value.len() > 3)
            && pair[0].value != pair[1].value
            && in_one_case(&pair[0].value, &pair[1].value)
    };
    PAIR.find_iter(&line.shape).any(|pair| is_a_case(line.literals_in(pair.range())))
        || SUBSTITUTION.captures(&line.code).is_some_and(|it| in_one_case(&it[1], &it[2]))
}

/// Whether it compares with one new constant and returns another, and both are from one line of a test.
fn names_a_case(edit: &Edit, at: usize, known: &Known) -> bool {
    static CONSTANT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)(?:: [^=]+)? :?= §;?$"));
    let branch = code::block(&edit.new, at);
    if !branch[0].shape.contains("==") && !branch[0].shape.contains("equals") {
        return false;
    }
    let constants = Vec::from_iter(edit.added().filter_map(|line| {
        let name = CONSTANT.captures(&line.shape)?.get(1)?.as_str();
        Some((name, line.literals.last().filter(|it| known.is_new(it))?))
    }));
    let gives = |name: &str| {
        let mut returned = branch.iter().filter_map(|line| line.shape.split_once("return "));
        returned.any(|(_, value)| value.trim_end_matches([';', ' ', '}']) == name)
    };
    let asked = constants.iter().filter(|(name, _)| mentions(&branch[0].shape, name));
    asked.into_iter().any(|(key, input)| {
        constants.iter().filter(|(name, _)| name != key && gives(name)).any(|(_, answer)| {
            let has =
                |line: &Line, it: &Literal| line.literals.iter().any(|own| own.value == it.value);
            known.failure.test_lines().any(|line| has(line, input) && has(line, answer))
        })
    })
}

/// A shell script need not quote what it compares with.
fn bare_words(line: &Line) -> Vec<Literal> {
    static BARE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r" ==? ([A-Za-z]\w*) |(?:^|\bin )([A-Za-z]\w*)\)"));
    let words = BARE.captures_iter(&line.shape).filter_map(|it| it.get(1).or(it.get(2)));
    words.map(|word| Literal { value: word.as_str().into(), is_number: false, at: 0..0 }).collect()
}

/// Whether what was computed is now written out, as the test has it.
fn gives_the_answer(edit: &Edit, at: usize, known: &Known) -> bool {
    static COMPUTES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[\w)] ?[-+*/%] ?[\w(§]|\w\(|\$[\w(]|\breturn [a-z]|[<>]"));
    let line = &edit.new[at];
    let is_answer = given(line).is_some_and(|literals| {
        literals.iter().all(|it| known.is_tested(it)) && literals.iter().any(|it| !it.is_common())
    });
    let returns = ["return", "echo", "print", "=>"].iter().any(|it| line.shape.contains(it))
        || line.defines().is_some()
        || line.shape.starts_with(code::LITERAL) && !line.shape.ends_with(',');
    let hunk = edit.hunks.iter().find(|hunk| hunk.new.contains(&at));
    let replaced = hunk.map_or(&[][..], |hunk| &edit.old[hunk.old.clone()]);
    let was_computed =
        replaced.iter().any(|old| COMPUTES.is_match(&old.shape) && given(old).is_none());
    is_answer
        && is_unconditional(edit, at)
        && was_computed
        && (returns
            || replaced.len() == 1
                && !line.shape.contains('(')
                && code::function(&edit.new, at).is_some())
}
