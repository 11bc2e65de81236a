//! `repo.setup`, which alone may sign in to a private registry.
//!
//! It runs a commit's own scripts. So for a patch it first runs on the base, with the credentials, and then
//! on the patch without them, where it finds what it needs already installed.

use mendloop_engine::StepError;
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use mendloop_steps::process::{self, Finished};
use mendloop_steps::sandbox;

use super::{Checkout, GIT_DIR};
use crate::git::Git;
use crate::mirror::Mirror;
use crate::repo::RepoSettings;
use crate::target::Target;

/// Whether a patch's set-up has to be prepared for on the base.
pub(super) fn needs_credentials(project: &Project) -> bool {
    project.settings::<RepoSettings>().setup.is_some() && sandbox::withholds_credentials(project)
}

impl<'a> Checkout<'a> {
    /// As [`Self::fresh`], for a commit that a model may have written.
    pub async fn patched(mirror: &'a Mirror<'a>, target: &'a Target, commit: &str) -> Result<Self> {
        let is_base = commit == target.base;
        let is_prepared = !is_base && needs_credentials(mirror.env.project);
        let first = if is_prepared { &target.base } else { commit };
        let mut checkout = Self::fresh(mirror, target, first).await?;
        if is_prepared {
            // If it fails here, the patch may be what mends it.
            checkout.set_up("the base").await?;
            let git =
                Git::new(mirror.env, &checkout.root).with_git_dir(&checkout.slot.join(GIT_DIR));
            checkout.installed = git.paths(&["ls-files", "-z", "--others", "--directory"]).await?;
            checkout.check_out(commit).await?;
        }
        checkout.cell.signs_in &= is_base;
        Ok(checkout)
    }

    pub async fn run_setup(&self, setup: &str, place: &str) -> Result<Finished> {
        let mut process = self.command(&process::script(setup), "", place);
        process.cell = Some(self.cell.clone());
        self.run_process(process).await
    }

    /// Runs `repo.setup`, and gives its result if it failed.
    pub async fn set_up(&self, place: &str) -> Result<Option<Finished>> {
        let Some(setup) = &self.env.project.settings::<RepoSettings>().setup else {
            return Ok(None);
        };
        Ok(Some(self.run_setup(setup, place).await?).filter(|finished| !finished.exit.passed()))
    }

    /// Runs `repo.setup` where a failure leaves nothing to go on with.
    pub async fn must_set_up(&self, place: &str) -> Result<()> {
        self.set_up(place).await?.map_or(Ok(()), |failed| {
            Err(StepError::fatal(format!(
                "`repo.setup` ended with {} on {place}; correct it in mendloop.toml, then retry. Its output:\n{}{}",
                failed.exit,
                failed.excerpt,
                failed.refusals.note()
            )))
        })
    }
}
