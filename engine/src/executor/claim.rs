//! Gets the claim on a run, drives it, and then drives the parent or children that it gave work to.

use std::time::Duration;

use mendloop_state::{Claim, Claimed, Commit, RunId};

use super::driver::Driver;
use super::journal::Journal;
use crate::{Drive, Driven, Engine, EngineError};

const FOLLOW_POLL: Duration = Duration::from_millis(100);

/// A run after a drive, and its relatives that now have work to do.
type Stirring = (Driven, Vec<RunId>);

impl Engine {
    /// Executes a run in this process until it ends, pauses, or has nothing to do but wait.
    pub async fn drive(&self, run: &RunId, how: &Drive) -> Result<Driven, EngineError> {
        self.drive_relatives(self.drive_alone(run, how).await?, how).await
    }

    pub(super) async fn drive_new(
        &self,
        journal: Journal,
        mut creation: Commit,
        how: &Drive,
    ) -> Result<Driven, EngineError> {
        let claim = creation.claim_new(journal.run.id());
        let journal = Driver::new(self, claim, how).drive(Some((journal, creation))).await?;
        self.drive_relatives((Driven { run: journal.run, held_by: None }, journal.stirred), how)
            .await
    }

    pub(crate) async fn drive_alone(
        &self,
        run: &RunId,
        how: &Drive,
    ) -> Result<Stirring, EngineError> {
        let mut announced = false;
        loop {
            match self.store().claim(run).await? {
                Claimed::Granted(claim) => return self.drive_claimed(claim, how).await,
                Claimed::Held(holder) if !how.follow || how.shutdown.is_cancelled() => {
                    return Ok((
                        Driven { run: self.load(run).await?, held_by: Some(holder) },
                        Vec::new(),
                    ));
                }
                Claimed::Held(holder) => {
                    if !std::mem::replace(&mut announced, true) {
                        self.say(run, &format!("Waiting for {holder}, which is driving this run."));
                    }
                    tokio::time::sleep(FOLLOW_POLL).await;
                }
            }
        }
    }

    pub(super) async fn drive_claimed(
        &self,
        claim: Claim,
        how: &Drive,
    ) -> Result<Stirring, EngineError> {
        if claim.inherited {
            // On failure the claim is kept, so that whoever comes next sweeps again.
            self.0.kinds.recover(&claim.run).await.map_err(|cause| {
                EngineError::Host(format!(
                    "cannot clean up after run {}'s last process: {cause}",
                    claim.run
                ))
            })?;
        }
        let journal = Driver::new(self, claim, how).drive(None).await?;
        Ok((Driven { run: journal.run, held_by: None }, journal.stirred))
    }

    async fn drive_relatives(
        &self,
        (driven, mut stirred): Stirring,
        how: &Drive,
    ) -> Result<Driven, EngineError> {
        let how = Drive { until: None, follow: false, ..how.clone() };
        while let Some(relative) = stirred.pop() {
            stirred.extend(self.drive_alone(&relative, &how).await?.1);
        }
        Ok(driven)
    }
}
