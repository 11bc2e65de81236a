//! Verification: does this commit fix the failure, without changing what judges it?
//!
//! Every command runs on a fresh checkout, never in the agent's worktree, and only its exit code
//! counts.

mod inline_tests;
mod judge;
mod plan;
mod prover;
mod recipes;
mod rust_tests;
mod weakening;

use mendloop_engine::StepError;
use mendloop_state::Artifact;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::bench::Bench;
use crate::git::Mirror;
use crate::{Project, Target};
pub(crate) use inline_tests::mix;
pub(crate) use judge::{Judge, named_files};
pub(crate) use prover::prove;

/// How strong a proof is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Proof {
    /// The failing command fails on the base and passes on the commit.
    Reproduced,
    /// The commit's new tests fail on the base and pass on the commit.
    RegressionTest,
    /// The check passes, and nothing shows that it could have failed.
    ChecksOnly,
}

impl std::fmt::Display for Proof {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One line of a receipt.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// What was checked out, in words.
    pub on: String,
    pub commit: String,
    pub command: String,
    /// `None` for a timeout.
    pub code: Option<i32>,
    pub duration_ms: u64,
    /// BLAKE3 of the redacted output.
    pub output_hash: String,
}

/// What verification found. It is the `verify` step's output.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verification {
    /// `None` if the commit is not proven.
    pub proof: Option<Proof>,
    pub commit: String,
    pub receipt: Vec<Trial>,
    /// Why the commit is not proven.
    pub unproven: Option<String>,
    /// Why a person must look before it goes further.
    pub concerns: Vec<String>,
    /// Why the evidence is weaker than it could be. Any of these makes the pull request a draft.
    pub caveats: Vec<String>,
    /// The output of the command that went wrong.
    pub(crate) raw_output: Option<String>,
    /// Whether another patch could do better.
    pub(crate) fixable: bool,
    pub(crate) changed: Vec<plan::Changed>,
    /// The files behind `concerns`.
    pub(crate) to_review: Vec<String>,
    pub(crate) patch: Option<Artifact>,
    pub(crate) target: Target,
    /// The approved proposal's files.
    pub(crate) files: Vec<String>,
}

/// A verification done again.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Repeated {
    /// It proves as much as it did, and raises no new concern.
    pub holds: bool,
    #[serde(flatten)]
    pub verification: Verification,
}

impl Verification {
    /// Runs every command again on fresh checkouts. Nothing is stored.
    pub async fn repeat(
        &self,
        project: &Project,
        cancel: &CancellationToken,
        say: &(dyn Fn(&str) + Sync),
    ) -> Result<Repeated, StepError> {
        let bench = Bench::apart(project, cancel, say);
        let mirror = Mirror::aimed_at(&bench, &self.target).await?;
        let commit = self.commit.clone();
        if mirror.objects(move |objects| objects.find(&commit)).await?.is_none() {
            mirror.fetch(&self.commit).await?;
        }
        let verification =
            bench.tidy(prove(&mirror, &self.target, &self.commit, &self.files)).await?;
        let no_worse = verification.concerns.len() <= self.concerns.len()
            && verification.caveats.len() <= self.caveats.len();
        Ok(Repeated {
            holds: verification.proof.is_some() && verification.proof == self.proof && no_worse,
            verification,
        })
    }
}
