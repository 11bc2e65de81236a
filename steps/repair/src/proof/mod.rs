//! Verification: does this commit fix the failure, without changing what judges it?
//!
//! Every command runs on a fresh checkout, never in the agent's worktree. Only exit codes can grant
//! a proof. Output, the patch's text and a model's opinion can only weaken one.

mod completeness;
mod examiner;
mod failure;
mod notes;
mod plan;
mod probe;
mod prover;
mod review;
mod scrutiny;
mod shortcuts;
mod strays;
mod support;
mod trials;

use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::StepError;
use mendloop_signals::Redactor;
use mendloop_state::Artifact;
use mendloop_steps::{Project, StepEnv};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::evidence::Findings;
use crate::judge::secrets;
pub(crate) use examiner::{Examiner, refusal};
pub(crate) use notes::{Notes, Reviewed};
use prover::prove;
use shortcuts::Doubt;
pub(crate) use strays::strays;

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
    /// How many passes in a row it stands for. The duration is their sum, and the hash the first's.
    #[serde(default = "once")]
    pub times: usize,
    /// The hosts that it asked for and the sandbox refused.
    #[serde(default)]
    pub blocked: Vec<String>,
}

fn once() -> usize {
    1
}

/// What verification found. It is the `verify` step's output.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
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
    /// What a reviewer should know, though it weakens nothing.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Trials that were meant to fail.
    #[serde(default)]
    pub experiments: Vec<Trial>,
    /// Whether a model reviewed the diff, in a sentence.
    #[serde(default)]
    pub model_review: Option<String>,
    /// Lines that may be shortcuts. Each is a caveat too.
    #[serde(default)]
    pub(crate) doubts: Vec<Doubt>,
    /// A hash of each change that `concerns` may be about.
    #[serde(default)]
    pub(crate) judge_changes: Vec<String>,
    #[serde(default)]
    pub(crate) findings: Findings,
    /// The output of the trial that showed the failure, for the model's review.
    #[serde(skip)]
    failure: Option<String>,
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
    /// Takes the proof away, for a reason that another patch could mend.
    fn refuse(&mut self, why: impl Into<String>) {
        self.proof = None;
        self.unproven = Some(why.into());
        self.fixable = true;
    }

    fn doubt(&mut self, redactor: &Redactor, doubts: impl Iterator<Item = Doubt>) {
        for doubt in doubts {
            let doubt = Doubt { code: redactor.redact(&doubt.code).into_owned(), ..doubt };
            self.caveats.push(doubt.to_string());
            self.doubts.push(doubt);
        }
    }

    /// Points out added lines that look as if they held a secret.
    pub(crate) async fn note_guessed_secrets(
        &mut self,
        mirror: &Mirror<'_>,
    ) -> Result<(), StepError> {
        let places = secrets::guesses(mirror, &self.target.base, &self.commit).await?;
        let note = |place| {
            format!("`{place}` looks as if it held a secret. Check that it is not a real one.")
        };
        self.notes.extend(places.into_iter().map(note));
        Ok(())
    }

    /// How many caveats come from the patch and its trials. A repeat asks no model, and cannot gain a check.
    fn own_caveats(&self) -> usize {
        let is_own = |caveat: &&String| {
            !caveat.starts_with(prover::NO_CHECK) && !caveat.contains(review::OBJECTS)
        };
        self.caveats.iter().filter(is_own).count()
    }

    /// Runs every command again on fresh checkouts. Nothing is stored.
    pub async fn repeat(
        &self,
        project: &Project,
        cancel: &CancellationToken,
        say: &(dyn Fn(&str) + Sync),
    ) -> Result<Repeated, StepError> {
        let env = StepEnv::apart(project, cancel, say);
        let mirror = Mirror::aimed_at(&env, &self.target).await?;
        let commit = self.commit.clone();
        if mirror.objects(move |objects| objects.find(&commit)).await?.is_none() {
            mirror.fetch(&self.commit).await?;
        }
        let verification = env
            .tidy(prove(&mirror, &self.target, &self.commit, &self.files, &self.findings))
            .await?;
        let no_worse = verification.concerns.len() <= self.concerns.len()
            && verification.own_caveats() <= self.own_caveats();
        Ok(Repeated {
            holds: verification.proof.is_some() && verification.proof == self.proof && no_worse,
            verification,
        })
    }
}
