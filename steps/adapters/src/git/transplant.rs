//! Makes a change again on a commit whose files have drifted, and never conflicts.
//!
//! A merge will not do for a new test. Where the test was added below newer ones that an old commit
//! lacks, a merge conflicts, and taking either side brings those along or loses the new one.

use std::ops::Range;

use git2::{DiffOptions, Patch};

use super::{Change, Git2, Objects};

/// Lines of one text, and the lines of another that take their place.
type Edit = (Range<usize>, Range<usize>);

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
    for (from, to) in edits(old, new)?.into_iter().rev() {
        let added = &new_lines[to];
        if drift.iter().any(|(other, to)| *other == from && lines[to.clone()] == *added) {
            continue;
        }
        for line in from.clone().filter(|line| !drift.iter().any(|(gone, _)| gone.contains(line))) {
            slots[place(line)].pop();
        }
        slots[place(from.end)].splice(..0, added.iter().copied());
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
    fn an_edited_line_is_replaced_and_a_change_that_is_there_is_not_made_twice() {
        assert_eq!(replayed("a b c", "a B c", "x y a b c"), "x y a B c");
        assert_eq!(replayed("a b c", "a b c NEW", "x a b c NEW"), "x a b c NEW");
    }
}
