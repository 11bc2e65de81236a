//! Sorts a patch's changes by whether the proof may rest on them, and builds the commits to try.

use serde::{Deserialize, Serialize};

use super::inline_tests::{self, mix};
use super::judge::Judge;
use super::weakening::weakens;
use crate::git::{Change, Git2, Objects};

/// One changed file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Changed {
    pub(crate) path: String,
    /// `added`, `changed` or `removed`.
    pub(crate) how: String,
    /// Why the proof does not rest on it, if it does not.
    pub(crate) set_aside: Option<String>,
}

pub(super) struct Plan {
    pub(super) changed: Vec<Changed>,
    /// Source files whose own tests were changed.
    pub(super) tampered: Vec<String>,
    /// Approved files that the commands lead to, and how.
    pub(super) own_scripts: Vec<(String, &'static str)>,
    /// Protected files that may catch less after the patch.
    pub(super) weakened: Vec<String>,
    /// The base plus the approved, unprotected changes. `None` if that is the whole patch.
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
        let (mut changed, mut tampered, mut own_scripts) = (Vec::new(), Vec::new(), Vec::new());
        let [mut approved, mut tests, mut both]: [Vec<Change>; 3] = Default::default();
        let mut weakened = Vec::new();
        for change in objects.changes(base, commit)? {
            let path = change.path.clone();
            if judge.protects(&path).is_some() && change.old.is_some() {
                let texts = objects.text(change.old)?.zip(objects.text(change.new)?);
                if texts.is_none_or(|(old, new)| weakens(&old, &new)) {
                    weakened.push(path.clone());
                }
            }
            let set_aside = match judge.protects(&path) {
                Some(why) => Some(format!("protected: {why}")),
                None => (!files.contains(&path)).then(|| "not in the approved proposal".to_owned()),
            };
            if judge.is_test(&path) {
                tests.push(change.clone());
                both.push(change.clone());
            } else {
                let (old, new) = (objects.text(change.old)?, objects.text(change.new)?);
                if old.is_some_and(|old| {
                    inline_tests::tampered(&path, &old, &new.unwrap_or_default())
                }) {
                    tampered.push(path.clone());
                }
                tests.push(mix(objects, &change, false)?);
                both.push(if set_aside.is_none() {
                    change.clone()
                } else {
                    mix(objects, &change, false)?
                });
            }
            if set_aside.is_none() {
                approved.push(mix(objects, &change, true)?);
                own_scripts.extend(judge.runs(&path).map(|how| (path.clone(), how)));
            }
            let how = match (change.old, change.new) {
                (None, _) => "added",
                (_, None) => "removed",
                _ => "changed",
            };
            changed.push(Changed { path, how: how.into(), set_aside });
        }
        let unless = |changes: &[Change], message: &str, same_as: &str| {
            let derived = objects.derive(base, changes, message)?;
            Git2::Ok((!objects.same_tree(&derived, same_as)?).then_some(derived))
        };
        let tests_only = unless(&tests, "The patch's tests", base)?;
        Ok(Self {
            changed,
            tampered,
            own_scripts,
            weakened,
            approved_only: unless(&approved, "The patch's approved changes", commit)?,
            approved_and_tests: unless(&both, "The patch's approved changes and tests", commit)?
                .filter(|_| tests_only.is_some()),
            tests_only,
        })
    }
}
