//! Where one piece of work happens: whose processes these are, where they log, and when to stop.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use mendloop_engine::Context;
use mendloop_state::RunId;
use tokio_util::sync::CancellationToken;

use crate::Project;
use crate::error::{Blame, Result, blocking, if_exists};

pub(crate) const SCRATCH: &str = "tmp";
/// Some disks take a minute to delete a large `node_modules`, which must not look like a hang.
const QUIET_REMOVAL: Duration = Duration::from_secs(3);

pub struct StepEnv<'a> {
    pub project: &'a Project,
    pub run: RunId,
    pub cancel: &'a CancellationToken,
    pub log: Option<&'a Path>,
    /// Of the step's instance, since the items of one step run side by side.
    name: String,
    say: Box<dyn Fn(&str) + Send + Sync + 'a>,
}

impl<'a> StepEnv<'a> {
    pub fn of_step(project: &'a Project, context: &'a Context) -> Self {
        Self {
            project,
            run: context.run().clone(),
            cancel: context.cancellation(),
            log: Some(context.log()),
            name: format!("{:.8}", context.key()),
            say: Box::new(|message| context.say(message)),
        }
    }

    /// For work that belongs to no run.
    pub fn apart(
        project: &'a Project,
        cancel: &'a CancellationToken,
        say: &'a (dyn Fn(&str) + Sync),
    ) -> Self {
        Self {
            project,
            run: RunId::random(),
            cancel,
            log: None,
            name: "apart".into(),
            say: Box::new(say),
        }
    }

    pub fn say(&self, message: impl AsRef<str>) {
        (self.say)(message.as_ref());
    }

    /// A folder for this step alone, which [`Self::tidy`] removes.
    pub fn scratch(&self) -> Result<PathBuf> {
        Ok(self.project.run_folder(&self.run)?.join(SCRATCH).join(&self.name))
    }

    /// Does the work, then removes its scratch folder however it went.
    pub async fn tidy<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let result = work.await;
        let scratch = self.scratch()?;
        let mut removal = std::pin::pin!(remove_folder(&scratch));
        let removed = match tokio::time::timeout(QUIET_REMOVAL, &mut removal).await {
            Ok(removed) => removed,
            Err(_) => {
                self.say("Removing the checkout.");
                removal.await
            }
        };
        if let Err(cause) = removed {
            tracing::warn!(%cause, "cannot remove a finished checkout");
        }
        // Its parents go too, unless another step or the worktree is in them.
        for parent in scratch.ancestors().skip(1).take(2) {
            if tokio::fs::remove_dir(parent).await.is_err() {
                break;
            }
        }
        result
    }
}

pub async fn remove_folder(folder: &Path) -> Result<()> {
    let folder = folder.to_owned();
    blocking(move || remove_tree(&folder).at(&folder)).await
}

/// Removes a folder if it is there, even with parts that their owner may not write to, as Go's cache has.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    if if_exists(fs::remove_dir_all(folder)).is_ok() {
        return Ok(());
    }
    let mut locked = vec![folder.to_owned()];
    while let Some(folder) = locked.pop() {
        fs::set_permissions(&folder, PermissionsExt::from_mode(0o700))?;
        let entries = folder.read_dir()?.flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        locked.extend(inner.map(|entry| entry.path()));
    }
    fs::remove_dir_all(folder)
}
