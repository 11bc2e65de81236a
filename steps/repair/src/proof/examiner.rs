//! All that is done to a run's commit before it goes on: the proof, its stray files, and a review.

use mendloop_adapters::agent::{AgentKind, AgentSettings};
use mendloop_adapters::budget::BudgetSettings;
use mendloop_adapters::checkout::Worktree;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::Context;
use mendloop_steps::error::Result;

use super::Verification;
use super::prover::prove;
use crate::evidence::Findings;
use crate::judge::secrets;

const NAMED_STRAYS: usize = 10;
/// How many proofs it may take to find which stray files a patch needs.
const STRAY_TRIES: usize = 8;

pub(crate) struct Examiner<'a> {
    pub(crate) mirror: &'a Mirror<'a>,
    pub(crate) target: &'a Target,
    /// The approved proposal's files.
    pub(crate) files: &'a [String],
    pub(crate) context: &'a Context,
}

impl Examiner<'_> {
    /// Proves the commit, or one that has the stray files that it needs, and has the agent review it.
    pub(crate) async fn examine(
        &self,
        commit: &str,
        worktree: Option<&Worktree<'_>>,
        is_agent_s: bool,
    ) -> Result<Verification> {
        let project = self.mirror.env.project;
        let mut verification = self.prove(commit).await?;
        if let Some(worktree) = worktree.filter(|_| is_agent_s) {
            if verification.unproven.is_some() && verification.fixable {
                verification = self.with_strays(verification, worktree).await?;
            }
            let strays = worktree.strays()?;
            if !strays.is_empty() {
                let more = if strays.len() > NAMED_STRAYS { " and more" } else { "" };
                let names = strays[..strays.len().min(NAMED_STRAYS)].join("`, `");
                let note =
                    format!("New files outside the proposal were not committed: `{names}`{more}.");
                verification.notes.push(project.redactor.redact(&note).into_owned());
            }
        }
        if verification.proof.is_some() {
            verification.note_guessed_secrets(self.mirror).await?;
            if project.settings::<AgentSettings>().kind == AgentKind::Builtin {
                verification.not_reviewed("none is configured");
            } else if !is_agent_s {
                verification.not_reviewed("no model wrote it");
            } else if !verification.concerns.is_empty() || !verification.doubts.is_empty() {
                verification.not_reviewed("it is for a person to look at already");
            } else {
                verification.review(self.mirror, self.context).await?;
            }
        }
        // The lines around a change may hold a secret that the base has.
        let patch = self.mirror.patch(&self.target.base, &verification.commit).await?;
        if project.redactor.certain(&patch).is_empty() {
            verification.patch = Some(self.context.store().put_bytes(patch).await?);
        }
        Ok(verification)
    }

    async fn prove(&self, commit: &str) -> Result<Verification> {
        let findings = Findings::load(self.context).await?;
        prove(self.mirror, self.target, commit, self.files, &findings).await
    }

    /// Tries the commit that `failed` again with the files that were left out, and keeps those that it needs.
    async fn with_strays(
        &self,
        failed: Verification,
        worktree: &Worktree<'_>,
    ) -> Result<Verification> {
        let base = &self.target.base;
        let strays = worktree.strays()?;
        if strays.is_empty() {
            return Ok(failed);
        }
        if let Some(why) =
            secrets::in_files(self.mirror, base, worktree.read(strays.clone()).await?).await?
        {
            return Ok(Verification { unproven: Some(why), ..failed });
        }
        let mut best = self.prove(&worktree.amended(&failed.commit, base, &strays).await?).await?;
        if best.proof.is_none() {
            return Ok(failed);
        }
        let mut needed = strays.clone();
        for part in strays.chunks(strays.len().div_ceil(STRAY_TRIES)) {
            let fewer: Vec<String> =
                needed.iter().filter(|path| !part.contains(path)).cloned().collect();
            if !fewer.is_empty() {
                let tried =
                    self.prove(&worktree.amended(&failed.commit, base, &fewer).await?).await?;
                if tried.proof.is_some() {
                    best = tried;
                    needed = fewer;
                }
            }
        }
        if let Some((_, why)) = refusal(self.mirror, base, &best.commit, None).await? {
            return Ok(Verification { unproven: Some(why), ..failed });
        }
        worktree.adopt(&best.commit).await?;
        worktree
            .leave_out(&Vec::from_iter(strays.into_iter().filter(|path| !needed.contains(path))))?;
        Ok(best)
    }
}

/// The outcome and the reason, if the patch is not even to be tried.
pub(crate) async fn refusal(
    mirror: &Mirror<'_>,
    base: &str,
    commit: &str,
    withheld: Option<String>,
) -> Result<Option<(&'static str, String)>> {
    if let Some(why) = withheld.or(secrets::in_commits(mirror, base, commit).await?) {
        return Ok(Some(("unproven", why)));
    }
    let budget = mirror.env.project.settings::<BudgetSettings>();
    let commits = [base, commit].map(str::to_owned);
    let (files, lines) =
        mirror.objects(move |objects| objects.size(&commits[0], &commits[1])).await?;
    let mut sizes =
        [("files", files, budget.patch_files), ("lines", lines, budget.patch_lines)].into_iter();
    Ok(sizes.find(|(_, size, limit)| size > limit).map(|(unit, size, limit)| {
        (
            "over-budget",
            format!("the patch changes {size} {unit}, and `budget.patch_{unit}` allows {limit}"),
        )
    }))
}
