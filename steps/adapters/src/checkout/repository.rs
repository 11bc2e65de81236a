//! The `.git` that a command sees in a checkout: a throwaway that borrows the clone's objects.
//!
//! A repository's configuration names programs, and mendloop's own git runs outside the sandbox. So
//! the two never share one, and a command can commit, stash or configure as it likes.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use git2::{FileMode, Index, Repository};
use mendloop_steps::error::{Blame, Result, if_exists};

/// Makes the `.git` in `root` a new stand-in for the repository at `git_dir`.
pub(super) fn lend(git_dir: &Path, slot: &Path, root: &Path) -> Result<()> {
    let own = Repository::open_bare(git_dir).at(git_dir)?;
    let staged = slot.join("git.new");
    let head = own.head().and_then(|head| head.peel_to_commit()).at(git_dir)?.id();
    let mut tags = Vec::new();
    own.tag_foreach(|id, name| {
        tags.extend([format!("{id} ").as_bytes(), name, b"\n"].concat());
        true
    })
    .at(git_dir)?;
    let common = own.commondir();
    let write = || -> io::Result<()> {
        remove(&staged)?;
        for folder in ["objects/info", "refs/heads", "info", "hooks"] {
            fs::create_dir_all(staged.join(folder))?;
        }
        let objects = common.join("objects");
        fs::write(staged.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
        fs::write(staged.join("config"), "[core]\nrepositoryformatversion = 0\nbare = false\n")?;
        fs::write(staged.join("HEAD"), format!("{head}\n"))?;
        fs::write(staged.join("packed-refs"), &tags)?;
        for (folder, name) in [(git_dir, "index"), (common, "shallow"), (common, "info/exclude")] {
            if_exists(fs::copy(folder.join(name), staged.join(name)))?;
        }
        replace(slot, root, &staged)
    };
    write().at(root)
}

/// Puts `staged` in place of `.git`, which is missing only for a moment: git prunes a worktree without one.
fn replace(slot: &Path, root: &Path, staged: &Path) -> io::Result<()> {
    let old = slot.join("git.old");
    remove(&old)?;
    if_exists(fs::rename(root.join(".git"), &old))?;
    fs::rename(staged, root.join(".git"))?;
    remove(&old)
}

/// Removes whatever is at `path`, and never what a link there leads to.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match if_exists(path.symlink_metadata())? {
        Some(found) if found.is_dir() => mendloop_steps::step_env::remove_tree(path),
        Some(_) => fs::remove_file(path),
        None => Ok(()),
    }
}

/// A worktree whose `.git` is a stand-in for now. Afterwards it is the clone's again, so that a
/// person's commits there count.
#[derive(Default)]
pub(crate) struct Loan(Option<Lent>);

struct Lent {
    slot: PathBuf,
    root: PathBuf,
    /// What the worktree's `.git` file said before any command ran there.
    link: Vec<u8>,
}

impl Loan {
    pub(super) fn begin(slot: &Path, root: &Path) -> Result<Self> {
        let saved = slot.join("git.link");
        if !saved.exists() {
            let staged = slot.join("git.link.new");
            fs::copy(root.join(".git"), &staged)
                .and_then(|_| fs::rename(&staged, &saved))
                .at(root)?;
        }
        let lent =
            Lent { slot: slot.into(), root: root.into(), link: fs::read(&saved).at(&saved)? };
        lend(&lent.git_dir(), slot, root)?;
        Ok(Self(Some(lent)))
    }

    pub(crate) fn end(mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |lent| lent.take_back())
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(Err(cause)) = self.0.take().map(|lent| lent.take_back()) {
            tracing::warn!(%cause, "cannot tie a worktree back to its clone");
        }
    }
}

impl Lent {
    fn git_dir(&self) -> PathBuf {
        let path = self.link.strip_prefix(b"gitdir:").unwrap_or(&self.link).trim_ascii();
        self.root.join(std::ffi::OsStr::from_bytes(path))
    }

    fn take_back(&self) -> Result<()> {
        let root = &self.root;
        let git_dir = self.git_dir();
        let staged = self.slot.join("git.new");
        remove(&staged)
            .and_then(|()| fs::write(&staged, &self.link))
            .and_then(|()| replace(&self.slot, root, &staged))
            .at(root)?;
        // Git would run in each submodule too, under whatever configuration was left there.
        for submodule in submodules(&git_dir).at(&git_dir)? {
            let folder = root.join(submodule);
            if folder.is_dir() && folder.canonicalize().is_ok_and(|real| real == folder) {
                remove(&folder.join(".git")).at(&folder)?;
            }
        }
        Ok(())
    }
}

fn submodules(git_dir: &Path) -> std::result::Result<Vec<PathBuf>, git2::Error> {
    let repository = Repository::open_bare(git_dir)?;
    let mut files = Index::new()?;
    files.read_tree(&repository.head()?.peel_to_tree()?)?;
    let links = files.iter().filter(|entry| entry.mode == u32::from(FileMode::Commit));
    Ok(links.map(|entry| std::ffi::OsStr::from_bytes(&entry.path).into()).collect())
}
