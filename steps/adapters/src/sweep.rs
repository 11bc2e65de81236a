//! Removes what old runs have left on this machine, and never a person's or an agent's unsaved work.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use mendloop_state::{RunId, RunSummary, Store, Table, Timestamp};
use mendloop_steps::error::{Blame, Result, if_exists};
use mendloop_steps::step_env::remove_folder;
use mendloop_steps::{Project, StepEnv};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::checkout::Worktree;
use crate::git::Objects;
use crate::mirror::{CLONE, Mirror, PROJECT_FILE, name_project};

/// A folder that no run owns may belong to a command that is still choosing what to repair.
const UNOWNED: Duration = Duration::from_secs(24 * 3600);

/// A worktree that was old enough to go, and stayed.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Kept {
    pub run: RunId,
    pub path: PathBuf,
    pub why: String,
}

/// What [`sweep`] did, or would do.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Swept {
    pub worktrees: usize,
    pub kept: Vec<Kept>,
    pub orphans: Vec<Orphan>,
}

/// The clone and checkouts of a project that has been moved or deleted.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Orphan {
    pub project: PathBuf,
    pub path: PathBuf,
    /// Why it stays, if it does.
    pub kept: Option<String>,
}

/// Removes the folders and leftover logs of runs that ended before `before`, or no longer exist.
pub async fn sweep(
    project: &Project,
    store: &Arc<dyn Store>,
    before: Timestamp,
    dry_run: bool,
) -> Result<Swept> {
    let mut swept = Swept::default();
    for (run, log) in of_runs(&project.data().join("spool"))? {
        if !dry_run && is_old(store, &run, &log, before).await? {
            if_exists(tokio::fs::remove_file(&log).await).at(&log)?;
        }
    }
    if !dry_run {
        remove_staged(&project.data()).await?;
        remove_staged(&project.data().join("copies")).await?;
    }
    // Without a state folder, no checkout was ever made.
    let Ok(workshop) = project.workshop() else { return Ok(swept) };
    name_project(project).at(&workshop)?;
    for other in workshop.with_file_name("").read_dir().into_iter().flatten().flatten() {
        swept.orphans.extend(sweep_orphan(project, other.path(), before, dry_run).await?);
    }
    let cancel = CancellationToken::new();
    for (run, folder) in of_runs(&workshop)? {
        if !is_old(store, &run, &folder, before).await? {
            continue;
        }
        let mut env = StepEnv::apart(project, &cancel, &|_| {});
        env.run = run.clone();
        let mirror = Mirror { env: &env, path: workshop.join(CLONE) };
        if let Some(worktree) = Worktree::find(&mirror)? {
            let unsaved = unsaved(&mirror, &worktree).await;
            let unsaved =
                unsaved.unwrap_or_else(|cause| Some(format!("git cannot read it ({cause})")));
            if let Some(why) = unsaved {
                swept.kept.push(Kept { run, path: worktree.root().to_owned(), why });
                continue;
            }
            swept.worktrees += 1;
            if !dry_run {
                worktree.remove().await?;
            }
        }
        if !dry_run {
            remove_folder(&folder).await?;
        }
    }
    Ok(swept)
}

/// The project may only be on a disk that is not mounted, so nothing goes that it could not make again.
async fn sweep_orphan(
    any: &Project,
    path: PathBuf,
    before: Timestamp,
    dry_run: bool,
) -> Result<Option<Orphan>> {
    let Ok(root) = std::fs::read(path.join(PROJECT_FILE)) else { return Ok(None) };
    let project = any.as_at(OsString::from_vec(root).into());
    if !matches!(project.root.join(".git").try_exists(), Ok(false)) {
        return Ok(None);
    }
    let used = path.metadata().and_then(|about| about.modified()).at(&path)?;
    let mut kept = (used >= UNIX_EPOCH + before.since(Timestamp::default()))
        .then(|| "it is younger than the retention".to_owned());
    let cancel = CancellationToken::new();
    for (run, _) in of_runs(&path)? {
        let mut env = StepEnv::apart(&project, &cancel, &|_| {});
        env.run = run;
        let mirror = Mirror { env: &env, path: path.join(CLONE) };
        if let Some(worktree) = Worktree::find(&mirror)?
            && worktree.holds_work().await.unwrap_or(true)
        {
            kept = Some(format!("{} may hold unsaved work", worktree.root().display()));
        }
    }
    if kept.is_none() && !dry_run {
        remove_folder(&path).await?;
    }
    Ok(Some(Orphan { project: project.root, path, kept }))
}

/// What in a folder is named for a run.
fn of_runs(folder: &Path) -> Result<Vec<(RunId, PathBuf)>> {
    let files = if_exists(folder.read_dir()).at(folder)?.into_iter().flatten().flatten();
    let named = files.filter_map(|file| {
        Some((RunId::parse(file.file_name().to_str()?.split('-').next()?)?, file.path()))
    });
    Ok(named.collect())
}

async fn is_old(
    store: &Arc<dyn Store>,
    run: &RunId,
    path: &Path,
    before: Timestamp,
) -> Result<bool> {
    if let Some(row) = store.get(Table::Runs, run.as_str()).await? {
        // A damaged run may be unfinished.
        let Ok(RunSummary { status, ended, .. }) = row.decode() else { return Ok(false) };
        return Ok(status.is_finished()
            && ended.is_some_and(|ended| ended < before)
            && store.holder(run).await?.is_none());
    }
    Ok(is_abandoned(path, before))
}

fn is_abandoned(path: &Path, before: Timestamp) -> bool {
    let before = UNIX_EPOCH + before.min(Timestamp::now() - UNOWNED).since(Timestamp::default());
    path.metadata().and_then(|about| about.modified()).is_ok_and(|changed| changed < before)
}

/// Removes the temporary files of exports, imports and downloads that were killed.
async fn remove_staged(folder: &Path) -> Result<()> {
    for file in if_exists(folder.read_dir()).at(folder)?.into_iter().flatten().flatten() {
        let path = file.path();
        let is_staged = file.file_name().to_string_lossy().starts_with(".tmp");
        if is_staged && is_abandoned(&path, Timestamp::now()) {
            match path.is_dir() {
                true => remove_folder(&path).await?,
                false => drop(if_exists(tokio::fs::remove_file(&path).await).at(&path)?),
            }
        }
    }
    Ok(())
}

/// Why removing a worktree would lose work, if it would.
async fn unsaved(mirror: &Mirror<'_>, worktree: &Worktree<'_>) -> Result<Option<String>> {
    if worktree.has_unsaved_edits().await? {
        return Ok(Some("it has uncommitted edits".into()));
    }
    let head = worktree.head().await?;
    let root = &mirror.env.project.root;
    let is_safe = Objects::with(root, move |objects| objects.find(&head)).await?.is_some()
        || !worktree.holds_work().await?;
    Ok((!is_safe).then(|| "it has a commit that the project's repository lacks".into()))
}
