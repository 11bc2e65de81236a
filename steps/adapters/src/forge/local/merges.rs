//! Merges in the user's own repository: seeing one, and making one.

use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};

use crate::forge::{Branches, Pull, Sent, Ticket};
use crate::git::{AUTHOR, Git, Git2, Objects};
use crate::mirror::Mirror;

/// How many branches are searched for a fix whose target is gone.
const HEIRS: usize = 20;

/// Starts the last line of a repair's commit. Its run follows.
pub const TRAILER: &str = "Mendloop-Run: ";

/// What has become of a branch.
pub(super) enum Fate {
    /// At this commit.
    Open(String),
    /// With this commit of the target branch.
    Merged(String),
    /// It, or its target, was deleted.
    Deleted(String),
}

pub(super) async fn fate(env: &StepEnv<'_>, pull: &Pull) -> Result<Fate> {
    let mirror = Mirror::holding(env, &pull.base).await?;
    let branches = Branches::new(&mirror)?;
    let branch = branches.tip(&pull.branch).await?;
    let into = branches.tip(&pull.into).await?;
    let mut targets = Vec::from_iter(into.clone());
    if into.is_none() {
        // It may have been renamed, or merged onwards, with the fix in it.
        for name in heirs(env, pull).await? {
            targets.extend(branches.tip(&name).await?);
        }
    }
    for target in targets.into_iter().filter(|target| *target != pull.base) {
        // A person may have added to the branch before merging it.
        let added_to = branch.iter().filter(|tip| **tip != pull.commit && **tip != pull.base);
        let heads: Vec<String> = [&pull.commit].into_iter().chain(added_to).cloned().collect();
        let base = pull.base.clone();
        if let Some(merged) =
            mirror.objects(move |objects| landing(objects, &base, &heads, &target)).await?
        {
            return Ok(Fate::Merged(merged));
        }
    }
    Ok(match (branch, into) {
        (_, None) => Fate::Deleted(pull.into.clone()),
        (None, _) => Fate::Deleted(pull.branch.clone()),
        (Some(head), _) => Fate::Open(head),
    })
}

/// The user's own branches that have moved lately, newest first.
async fn heirs(env: &StepEnv<'_>, pull: &Pull) -> Result<Vec<String>> {
    let list =
        ["for-each-ref", "--sort=-committerdate", "--format=%(refname:strip=2)", "refs/heads"];
    let names = Git::new(env, &env.project.root).run(&list).await?;
    let own = names.lines().filter(|name| *name != pull.branch && !Ticket::is_our_branch(name));
    Ok(own.take(HEIRS).map(str::to_owned).collect())
}

/// The oldest commit of `target` that has all that one of `heads` changes.
///
/// A squash or a rebase leaves no ancestry, but merging the branch into it again changes nothing.
/// If it went in with later edits to the same lines, the message still lists it, or has its trailer.
pub fn landing(
    objects: &Objects,
    base: &str,
    heads: &[String],
    target: &str,
) -> Git2<Option<String>> {
    for candidate in objects.first_parents(target, Some(base))?.into_iter().rev() {
        for head in heads {
            let Some(id) = objects.find(head)? else { continue };
            let merged = objects.merged_tree(base, &candidate.to_string(), head)?;
            let commit = objects.0.find_commit(candidate)?;
            let message = String::from_utf8_lossy(commit.message_bytes());
            let own =
                String::from_utf8_lossy(objects.0.find_commit(id)?.message_bytes()).into_owned();
            let trailer = own.lines().rfind(|line| line.starts_with(TRAILER));
            if objects.contains(candidate, id)?
                || trailer.is_some_and(|trailer| message.contains(trailer))
                || merged == Some(commit.tree_id())
                || message.contains(&format!("\ncommit {id}\n"))
            {
                return Ok(Some(candidate.to_string()));
            }
        }
    }
    Ok(None)
}

/// Moves the target branch forward to `commit`, or to a merge with it. Git refuses if that would
/// touch a file that the user has edited.
pub(super) async fn merge(env: &StepEnv<'_>, pull: &Pull, commit: &str) -> Result<Sent<()>> {
    let mirror = Mirror::holding(env, &pull.base).await?;
    let branches = Branches::new(&mirror)?;
    let Some(target) = branches.tip(&pull.into).await? else {
        return Ok(Err(format!("{} is gone", pull.into)));
    };
    let base = pull.base.clone();
    let commit = commit.to_owned();
    let message = format!("Merge {}\n", pull.branch);
    let merged = mirror.objects(move |objects| {
        if objects.contains(commit.parse()?, target.parse()?)? {
            return Ok(Some(commit));
        }
        let Some(tree) = objects.merged_tree(&base, &target, &commit)? else {
            return Ok(None);
        };
        let author = git2::Signature::now(AUTHOR.0, AUTHOR.1)?;
        let tree = objects.0.find_tree(tree)?;
        let parents = [&objects.commit(&target)?, &objects.commit(&commit)?];
        Ok(Some(objects.0.commit(None, &author, &author, &message, &tree, &parents)?.to_string()))
    });
    let Some(merged) = merged.await? else {
        return Ok(Err(format!("it conflicts with {}", pull.into)));
    };
    let merged = if mirror.descends(&merged, &pull.commit).await? && merged != pull.commit {
        mirror.signed(&merged).await?
    } else {
        merged
    };
    Ok(branches.advance(&pull.into, &merged).await.map_err(|cause| cause.to_string()))
}

/// Changes whenever a branch moves or a local pull request is edited, either of which can be a merge.
pub fn merge_stamp(project: &Project) -> String {
    let repository = git2::Repository::open(&project.root).ok();
    let branches = repository
        .iter()
        .filter_map(|repository| repository.branches(Some(git2::BranchType::Local)).ok())
        .flatten()
        .flatten();
    let tips: Vec<_> = branches.map(|(branch, _)| branch.get().target()).collect();
    let pulls = project.data().join("forge/pulls").read_dir().into_iter().flatten().flatten();
    let edited = pulls.filter_map(|pull| pull.metadata().ok()?.modified().ok()).max();
    format!("{tips:?} {edited:?}")
}
