//! Sends a fix's Git LFS content ahead of its commits, as the hook that we turn off would.

use mendloop_steps::error::Result;

use crate::git::{Git, LFS_REMOTE};
use crate::hosting::Remote;
use crate::mirror::Mirror;

/// To the user's repository, and on from there, since that knows where their LFS server is.
pub(super) async fn send(
    mirror: &Mirror<'_>,
    remote: Option<&Remote<'_>>,
    commit: &str,
) -> Result<()> {
    let pointer = "-G^oid sha256:[0-9a-f]{64}$";
    let fetched = "--glob=refs/mendloop/fetched";
    let own =
        ["log", "--reverse", "--format=%P", "--no-textconv", pointer, commit, "--not", fetched];
    let parents = mirror.git().run(&own).await?;
    let Some(before) = parents.split_whitespace().next() else { return Ok(()) };
    let theirs = Git::new(mirror.env, &mirror.env.project.root);
    // Without Git LFS nothing made new content, so the pointer is one from the history.
    if theirs.settings(&["filter.lfs."]).await?.is_empty() {
        return Ok(());
    }
    let update = format!("{commit} {commit} refs/heads/mendloop {before}\n").into_bytes();
    // A revert may bring back a file that the user never fetched.
    let ours = mirror.git().with_config(&[("lfs.allowincompletepush".into(), "true".into())]);
    ours.pipe(&["lfs", "pre-push", LFS_REMOTE], update.clone()).await?;
    let Some(remote) = remote else { return Ok(()) };
    let theirs = theirs.with_variable("GIT_OBJECT_DIRECTORY", mirror.path.join("objects"));
    let push = ["-c", "lfs.allowincompletepush=false", "lfs", "pre-push"];
    remote.pipe(theirs, &push, &[], update).await.map(drop)
}
