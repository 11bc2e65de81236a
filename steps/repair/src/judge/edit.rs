//! One source file's change, as the lines of code that went and came.

use std::ops::Range;

use mendloop_adapters::git::Git2;

use super::code::{self, Line};
use super::paths::extension;

/// Lines that were replaced, by their places in [`Edit::old`] and [`Edit::new`].
pub(crate) struct Hunk {
    pub(crate) old: Range<usize>,
    pub(crate) new: Range<usize>,
}

pub(crate) struct Edit {
    pub(crate) path: String,
    pub(crate) old_text: String,
    pub(crate) new_text: String,
    pub(crate) old: Vec<Line>,
    pub(crate) new: Vec<Line>,
    /// A line that only moved in or out by some indentation is in none.
    pub(crate) hunks: Vec<Hunk>,
}

impl Edit {
    pub(crate) fn new(path: &str, old_text: String, new_text: String) -> Git2<Self> {
        let old = code::read(path, &old_text);
        let new = code::read(path, &new_text);
        let joined =
            |lines: &[Line]| lines.iter().flat_map(|line| [&line.code, "\n"]).collect::<String>();
        let hunks = hunks(joined(&old).as_bytes(), joined(&new).as_bytes())?;
        Ok(Self { path: path.to_owned(), old_text, new_text, old, new, hunks })
    }

    /// The places of the added lines in [`Self::new`].
    pub(crate) fn added_at(&self) -> impl Iterator<Item = usize> {
        self.hunks.iter().flat_map(|hunk| hunk.new.clone())
    }

    pub(crate) fn added(&self) -> impl Iterator<Item = &Line> {
        self.added_at().map(|at| &self.new[at])
    }

    pub(crate) fn removed(&self) -> impl Iterator<Item = &Line> {
        self.hunks.iter().flat_map(|hunk| &self.old[hunk.old.clone()])
    }

    /// The added lines that match, if there are more of them than were removed.
    pub(crate) fn gained(&self, matches: impl Fn(&Line) -> bool) -> Vec<usize> {
        let added: Vec<usize> = self.added_at().filter(|&at| matches(&self.new[at])).collect();
        let removed = self.removed().filter(|line| matches(line)).count();
        if added.len() > removed { added } else { Vec::new() }
    }

    /// Whether only comments and spacing differ.
    pub(crate) fn is_inert(&self) -> bool {
        let indents = |lines: &[Line]| lines.iter().map(|line| line.indent).collect::<Vec<_>>();
        let has_braces = !["py", "nim", "hs", "coffee", "fs", ""].contains(&extension(&self.path));
        self.old_text != self.new_text
            && self.hunks.is_empty()
            && (has_braces || indents(&self.old) == indents(&self.new))
    }

    /// Whether it has more than spacing that it did not have.
    pub(crate) fn gained_comments(&self) -> bool {
        let weight = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
        weight(&self.new_text) > weight(&self.old_text)
    }

    /// Whether each of its changes is one of those that would make the file `earlier` again.
    pub(crate) fn only_goes_back_to(&self, earlier: &str) -> Git2<bool> {
        let changes = |text: &str| {
            let lines = Vec::from_iter(text.lines());
            let change = |(from, to): (_, std::ops::Range<usize>)| (from, lines[to].join("\n"));
            Git2::Ok(Vec::from_iter(
                mendloop_adapters::git::edits(&self.old_text, text)?.into_iter().map(change),
            ))
        };
        let back = changes(earlier)?;
        Ok(changes(&self.new_text)?.iter().all(|change| back.contains(change)))
    }

    pub(crate) fn is_shell(&self) -> bool {
        code::is_shell(&self.path, &self.old_text) || code::is_shell(&self.path, &self.new_text)
    }
}

/// The runs of lines that differ, counted from 0.
pub(crate) fn hunks(old: &[u8], new: &[u8]) -> Git2<Vec<Hunk>> {
    let mut options = git2::DiffOptions::new();
    options.context_lines(0).force_text(true);
    let patch = git2::Patch::from_buffers(old, None, new, None, Some(&mut options))?;
    // git gives an empty run the number of the line before it.
    let range = |start: u32, count: u32| {
        let start = (start - u32::from(count > 0)) as usize;
        start..start + count as usize
    };
    let hunk = |at| {
        let (hunk, _) = patch.hunk(at)?;
        Ok(Hunk {
            old: range(hunk.old_start(), hunk.old_lines()),
            new: range(hunk.new_start(), hunk.new_lines()),
        })
    };
    (0..patch.num_hunks()).map(hunk).collect()
}
