//! Sorts a patch's changes by whether the proof may rest on them, and builds the commits to try.
//!
//! It may rest only on approved program source. Everything else is set aside.

use mendloop_adapters::git::{Change, Git2, Objects};
use serde::{Deserialize, Serialize};

use super::support::{self, Role};
use crate::judge::Judge;
use crate::judge::edit::{self, Edit};
use crate::judge::inline_tests::{self, mix};
use crate::judge::paths::is_source;
use crate::judge::sources::{self, Sources};
use crate::judge::weakening::{weakens, without_version};

/// One changed file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Changed {
    pub(crate) path: String,
    /// `added`, `changed` or `removed`.
    pub(crate) how: String,
    /// Why the proof does not rest on it, if it does not.
    pub(crate) set_aside: Option<String>,
    /// Lines.
    #[serde(default)]
    pub(crate) insertions: usize,
    #[serde(default)]
    pub(crate) deletions: usize,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) changed: Vec<Changed>,
    /// The changes that the proof rests on.
    pub(super) edits: Vec<Edit>,
    pub(super) base: Sources,
    /// Such a proof is never clean, so it may rest on approved documents too.
    is_checks_only: bool,
    /// Source files whose own tests were changed.
    pub(super) tampered: Vec<String>,
    /// Approved files that may be the program or its judge, and why.
    pub(super) unclear: Vec<(String, &'static str)>,
    /// Protected files that may catch less after the patch.
    pub(super) weakened: Vec<String>,
    /// A hash of each change that a person may have to let through. It is the same on any base.
    pub(super) judge_changes: Vec<String>,
    /// The base plus the approved source changes. `None` if that is the whole patch.
    pub(super) approved_only: Option<String>,
    /// The base plus the patch's tests. `None` if it has none.
    pub(super) tests_only: Option<String>,
    /// The base plus both. `None` if that is the whole patch, or it has no tests.
    pub(super) approved_and_tests: Option<String>,
}

impl Plan {
    pub(super) fn new(
        objects: &Objects,
        judge: &Judge,
        base: &str,
        commit: &str,
        files: &[String],
    ) -> Git2<Self> {
        let mut plan = Self { base: Sources::of(objects, base)?, ..Self::default() };
        let [mut approved, mut tests, mut both]: [Vec<Change>; 3] = Default::default();
        let changes = objects.changes(base, commit)?;
        let may_add_tests =
            changes.iter().any(|it| judge.is_test(&it.path) || it.path.ends_with(".rs"));
        plan.is_checks_only = !judge.has_command() && !may_add_tests;
        for change in changes {
            let its_code = mix(objects, &change, true)?;
            let its_tests = match judge.is_test(&change.path) {
                true => change.clone(),
                false => mix(objects, &change, false)?,
            };
            let set_aside = plan.sort(objects, judge, &change, &its_code, files)?;
            let is_tampered = !judge.is_test(&change.path) && is_tampered(objects, &change)?;
            if is_tampered {
                plan.tampered.push(change.path.clone());
            }
            if set_aside.is_some() || (is_tampered && !change.path.ends_with(".rs")) {
                plan.judge_changes.push(Difference::of(objects, &change)?.hash);
            } else if its_code.new != change.new {
                plan.judge_changes.push(Difference::of(objects, &its_tests)?.hash);
            }
            both.push(if set_aside.is_none() { change.clone() } else { its_tests.clone() });
            approved.extend(set_aside.is_none().then_some(its_code));
            tests.push(its_tests);
            let how = match (change.old, change.new) {
                (None, _) => "added",
                (_, None) => "removed",
                _ => "changed",
            };
            let Difference { insertions, deletions, .. } = Difference::of(objects, &change)?;
            let path = change.path;
            plan.changed.push(Changed { path, how: how.into(), set_aside, insertions, deletions });
        }
        let unless = |changes: &[Change], message: &str, same_as: &str| {
            let derived = objects.derive(base, changes, message)?;
            Git2::Ok((!objects.same_tree(&derived, same_as)?).then_some(derived))
        };
        plan.tests_only = unless(&tests, "The patch's tests", base)?;
        plan.approved_only = unless(&approved, "The patch's approved changes", commit)?;
        plan.approved_and_tests = unless(&both, "The patch's approved changes and tests", commit)?
            .filter(|_| plan.tests_only.is_some());
        Ok(plan)
    }

    /// Notes what kind of change it is, and gives the reason if it is set aside.
    fn sort(
        &mut self,
        objects: &Objects,
        judge: &Judge,
        change: &Change,
        its_code: &Change,
        files: &[String],
    ) -> Git2<Option<String>> {
        let path = &change.path;
        let old = lossy(objects, change.old)?;
        let new = lossy(objects, its_code.new)?;
        let is_file = change.new.is_none_or(|(_, mode)| mode & 0o170_000 == 0o100_000);
        let is_code = is_file && is_source(path, Some(if old.is_empty() { &new } else { &old }));
        let edit = is_code.then(|| Edit::new(path, old.clone(), new)).transpose()?;
        let role = match (judge.protects(path), &edit) {
            (Some(why), _) => Role::Support(why),
            (None, Some(edit)) => support::role(edit, &self.base, judge),
            (None, None) if self.is_checks_only => Role::Program,
            (None, None) => return Ok(Some("not program source".into())),
        };
        match role {
            Role::Support(why) => {
                let texts = [old, lossy(objects, change.new)?];
                let [old, new] = texts
                    .map(|text| if judge.is_test(path) { text } else { without_version(&text) });
                let is_weaker = change.new.is_none() || weakens(&old, &new);
                if change.old.is_some() && is_weaker {
                    self.weakened.push(path.clone());
                }
                return Ok(Some(format!("protected: {why}")));
            }
            _ if !files.contains(path) => return Ok(Some("not in the approved proposal".into())),
            Role::Unclear(why) => self.unclear.push((path.clone(), why)),
            Role::Program => {}
        }
        self.edits.extend(edit);
        Ok(None)
    }

    /// Whether the proof would rest on nothing but comments and spacing.
    pub(super) fn is_inert(&self) -> bool {
        !self.edits.is_empty() && self.edits.iter().all(Edit::is_inert)
    }
}

fn lossy(objects: &Objects, entry: Option<(git2::Oid, u32)>) -> Git2<String> {
    Ok(String::from_utf8_lossy(&sources::bytes(objects, entry)?).into_owned())
}

fn is_tampered(objects: &Objects, change: &Change) -> Git2<bool> {
    let new = objects.text(change.new)?.unwrap_or_default();
    Ok(objects
        .text(change.old)?
        .is_some_and(|old| inline_tests::tampered(&change.path, &old, &new)))
}

/// The lines that a change adds and removes, wherever in the file they are.
struct Difference {
    insertions: usize,
    deletions: usize,
    hash: String,
}

impl Difference {
    fn of(objects: &Objects, change: &Change) -> Git2<Self> {
        let old = sources::bytes(objects, change.old)?;
        let new = sources::bytes(objects, change.new)?;
        let hunks = edit::hunks(&old, &new)?;
        let [old, new] =
            [&old, &new].map(|bytes| Vec::from_iter(bytes.split(|byte| *byte == b'\n')));
        let mut hasher = blake3::Hasher::new();
        hasher.update(change.path.as_bytes());
        for hunk in &hunks {
            hasher.update(b"\0-").update(&old[hunk.old.clone()].join(&b'\n'));
            hasher.update(b"\0+").update(&new[hunk.new.clone()].join(&b'\n'));
        }
        Ok(Self {
            insertions: hunks.iter().map(|hunk| hunk.new.len()).sum(),
            deletions: hunks.iter().map(|hunk| hunk.old.len()).sum(),
            hash: hasher.finalize().to_hex()[..32].to_owned(),
        })
    }
}
