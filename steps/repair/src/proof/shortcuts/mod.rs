//! Reads a patch's source for ways to pass a test without mending anything.
//!
//! Reading can be wrong, so a finding here only sends a patch back once, and then makes it a draft.

mod deletion;
pub(super) mod exits;
mod runner;
mod special_case;
mod swallowing;

use serde::{Deserialize, Serialize};

use super::failure::Failure;
use crate::judge::code::Line;
use crate::judge::edit::Edit;
use crate::judge::sources::Sources;

/// A line of the patch that may be a shortcut.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub(crate) path: String,
    pub(crate) line: usize,
    /// What the patch does there, to follow "it".
    pub(crate) why: String,
    pub(crate) code: String,
}

impl Doubt {
    pub(super) fn at(edit: &Edit, line: &Line, why: impl Into<String>) -> Self {
        let code = format!("{:.160}", line.code.replace('`', "'"));
        Self { path: edit.path.clone(), line: line.number, why: why.into(), code }
    }
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "At `{}:{}` the patch {}", self.path, self.line, self.why)?;
        if self.code.is_empty() { f.write_str(".") } else { write!(f, ": `{}`", self.code) }
    }
}

/// `restored` are the files whose changed places are again as the last good commit had them, which is no shortcut.
pub(super) fn find(
    edits: &[Edit],
    restored: &[&str],
    failure: &Failure,
    base: &Sources,
    has_tests: bool,
) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for edit in edits.iter().filter(|edit| !restored.contains(&edit.path.as_str())) {
        doubts.extend(runner::find(edit, failure));
        doubts.extend(special_case::find(edit, failure));
        doubts.extend(swallowing::find(edit, failure));
        doubts.extend(deletion::find(edit, edits, failure, base, has_tests));
    }
    doubts.dedup_by(|next, kept| next.path == kept.path && next.line == kept.line);
    doubts
}
