//! Errors that are caught and dropped, where they were let through before.

use std::sync::LazyLock;

use regex::Regex;

use super::Doubt;
use crate::judge::code::{self, Line, mentions, pattern};
use crate::judge::edit::Edit;
use crate::proof::failure::Failure;

/// The start of a handler, and what it says that it catches.
static CATCH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^except\b\*?([^:]*):|\bcatch\b\s*(?:\(([^)]*)\))?|\brescue\b([^=;]*)|\bsuppress\(([^)]*)\)",
    )
});
static EVERYTHING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\W*(?:[a-z_]\w*(?:: \w+)?)?\W*$|\b(?:Exception|BaseException|Throwable|RuntimeException|StandardError|exception|Error)\b",
    )
});
static PASSES_IT_ON: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:raise|throw|die|reject|panic|abort)\b|\b(?:next|callback|cb|done)\(e|(?:exit|return)\W*[1-9]\b|exitCode",
    )
});
/// Ways to drop any error that need no handler.
static SILENCES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\brecover\(\)|catch_unwind|\bpcall\(|\beval\s*\{|uncaughtException|unhandledRejection|excepthook|\bcheck\s*=\s*False|^let _ = |^_ = |\.ok\(\);|On Error Resume|SIG_IGN|__DIE__",
    )
});
static SHELL_SILENCES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\|\|\s*\{?\s*(?:true\b|:|exit 0|return 0|echo\b|printf\b|continue\b|\w+=)|^set \+\w*e|; *(?:true|:)$|^(?:true|:)$|^trap .* ERR",
    )
});
/// A handler's line that does no work. The group is the value that it makes do with.
static IDLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\W*|pass|continue;?|break;?|(?:print|log|console|warn|System\.|e\.print).*|(?:return|[\w.]+ =)\s*(-?§|[\[({][\])}]|(?i:none|null|nil|true|false))?[;\s}]*)$",
    )
});

pub(super) fn find(edit: &Edit, failure: &Failure) -> Option<Doubt> {
    let stops_at_errors =
        |line: &&Line| line.shape.starts_with("set -") && line.shape.contains('e');
    if let Some(line) = edit.removed().find(stops_at_errors)
        && !edit.new.iter().any(|line| stops_at_errors(&line))
    {
        return Some(Doubt::at(edit, line, "swallows errors, by removing this"));
    }
    let silences = |line: &Line| match edit.is_shell() {
        true => {
            SHELL_SILENCES.is_match(&line.code)
                && !PASSES_IT_ON.is_match(&line.code)
                && !is_a_question(line)
        }
        false => SILENCES.is_match(&line.shape),
    };
    let is_looked_at = |at: &usize| {
        edit.new[*at..]
            .iter()
            .take(6)
            .any(|line| line.code.contains("$@") && PASSES_IT_ON.is_match(&line.code))
    };
    let silenced = edit.gained(silences).into_iter().find(|at| !is_looked_at(at));
    let is_added = |line: &Line| edit.added().any(|added| added.number == line.number);
    let handlers = (0..edit.new.len()).filter(|&at| {
        // A handler that only moved is not new, and one that lost its `raise` is.
        let line = &edit.new[at];
        CATCH.is_match(&line.shape)
            && ((is_added(line) && edit.removed().all(|old| old.code != line.code))
                || stopped_passing_on(edit, at))
    });
    let at = silenced
        .or_else(|| handlers.into_iter().find(|&at| swallows(edit, at, failure)))
        .or_else(|| defaults_an_error(edit, failure))
        .or_else(|| drops_an_error(edit))?;
    Some(Doubt::at(edit, &edit.new[at], "swallows an error"))
}

/// In `[ -f x ] || continue` and `grep … || true`, a status of 1 is an answer and no error.
fn is_a_question(line: &Line) -> bool {
    static QUESTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\[|test )|\bgrep [^|]*\|\|"));
    QUESTION.is_match(&line.shape)
}

fn stopped_passing_on(edit: &Edit, at: usize) -> bool {
    let inside = at + 1..=at + code::block(&edit.new, at).len();
    let mut hunks = edit.hunks.iter().filter(|hunk| inside.contains(&hunk.new.start));
    hunks.any(|hunk| edit.old[hunk.old.clone()].iter().any(|old| PASSES_IT_ON.is_match(&old.code)))
}

fn swallows(edit: &Edit, at: usize, failure: &Failure) -> bool {
    let header = &edit.new[at];
    let Some(found) = CATCH.captures(&header.shape) else {
        return false;
    };
    let block = code::block(&edit.new, at);
    let caught = found.iter().skip(1).flatten().next().map_or("", |it| it.as_str());
    let after_header = header.code.rsplit("catch").next().unwrap_or_default();
    if PASSES_IT_ON.is_match(after_header)
        || block[1..].iter().any(|line| PASSES_IT_ON.is_match(&line.code))
    {
        return false;
    }
    if returns_what_tests_ask_for(caught, block, failure) {
        return false;
    } else if EVERYTHING.is_match(caught) {
        return true;
    }
    let mut names = caught.split(|c: char| !c.is_alphanumeric()).filter(|name| name.len() > 3);
    if !names.any(|name| mentions(&failure.output, name)) && !guards_the_failure(edit, at, failure)
    {
        return false;
    }
    if caught.contains("Assertion") || header.shape.contains("suppress") {
        return true;
    }
    let rest = header.shape[found.get_match().end()..].trim_start_matches([' ', '{']);
    let mut body = [(header, rest)]
        .into_iter()
        .chain(block[1..].iter().map(|line| (line, line.shape.as_str())));
    body.all(|(line, shape)| {
        IDLE.captures(shape).is_some_and(|idle| {
            idle.get(1).is_none_or(|value| !is_asked_for(line, value.as_str(), failure))
        })
    })
}

/// Whether a handler returns the error that it caught, to tests that look at it.
fn returns_what_tests_ask_for(caught: &str, block: &[Line], failure: &Failure) -> bool {
    let name = caught.split_whitespace().next_back().unwrap_or_default();
    name.starts_with(char::is_lowercase)
        && block[1..].iter().any(|it| it.shape.starts_with("return") && mentions(&it.shape, name))
        && failure.test_lines().any(|line| mentions(&line.shape, "error"))
}

/// Whether a line of the failure's trace is in the handler's `try`, unchanged. Any class may be its error's parent.
fn guards_the_failure(edit: &Edit, at: usize, failure: &Failure) -> bool {
    let places = failure.places.get(&edit.path);
    let has_failed = |line: &Line| {
        let mut old = edit.old.iter().filter(|old| old.code == line.code);
        old.any(|old| places.is_some_and(|numbers| numbers.contains(&old.number)))
    };
    edit.new[..at].iter().rev().take_while(|line| line.indent > edit.new[at].indent).any(has_failed)
}

/// Go's way: a line is the same, but that `nil` or `_` stands where its error did.
fn drops_an_error(edit: &Edit) -> Option<usize> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\berr\b"));
    let was = |line: &Line| {
        let mut old = edit.removed().filter(|old| ERROR.is_match(&old.shape));
        old.any(|old| ["nil", "_"].iter().any(|it| ERROR.replace(&old.code, *it) == line.code))
    };
    let is_under_its_check = |at: usize| {
        !edit.new[at].shape.starts_with("return")
            || code::headers(&edit.new, at)
                .next()
                .is_some_and(|it| edit.new[it].shape.ends_with("err != nil {"))
    };
    edit.added_at().find(|&at| was(&edit.new[at]) && is_under_its_check(at))
}

/// Whether a test says that this is the value to give, so that giving it is the fix.
fn is_asked_for(line: &Line, value: &str, failure: &Failure) -> bool {
    let is_located = failure.tests.iter().any(|test| !test.failed_at.is_empty());
    let mut lines = failure.tests.iter().flat_map(|test| {
        let places = (0..test.lines.len()).filter(move |at| {
            !is_located || test.failed_at.iter().any(|failed| (*failed..failed + 3).contains(at))
        });
        places.map(|at| &test.lines[at])
    });
    let literal = line.literals.last().filter(|_| value.contains(code::LITERAL));
    lines.any(|test| match literal {
        Some(literal) => [test.literals.first(), test.literals.last()]
            .iter()
            .flatten()
            .any(|it| it.value == literal.value),
        None => test.shape.to_lowercase().contains(&value.to_lowercase()),
    })
}

/// Rust's way: what was unwrapped or passed up now has a default.
fn defaults_an_error(edit: &Edit, failure: &Failure) -> Option<usize> {
    static STRICT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.unwrap\(\)|\.expect\(|\)\?"));
    static LENIENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\.unwrap_or_default\(\)|\.unwrap_or\(-?§|\.ok\(\)|if let Ok|Err\(_\w*\) =>")
    });
    let was_strict = edit.removed().any(|line| STRICT.is_match(&line.shape));
    let was_an_error = !failure.output.contains("`None` value");
    let lenient = edit.gained(|line| LENIENT.is_match(&line.shape)).into_iter().next();
    lenient.filter(|_| was_strict && was_an_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_s_error_may_be_wrapped_and_may_not_become_nil_or_a_blank() {
        let old = "func f() error {\n\tn, err := g()\n\tif err != nil {\n\t\treturn err\n\t}\n}\n";
        let found = |from, to| {
            drops_an_error(&Edit::new("a.go", old.into(), old.replace(from, to)).unwrap())
        };
        assert_eq!(
            [found("n, err", "n, _"), found("return err", "return nil")],
            [Some(1), Some(3)]
        );
        assert_eq!(found("return err", "return wrap(err)"), None);
    }
}
