//! The local forge's part of a backup: its files, and the branches of its pull requests.

use std::path::{Path, PathBuf};

use mendloop_steps::error::{Blame, Result, if_exists};
use mendloop_steps::{Project, StepEnv};
use tokio_util::sync::CancellationToken;

use crate::git::{Git, Objects};

/// Where they all are, from the project's data folder.
pub const FILES_UNDER: &str = "forge/";
const BUNDLE: &str = "forge/branches.bundle";

/// Each file, with its path from the data folder. One of them is made in `scratch`.
pub async fn files(project: &Project, scratch: &Path) -> Result<Vec<(String, PathBuf)>> {
    let data = project.data();
    let mut files = Vec::new();
    for found in walkdir::WalkDir::new(data.join(FILES_UNDER))
        .into_iter()
        .filter(|_| data.join(FILES_UNDER).exists())
    {
        let path = found.at(&data)?.into_path();
        if path.extension().is_some_and(|extension| extension == "md") {
            files.push((path.strip_prefix(&data).at(&path)?.to_string_lossy().into_owned(), path));
        }
    }
    if files.is_empty() || !project.root.join(".git").exists() {
        return Ok(files);
    }
    let cancel = CancellationToken::new();
    let env = StepEnv::apart(project, &cancel, &|_| ());
    let git = Git::new(&env, &project.root);
    // The user's own commits are for their own backups.
    let only_ours = [
        "--branches=mendloop/*",
        "--branches=mendloop-fix/*",
        "--not",
        "--exclude=mendloop/*",
        "--exclude=mendloop-fix/*",
        "--branches",
    ];
    if !git.run(&[&["rev-list", "--max-count=1"], &only_ours[..]].concat()).await?.is_empty() {
        let bundle = scratch.join("bundle");
        git.run(
            &[&["bundle", "create", "--quiet", &bundle.to_string_lossy()], &only_ours[..]].concat(),
        )
        .await?;
        files.push((BUNDLE.into(), bundle));
    }
    Ok(files)
}

/// After an import: gives the repository the branches that it lacks. A pull request without its branch
/// would read as closed.
pub async fn restore_branches(project: &Project) -> Result<()> {
    let bundle = project.data().join(BUNDLE);
    if !bundle.exists() {
        return Ok(());
    }
    let cancel = CancellationToken::new();
    let env = StepEnv::apart(project, &cancel, &|_| ());
    let git = Git::new(&env, &project.root);
    let heads = git.run(&["bundle", "unbundle", &bundle.to_string_lossy()]).await?;
    for (commit, name) in heads.lines().filter_map(|line| line.split_once(' ')) {
        let wanted = name.to_owned();
        let is_missing =
            Objects::with(&project.root, move |objects| objects.find(&wanted)).await?.is_none();
        if is_missing && name.strip_prefix("refs/heads/").is_some_and(super::Ticket::is_our_branch)
        {
            git.run(&["update-ref", name, commit]).await?;
        }
    }
    if_exists(std::fs::remove_file(&bundle)).map(drop).at(&bundle)
}
