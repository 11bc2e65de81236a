//! A commit's changes, for a person to read.

use git2::{DiffFormat, ErrorCode, Oid};
use mendloop_steps::Project;
use mendloop_steps::error::Result;

use super::{Git2, Objects};

/// What a commit changed, as a unified diff that stops once it has `limit` bytes. There is none
/// if neither the project nor mendloop's clone has the commit. It is not redacted.
pub async fn show(project: &Project, commit: &str, limit: usize) -> Result<Option<Vec<u8>>> {
    let Ok(id) = commit.parse::<Oid>() else {
        return Ok(None);
    };
    for place in [project.workshop()?.join("clone.git"), project.root.join(".git")] {
        if place.exists()
            && let Some(text) =
                Objects::with(&place, move |objects| patch_of(objects, id, limit)).await?
        {
            return Ok(Some(text));
        }
    }
    Ok(None)
}

fn patch_of(Objects(repository): &Objects, id: Oid, limit: usize) -> Git2<Option<Vec<u8>>> {
    let commit = match repository.find_commit(id) {
        Err(cause) if cause.code() == ErrorCode::NotFound => return Ok(None),
        found => found?,
    };
    let before = commit.parents().next().map(|parent| parent.tree()).transpose()?;
    let mut diff = repository.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
    diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
    let mut text = Vec::new();
    let printed = diff.print(DiffFormat::Patch, |_, _, line| {
        text.extend(u8::try_from(line.origin()).ok().filter(|mark| b"+- ".contains(mark)));
        text.extend(line.content());
        text.len() < limit
    });
    // Stopping early counts as an error.
    printed.or_else(|cause| if text.len() < limit { Err(cause) } else { Ok(()) })?;
    Ok(Some(text))
}
