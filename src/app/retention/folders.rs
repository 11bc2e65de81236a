//! Removes the private folders of runs that are gone.

use std::collections::HashSet;
use std::time::{Duration, UNIX_EPOCH};

use mendloop_state::{RunId, Timestamp};

use crate::app::{App, blocking};
use crate::failure::Result;

/// Those of `gone`, and those that were last written before `before` and have no run: another machine has deleted it.
pub(super) async fn clear(app: &App, gone: &HashSet<RunId>, before: Timestamp) -> Result<()> {
    let before = UNIX_EPOCH + Duration::from_millis(before.millis());
    for folder in app.project.run_files().read_dir().into_iter().flatten().flatten() {
        let Some(run) = folder.file_name().to_str().and_then(RunId::parse) else { continue };
        let is_old =
            folder.metadata().and_then(|it| it.modified()).is_ok_and(|written| written < before);
        if (gone.contains(&run) || (is_old && app.engine.summary(&run).await?.is_none()))
            && let Err(cause) = blocking(move || std::fs::remove_dir_all(folder.path())).await?
        {
            tracing::warn!(%run, %cause, "cannot remove a run's folder");
        }
    }
    Ok(())
}
