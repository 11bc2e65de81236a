//! A repair's own worktree of the clone, where the agent edits. It outlives crashes with its edits.
//!
//! Its `HEAD` is the repair's commit, so a person's own commits there count too.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use mendloop_steps::StepEnv;
use mendloop_steps::error::{Blame, Result, blocking, if_exists};
use mendloop_steps::step_env::remove_folder;
use serde::{Deserialize, Serialize};

use super::setup::needs_credentials;
use super::{Checkout, exclusion};
use crate::git::{AUTHOR, Git};
use crate::mirror::{Conversion, Mirror};
use crate::target::Target;

const SLOT: &str = "work";
/// A core file can be larger than memory. What is committed is searched again, whole.
const READ_BYTES: u64 = 32 << 20;
const READY: &str = "ready.json";
/// Lists the new files that the last commit left out.
const STRAYS: &str = "strays";

/// Written last, so a worktree without it was never edited and can be made again.
#[derive(Serialize, Deserialize)]
struct Ready {
    root: PathBuf,
    git_dir: PathBuf,
    /// Copied in or made by `repo.setup`, and never committed.
    keep_out: Vec<String>,
}

/// A file as the patch leaves it.
pub struct Written {
    pub path: String,
    pub bytes: Vec<u8>,
}

pub struct Worktree<'a> {
    mirror: &'a Mirror<'a>,
    slot: PathBuf,
    ready: Ready,
}

fn slot(env: &StepEnv) -> Result<PathBuf> {
    Ok(env.project.run_folder(&env.run)?.join(SLOT))
}

/// Remembers the repair's last commit, in case the worktree is deleted.
fn backup_ref(env: &StepEnv) -> String {
    format!("refs/mendloop/runs/{}", env.run)
}

impl<'a> Worktree<'a> {
    /// The run's worktree, if it has one.
    pub fn find(mirror: &'a Mirror<'a>) -> Result<Option<Self>> {
        let slot = slot(mirror.env)?;
        let ready = if_exists(fs::read(slot.join(READY))).at(&slot)?;
        let ready: Option<Ready> =
            ready.map(|bytes| serde_json::from_slice(&bytes)).transpose().at(&slot.join(READY))?;
        Ok(ready.filter(|ready| ready.root.is_dir()).map(|ready| Self { mirror, slot, ready }))
    }

    /// The run's worktree as it was left, or a new one on `branch`.
    pub async fn open(
        mirror: &'a Mirror<'a>,
        target: &'a Target,
        branch: &str,
    ) -> Result<(Self, Checkout<'a>)> {
        let env = mirror.env;
        let slot = slot(mirror.env)?;
        // The run's claim is ours and its old processes are gone, so these can only be stale.
        let shared = [format!("refs/heads/{branch}.lock"), format!("{}.lock", backup_ref(env))]
            .map(|lock| mirror.path.join(lock));
        let found = Self::find(mirror)?;
        let own = found.iter().flat_map(|worktree| {
            ["index.lock", "HEAD.lock"].map(|lock| worktree.ready.git_dir.join(lock))
        });
        own.chain(shared)
            .try_for_each(|lock| if_exists(fs::remove_file(&lock)).map(drop).at(&lock))?;
        if let Some(worktree) = found {
            let mut checkout = Checkout::plan(env, target, &slot).await?;
            checkout.cell.signs_in = false;
            return Ok((worktree, checkout));
        }

        remove_folder(&slot).await?;
        let mut checkout = Checkout::plan(env, target, &slot).await?;
        let backup = backup_ref(env);
        let start = mirror
            .objects(move |objects| objects.find(&backup))
            .await?
            .map_or(target.base.clone(), |id| id.to_string());
        let first = if needs_credentials(env.project) { &target.base } else { &start };
        checkout.conversion = Conversion::learn(mirror).await?;
        let git_dir = add(mirror, &checkout.root, branch, first).await?;
        let git = Git::new(env, &checkout.root).with_git_dir(&git_dir);
        checkout.furnish(&git).await?;
        if *first != start {
            checkout.set_up("the base").await?;
            git.run(&["reset", "--quiet", "--hard", &start]).await?;
        }
        checkout.cell.signs_in &= start == target.base;
        checkout.must_set_up("the worktree").await?;
        checkout.cell.signs_in = false;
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

    pub fn root(&self) -> &Path {
        &self.ready.root
    }

    pub fn git(&self) -> Git<'a> {
        Git::new(self.mirror.env, self.root()).with_git_dir(&self.ready.git_dir)
    }

    pub async fn head(&self) -> Result<String> {
        self.git().run(&["rev-parse", "HEAD"]).await
    }

    /// Takes the files that `commit` changes from `base`, and leaves all others as they are.
    pub async fn apply(&self, base: &str, commit: &str) -> Result<()> {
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

    /// New files that git does not ignore, but for `strays`, each ending in a NUL.
    async fn new_files(&self, strays: &[String]) -> Result<Vec<u8>> {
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
        let list: Vec<&str> = list.into_iter().chain(kept_out.iter().map(String::as_str)).collect();
        let listed = self.git().pipe(&list, Vec::new()).await?;
        let strays: HashSet<&str> = strays.iter().map(String::as_str).collect();
        let is_stray =
            |path: &[u8]| strays.contains(String::from_utf8_lossy(path).trim_end_matches('\0'));
        Ok(listed
            .split_inclusive(|byte| *byte == 0)
            .filter(|path| !is_stray(path))
            .flatten()
            .copied()
            .collect())
    }

    /// The paths that `parent` lacks, and every file that differs from it, as it stands.
    pub async fn written(&self, parent: &str) -> Result<(Vec<String>, Vec<Written>)> {
        let git = self.git();
        let differing = |filter| {
            [
                "diff",
                "--no-ext-diff",
                "--no-textconv",
                "--no-renames",
                "--name-only",
                "-z",
                filter,
                parent,
            ]
        };
        let mut new = git.paths(&differing("--diff-filter=A")).await?;
        let untracked = self.new_files(&[]).await?;
        new.extend(String::from_utf8_lossy(&untracked).split_terminator('\0').map(String::from));
        let changed = git.paths(&differing("--diff-filter=ad")).await?;
        let written = self.read(changed.into_iter().chain(new.clone()).collect()).await?;
        Ok((new, written))
    }

    /// Those of the paths that are plain files. A link is not followed.
    pub async fn read(&self, paths: Vec<String>) -> Result<Vec<Written>> {
        let root = self.root().to_owned();
        blocking(move || {
            let is_file =
                |path: &String| root.join(path).symlink_metadata().is_ok_and(|it| it.is_file());
            let read = |path: String| {
                let file = root.join(&path);
                let mut bytes = Vec::new();
                fs::File::open(&file)
                    .and_then(|it| it.take(READ_BYTES).read_to_end(&mut bytes))
                    .at(&file)?;
                Ok(Written { path, bytes })
            };
            paths.into_iter().filter(is_file).map(read).collect()
        })
        .await
    }

    /// The new files that are in the worktree and were left out of its commit.
    pub fn strays(&self) -> Result<Vec<String>> {
        let listed = if_exists(fs::read_to_string(self.slot.join(STRAYS))).at(&self.slot)?;
        Ok(listed.unwrap_or_default().split_terminator('\0').map(String::from).collect())
    }

    /// Keeps these files out of the commits that follow.
    pub fn leave_out(&self, strays: &[String]) -> Result<()> {
        let listed: String = strays.iter().flat_map(|path| [path, "\0"]).collect();
        fs::write(self.slot.join(STRAYS), listed).at(&self.slot)
    }

    /// A commit in the place of `commit` that also has these files. It is on no branch.
    pub async fn amended(&self, commit: &str, base: &str, files: &[String]) -> Result<String> {
        let index = self.slot.join("index");
        if_exists(fs::remove_file(index.with_extension("lock"))).at(&index)?;
        let git = self.git().with_variable("GIT_INDEX_FILE", index);
        git.run(&["read-tree", commit]).await?;
        let paths = files.iter().flat_map(|path| [path, "\0"]).collect::<String>().into_bytes();
        git.pipe(&["update-index", "--add", "--remove", "-z", "--stdin"], paths).await?;
        let tree = git.run(&["write-tree"]).await?;
        let commits = [commit, base].map(str::to_owned);
        let amended = self
            .mirror
            .objects(move |objects| match objects.commit(&commits[0])? {
                _ if commits[0] == commits[1] => {
                    objects.commit_tree(&commits[1], &tree, "Add new files")
                }
                old => objects.commit_tree(
                    &old.parent_id(0)?.to_string(),
                    &tree,
                    &String::from_utf8_lossy(old.message_bytes()),
                ),
            })
            .await?;
        if amended == base { Ok(amended) } else { self.mirror.signed(&amended).await }
    }

    /// Makes an [amended](Self::amended) commit the repair's.
    pub async fn adopt(&self, commit: &str) -> Result<()> {
        self.git().run(&["update-ref", &backup_ref(self.mirror.env), commit]).await?;
        self.git().run(&["reset", "--quiet", "--mixed", commit]).await.map(drop)
    }

    /// Commits the files as they stand on `parent`, in place of any commits that the agent made.
    pub async fn commit(&self, parent: &str, message: &str) -> Result<String> {
        let git = self.git();
        let strays = self.strays()?;
        git.run(&["add", "--update"]).await?;
        git.pipe(&["update-index", "--add", "-z", "--stdin"], self.new_files(&strays).await?)
            .await?;
        let left_out = [&self.ready.keep_out[..], &strays].concat();
        if !left_out.is_empty() {
            let paths = left_out.join("\0").into_bytes();
            git.pipe(
                &["reset", "--quiet", parent, "--pathspec-from-file=-", "--pathspec-file-nul"],
                paths,
            )
            .await?;
        }
        let tree = git.run(&["write-tree"]).await?;
        let below = parent.to_owned();
        let message = message.to_owned();
        let commit = self
            .mirror
            .objects(move |objects| objects.commit_tree(&below, &tree, &message))
            .await?;
        let commit = if commit == parent { commit } else { self.mirror.signed(&commit).await? };
        git.run(&["update-ref", &backup_ref(self.mirror.env), &commit]).await?;
        git.run(&["update-ref", "HEAD", &commit]).await?;
        Ok(commit)
    }

    /// Makes `commit` the run's latest. What a worktree here held is kept under a ref of its own.
    pub async fn catch_up(mirror: &'a Mirror<'a>, commit: &str) -> Result<()> {
        if let Some(worktree) = Self::find(mirror)? {
            let old = worktree.commit(&worktree.head().await?, "Unsaved edits").await?;
            mirror.set_ref(&format!("refs/mendloop/superseded/{old}"), &old).await?;
            worktree.git().run(&["reset", "--quiet", "--hard", commit]).await?;
        }
        mirror.set_ref(&backup_ref(mirror.env), commit).await
    }

    /// Starts again from `base`, with the changes of the commit `carried`. A conflict stays marked.
    pub async fn move_onto(&self, base: &str, carried: Option<&str>) -> Result<()> {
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
        let own = ["log", "--format=%cn", "HEAD", "--not", "--glob=refs/mendloop/fetched"];
        let committers = self.git().run(&own).await?;
        Ok(committers.lines().any(|name| name != AUTHOR.0) || self.has_unsaved_edits().await?)
    }

    pub async fn has_unsaved_edits(&self) -> Result<bool> {
        let changed = self.git().run(&["status", "--porcelain", "--untracked-files=no"]).await?;
        Ok(!changed.is_empty() || !self.new_files(&self.strays()?).await?.is_empty())
    }

    pub async fn remove(self) -> Result<()> {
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
            Git::new(mirror.env, &other)
                .with_git_dir(&other)
                .run(&["update-ref", "--no-deref", "HEAD", "HEAD"])
                .await?;
        }
    }
    mirror
        .git()
        .run(&["worktree", "add", "--quiet", "-B", branch, &root.to_string_lossy(), start])
        .await?;
    let excludes = Git::new(mirror.env, &mirror.env.project.root)
        .run(&["rev-parse", "--git-path", "info/exclude"])
        .await?;
    fs::create_dir_all(mirror.path.join("info"))
        .and_then(|()| {
            if_exists(fs::copy(
                mirror.env.project.root.join(excludes),
                mirror.path.join("info/exclude"),
            ))
        })
        .at(&mirror.path)?;
    Ok(Git::new(mirror.env, root).run(&["rev-parse", "--absolute-git-dir"]).await?.into())
}
