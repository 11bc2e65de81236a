//! A project: where it is, where mendloop keeps things for it, and how it is configured.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mendloop_engine::StepError;
use mendloop_signals::Redactor;
use mendloop_state::RunId;

use crate::Settings;
use crate::error::Result;

/// What every step of a project shares.
pub struct Project {
    pub(crate) root: PathBuf,
    pub(crate) settings: Settings,
    pub(crate) redactor: Redactor,
    secrets: Vec<String>,
}

impl Project {
    /// The git root at or above `folder`, or `folder` itself outside git.
    pub fn find_root(folder: &Path) -> &Path {
        folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder)
    }

    /// A project whose root is the absolute, real path `root`.
    /// `secrets` are the values that must reach no store, log, prompt or forge.
    pub fn new(root: PathBuf, settings: Settings, secrets: Vec<String>) -> Self {
        Self { root, settings, redactor: Redactor::new(secrets.clone()), secrets }
    }

    /// The project's root.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Its configuration.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Its redactor, which knows the configured secrets.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// The project as a step sees it whose workflow names these secrets.
    pub(crate) fn hiding(self: &Arc<Self>, secrets: &[String]) -> Arc<Self> {
        if secrets.is_empty() {
            return Arc::clone(self);
        }
        Arc::new(Self::new(
            self.root.clone(),
            self.settings.clone(),
            [&self.secrets, secrets].concat(),
        ))
    }

    /// `.mendloop/`, which holds the store and the local forge.
    pub fn data(&self) -> PathBuf {
        self.root.join(".mendloop")
    }

    /// Changes whenever a branch moves or a local pull request is edited, either of which can be a merge.
    pub fn merge_stamp(&self) -> String {
        let repository = git2::Repository::open(&self.root).ok();
        let branches = repository
            .iter()
            .filter_map(|repository| repository.branches(Some(git2::BranchType::Local)).ok())
            .flatten()
            .flatten();
        let tips: Vec<_> = branches.map(|(branch, _)| branch.get().target()).collect();
        let pulls = self.data().join("forge/pulls").read_dir().into_iter().flatten().flatten();
        let edited = pulls.filter_map(|pull| pull.metadata().ok()?.modified().ok()).max();
        format!("{tips:?} {edited:?}")
    }

    /// The name that git signs this user's commits with.
    pub fn git_user(&self) -> Option<String> {
        git2::Repository::open(&self.root).ok()?.config().ok()?.get_string("user.name").ok()
    }

    pub(crate) fn name(&self) -> String {
        self.root
            .file_name()
            .map_or("project".into(), |name| name.to_string_lossy().chars().take(40).collect())
    }

    /// Where mendloop's clone and checkouts are: under the user's state folder, outside the project.
    pub(crate) fn workshop(&self) -> Result<PathBuf> {
        let state =
            std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state"))).ok_or_else(
            || StepError::fatal("there is no home folder to keep checkouts in; set XDG_STATE_HOME"),
        )?;
        let hash = blake3::hash(self.root.as_os_str().as_encoded_bytes()).to_hex();
        Ok(state.join("mendloop").join(&hash[..12]))
    }

    pub(crate) fn run_folder(&self, run: &RunId) -> Result<PathBuf> {
        Ok(self.workshop()?.join(run.as_str()))
    }
}
