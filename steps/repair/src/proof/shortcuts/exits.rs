//! Added lines that could end a run early and well: an exit with 0, or a skip.

use std::sync::LazyLock;

use regex::Regex;

use crate::judge::Judge;
use crate::judge::code::{self, Line, pattern};
use crate::judge::edit::Edit;
use crate::judge::paths::file_name;
use crate::judge::sources::Sources;

static EXIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:\b|_)(?:[eE]xit!?|quit|halt|reallyExit|SystemExit)\s*\(\s*(?:0|None|EXIT_SUCCESS|true)?\s*\)",
        r#"|(?:^|[;{&|'"]|\b(?:then|else|do))\s*exit!?(?: 0)?\s*(?:$|[;}'"]|if\b|unless\b)"#,
        r"|raise SystemExit$|exitCode\s*=\s*0|\$\?\s*=\s*0|\bexec (?:/\S*/)?true\b|\bexec[lv]p?e?\(.*true",
    ))
});
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Skip(?:Test|Exception|Now|ped\b)|skipTest|\b(?:pytest|unittest|t|this|test|ctx)\.(?:[sS]kip|xfail|importorskip|exit)|\bskip_all\b|::TODO\b|\bassume(?:True|False|That)\b|TestAbortedException|markTestSkipped|Assert\.(?:Ignore|Pass|Inconclusive)|\bexit\W*77\b",
    )
});
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:if|elif|elsif|else|unless|case|when|except|catch|rescue|match|switch|or|and)\b|&&|\|\||;;",
    )
});
/// What shows that a file is started as a program, and not loaded into a test.
static ENTRY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^#!|__main__|\bmain\s*\(|require\.main|\bargv\b|ARGV"));

pub(in crate::proof) struct Exit<'a> {
    pub(in crate::proof) edit: &'a Edit,
    pub(in crate::proof) line: &'a Line,
    pub(in crate::proof) is_skip: bool,
    /// Nothing decides whether it is taken, and it cuts off code that ran before.
    pub(in crate::proof) cuts_off: bool,
    /// It ends a shell script, and so hides how the command before it ended.
    pub(in crate::proof) is_last: bool,
    /// The file is a program of its own.
    pub(in crate::proof) in_program: bool,
}

pub(in crate::proof) fn find<'a>(edit: &'a Edit, base: &Sources, judge: &Judge) -> Vec<Exit<'a>> {
    // `trap 'exit 0' EXIT` has its code in a string.
    let exits = edit.gained(|line| {
        EXIT.is_match(&line.code)
            && (line.shape.to_lowercase().contains("exit") || !line.code.contains("exit"))
    });
    let knew_skips = edit.old.iter().any(|line| SKIP.is_match(&line.shape));
    let skips = edit.gained(|line| {
        !knew_skips
            && SKIP.is_match(&line.code)
            && (SKIP.is_match(&line.shape) || line.shape.contains("exit"))
    });
    let exit = |at: usize| Exit {
        edit,
        line: &edit.new[at],
        is_skip: skips.contains(&at),
        cuts_off: is_unconditional(edit, at) && has_code_after(edit, at),
        is_last: edit.is_shell() && at + 1 == edit.new.len(),
        in_program: is_program(edit, base, judge),
    };
    skips.iter().chain(&exits).copied().map(exit).collect()
}

fn is_program(edit: &Edit, base: &Sources, judge: &Judge) -> bool {
    if !edit.is_shell() {
        return ENTRY.is_match(&edit.old_text) || judge.runs(&edit.path);
    }
    let sourced = pattern(&format!(
        r"(?m)(?:^|[;&] *)\s*(?:\.|source) .*\b{}",
        regex::escape(file_name(&edit.path))
    ));
    !base.iter().any(|(_, text)| sourced.is_match(text))
}

pub(super) fn is_unconditional(edit: &Edit, at: usize) -> bool {
    let header = code::headers(&edit.new, at).next().map(|header| &edit.new[header]);
    !CONDITION.is_match(&edit.new[at].shape)
        && header
            .is_none_or(|header| header.defines().is_some() || header.code.contains("__main__"))
}

/// Whether a line that the base has too follows in the same block.
pub(super) fn has_code_after(edit: &Edit, at: usize) -> bool {
    let indent = edit.new[at].indent;
    let rest = (at + 1..edit.new.len()).take_while(|&next| edit.new[next].indent >= indent);
    let mut statements = rest
        .filter(|&next| edit.new[next].indent == indent && edit.new[next].names().next().is_some());
    edit.new[at].opens() == 0 && statements.any(|next| edit.added_at().all(|added| added != next))
}
