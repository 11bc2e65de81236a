//! Commits, trees and diffs through git2. Nothing here touches a work tree.

use std::path::{Path, PathBuf};

use git2::{Commit, Index, IndexEntry, IndexTime, Oid, Repository, Signature, Time};
use mendloop_steps::error::{Blame, Result, blocking};

/// Who mendloop's commits are by.
pub(crate) const AUTHOR: (&str, &str) = ("mendloop", "mendloop@localhost");

pub type Git2<T> = std::result::Result<T, git2::Error>;

/// A file's content and mode.
pub(crate) type Entry = (Oid, u32);

/// One path that differs between two commits. A rename is a removal and an addition.
#[derive(Debug, Clone)]
pub struct Change {
    pub path: String,
    raw_path: Vec<u8>,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Change {
    pub fn new(path: &str, old: Option<Entry>, new: Option<Entry>) -> Self {
        Self { path: path.to_owned(), raw_path: path.into(), old, new }
    }

    /// The same path, ending up as `new`.
    pub fn to(&self, new: Option<Entry>) -> Self {
        Self { new, ..self.clone() }
    }

    /// The same path, with other versions on both sides.
    pub fn between(&self, old: Option<Entry>, new: Option<Entry>) -> Self {
        Self { old, new, ..self.clone() }
    }
}

pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

/// Opens a repository without its index, which git2 cannot read if it is split or sparse.
pub(crate) fn open(path: &Path) -> Git2<Repository> {
    let repository = Repository::open(path)?;
    repository.set_index(&mut Index::new()?)?;
    Ok(repository)
}

/// An open repository's objects.
pub struct Objects(pub Repository);

impl Objects {
    /// Opens the repository at `path` on a blocking thread, and does `work` in it.
    pub async fn with<T: Send + 'static>(
        path: &Path,
        work: impl FnOnce(&Self) -> Git2<T> + Send + 'static,
    ) -> Result<T> {
        let path: PathBuf = path.to_owned();
        blocking(move || {
            let opened = open(&path).and_then(|repository| work(&Self(repository)));
            opened.map_err(|error| error.message().to_owned()).at(&path)
        })
        .await
    }

    pub fn commit(&self, revision: &str) -> Git2<Commit<'_>> {
        self.0.revparse_single(revision)?.peel_to_commit()
    }

    /// The commit that a revision names, if there is one.
    pub fn find(&self, revision: &str) -> Git2<Option<Oid>> {
        match self.commit(revision) {
            Err(error)
                if matches!(
                    error.code(),
                    git2::ErrorCode::NotFound | git2::ErrorCode::UnbornBranch
                ) =>
            {
                Ok(None)
            }
            found => found.map(|commit| Some(commit.id())),
        }
    }

    /// Whether `ancestor` is `commit` or is in its history.
    pub fn contains(&self, commit: Oid, ancestor: Oid) -> Git2<bool> {
        Ok(commit == ancestor || self.0.graph_descendant_of(commit, ancestor)?)
    }

    /// `commit` and its first parents, newest first, stopping short of the history of `until`.
    pub fn first_parents(&self, commit: &str, until: Option<&str>) -> Git2<Vec<Oid>> {
        let mut walk = self.0.revwalk()?;
        walk.simplify_first_parent()?;
        walk.push(self.commit(commit)?.id())?;
        if let Some(until) = until {
            walk.hide(self.commit(until)?.id())?;
        }
        walk.collect()
    }

    pub fn has_path(&self, commit: &str, path: &str) -> Git2<bool> {
        Ok(self.commit(commit)?.tree()?.get_path(Path::new(path)).is_ok())
    }

    /// The file at `path`. A folder is none.
    pub fn entry(&self, commit: &str, path: &str) -> Git2<Option<Entry>> {
        let found = self.commit(commit)?.tree()?.get_path(Path::new(path)).ok();
        let file = found.filter(|entry| entry.kind() != Some(git2::ObjectType::Tree));
        Ok(file.map(|entry| (entry.id(), entry.filemode().cast_unsigned())))
    }

    pub fn changes(&self, from: &str, to: &str) -> Git2<Vec<Change>> {
        self.changes_since(Some(&self.commit(from)?.tree()?), to)
    }

    /// Every file of a commit, as an addition.
    pub fn files(&self, commit: &str) -> Git2<Vec<Change>> {
        self.changes_since(None, commit)
    }

    /// The files that were moved or renamed, by their old and new paths.
    pub fn moves(&self, from: &str, to: &str) -> Git2<Vec<(String, String)>> {
        let from = self.commit(from)?.tree()?;
        let to = self.commit(to)?.tree()?;
        let mut diff = self.0.diff_tree_to_tree(Some(&from), Some(&to), None)?;
        diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
        let path = |file: git2::DiffFile| Some(file.path()?.to_str()?.to_owned());
        let renamed = diff.deltas().filter(|delta| delta.status() == git2::Delta::Renamed);
        Ok(renamed.filter_map(|delta| path(delta.old_file()).zip(path(delta.new_file()))).collect())
    }

    fn changes_since(&self, from: Option<&git2::Tree>, to: &str) -> Git2<Vec<Change>> {
        let mut options = git2::DiffOptions::new();
        options.include_typechange(true);
        let to = self.commit(to)?.tree()?;
        let diff = self.0.diff_tree_to_tree(from, Some(&to), Some(&mut options))?;
        let entry =
            |file: git2::DiffFile| file.exists().then(|| (file.id(), u32::from(file.mode())));
        let change = |delta: git2::DiffDelta| {
            let raw_path = delta.new_file().path_bytes().unwrap_or_default().to_vec();
            let path = String::from_utf8_lossy(&raw_path).into_owned();
            Change { path, raw_path, old: entry(delta.old_file()), new: entry(delta.new_file()) }
        };
        Ok(diff.deltas().map(change).collect())
    }

    /// A file's text. A missing file, a submodule and a binary file have none.
    pub fn text(&self, entry: Option<Entry>) -> Git2<Option<String>> {
        let Some((id, _)) = entry.filter(|(_, mode)| *mode != u32::from(git2::FileMode::Commit))
        else {
            return Ok(None);
        };
        Ok(String::from_utf8(self.0.find_blob(id)?.content().to_vec()).ok())
    }

    /// A commit of `base` plus `changes`. The same arguments always give the same commit.
    pub fn derive(&self, base: &str, changes: &[Change], message: &str) -> Git2<String> {
        let mut index = Index::new()?;
        index.read_tree(&self.commit(base)?.tree()?)?;
        for change in changes {
            match change.new {
                Some(entry) => index.add(&index_entry(change.raw_path.clone(), entry))?,
                None if change.old.is_some() => index.remove_path(as_path(&change.raw_path))?,
                None => {}
            }
        }
        self.commit_index(base, &mut index, message)
    }

    /// Commits `index` on `base`, at the base's own time.
    pub fn commit_index(&self, base: &str, index: &mut Index, message: &str) -> Git2<String> {
        let parent = self.commit(base)?;
        let tree = self.0.find_tree(index.write_tree_to(&self.0)?)?;
        let author = Signature::new(AUTHOR.0, AUTHOR.1, &Time::new(parent.time().seconds(), 0))?;
        Ok(self.0.commit(None, &author, &author, message, &tree, &[&parent])?.to_string())
    }

    /// Commits `tree` on `parent` as of now. If that would change nothing, gives `parent`.
    pub fn commit_tree(&self, parent: &str, tree: &str, message: &str) -> Git2<String> {
        let parent = self.commit(parent)?;
        let tree = self.0.find_tree(tree.parse()?)?;
        if parent.tree_id() == tree.id() {
            return Ok(parent.id().to_string());
        }
        let author = Signature::now(AUTHOR.0, AUTHOR.1)?;
        let message = message.replace('\0', "");
        Ok(self
            .0
            .commit(
                None,
                &author,
                &author,
                &git2::message_prettify(message, None)?,
                &tree,
                &[&parent],
            )?
            .to_string())
    }

    /// Whether mendloop made this commit. A person who amends one becomes its committer.
    pub fn is_ours(&self, commit: Oid) -> Git2<bool> {
        Ok(self.0.find_commit(commit)?.committer().name_bytes() == AUTHOR.0.as_bytes())
    }

    /// The tree of two commits merged from `base`, unless they conflict.
    pub fn merged_tree(&self, base: &str, one: &str, other: &str) -> Git2<Option<Oid>> {
        let tree = |commit| self.commit(commit)?.tree();
        let mut merged = self.0.merge_trees(&tree(base)?, &tree(one)?, &tree(other)?, None)?;
        (!merged.has_conflicts()).then(|| merged.write_tree_to(&self.0)).transpose()
    }

    /// How many files a patch changes, and how many lines it adds and removes.
    pub fn size(&self, from: &str, to: &str) -> Git2<(usize, usize)> {
        let from = self.commit(from)?.tree()?;
        let to = self.commit(to)?.tree()?;
        let mut diff = self.0.diff_tree_to_tree(Some(&from), Some(&to), None)?;
        diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
        let stats = diff.stats()?;
        Ok((stats.files_changed(), stats.insertions() + stats.deletions()))
    }

    pub fn same_tree(&self, one: &str, other: &str) -> Git2<bool> {
        Ok(self.commit(one)?.tree_id() == self.commit(other)?.tree_id())
    }
}

fn as_path(raw: &[u8]) -> &Path {
    Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(raw))
}

fn index_entry(path: Vec<u8>, (id, mode): Entry) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path,
    }
}
