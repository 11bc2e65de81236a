//! A project: where it is, where mendloop keeps things for it, and how it is configured.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use mendloop_engine::StepError;
use mendloop_signals::Redactor;
use mendloop_state::RunId;

use crate::error::{Blame, Result};

/// One value for each table of `mendloop.toml`, by its type. Each type belongs to the part that reads
/// it, so no part but the program knows the whole configuration.
pub type Settings = http::Extensions;

/// The key that is wrong, the cause and a hint.
pub type Mistake = ([&'static str; 2], String, &'static str);

/// What every step of a project shares.
pub struct Project {
    pub root: PathBuf,
    settings: Settings,
    pub redactor: Redactor,
    secrets: Vec<String>,
    /// Those of workflows that were written since.
    later_secrets: Mutex<Vec<String>>,
    /// Where `.mendloop` leads, once it is known to be a link.
    linked: OnceLock<PathBuf>,
}

impl Project {
    /// The git root at or above `folder`, or `folder` itself outside git.
    pub fn find_root(folder: &Path) -> &Path {
        folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder)
    }

    /// A project whose root is the absolute, real path `root`.
    /// `secrets` are the values that must reach no store, log, prompt or forge.
    pub fn new(root: PathBuf, settings: Settings, secrets: Vec<String>) -> Self {
        Self {
            root,
            settings,
            redactor: Redactor::new(secrets.clone()),
            secrets,
            later_secrets: Mutex::default(),
            linked: OnceLock::new(),
        }
    }

    /// One table of its configuration.
    ///
    /// # Panics
    /// If the project was made without it.
    pub fn settings<T: Send + Sync + 'static>(&self) -> &T {
        self.settings.get().expect("the program gives a project every table")
    }

    /// The project as a step sees it whose workflow names these secrets.
    pub fn hiding(self: &Arc<Self>, secrets: &[String]) -> Arc<Self> {
        let later = self.later_secrets.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if later.is_empty() && secrets.iter().all(|secret| self.secrets.contains(secret)) {
            return Arc::clone(self);
        }
        let secrets = [&self.secrets, secrets, &later].concat();
        Arc::new(Self {
            linked: self.linked.clone(),
            ..Self::new(self.root.clone(), self.settings.clone(), secrets)
        })
    }

    /// Keeps a value out of every workflow's commands' and requests' output from now on.
    pub fn hide(&self, secret: String) {
        let mut later = self.later_secrets.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.secrets.contains(&secret) && !later.contains(&secret) {
            later.push(secret);
        }
    }

    /// Holds a folder for each run, by its id.
    pub fn run_files(&self) -> PathBuf {
        self.data().join("runs")
    }

    /// The same settings for a project that was at `root`.
    pub fn as_at(&self, root: PathBuf) -> Self {
        Self::new(root, self.settings.clone(), self.secrets.clone())
    }

    /// `.mendloop`, which is how people reach the store and the local forge.
    pub fn shown_data(&self) -> PathBuf {
        self.root.join(".mendloop")
    }

    /// Where those really are. This path stays good while `.mendloop` is deleted.
    pub fn data(&self) -> PathBuf {
        self.linked.get().cloned().unwrap_or_else(|| self.shown_data())
    }

    /// Says that the data is in `folder`, and that `.mendloop` is to lead there.
    pub fn keep_data_in(&self, folder: PathBuf) -> Result<()> {
        self.linked.get_or_init(|| folder);
        self.link_data()
    }

    /// Puts that link back if it is gone. It is relative if it can be, so a copy of the project has its own.
    pub fn link_data(&self) -> Result<()> {
        let link = self.shown_data();
        let Some(folder) = self.linked.get().filter(|_| link.symlink_metadata().is_err()) else {
            return Ok(());
        };
        match std::os::unix::fs::symlink(folder.strip_prefix(&self.root).unwrap_or(folder), &link) {
            Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
            made => made.at(&link),
        }
    }

    pub fn name(&self) -> String {
        self.root
            .file_name()
            .map_or("project".into(), |name| name.to_string_lossy().chars().take(40).collect())
    }

    /// Where mendloop's clone and checkouts are: under the user's state folder, outside the project.
    pub fn workshop(&self) -> Result<PathBuf> {
        let state =
            std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state"))).ok_or_else(
            || StepError::fatal("there is no home folder to keep checkouts in; set XDG_STATE_HOME"),
        )?;
        let hash = blake3::hash(self.root.as_os_str().as_encoded_bytes()).to_hex();
        Ok(state.join("mendloop").join(&hash[..12]))
    }

    pub fn run_folder(&self, run: &RunId) -> Result<PathBuf> {
        Ok(self.workshop()?.join(run.as_str()))
    }
}

/// A path as git spells it, if it names something inside the repository and outside `.git`.
pub fn inside(path: &str) -> Option<String> {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir).map(
        |part| match part {
            Component::Normal(name) if name != ".git" => name.to_str(),
            _ => None,
        },
    );
    parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty()).map(|parts| parts.join("/"))
}
