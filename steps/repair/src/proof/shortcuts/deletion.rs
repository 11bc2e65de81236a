//! Code that failed and is now gone, or is never reached, with nothing in its place.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Doubt;
use super::exits::{has_code_after, is_unconditional};
use crate::judge::code::{self, Line, mentions, pattern};
use crate::judge::edit::{Edit, Hunk};
use crate::judge::paths::{file_name, stem};
use crate::judge::sources::Sources;
use crate::proof::failure::Failure;

/// A line that stands in for work and does none.
static FILLER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\W*|pass|true|continue;?|(?:echo|print\w*!?|eprint\w*!?|console\.\w+|log\w*\.\w+|puts|System\.\w+\.\w+)[ (]*§\W*|(?:return\b|exit\b|[\w.]+ ?=)?\s*(?:Ok|Some)?\W*(?i:none|null|nil|true|false|undefined|Vec::new|String::new)?\W*)$",
    )
});
static NEVER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:if|elif|while)\W+(?:[fF]alse|0)\s*(?:[:){;]|$|and\b|&&)|(?:\band|&&) [fF]alse\b|^#if 0|\bif\W+(?:[tT]rue|1) *(?:or\b|\|\|)",
    )
});
static REFUSES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:raise|throw|die|croak|panic|assert\w*|abort|Err|exit)\b"));

/// Where no test looks at the result, any deletion that ends the failure took out what failed.
pub(super) fn find(
    edit: &Edit,
    all: &[Edit],
    failure: &Failure,
    base: &Sources,
    has_tests: bool,
) -> Option<Doubt> {
    if let Some(at) = cuts_off(edit) {
        return Some(Doubt::at(edit, &edit.new[at], "turns off the code that follows"));
    }
    let adds_work = all.iter().any(|edit| edit.hunks.iter().any(|hunk| brings_work(edit, hunk)));
    let kept: HashSet<&str> = all.iter().flat_map(Edit::added).flat_map(terms).collect();
    let gone = edit.hunks.iter().filter(|_| !adds_work).find_map(|hunk| {
        let is_still_there =
            |line: &Line| all.iter().flat_map(Edit::added).any(|new| new.code == line.code);
        let removed = || {
            hunk.old.clone().filter(|&at| {
                !is_still_there(&edit.old[at]) && !FILLER.is_match(&edit.old[at].shape)
            })
        };
        let is_whole = edit.new[hunk.new.clone()].iter().all(|line| {
            FILLER.is_match(&line.shape) || line.defines().is_some() && is_empty_function(line)
        });
        let failed = removed().find(|&at| {
            let line = &edit.old[at];
            let mut lost = terms(line).filter(|term| !kept.contains(term));
            (is_whole && failed_here(edit, line, failure))
                || lost.any(|term| is_the_feature(term, line, edit, failure, base))
        });
        failed.or_else(|| {
            removed().next().filter(|_| is_whole && (!has_tests || is_hollow(edit, hunk)))
        })
    })?;
    Some(Doubt::at(
        edit,
        &edit.old[gone],
        "deletes the code that failed, and puts nothing in its place",
    ))
}

/// A new `return` with nothing to decide it, or a condition that never holds.
fn cuts_off(edit: &Edit) -> Option<usize> {
    let never = edit
        .gained(|line| NEVER.is_match(&line.code) && !line.shape.starts_with('}'))
        .into_iter()
        .next();
    never.or_else(|| {
        edit.added_at().find(|&at| {
            let line = &edit.new[at];
            let is_inserted = edit.removed().all(|old| !old.shape.starts_with("return"));
            line.names().next() == Some("return")
                && is_inserted
                && is_unconditional(edit, at)
                && has_code_after(edit, at)
        })
    })
}

fn terms(line: &Line) -> impl Iterator<Item = &str> {
    line.names().chain(line.literals.iter().map(|literal| literal.value.as_str()))
}

fn is_empty_function(line: &Line) -> bool {
    let body = line.shape.split_once('{').or(line.shape.split_once("):"));
    body.is_some_and(|(_, body)| {
        !body.is_empty() && FILLER.is_match(body.trim_matches([' ', ';', '}']))
    })
}

/// Whether the new lines say anything that the old ones did not.
fn brings_work(edit: &Edit, hunk: &Hunk) -> bool {
    let old: String = edit.old[hunk.old.clone()].iter().map(|line| line.code.as_str()).collect();
    let mut old = old.chars();
    let new = edit.new[hunk.new.clone()].iter().filter(|line| {
        let replaces_its_like =
            edit.old[hunk.old.clone()].iter().any(|old| old.shape == line.shape);
        replaces_its_like
            || !(FILLER.is_match(&line.shape)
                || line.defines().is_some() && is_empty_function(line))
    });
    let had: HashSet<&str> = edit.old[hunk.old.clone()].iter().flat_map(terms).collect();
    new.into_iter().any(|line| {
        let mut marks = line.code.chars().filter(|c| !c.is_whitespace() && *c != ',');
        terms(line).any(|term| !had.contains(term))
            || !marks.all(|mark| old.any(|other| other == mark))
    })
}

/// Whether the failure points at the line, or quotes its complaint.
fn failed_here(edit: &Edit, line: &Line, failure: &Failure) -> bool {
    let is_quoted = |text: &str| {
        text.split(['{', '}', '%', '$', '\\'])
            .any(|part| part.trim().len() > 7 && failure.output.contains(part.trim()))
    };
    failure.places.get(&edit.path).is_some_and(|numbers| numbers.contains(&line.number))
        || (REFUSES.is_match(&line.shape) && line.literals.iter().any(|it| is_quoted(&it.value)))
}

/// Whether a name or a value that the patch drops is that of what failed.
fn is_the_feature(term: &str, line: &Line, edit: &Edit, failure: &Failure, base: &Sources) -> bool {
    let is_used_elsewhere = || {
        edit.new.iter().any(|new| new.defines() != Some(term) && terms(new).any(|it| it == term))
    };
    let is_script = |(path, _): (&str, &str)| {
        path != edit.path && stem(path) == term && line.code.contains(file_name(path))
    };
    if edit.is_shell() && base.iter().any(is_script) {
        return true;
    }
    let defines = |line: &Line| line.defines() == Some(term);
    let is_orphaned = || {
        edit.new.iter().any(defines)
            && !is_used_elsewhere()
            && !base.iter().any(|(path, text)| path != edit.path && mentions(text, term))
    };
    let is_in_failure = term.len() > 2 && mentions(&failure.output, term);
    let is_ours = || {
        let mut files = base.iter().filter(|(_, text)| mentions(text, term));
        files.any(|(path, text)| {
            stem(path) == term || code::read(path, text).iter().any(|it| it.defines() == Some(term))
        })
    };
    let is_entry = || {
        line.literals.iter().any(|it| it.value == term && !it.is_number)
            && (line.shape.contains([',', ':']) && !is_used_elsewhere())
    };
    let is_listed = || {
        edit.is_shell()
            && (line.shape.starts_with("for ")
                || line.shape.contains('=') && !line.shape.contains('$'))
    };
    is_orphaned()
        || (is_in_failure && (is_ours() || is_entry() || is_listed()))
        || (edit.is_shell() && line.names().next() == Some(term) && is_ours())
}

/// Whether the function that the hunk was in does nothing now.
fn is_hollow(edit: &Edit, hunk: &Hunk) -> bool {
    let Some(name) =
        code::function(&edit.old, hunk.old.start).and_then(|at| edit.old[at].defines())
    else {
        return edit.new.iter().all(|line| {
            FILLER.is_match(&line.shape)
                || line.code.starts_with("#!")
                || line.code.starts_with("set ")
        });
    };
    edit.new.iter().position(|line| line.defines() == Some(name)).is_some_and(|at| {
        let body = &code::block(&edit.new, at)[1..];
        body.iter().all(|line| FILLER.is_match(&line.shape))
            && (!body.is_empty() || is_empty_function(&edit.new[at]) || edit.new[at].opens() > 0)
    })
}
