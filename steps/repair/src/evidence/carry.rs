//! Takes the reproduction to an old commit, since a test is often newer than the bug that it shows.
//!
//! Only the lines that make up the reproduction are carried. The rest of today's tests may be for
//! features that the old commit lacks, and would fail there whatever the bug.

use std::collections::BTreeMap;

use mendloop_adapters::git::{Change, Git2, Objects};
use mendloop_adapters::target::Target;
use mendloop_steps::inside;

use super::history::{file_name, is_prose, words};
use crate::judge::{Judge, mix};

const MESSAGE: &str = "The reproduction";

/// What old commits are given, besides the user's uncommitted tests.
#[derive(Debug, Clone, Default)]
pub(super) struct Carried {
    /// Commits whose changes to tests only brought an older bug to light, newest first.
    pub(super) commits: Vec<String>,
    /// Whether the tests that the failure names are taken whole from the base.
    pub(super) whole: bool,
}

pub(super) struct Reproduction {
    pub(super) judge: Judge,
    base: String,
    /// The user's uncommitted tests.
    own: Vec<Change>,
    /// The base's files that the command names.
    pub(super) named: Vec<String>,
    /// Those of them that the oldest commits lack: the commit that added each, and that addition.
    pub(super) added: BTreeMap<String, (String, Change)>,
    /// The base's tests that are the user's own, or that the command or its output names.
    pub(super) tests: Vec<Change>,
}

/// The paths from the root that a command's words could be.
pub(super) fn paths_of(named: &[String], folder: &str) -> Vec<String> {
    named.iter().filter_map(|word| inside(&format!("./{folder}/{word}"))).collect()
}

impl Reproduction {
    pub(super) fn new(
        objects: &Objects,
        judge: Judge,
        target: &Target,
        mut named: Vec<String>,
        clues: &str,
    ) -> Git2<Self> {
        let own = objects.changes(target.head(), &target.base)?;
        let files = objects.files(&target.base)?;
        named.retain(|path| files.iter().any(|file| file.path == *path));
        let mentioned = words(clues);
        let tests = files.into_iter().filter(|file| {
            own.iter().any(|change| change.path == file.path)
                || (judge.is_test(&file.path) && mentioned.contains(file_name(&file.path)))
        });
        let tests = tests.collect();
        // The first version, because a script may be the program, and its later versions the bug.
        let mut added = BTreeMap::new();
        let history = objects.first_parents(target.head(), None)?;
        for path in &named {
            let has = |id: &git2::Oid| objects.has_path(&id.to_string(), path).unwrap_or(false);
            let without = history.partition_point(has);
            if let Some([first, before]) = history.get(without.wrapping_sub(1)..without + 1) {
                let changes = objects.changes(&before.to_string(), &first.to_string())?;
                let addition = changes.into_iter().find(|change| change.path == *path);
                added.extend(addition.map(|change| (path.clone(), (first.to_string(), change))));
            }
        }
        Ok(Self { judge, base: target.base.clone(), own, named, added, tests })
    }

    /// Whether the user has uncommitted tests, and none is in a file that these change.
    pub(super) fn is_apart_from(&self, changes: &[Change]) -> bool {
        let is_own = |change: &Change| self.own.iter().any(|own| own.path == change.path);
        !self.own.is_empty() && !changes.iter().any(is_own)
    }

    /// `commit` with the reproduction in it.
    pub(super) fn stage(&self, objects: &Objects, commit: &str, carried: &Carried) -> Git2<String> {
        let mut staged = commit.to_owned();
        for later in carried.commits.iter().rev() {
            if !objects.contains(commit.parse()?, later.parse()?)? {
                staged = objects.transplant(&staged, &self.tests_of(objects, later)?, MESSAGE)?;
            }
        }
        staged = objects.transplant(&staged, &self.own, MESSAGE)?;
        let mut files = Vec::new();
        for (path, (_, addition)) in &self.added {
            files.extend((!objects.has_path(&staged, path)?).then(|| addition.clone()));
        }
        for test in self.tests.iter().filter(|_| carried.whole) {
            files.push(match self.is_reproduction(&test.path) {
                true => test.between(None, test.new),
                false => mix(
                    objects,
                    &test.between(objects.entry(commit, &test.path)?, test.new),
                    false,
                )?,
            });
        }
        staged = objects.transplant(&staged, &files, MESSAGE)?;
        Ok(if objects.same_tree(&staged, &self.base)? { self.base.clone() } else { staged })
    }

    fn is_reproduction(&self, path: &str) -> bool {
        self.judge.is_test(path) || self.named.iter().any(|named| named == path)
    }

    /// What a commit did to tests, and to the scripts that the command names.
    pub(super) fn tests_of(&self, objects: &Objects, commit: &str) -> Git2<Vec<Change>> {
        let mut tests = Vec::new();
        for change in objects.changes(&format!("{commit}^"), commit)? {
            tests.push(match self.is_reproduction(&change.path) {
                true => change,
                false => mix(objects, &change, false)?,
            });
        }
        tests.retain(|change| change.old != change.new);
        Ok(tests)
    }

    /// Whether a commit leaves the program as it was. Adding a script that the command names does.
    pub(super) fn is_only_tests(&self, objects: &Objects, commit: &str) -> Git2<bool> {
        for change in objects.changes(&format!("{commit}^"), commit)? {
            let is_test = self.judge.is_test(&change.path)
                || (change.old.is_none() && self.is_reproduction(&change.path));
            let code = |entry| Git2::Ok(objects.text(entry)?.map(|text| text.trim().to_owned()));
            let keeps_code = change.path.ends_with(".rs")
                && code(mix(objects, &change, true)?.new)? == code(change.old)?;
            if !is_test && !keeps_code && !is_prose(&change.path) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
