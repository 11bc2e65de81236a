//! The user's uncommitted tests, as the first commit of their repair.
//!
//! That commit is only in mendloop's clone until the pull request opens. The target holds its patch,
//! and the same patch always gives the same commit, so any machine can make it again.

use base64::prelude::{BASE64_STANDARD, Engine};
use mendloop_engine::StepError;
use mendloop_steps::StepEnv;
use mendloop_steps::error::Result;

use super::Mirror;
use crate::git::Change;
use crate::target::{OwnTests, Target};

const MESSAGE: &str = "Add a test that shows the failure\n";
/// The patch is stored with the run, more than once.
const PATCH_BYTES: usize = 256 << 10;

impl<'a> Mirror<'a> {
    /// Opens the clone, and sees that it has the target's base.
    pub async fn aimed_at(env: &'a StepEnv<'a>, target: &Target) -> Result<Self> {
        let mirror = Self::holding(env, target.head()).await?;
        if let Some(tests) = &target.tests
            && !mirror.has(&Self::fetched_ref(&target.base)).await?
        {
            let damaged = || StepError::fatal("the run's copy of your tests is damaged");
            let patch = BASE64_STANDARD.decode(&tests.patch).map_err(|_| damaged())?;
            let patched = mirror.commit_patch(&tests.parent, patch).await?.ok_or_else(damaged)?;
            // A signature differs each time, so the commit is stored whole.
            if let Some(signed) = tests.signed.clone() {
                mirror
                    .objects(move |objects| {
                        objects.0.odb()?.write(git2::ObjectType::Commit, signed.as_bytes())
                    })
                    .await?;
                mirror.set_ref(&Self::fetched_ref(&target.base), &target.base).await?;
                return Ok(mirror);
            }
            let parent = tests.parent.clone();
            let changes = mirror.objects(move |objects| objects.changes(&parent, &patched)).await?;
            let parent = tests.parent.clone();
            let base = mirror
                .objects(move |objects| objects.transplant(&parent, &changes, MESSAGE))
                .await?;
            mirror.set_ref(&Self::fetched_ref(&base), &base).await?;
        }
        Ok(mirror)
    }

    /// The target, aimed at `head` plus these changes to tests.
    pub async fn with_tests(
        &self,
        target: &Target,
        head: &str,
        changes: Vec<Change>,
    ) -> Result<Target> {
        let paths: Vec<String> = changes.iter().map(|change| change.path.clone()).collect();
        let parent = head.to_owned();
        let base = self.objects(move |objects| objects.transplant(&parent, &changes, MESSAGE));
        let base = base.await?;
        if base == head {
            return Ok(Target { base, tests: None, ..target.clone() });
        }
        let patch = self.patch(head, &base).await?;
        if patch.len() > PATCH_BYTES {
            return Err(StepError::fatal(format!(
                "your uncommitted changes to {} are over {} KiB; commit them first",
                paths.join(", "),
                PATCH_BYTES >> 10
            )));
        }
        let plain = base;
        let base = self.signed(&plain).await?;
        let signed = if base == plain {
            None
        } else {
            Some(
                String::from_utf8_lossy(
                    &self.git().pipe(&["cat-file", "commit", &base], Vec::new()).await?,
                )
                .into_owned(),
            )
        };
        self.set_ref(&Self::fetched_ref(&base), &base).await?;
        let tests = OwnTests {
            parent: head.to_owned(),
            paths,
            patch: BASE64_STANDARD.encode(patch),
            signed,
        };
        Ok(Target { base, tests: Some(tests), ..target.clone() })
    }

    /// The target on a newer commit of its branch, still with the user's tests.
    pub async fn moved_onto(&self, target: &Target, tip: &str) -> Result<Target> {
        self.fetch(tip).await?;
        let aimed = target.clone();
        let tests = self.objects(move |objects| objects.changes(aimed.head(), &aimed.base)).await?;
        self.with_tests(target, tip, tests).await
    }
}
