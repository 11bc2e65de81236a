//! Branches on the forge: in the user's repository for the local forge, and on the remote for the
//! others. Nothing here drops a commit that a person made.

use mendloop_engine::StepError;
use mendloop_steps::StepEnv;
use mendloop_steps::error::Result;

use super::{Pull, Ticket, large_files};
use crate::git::{Git, Objects};
use crate::hosting::Remote;
use crate::mirror::Mirror;

/// The name for a branch of ours. Git cannot have both `mendloop` and `mendloop/issue-1`.
pub async fn branch_name(env: &StepEnv<'_>, last_part: &str) -> Result<String> {
    let [usual, other] = Ticket::BRANCH_FOLDERS;
    let root = &env.project.root;
    let is_taken = match Remote::of(env.project)? {
        _ if !root.join(".git").exists() => false,
        Some(remote) => remote.tip(Git::new(env, root), usual).await?.is_some(),
        None => Objects::with(root, move |objects| objects.find(&format!("refs/heads/{usual}")))
            .await?
            .is_some(),
    };
    Ok(format!("{}/{last_part}", if is_taken { other } else { usual }))
}

pub struct Branches<'a> {
    mirror: &'a Mirror<'a>,
    remote: Option<Remote<'a>>,
}

impl<'a> Branches<'a> {
    pub fn new(mirror: &'a Mirror<'a>) -> Result<Self> {
        Ok(Self { mirror, remote: Remote::of(mirror.env.project)? })
    }

    fn project(&self) -> Git<'a> {
        Git::new(self.mirror.env, &self.mirror.env.project.root)
    }

    /// Where a branch is, if it exists. The clone then has that commit.
    pub async fn tip(&self, branch: &str) -> Result<Option<String>> {
        let tip = match &self.remote {
            Some(remote) => remote.tip(self.mirror.git(), branch).await?,
            None => {
                let name = format!("refs/heads/{branch}");
                Objects::with(&self.mirror.env.project.root, move |objects| objects.find(&name))
                    .await?
                    .map(|tip| tip.to_string())
            }
        };
        if let Some(tip) = &tip {
            self.mirror.fetch(tip).await?;
        }
        Ok(tip)
    }

    /// Points the branch at the verified commit.
    pub async fn push(&self, pull: &Pull) -> Result<()> {
        let branch = &pull.branch;
        let commit = &pull.commit;
        if *branch == pull.into || !git2::Branch::name_is_valid(branch).unwrap_or(false) {
            return Err(StepError::fatal(format!(
                "a pull request into {} cannot come from `{branch}`; give it a branch of its own",
                pull.into
            )));
        }
        let tip = self.tip(branch).await?;
        if tip.as_ref() == Some(commit) {
            return Ok(());
        }
        if let Some(tip) = &tip
            && self.mirror.has_foreign(tip, &[commit, &pull.base]).await?
        {
            let keep = match self.remote {
                Some(_) => format!(
                    "finish the work on that branch, or move them to another and delete {branch}"
                ),
                None => format!("keep them with `git branch -m {branch} NAME`"),
            };
            return Err(StepError::fatal(format!(
                "{branch} has someone else's commits, which the verified commit lacks; {keep}, then retry"
            )));
        }
        large_files::send(self.mirror, self.remote.as_ref(), commit).await?;
        if let Some(remote) = &self.remote {
            return remote.swap(self.mirror.git(), branch, tip.as_deref(), Some(commit)).await;
        }
        self.hand_over(commit).await?;
        // Unlike `update-ref`, this refuses a branch that the user has checked out.
        let force = if tip.is_some() { "--force" } else { "--no-force" };
        self.project().run(&["branch", "--no-track", force, branch, commit]).await.map(drop)
    }

    /// Moves someone's branch forward to `commit`. Git refuses if that would drop anything.
    pub async fn advance(&self, branch: &str, commit: &str) -> Result<()> {
        large_files::send(self.mirror, self.remote.as_ref(), commit).await?;
        if let Some(remote) = &self.remote {
            return remote.advance(self.mirror.git(), branch, commit).await;
        }
        self.hand_over(commit).await?;
        let git = self.project();
        match git.run(&["branch", "--show-current"]).await? == branch {
            true => git.run(&["merge", "--quiet", "--ff-only", "--no-autostash", commit]).await,
            false => {
                git.run(&["fetch", "--quiet", ".", &format!("{commit}:refs/heads/{branch}")]).await
            }
        }
        .map(drop)
    }

    /// Copies a commit from the clone to the user's repository.
    async fn hand_over(&self, commit: &str) -> Result<()> {
        let options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        let source = self.mirror.path.to_string_lossy();
        self.project().run(&[&["fetch"], &options[..], &[&source, commit]].concat()).await.map(drop)
    }

    /// Deletes a branch that is still at `tip`.
    pub async fn delete(&self, branch: &str, tip: &str) -> Result<()> {
        match &self.remote {
            _ if self.tip(branch).await?.as_deref() != Some(tip) => Ok(()),
            Some(remote) => remote.swap(self.mirror.git(), branch, Some(tip), None).await,
            None => self.project().run(&["branch", "--quiet", "-D", "--", branch]).await.map(drop),
        }
    }
}
