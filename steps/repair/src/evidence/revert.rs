//! Undoes one commit on top of another, keeping the tests as they are. It all happens in memory.

use mendloop_adapters::git::{Git2, Objects, short};

use super::is_prose;
use crate::judge::{Judge, mix};

/// A commit on `base` that undoes `culprit` outside the tests, or why there can be none.
pub(crate) fn revert(
    objects: &Objects,
    judge: &Judge,
    base: &str,
    culprit: &str,
) -> Git2<Result<String, String>> {
    let undone = objects.commit(culprit)?;
    // For a merge, undo what it brought to its first parent.
    let mainline = u32::from(undone.parent_count() > 1);
    let mut index = objects.0.revert_commit(&undone, &objects.commit(base)?, mainline, None)?;
    let mut conflicts = Vec::new();
    for conflict in index.conflicts()?.collect::<Git2<Vec<_>>>()? {
        for side in [conflict.our, conflict.their, conflict.ancestor].into_iter().flatten() {
            conflicts.push(String::from_utf8_lossy(&side.path).into_owned());
        }
    }
    conflicts.dedup();
    // Prose cannot be what broke the command, and a changelog conflicts with nearly every revert.
    let (kept, blocking): (Vec<_>, Vec<_>) =
        conflicts.into_iter().partition(|path| judge.is_test(path) || is_prose(path));
    if !blocking.is_empty() {
        return Ok(Err(format!(
            "reverting {} conflicts with later changes to {}",
            short(culprit),
            blocking.join(", ")
        )));
    }
    for path in &kept {
        index.remove_path(path.as_ref())?;
    }
    let whole = objects.commit_index(base, &mut index, "Revert")?;
    let changes = objects.changes(base, &whole)?;
    let wanted = changes
        .iter()
        .filter(|change| !judge.is_test(&change.path) && !kept.contains(&change.path));
    let reverted = objects.derive(
        base,
        &wanted.map(|change| mix(objects, change, true)).collect::<Git2<Vec<_>>>()?,
        "Revert",
    )?;
    Ok(match objects.same_tree(base, &reverted)? {
        true => Err(format!("{} changed only tests, and tests are not reverted", short(culprit))),
        false => Ok(reverted),
    })
}
