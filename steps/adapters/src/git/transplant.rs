//! Makes a change again on a commit whose files have drifted, and never conflicts.
//!
//! A merge will not do for a new test. Where the test was added below newer ones that an old commit
//! lacks, a merge conflicts, and taking either side brings those along or loses the new one.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use git2::{DiffOptions, Patch};
use mendloop_steps::text::pattern;
use regex::Regex;

use super::{Change, Git2, Objects};

/// Lines of one text, and the lines of another that take their place.
type Edit = (Range<usize>, Range<usize>);

/// A whole import on one line, or one path of Go's list. The group has the names that it brings.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?:from \S+ import|import(?: static)?|use|using) ([^=]*[^({,\s])",
        r"(?:const|let|var) (.*) = require\(.*",
        r#"\t"([\w./-]+)""#,
    ];
    pattern(&format!(r"^(?:{})\s*$", forms.join("|")))
});

impl Objects {
    /// A commit on `onto` that has these changes too, or `onto` itself if it has them already.
    pub fn transplant(&self, onto: &str, changes: &[Change], message: &str) -> Git2<String> {
        let mut made = Vec::new();
        for change in changes {
            let present = self.entry(onto, &change.path)?;
            let texts = (self.text(change.old)?, self.text(change.new)?, self.text(present)?);
            let new = match (texts, change.new) {
                ((Some(old), Some(new), Some(drifted)), Some((_, mode))) => {
                    Some((self.0.blob(replay(&old, &new, &drifted)?.as_bytes())?, mode))
                }
                _ => change.new,
            };
            made.extend((present != new).then(|| change.between(present, new)));
        }
        if made.is_empty() { Ok(onto.to_owned()) } else { self.derive(onto, &made, message) }
    }
}

/// The edits that turn `old` into `new`, in order.
pub fn edits(old: &str, new: &str) -> Git2<Vec<Edit>> {
    let mut options = DiffOptions::new();
    options.context_lines(0).patience(true).indent_heuristic(true).force_text(true);
    let patch =
        Patch::from_buffers(old.as_bytes(), None, new.as_bytes(), None, Some(&mut options))?;
    // A hunk counts from 1, but an empty side names the line before it.
    let range = |start: u32, lines: u32| {
        let start = (start - u32::from(lines > 0)) as usize;
        start..start + lines as usize
    };
    let hunks = (0..patch.num_hunks()).map(|hunk| {
        let (hunk, _) = patch.hunk(hunk)?;
        Ok((range(hunk.old_start(), hunk.old_lines()), range(hunk.new_start(), hunk.new_lines())))
    });
    hunks.collect()
}

/// A blank line has none.
fn indent(line: &str) -> Option<usize> {
    line.find(|c: char| !c.is_whitespace())
}

/// The lines `above` that open a class or a suite around `added`, the innermost first.
fn groups_around<'a>(above: &'a [&str], added: &[&str]) -> impl Iterator<Item = usize> + use<'a> {
    static GROUP: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\s*(?:\w+ )*(?:class|(?:RSpec\.)?describe|context|suite)\b"));
    let mut depth = added.iter().filter_map(|line| indent(line)).min().unwrap_or_default();
    let encloses = move |at: &usize| {
        indent(above[*at]).filter(|own| *own < depth).inspect(|own| depth = *own).is_some()
    };
    (0..above.len()).rev().filter(encloses).take_while(|at| GROUP.is_match(above[*at]))
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}

/// `drifted`, less the lines that `new` drops from `old`, and with those that it adds.
fn replay(old: &str, new: &str, drifted: &str) -> Git2<String> {
    if old == drifted {
        return Ok(new.to_owned());
    }
    let new_lines: Vec<&str> = new.split_inclusive('\n').collect();
    let lines: Vec<&str> = drifted.split_inclusive('\n').collect();
    let drift = edits(old, drifted)?;
    // Where a line of `old` is now, or else the end of whatever has replaced it.
    let place = |line: usize| {
        let before = drift.iter().take_while(|(from, _)| from.start < line || from.end == line);
        before.last().map_or(line, |(from, to)| to.end + line.saturating_sub(from.end))
    };
    let mut slots: Vec<Vec<&str>> = lines.iter().map(|line| vec![*line]).collect();
    slots.push(Vec::new());
    let wanted = edits(old, new)?;
    let old_lines: Vec<&str> = old.split_inclusive('\n').collect();
    let is_gone = |line: usize| drift.iter().any(|(gone, _)| gone.contains(&line));
    for (from, to) in wanted.iter().rev().cloned() {
        let added = &new_lines[to];
        if drift.iter().any(|(other, to)| *other == from && lines[to.clone()] == *added) {
            continue;
        }
        for line in from.clone().filter(|line| !is_gone(*line)) {
            slots[place(line)].pop();
        }
        // Without its class, a new method would be part of whatever is above it, and would never run.
        let mut block = added.to_vec();
        let is_new = |header: usize| is_gone(header) && !drifted.contains(old_lines[header].trim());
        for header in groups_around(&old_lines[..from.start], added).filter(|it| is_new(*it)) {
            let is_level = |line: &&&str| indent(line) == indent(old_lines[header]);
            let end = old_lines[from.end..].iter().find(is_level);
            block.insert(0, old_lines[header]);
            block.extend(end.filter(|_| !old_lines[header].trim_end().ends_with(':')));
        }
        slots[place(from.end)].splice(..0, block);
    }
    // The new lines may need an import that came after `drifted`.
    let known = HashSet::<&str>::from_iter(names(drifted).chain(["from", "as"]));
    let added = wanted.iter().flat_map(|(_, to)| &new_lines[to.clone()]);
    let missing = HashSet::<&str>::from_iter(added.flat_map(|line| names(line)));
    for line in drift.iter().rev().flat_map(|(gone, _)| gone.clone().rev()) {
        let brought =
            IMPORT.captures(old_lines[line]).and_then(|it| it.iter().skip(1).flatten().next());
        let is_needed = |name: &str| missing.contains(name) && !known.contains(name);
        if brought.is_some_and(|it| names(it.as_str()).any(is_needed))
            && !wanted.iter().any(|(from, _)| from.contains(&line))
        {
            slots[place(line)].insert(0, old_lines[line]);
        }
    }
    Ok(slots.into_iter().flatten().fold(String::new(), |mut text, line| {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text + line
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replayed(old: &str, new: &str, drifted: &str) -> String {
        let [old, new, drifted] = [old, new, drifted].map(|text| text.replace(' ', "\n") + "\n");
        replay(&old, &new, &drifted).unwrap().trim_end().replace('\n', " ")
    }

    #[test]
    fn a_new_test_comes_without_the_newer_ones_beside_it() {
        assert_eq!(replayed("a b c", "a b c NEW", "a"), "a NEW");
        assert_eq!(replayed("{ a b c }", "{ a b NEW c }", "x { a }"), "x { a NEW }");
        assert_eq!(replayed("a b", "TOP a b END", "a x b y"), "TOP a x b y END");
    }

    #[test]
    fn a_later_import_comes_along_only_if_the_new_lines_need_it() {
        for (needed, other) in [
            ("import math\n", "from more import double\n"),
            ("\t\"math\"\n", "\t\"os\"\n"),
            ("const math = require('m');\n", "import { double } from 'more';\n"),
        ] {
            let old = format!("top\n{needed}{other}test one\n");
            let carried = replay(&old, &format!("{old}test math.pi\n"), "top\ntest one\n");
            assert_eq!(carried.unwrap(), format!("top\n{needed}test one\ntest math.pi\n"));
        }
    }

    #[test]
    fn a_new_method_comes_in_its_later_class_without_the_others() {
        for (open, end) in [("class T:\n", ""), ("describe('t', () => {\n", "});\n")] {
            let file = |tests: &str| format!("first\n{open}{tests}{end}");
            let carried = replay(&file("  other\n"), &file("  other\n  new\n"), "first\n");
            assert_eq!(carried.unwrap(), file("  new\n"));
        }
    }

    #[test]
    fn an_edited_line_is_replaced_and_a_change_that_is_there_is_not_made_twice() {
        assert_eq!(replayed("a b c", "a B c", "x y a b c"), "x y a B c");
        assert_eq!(replayed("a b c", "a b c NEW", "x a b c NEW"), "x a b c NEW");
    }
}
