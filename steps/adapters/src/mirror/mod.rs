//! mendloop's own bare clone of a project. All checkouts come from it, never from the user's.

mod conversion;
mod own_tests;
mod partial;
mod signing;

use std::fs::{self, File};
use std::path::PathBuf;

use mendloop_engine::StepError;
use mendloop_steps::error::{Blame, Result, blocking};
use mendloop_steps::process::Capture;
use mendloop_steps::step_env::remove_folder;
use mendloop_steps::{Project, StepEnv};

use crate::git::{Git, Objects};
use crate::hosting::Remote;
pub(crate) use conversion::Conversion;

const EXCERPT_BYTES: usize = 16 << 10;

pub(crate) const CLONE: &str = "clone.git";
/// Beside the clone: the root of the project that it is a clone of.
pub(crate) const PROJECT_FILE: &str = "project";

/// The folder's own name is a hash, which would not tell whose it was once the project has moved.
pub(crate) fn name_project(project: &Project) -> std::io::Result<()> {
    match project.workshop().map(|workshop| (workshop.join(PROJECT_FILE), workshop.exists())) {
        Ok((file, true)) if !file.exists() => {
            fs::write(file, project.root.as_os_str().as_encoded_bytes())
        }
        _ => Ok(()),
    }
}

pub struct Mirror<'a> {
    pub env: &'a StepEnv<'a>,
    pub path: PathBuf,
}

impl<'a> Mirror<'a> {
    /// Opens the clone, making it if need be, and sees that it has `commit`.
    pub async fn holding(env: &'a StepEnv<'a>, commit: &str) -> Result<Self> {
        let mirror = Self::open(env).await?;
        mirror.fetch(commit).await?;
        Ok(mirror)
    }

    pub async fn open(env: &'a StepEnv<'a>) -> Result<Self> {
        let workshop = env.project.workshop()?;
        let existing = workshop.ancestors().find_map(|folder| folder.canonicalize().ok());
        if existing.is_some_and(|folder| folder.starts_with(&env.project.root)) {
            return Err(StepError::fatal(format!(
                "checkouts in {} would be inside the project, and would pick up its files; \
                 set XDG_STATE_HOME to a folder outside it",
                workshop.display()
            )));
        }
        // The checkouts get copies of `.env` and the like.
        tokio::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&workshop)
            .await
            .at(&workshop)?;
        let mirror = Self { env, path: workshop.canonicalize().at(&workshop)?.join(CLONE) };
        name_project(env.project).at(&workshop)?;
        if !mirror.path.exists() {
            mirror.create().await?;
        }
        Ok(mirror)
    }

    pub fn git(&self) -> Git<'a> {
        Git::new(self.env, &self.path).with_git_dir(&self.path)
    }

    pub async fn objects<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Objects) -> std::result::Result<T, git2::Error> + Send + 'static,
    ) -> Result<T> {
        Objects::with(&self.path, work).await
    }

    /// Keeps other repairs from changing the clone's shared files until the result is dropped.
    pub(crate) async fn lock(&self) -> Result<File> {
        let path = self.path.with_extension("lock");
        blocking(move || File::create(&path).and_then(|file| file.lock().map(|()| file)).at(&path))
            .await
    }

    async fn create(&self) -> Result<()> {
        let _lock = self.lock().await?;
        if self.path.exists() {
            return Ok(());
        }
        let staged = self.path.with_extension("new");
        remove_folder(&staged).await?;
        fs::create_dir(&staged).at(&staged)?;
        Git::new(self.env, &staged).run(&["init", "--quiet", "--bare", "--template="]).await?;
        // An agent's own git commands must not collect the commits that a receipt names.
        Git::new(self.env, &staged).with_git_dir(&staged).run(&["config", "gc.auto", "0"]).await?;
        fs::rename(&staged, &self.path).at(&self.path)
    }

    /// Brings a commit over from the project's repository, with the tags that builds ask git about.
    /// One that the project lacks comes from the forge.
    pub async fn fetch(&self, commit: &str) -> Result<()> {
        let name = Self::fetched_ref(commit);
        let wanted = name.clone();
        let is_shallow = || self.path.join("shallow").exists();
        let is_whole = |objects: &Objects| Ok(!objects.0.is_shallow());
        let deepened = is_shallow() && Objects::with(&self.env.project.root, is_whole).await?;
        if !deepened && self.objects(move |objects| objects.find(&wanted)).await?.is_some() {
            return Ok(());
        }
        let _lock = self.lock().await?;
        self.remove_stale_locks()?;
        let project = self.env.project;
        let wanted = commit.to_owned();
        let source = project.root.to_string_lossy();
        let refspec = format!("+{commit}:{name}");
        if Objects::with(&project.root, move |objects| objects.find(&wanted)).await?.is_none() {
            return match Remote::of(project)? {
                Some(remote) => remote.fetch(self.git(), &refspec).await,
                None => Err(StepError::fatal(format!(
                    "{source} does not have the commit {commit}; run `git fetch` there, then retry"
                ))),
            };
        }
        self.fetch_withheld().await?;
        let fetch = [
            "fetch",
            // Git has been asked whether it trusts the project, and would not hear of that in there.
            "--upload-pack=git -c safe.directory='*' upload-pack",
            "--quiet",
            if deepened && is_shallow() { "--unshallow" } else { "--update-shallow" },
            "--no-recurse-submodules",
            &source,
            &refspec,
            "+refs/tags/*:refs/tags/*",
        ];
        self.git().with_variable("GIT_NO_LAZY_FETCH", "0").run(&fetch).await.map(drop)
    }

    /// This ref is written last, so it proves that all of the commit's history arrived.
    pub(super) fn fetched_ref(commit: &str) -> String {
        format!("refs/mendloop/fetched/{commit}")
    }

    /// Only fetches write these, and they hold our lock, so any git lock here is a dead one's.
    fn remove_stale_locks(&self) -> Result<()> {
        let places = [
            "refs/mendloop/fetched",
            "refs/mendloop/origin",
            "refs/tags",
            "shallow.lock",
            "packed-refs.lock",
        ];
        let files =
            places.iter().flat_map(|place| walkdir::WalkDir::new(self.path.join(place))).flatten();
        let mut locks = files
            .filter(|file| file.path().extension().is_some_and(|extension| extension == "lock"));
        locks.try_for_each(|lock| fs::remove_file(lock.path()).at(lock.path()))
    }

    /// Sets a ref that only this run writes, so any lock on it is a dead process's.
    pub async fn set_ref(&self, name: &str, commit: &str) -> Result<()> {
        let lock = self.path.join(format!("{name}.lock"));
        mendloop_steps::error::if_exists(fs::remove_file(&lock)).at(&lock)?;
        self.git().run(&["update-ref", name, commit]).await.map(drop)
    }

    pub async fn has(&self, revision: &str) -> Result<bool> {
        let revision = revision.to_owned();
        Ok(self.objects(move |objects| objects.find(&revision)).await?.is_some())
    }

    /// Whether `ancestor` is `commit` or is in its history.
    pub async fn descends(&self, commit: &str, ancestor: &str) -> Result<bool> {
        let commit = commit.to_owned();
        let ancestor = ancestor.to_owned();
        self.objects(move |objects| objects.contains(commit.parse()?, ancestor.parse()?)).await
    }

    /// Whether `tip` has a commit that is not mendloop's, and that none of `others` has.
    pub async fn has_foreign(&self, tip: &str, others: &[&String]) -> Result<bool> {
        let tip = tip.to_owned();
        let others: Vec<String> = others.iter().copied().cloned().collect();
        self.objects(move |objects| {
            let mut walk = objects.0.revwalk()?;
            walk.push(tip.parse()?)?;
            others.iter().try_for_each(|other| walk.hide(other.parse()?))?;
            walk.try_fold(false, |any, id| Ok(any || !objects.is_ours(id?)?))
        })
        .await
    }

    /// A commit of `base` plus a patch, unless that does not apply.
    pub async fn commit_patch(&self, base: &str, patch: Vec<u8>) -> Result<Option<String>> {
        let folder = tempfile::tempdir_in(&self.path).at(&self.path)?;
        let git = self.git().with_variable("GIT_INDEX_FILE", folder.path().join("index"));
        git.run(&["read-tree", base]).await?;
        let apply = ["apply", "--cached", "--3way", "--whitespace=nowarn"];
        if let Err(cause) = git.pipe(&apply, patch).await {
            tracing::debug!(%cause, "the patch does not apply");
            return if self.env.cancel.is_cancelled() { Err(cause) } else { Ok(None) };
        }
        let base = base.to_owned();
        let tree = git.run(&["write-tree"]).await?;
        self.objects(move |objects| objects.commit_tree(&base, &tree, "A prepared patch"))
            .await
            .map(Some)
    }

    /// What the same change has in common on any base.
    pub async fn patch_id(&self, patch: Vec<u8>) -> Result<String> {
        let listed = self.git().pipe(&["patch-id", "--stable"], patch).await?;
        Ok(String::from_utf8_lossy(&listed).split(' ').next().unwrap_or_default().to_owned())
    }

    /// The head and tail of a patch, redacted, for a prompt.
    pub async fn excerpt(&self, base: &str, commit: &str) -> Result<String> {
        let diff = ["diff-tree", "--patch", "--find-renames", base, commit];
        let mut shown = Capture::new(EXCERPT_BYTES);
        shown.push(self.env.project.redactor.redact(&self.git().run(&diff).await?).as_bytes());
        Ok(shown.text())
    }

    /// The patch from `base` to `commit`, as `git apply` takes it.
    pub async fn patch(&self, base: &str, commit: &str) -> Result<Vec<u8>> {
        self.git()
            .pipe(&["diff-tree", "--patch", "--binary", "--find-renames", base, commit], Vec::new())
            .await
    }
}
