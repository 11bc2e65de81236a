//! A local pull request's branch in the user's repository: putting it there, and seeing it merged.

use mendloop_engine::StepError;

use super::Pull;
use crate::error::Result;
use crate::git::{Git, Git2, Mirror, Objects};

/// Points the branch at the verified commit. It never drops a commit that a person made.
pub(crate) async fn push(mirror: &Mirror<'_>, pull: &Pull) -> Result<()> {
    let (root, name) = (&mirror.bench.project.root, format!("refs/heads/{}", pull.branch));
    let (git, source) = (Git::new(mirror.bench, root), mirror.path.to_string_lossy());
    git.run(&[
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        &source,
        &pull.commit,
    ])
    .await?;
    let (branch, commit, base) = (name.clone(), pull.commit.clone(), pull.base.clone());
    let (tip, overwrites) = Objects::with(root, move |objects| {
        let Some(tip) = objects.find(&branch)? else {
            return Ok((None, false));
        };
        let mut lost = objects.0.revwalk()?;
        lost.push(tip).and(lost.hide(commit.parse()?)).and(lost.hide(base.parse()?))?;
        Ok((
            Some(tip.to_string()),
            lost.try_fold(false, |any, id| Git2::Ok(any || !objects.is_ours(id?)?))?,
        ))
    })
    .await?;
    if overwrites {
        return Err(StepError::fatal(format!(
            "{0} has someone else's commits, which the verified commit lacks; keep them with \
             `git branch -m {0} NAME`, then retry",
            pull.branch
        )));
    }
    if tip.as_ref() == Some(&pull.commit) {
        return Ok(());
    }
    // Unlike `update-ref`, this refuses a branch that the user has checked out.
    let force = if tip.is_some() { "--force" } else { "--no-force" };
    git.run(&["branch", "--no-track", force, &pull.branch, &pull.commit]).await.map(drop)
}

/// What has become of a branch.
pub(crate) enum Fate {
    Open,
    /// With this commit of the target branch.
    Merged(String),
    /// It, or its target, was deleted.
    Deleted(String),
}

pub(crate) async fn fate(mirror: &Mirror<'_>, pull: &Pull) -> Result<Fate> {
    let names = [&pull.branch, &pull.into].map(|name| format!("refs/heads/{name}"));
    let tips = Objects::with(&mirror.bench.project.root, move |objects| {
        Ok([objects.find(&names[0])?, objects.find(&names[1])?])
    });
    let [branch, target] = tips.await?.map(|tip| tip.map(|tip| tip.to_string()));
    let Some(target) = target else {
        return Ok(Fate::Deleted(pull.into.clone()));
    };
    if target != pull.base {
        // A person may have added to the branch before merging it.
        let added_to = branch.iter().filter(|tip| **tip != pull.commit && **tip != pull.base);
        let heads: Vec<String> = [&pull.commit].into_iter().chain(added_to).cloned().collect();
        for commit in heads.iter().skip(1).chain([&target]) {
            mirror.fetch(commit).await?;
        }
        let base = pull.base.clone();
        if let Some(merged) =
            mirror.objects(move |objects| landing(objects, &base, &heads, &target)).await?
        {
            return Ok(Fate::Merged(merged));
        }
    }
    Ok(branch.map_or(Fate::Deleted(pull.branch.clone()), |_| Fate::Open))
}

/// The oldest commit of `target` that has all that one of `heads` changes.
///
/// A squash or a rebase leaves no ancestry, but merging the branch into it again changes nothing.
fn landing(objects: &Objects, base: &str, heads: &[String], target: &str) -> Git2<Option<String>> {
    let ancestor = objects.commit(base)?;
    for candidate in objects.first_parents(target, Some(base))?.into_iter().rev() {
        for head in heads {
            let Some(head) = objects.find(head)? else { continue };
            let (ours, theirs) =
                (objects.0.find_commit(candidate)?.tree()?, objects.0.find_commit(head)?.tree()?);
            let mut merged = objects.0.merge_trees(&ancestor.tree()?, &ours, &theirs, None)?;
            if objects.contains(candidate, head)?
                || (!merged.has_conflicts() && merged.write_tree_to(&objects.0)? == ours.id())
            {
                return Ok(Some(candidate.to_string()));
            }
        }
    }
    Ok(None)
}
