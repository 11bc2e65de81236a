//! A repair's own worktree of the clone, where the agent edits. It outlives crashes with its edits.
//!
//! Its `HEAD` is the repair's commit, so a person's own commits there count too.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Checkout, exclusion};
use crate::Target;
use crate::bench::{Bench, remove_folder};
use crate::error::{Blame, Result, if_exists};
use crate::git::{AUTHOR, Git, Mirror};

const SLOT: &str = "work";
const READY: &str = "ready.json";

/// Written last, so a worktree without it was never edited and can be made again.
#[derive(Serialize, Deserialize)]
struct Ready {
    root: PathBuf,
    git_dir: PathBuf,
    /// Copied in or made by `repo.setup`, and never committed.
    keep_out: Vec<String>,
}

pub(crate) struct Worktree<'a> {
    mirror: &'a Mirror<'a>,
    slot: PathBuf,
    ready: Ready,
}

fn slot(bench: &Bench) -> Result<PathBuf> {
    Ok(bench.project.run_folder(&bench.run)?.join(SLOT))
}

/// Remembers the repair's last commit, in case the worktree is deleted.
fn backup_ref(bench: &Bench) -> String {
    format!("refs/mendloop/runs/{}", bench.run)
}

impl<'a> Worktree<'a> {
    /// The run's worktree, if it has one.
    pub(crate) fn find(mirror: &'a Mirror<'a>) -> Result<Option<Self>> {
        let slot = slot(mirror.bench)?;
        let ready = if_exists(fs::read(slot.join(READY))).at(&slot)?;
        let ready: Option<Ready> =
            ready.map(|bytes| serde_json::from_slice(&bytes)).transpose().at(&slot.join(READY))?;
        Ok(ready.filter(|ready| ready.root.is_dir()).map(|ready| Self { mirror, slot, ready }))
    }

    /// The run's worktree as it was left, or a new one on `branch`.
    pub(crate) async fn open(
        mirror: &'a Mirror<'a>,
        target: &'a Target,
        branch: &str,
    ) -> Result<(Self, Checkout<'a>)> {
        let (bench, slot) = (mirror.bench, slot(mirror.bench)?);
        // The run's claim is ours and its old processes are gone, so these can only be stale.
        let shared = [format!("refs/heads/{branch}.lock"), format!("{}.lock", backup_ref(bench))]
            .map(|lock| mirror.path.join(lock));
        let found = Self::find(mirror)?;
        let own = found.iter().flat_map(|worktree| {
            ["index.lock", "HEAD.lock"].map(|lock| worktree.ready.git_dir.join(lock))
        });
        own.chain(shared)
            .try_for_each(|lock| if_exists(fs::remove_file(&lock)).map(drop).at(&lock))?;
        if let Some(worktree) = found {
            return Ok((worktree, Checkout::plan(bench, target, &slot).await?));
        }

        remove_folder(&slot).await?;
        let checkout = Checkout::plan(bench, target, &slot).await?;
        let backup = backup_ref(bench);
        let start = mirror
            .objects(move |objects| objects.find(&backup))
            .await?
            .map_or(target.base.clone(), |id| id.to_string());
        let git_dir = add(mirror, &checkout.root, branch, &start).await?;
        let git = Git::new(bench, &checkout.root).with_git_dir(&git_dir);
        checkout.furnish(&git).await?;
        checkout.must_set_up("the worktree").await?;
        let mut keep_out = git
            .paths(&[
                "ls-files",
                "-z",
                "--others",
                "--directory",
                "--no-empty-directory",
                "--exclude-standard",
            ])
            .await?;
        keep_out.extend(checkout.lasting().chain(checkout.supplies.files.clone()));
        let ready = Ready { root: checkout.root.clone(), git_dir, keep_out };
        let staged = slot.join("ready.new");
        fs::write(&staged, serde_json::to_vec(&ready)?)
            .and_then(|()| fs::rename(&staged, slot.join(READY)))
            .at(&slot)?;
        Ok((Self { mirror, slot, ready }, checkout))
    }

    pub(crate) fn root(&self) -> &Path {
        &self.ready.root
    }

    pub(crate) fn git(&self) -> Git<'a> {
        Git::new(self.mirror.bench, self.root()).with_git_dir(&self.ready.git_dir)
    }

    pub(crate) async fn head(&self) -> Result<String> {
        self.git().run(&["rev-parse", "HEAD"]).await
    }

    /// Takes the files that `commit` changes from `base`, and leaves all others as they are.
    pub(crate) async fn apply(&self, base: &str, commit: &str) -> Result<()> {
        let git = self.git();
        let changed = git
            .pipe(
                &["diff-tree", "-r", "-z", "--name-only", "--no-renames", base, commit],
                Vec::new(),
            )
            .await?;
        // Back to the base first, so that git knows each path even if this was done before.
        git.pipe(
            &["reset", "--quiet", base, "--pathspec-from-file=-", "--pathspec-file-nul"],
            changed.clone(),
        )
        .await?;
        git.pipe(
            &[
                "checkout",
                "--quiet",
                "--no-overlay",
                commit,
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ],
            changed,
        )
        .await
        .map(drop)
    }

    /// New files that git does not ignore, each ending in a NUL.
    async fn new_files(&self) -> Result<Vec<u8>> {
        let kept_out: Vec<String> =
            self.ready.keep_out.iter().map(|path| exclusion(path)).collect();
        let list = [
            "ls-files",
            "-z",
            "--others",
            "--exclude-standard",
            "--exclude=__pycache__/",
            "--exclude=node_modules/",
        ];
        self.git()
            .pipe(
                &list.into_iter().chain(kept_out.iter().map(String::as_str)).collect::<Vec<_>>(),
                Vec::new(),
            )
            .await
    }

    /// Commits the files as they stand on `parent`, in place of any commits that the agent made.
    pub(crate) async fn commit(&self, parent: &str, message: &str) -> Result<String> {
        let git = self.git();
        git.run(&["add", "--update"]).await?;
        git.pipe(&["update-index", "--add", "-z", "--stdin"], self.new_files().await?).await?;
        if !self.ready.keep_out.is_empty() {
            let paths = self.ready.keep_out.join("\0").into_bytes();
            git.pipe(
                &["reset", "--quiet", parent, "--pathspec-from-file=-", "--pathspec-file-nul"],
                paths,
            )
            .await?;
        }
        let (tree, parent, message) =
            (git.run(&["write-tree"]).await?, parent.to_owned(), message.to_owned());
        let commit = self
            .mirror
            .objects(move |objects| objects.commit_tree(&parent, &tree, &message))
            .await?;
        git.run(&["update-ref", &backup_ref(self.mirror.bench), &commit]).await?;
        git.run(&["update-ref", "HEAD", &commit]).await?;
        Ok(commit)
    }

    /// Makes `commit` the run's latest. What a worktree here held is kept under a ref of its own.
    pub(crate) async fn catch_up(mirror: &'a Mirror<'a>, commit: &str) -> Result<()> {
        if let Some(worktree) = Self::find(mirror)? {
            let old = worktree.commit(&worktree.head().await?, "Unsaved edits").await?;
            mirror.set_ref(&format!("refs/mendloop/superseded/{old}"), &old).await?;
            worktree.git().run(&["reset", "--quiet", "--hard", commit]).await?;
        }
        mirror.set_ref(&backup_ref(mirror.bench), commit).await
    }

    /// Starts again from `base`, with the changes of the commit `carried`. A conflict stays marked.
    pub(crate) async fn move_onto(&self, base: &str, carried: Option<&str>) -> Result<()> {
        let git = self.git();
        git.run(&["reset", "--quiet", "--hard", base]).await?;
        let Some(carried) = carried else {
            return Ok(());
        };
        match git.run(&["cherry-pick", "--no-commit", "--no-rerere-autoupdate", carried]).await {
            Err(cause) if git.run(&["ls-files", "--unmerged"]).await?.is_empty() => Err(cause),
            _ => Ok(()),
        }
    }

    /// Whether removing it would lose an edit, or a commit that a person made in it.
    pub(crate) async fn holds_work(&self) -> Result<bool> {
        let own = ["log", "--format=%ce", "HEAD", "--not", "--glob=refs/mendloop/fetched"];
        let committers = self.git().run(&own).await?;
        Ok(committers.lines().any(|email| email != AUTHOR.1) || self.has_unsaved_edits().await?)
    }

    pub(crate) async fn has_unsaved_edits(&self) -> Result<bool> {
        let changed = self.git().run(&["status", "--porcelain", "--untracked-files=no"]).await?;
        Ok(!changed.is_empty() || !self.new_files().await?.is_empty())
    }

    pub(crate) async fn remove(self) -> Result<()> {
        let _lock = self.mirror.lock().await?;
        fs::remove_file(self.slot.join(READY)).at(&self.slot)?;
        remove_folder(&self.ready.git_dir).await?;
        remove_folder(&self.slot).await
    }
}

/// Adds a worktree at `root` with `branch` at `start`, and gives its private git folder.
async fn add(mirror: &Mirror<'_>, root: &Path, branch: &str, start: &str) -> Result<PathBuf> {
    let _lock = mirror.lock().await?;
    let folder = mirror.path.join("worktrees");
    for other in if_exists(fs::read_dir(&folder)).at(&folder)?.into_iter().flatten() {
        let other = other.at(&folder)?.path();
        let read = |name: &str| {
            fs::read_to_string(other.join(name)).unwrap_or_default().trim_end().to_owned()
        };
        if !Path::new(&read("gitdir")).exists() || read("commondir").is_empty() {
            remove_folder(&other).await?;
        } else if read("HEAD") == format!("ref: refs/heads/{branch}") {
            // An earlier repair of the same issue. It keeps its commits and edits, and gives up the name.
            Git::new(mirror.bench, &other)
                .with_git_dir(&other)
                .run(&["update-ref", "--no-deref", "HEAD", "HEAD"])
                .await?;
        }
    }
    mirror
        .git()
        .run(&["worktree", "add", "--quiet", "-B", branch, &root.to_string_lossy(), start])
        .await?;
    let excludes = Git::new(mirror.bench, &mirror.bench.project.root)
        .run(&["rev-parse", "--git-path", "info/exclude"])
        .await?;
    fs::create_dir_all(mirror.path.join("info"))
        .and_then(|()| {
            if_exists(fs::copy(
                mirror.bench.project.root.join(excludes),
                mirror.path.join("info/exclude"),
            ))
        })
        .at(&mirror.path)?;
    Ok(Git::new(mirror.bench, root).run(&["rev-parse", "--absolute-git-dir"]).await?.into())
}
