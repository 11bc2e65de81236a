//! `verify`: proves the repair's commit, sends it back, or holds it for a person.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::budget::BudgetSettings;
use mendloop_adapters::checkout::Worktree;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::{Conclusion, Context, Hold, Step, StepError};
use mendloop_state::{Artifact, Awaited, Decision, Stop, Wait};
use mendloop_steps::error::Result;
use mendloop_steps::process::Capture;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::action::BUILDING;
use crate::proof::{Examiner, Notes, Reviewed, Verification, refusal};
use crate::work::Work;

const SHOWN_DIFF_BYTES: usize = 32 << 10;
const MEND_THE_CAUSE: &str = "Mend the cause instead. If these lines are the right fix, keep them and say why: a person will be shown them.";

pub(super) struct Verify(pub(super) Arc<Project>);

/// Proves a commit on fresh checkouts, or sends it back. The output has `proof`, `commit`,
/// `receipt`, `changed`, `caveats`, `concerns` and `patch`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The `target` of an `intake` step.
    target: Target,
    /// What to verify if the worktree is gone. Otherwise it is the worktree's `HEAD`.
    commit: String,
    /// The approved proposal's files.
    files: Vec<String>,
    /// Whether a patch that fails is worth the step's `redo`. The default is yes.
    redo: Option<bool>,
}

#[derive(Serialize)]
struct Output<'a> {
    #[serde(flatten)]
    verification: &'a Verification,
    /// The decision of the person who looked at its concerns.
    review: Option<&'a Decision>,
    /// A git bundle of the commit.
    bundle: Option<&'a Artifact>,
}

#[async_trait]
impl Step for Verify {
    type Settings = Settings;
    const NAME: &'static str = "verify";

    async fn run(&self, mut settings: Settings, context: &Context) -> Result<Conclusion> {
        let env = StepEnv::of_step(&self.0, context);
        let mut work = Work::load(context).await?;
        let mirror = Mirror::aimed_at(&env, &settings.target).await?;
        settings.target = work.aim(&mirror, &settings.target).await?;
        work.restore(&mirror, context).await?;
        let worktree = Worktree::find(&mirror)?;
        let mut notes = Notes::load(context).await?;
        let may_redo = settings.redo.unwrap_or(true);
        let stop = |why: String| unproven(why, context, worktree.as_ref());
        // Once saved, the commit stays: a review is of what was shown, whatever the worktree holds now.
        let verification = match context.checkpoint()? {
            Some(saved) => saved,
            None => {
                context
                    .take_slot(
                        BUILDING,
                        self.0.settings::<BudgetSettings>().building,
                        Hold::WhileActive,
                    )
                    .await?;
                let commit = commit_to_verify(&mirror, worktree.as_ref(), &settings).await?;
                let withheld = notes.withheld.clone().filter(|_| commit == settings.commit);
                if let Some((outcome, why)) =
                    refusal(&mirror, &settings.target.base, &commit, withheld).await?
                {
                    let stop = Stop { outcome: outcome.into(), ..stop(why) };
                    return Ok(Conclusion::Stop {
                        stop,
                        output: serde_json::Value::Null,
                        redo: may_redo,
                    });
                }
                let examiner = Examiner {
                    mirror: &mirror,
                    target: &settings.target,
                    files: &settings.files,
                    context,
                };
                let is_agent_s = notes.by_agent.as_ref() == Some(&commit);
                let verification =
                    env.tidy(examiner.examine(&commit, worktree.as_ref(), is_agent_s)).await?;
                if work.last.as_ref().is_none_or(|last| last.commit != verification.commit) {
                    work.keep(&mirror, context, &settings.target.base, &verification.commit)
                        .await?;
                }
                let is_doubted = verification.proof.is_some()
                    && verification.concerns.is_empty()
                    && !verification.doubts.is_empty();
                if is_doubted
                    && is_agent_s
                    && may_redo
                    && context.has_redo()
                    && notes.doubted_by.is_none()
                {
                    notes.doubted_by = Some(context.key());
                    notes.save(context).await?;
                }
                context.save(&verification).await?;
                verification
            }
        };
        let is_sent_back =
            notes.doubted_by == Some(context.key()) && !verification.doubts.is_empty();
        if let Some(decision) = context.decision().filter(|decision| decision.approved) {
            let changes = verification.judge_changes.clone();
            notes.reviewed.push(Reviewed { changes, decision: decision.clone() });
            notes.save(context).await?;
        }
        let earlier = notes
            .approval_of(&verification.judge_changes)
            .filter(|_| !verification.concerns.is_empty());
        let review = context.decision().or(earlier);
        if verification.unproven.is_none() && !is_sent_back {
            context.free_slot(BUILDING).await?;
        }
        let output = serde_json::to_value(Output {
            verification: &verification,
            review,
            bundle: work.bundle(),
        })?;
        Ok(match (&verification.unproven, review) {
            (Some(why), _) => Conclusion::Stop {
                stop: stop(why.clone()),
                output,
                redo: verification.fixable && may_redo,
            },
            (None, _) if is_sent_back => {
                let doubts = verification.doubts.iter().map(ToString::to_string);
                let unmet = doubts.chain([MEND_THE_CAUSE.to_owned()]).collect();
                Conclusion::Stop { stop: Stop { unmet, ..stop(String::new()) }, output, redo: true }
            }
            (None, Some(decision)) if !decision.approved => {
                Conclusion::Stop { stop: Conclusion::rejection(decision), output, redo: false }
            }
            (None, None) if !verification.concerns.is_empty() => {
                let on = Awaited::Decision { subject: verification.commit.clone() };
                let summary = for_review(&mirror, &verification).await?;
                Conclusion::Wait { wait: Wait { what: "review".into(), summary, on }, output }
            }
            (None, _) => Conclusion::Done(output),
        })
    }
}

async fn commit_to_verify(
    mirror: &Mirror<'_>,
    worktree: Option<&Worktree<'_>>,
    settings: &Settings,
) -> Result<String> {
    let mut commit = settings.commit.clone();
    if let Some(worktree) = worktree {
        commit = worktree.head().await?;
        if worktree.has_unsaved_edits().await? {
            mirror.env.say("The worktree has uncommitted edits. They are left out.");
        }
    }
    let id = commit.clone();
    let base = settings.target.base.clone();
    let follows = mirror.objects(move |objects| {
        objects.find(&id)?.map_or(Ok(false), |id| objects.contains(id, base.parse()?))
    });
    follows.await?.then_some(commit).ok_or_else(|| {
        StepError::fatal(
            "the repair's commit is gone, or no longer follows its base; retry with --from action",
        )
    })
}

fn unproven(why: String, context: &Context, worktree: Option<&Worktree>) -> Stop {
    let run = context.run();
    let step = context.name();
    let mut next = format!(
        "Read `mendloop logs {run} {step}`. Guide the agent with `mendloop retry {run} --from action --note TEXT`"
    );
    if let Some(worktree) = worktree {
        next += &format!(
            ", or commit your own fix in {} and run `mendloop retry {run} --from {step}`",
            worktree.root().display()
        );
    }
    Stop { outcome: "unproven".into(), unmet: vec![why], next: Some(next + ".") }
}

/// The concerns, and the changes behind them.
async fn for_review(mirror: &Mirror<'_>, verification: &Verification) -> Result<String> {
    let set_aside = verification.changed.iter().filter_map(|file| {
        Some(format!("  {} ({}; {})", file.path, file.how, file.set_aside.as_ref()?))
    });
    let lines: Vec<String> = verification
        .concerns
        .iter()
        .cloned()
        .chain(set_aside)
        .chain(verification.doubts.iter().map(ToString::to_string))
        .collect();
    let diff =
        ["diff-tree", "--patch", "--text", &verification.target.base, &verification.commit, "--"];
    let diff: Vec<&str> = diff
        .into_iter()
        .chain(verification.to_review.iter().take(200).map(String::as_str))
        .collect();
    let mut shown = Capture::new(SHOWN_DIFF_BYTES);
    shown.push(mirror.env.project.redactor.redact(&mirror.git().run(&diff).await?).as_bytes());
    Ok(format!("{}\n\n{}", lines.join("\n"), shown.text()))
}
