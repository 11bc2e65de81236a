//! A repair's work as the store has it. It outlives a redo, which voids the steps' outputs, and it
//! lets another machine go on from its own clone.

use mendloop_adapters::checkout::Worktree;
use mendloop_adapters::git::short;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::Context;
use mendloop_state::{Artifact, Commit, Table};
use mendloop_steps::error::Result;
use serde::{Deserialize, Serialize};

use crate::judge::secrets;

/// Only the holder of the run's claim reads or writes it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Work {
    /// The base that the run was aimed at, and the one that has replaced it after a conflict.
    moved: Option<(String, String)>,
    pub(crate) last: Option<Kept>,
    pub(crate) published: Option<Published>,
    /// The prepared patches that have had their try.
    pub(crate) tried: Vec<String>,
    /// The keys of the step instances that sent the pull request back.
    pub(crate) sent_back: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Kept {
    pub(crate) base: String,
    pub(crate) commit: String,
    /// A git bundle of `base..commit`. There is none for no change, or for one with a secret.
    pub(crate) bundle: Option<Artifact>,
}

/// What the pull request was given. The forge's word is not taken for it, since people edit that.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Published {
    pub(crate) number: u64,
    pub(crate) into: String,
    /// The base that the run was aimed at.
    pub(crate) aimed: String,
    pub(crate) base: String,
    pub(crate) commit: String,
    pub(crate) draft: bool,
}

fn key(context: &Context) -> String {
    format!("work/{}", context.run())
}

/// Shows that this clone has seen the run come to this commit.
fn kept_ref(mirror: &Mirror, commit: &str) -> String {
    format!("refs/mendloop/kept/{}/{commit}", mirror.env.run)
}

impl Work {
    pub(crate) async fn load(context: &Context) -> Result<Self> {
        let stored = context.store().read(Table::Notes, &key(context)).await?;
        Ok(stored.map(|stored| stored.value).unwrap_or_default())
    }

    pub(crate) async fn save(&self, context: &Context) -> Result<()> {
        let mut commit = Commit::default();
        commit.put(Table::Notes, &key(context), self)?;
        Ok(context.store().commit(commit).await?)
    }

    /// The target, on the base that the work has moved to.
    pub(crate) async fn aim(&self, mirror: &Mirror<'_>, target: &Target) -> Result<Target> {
        match self.moved.as_ref().filter(|(aimed, _)| *aimed == target.base) {
            Some((_, tip)) => mirror.moved_onto(target, tip).await,
            None => Ok(target.clone()),
        }
    }

    pub(crate) fn move_to(&mut self, aimed: &str, base: &str) {
        self.moved = Some((aimed.to_owned(), base.to_owned()));
    }

    pub(crate) fn bundle(&self) -> Option<&Artifact> {
        self.last.as_ref()?.bundle.as_ref()
    }

    /// Stores a commit, with what another clone needs to have it.
    pub(crate) async fn keep(
        &mut self,
        mirror: &Mirror<'_>,
        context: &Context,
        base: &str,
        commit: &str,
    ) -> Result<()> {
        let git = mirror.git();
        let name = kept_ref(mirror, commit);
        mirror.set_ref(&name, commit).await?;
        let mut bundle = None;
        if commit != base
            && !mirror.env.project.redactor.holds_configured(&mirror.patch(base, commit).await?)
            && secrets::in_commits(mirror, base, commit).await?.is_none()
        {
            let create = ["bundle", "create", "--quiet", "-", &name, &format!("^{base}")];
            bundle = Some(context.store().put_bytes(git.pipe(&create, Vec::new()).await?).await?);
        }
        self.last = Some(Kept { base: base.to_owned(), commit: commit.to_owned(), bundle });
        self.save(context).await
    }

    /// Brings this machine's clone and worktree up to a commit that was made on another.
    pub(crate) async fn restore(&self, mirror: &Mirror<'_>, context: &Context) -> Result<()> {
        let Some(Kept { base, commit, bundle }) = &self.last else {
            return Ok(());
        };
        let name = kept_ref(mirror, commit);
        if mirror.has(&name).await? {
            return Ok(());
        }
        // A base with the user's tests in it is in no repository, and aiming has made it already.
        if !mirror.has(base).await? {
            mirror.fetch(base).await?;
        }
        if let Some(bundle) = bundle {
            let file = context.store().fetch(bundle).await?;
            mirror.git().run(&["bundle", "unbundle", &file.to_string_lossy()]).await?;
            mirror.env.say(format!("Took {} from the store.", short(commit)));
            Worktree::catch_up(mirror, commit).await?;
            mirror.set_ref(&name, commit).await?;
        }
        Ok(())
    }
}
