//! The commits to search, a line at a time, and how likely each is to be the culprit.

use std::collections::HashSet;

use git2::Oid;
use mendloop_adapters::git::{Git2, Objects};

/// How many commits of a line are read for the files that they change.
const READ: usize = 1000;
const IN_THE_TRACE: f64 = 8.0;
const ONLY_PROSE: f64 = 0.05;

/// A commit that fails, one of its parents, and that parent's first parents.
pub(super) struct Line {
    pub(super) commits: Vec<String>,
    pub(super) weights: Vec<f64>,
    /// What the newest of them change, but for prose.
    pub(super) files: Vec<Vec<String>>,
    /// For a merged branch, how many of the commits came with the merge, itself included.
    pub(super) merged: Option<usize>,
}

impl Line {
    /// `clues` is the command and its output. The files that those name are the likeliest.
    pub(super) fn new(objects: &Objects, head: &str, parent: usize, clues: &str) -> Git2<Self> {
        let commit = objects.commit(head)?;
        let mut ids = vec![commit.id()];
        let mut merged = None;
        if let Ok(start) = commit.parent_id(parent) {
            ids.extend(objects.first_parents(&start.to_string(), None)?);
            if parent > 0 {
                let mainline = commit.parent_id(0)?.to_string();
                let own = objects.first_parents(&start.to_string(), Some(&mainline))?;
                merged = Some(1 + own.len());
            }
        }
        let commits: Vec<String> = ids.iter().map(Oid::to_string).collect();
        let mut files = Vec::new();
        for pair in commits.windows(2).take(merged.unwrap_or(READ).min(READ)) {
            let changed =
                objects.changes(&pair[1], &pair[0])?.into_iter().map(|change| change.path);
            files.push(changed.filter(|path| !is_prose(path)).collect::<Vec<_>>());
        }
        let named = words(clues);
        let likeliness = (0..commits.len()).map(|age| match files.get(age) {
            Some(files) if files.iter().any(|path| named.contains(file_name(path))) => IN_THE_TRACE,
            Some(files) if files.is_empty() => ONLY_PROSE,
            _ => 1.0,
        });
        let mut weights: Vec<f64> = likeliness.collect();
        match merged {
            None => weights = by_age(weights),
            // The mainline has the older commits and passes, and a merge seldom breaks anything itself.
            Some(merged) => {
                weights[0] = 0.5;
                let older = by_age(weights.split_off(merged));
                weights.extend(older.into_iter().map(|weight| weight / 100.0));
            }
        }
        Ok(Self { commits, weights, files, merged })
    }
}

/// Weighs commits by their age too: most regressions are found soon, and a few after years.
pub(super) fn by_age(mut weights: Vec<f64>) -> Vec<f64> {
    for (age, weight) in weights.iter_mut().enumerate() {
        *weight *= (age as f64 + 4.0).powf(-1.5);
    }
    // The root stands for all that a longer history would weigh, so it is reached in few tries.
    let beyond = 2.0 / (weights.len() as f64 + 4.0).sqrt();
    if let Some(root) = weights.last_mut() {
        *root += beyond;
    }
    weights
}

/// The words of a text that could be the names of files.
pub(super) fn words(text: &str) -> HashSet<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    words.map(|word| word.trim_end_matches('.')).collect()
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a file is for people to read, and so is unlikely to break a command.
pub(crate) fn is_prose(path: &str) -> bool {
    let name = file_name(path).to_uppercase();
    [".MD", ".RST", ".ADOC"].iter().any(|end| name.ends_with(end))
        || ["CHANGELOG", "CHANGES", "NEWS", "AUTHORS"].contains(&name.trim_end_matches(".TXT"))
}
