//! What happens to a fix after its run has ended: it is reverted, or its failure comes back.

use std::sync::Arc;

use mendloop_adapters::git::{Git2, Objects};
use mendloop_adapters::repo::RepoSettings;
use mendloop_engine::StepError;
use mendloop_state::{Commit, RunId, Store, StoreError, Table, Timestamp};
use mendloop_steps::Project;

use super::outcome::{MERGED, REGRESSED, REVERTED};
use super::{Question, index};

/// The last commit that was searched for reverts.
const SEARCHED: &str = "memory/searched";
const MAX_COMMITS: usize = 5000;

/// Moves a lesson on to `outcome`, if it still has one of the outcomes in `from`.
async fn turn(
    store: &Arc<dyn Store>,
    run: &RunId,
    from: &[&str],
    outcome: &str,
    reason: String,
) -> Result<(), StoreError> {
    let changed = index::change(store, run, |lesson| {
        let mut lesson = lesson?;
        if from.contains(&lesson.outcome.as_str()) {
            lesson.turn(Timestamp::now(), outcome, Some(reason.clone()));
        }
        Some(lesson)
    });
    changed.await.map(drop)
}

/// Each commit since `searched` that `git revert` made, with the commit that it reverts.
fn reverts(objects: &Objects, tip: git2::Oid, searched: &str) -> Git2<Vec<(String, String)>> {
    let mut walk = objects.0.revwalk()?;
    walk.push(tip)?;
    if let Ok(Some(searched)) = objects.find(searched) {
        walk.hide(searched)?;
    }
    let mut found = Vec::new();
    for id in walk.take(MAX_COMMITS) {
        let commit = objects.0.find_commit(id?)?;
        for rest in
            String::from_utf8_lossy(commit.message_bytes()).split("This reverts commit ").skip(1)
        {
            let reverted = rest.split(|c: char| !c.is_ascii_hexdigit()).next().unwrap_or_default();
            if let Ok(Some(reverted)) = objects.find(reverted) {
                found.push((commit.id().to_string(), reverted.to_string()));
            }
        }
    }
    Ok(found)
}

/// Marks the lessons whose merged fix was reverted on `repo.base`, or else on the current branch.
pub async fn notice_reverts(store: &Arc<dyn Store>, project: &Project) -> Result<(), StepError> {
    if !project.root.join(".git").exists() || store.counter(index::LESSONS).await? == 0 {
        return Ok(());
    }
    let searched = store.read::<String>(Table::Notes, SEARCHED).await?;
    let searched = searched.map(|stored| stored.value).unwrap_or_default();
    let branch = project.settings::<RepoSettings>().base.clone().unwrap_or_else(|| "HEAD".into());
    let found = Objects::with(&project.root, move |objects| match objects.find(&branch)? {
        Some(tip) if tip.to_string() != searched => {
            Ok(Some((tip.to_string(), reverts(objects, tip, &searched)?)))
        }
        _ => Ok(None),
    });
    let Some((tip, reverts)) = found.await? else {
        return Ok(());
    };
    let mut is_settled = true;
    for (revert, reverted) in reverts {
        for lesson in index::listed(store, index::by_commit(&reverted), 10).await? {
            // Its run has yet to see the merge, so this revert must be found again after that.
            is_settled &= lesson.outcome != super::outcome::PR_OPEN;
            let reason = format!("reverted by {revert}");
            turn(store, &lesson.run, &[MERGED, REGRESSED], REVERTED, reason).await?;
        }
    }
    if is_settled {
        let mut commit = Commit::default();
        commit.put(Table::Notes, SEARCHED, &tip)?;
        store.commit(commit).await?;
    }
    Ok(())
}

/// Marks the merged fixes of a failure that is back on a commit that has them.
pub(crate) async fn notice_regression(
    store: &Arc<dyn Store>,
    project: &Project,
    question: &Question<'_>,
    head: &str,
) -> Result<(), StepError> {
    for lesson in question.earlier(store).await? {
        let base = head.to_owned();
        // Silence on two commits is the same symptom here, where a mistake silences nothing.
        let both_silent = lesson.detail.is_none() && super::gist(question.text).is_empty();
        if lesson.outcome != MERGED || !(both_silent || question.repeats(&lesson)) {
            continue;
        }
        let reason = format!("the failure is back at {base}, in run {}", question.run);
        let fix = lesson.merged_as.clone();
        let has_fix = Objects::with(&project.root, move |objects| {
            let Some(fix) = fix else { return Ok(true) };
            match (objects.find(&base)?, objects.find(&fix)?) {
                (Some(base), Some(fix)) => objects.contains(base, fix),
                _ => Ok(false),
            }
        });
        if has_fix.await? {
            turn(store, &lesson.run, &[MERGED], REGRESSED, reason).await?;
        }
    }
    Ok(())
}
