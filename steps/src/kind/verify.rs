//! `verify`: proves the repair's commit, sends it back, or holds it for a person.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_state::{Awaited, Decision, Stop, Wait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::checkout::Worktree;
use crate::error::Result;
use crate::git::Mirror;
use crate::process::Capture;
use crate::proof::prove;
use crate::{Project, Target, Verification};

const SHOWN_DIFF_BYTES: usize = 32 << 10;

pub(super) struct Verify(pub(super) Arc<Project>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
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
}

#[async_trait]
impl Step for Verify {
    type Settings = Settings;
    const NAME: &'static str = "verify";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let bench = Bench::of_step(&self.0, context);
        let mirror = Mirror::holding(&bench, &settings.target.base).await?;
        let worktree = Worktree::find(&mirror)?;
        // Once saved, the commit stays: a review is of what was shown, whatever the worktree holds now.
        let verification = match context.checkpoint()? {
            Some(saved) => saved,
            None => {
                let commit = commit_to_verify(&mirror, worktree.as_ref(), &settings).await?;
                let patch = mirror.patch(&settings.target.base, &commit).await?;
                if self.0.redactor.holds_configured(&patch) {
                    let stop = unproven(
                        "the patch holds a configured secret, and was not stored".into(),
                        context,
                        worktree.as_ref(),
                    );
                    return Ok(Conclusion::Stop {
                        stop,
                        output: serde_json::Value::Null,
                        redo: settings.redo.unwrap_or(true),
                    });
                }
                let mut verification =
                    bench.tidy(prove(&mirror, &settings.target, &commit, &settings.files)).await?;
                verification.patch = Some(context.store().put_bytes(patch).await?);
                context.save(&verification).await?;
                verification
            }
        };
        let review = context.decision();
        let output = serde_json::to_value(Output { verification: &verification, review })?;
        Ok(match (&verification.unproven, review) {
            (Some(why), _) => {
                let stop = unproven(why.clone(), context, worktree.as_ref());
                Conclusion::Stop {
                    stop,
                    output,
                    redo: verification.fixable && settings.redo.unwrap_or(true),
                }
            }
            (None, Some(decision)) if !decision.approved => {
                Conclusion::Stop { stop: Conclusion::rejection(decision), output, redo: false }
            }
            (None, None) if !verification.concerns.is_empty() => {
                let on = Awaited::Decision { subject: verification.commit.clone() };
                Conclusion::Wait {
                    wait: Wait {
                        what: "review".into(),
                        summary: for_review(&mirror, &verification).await?,
                        on,
                    },
                    output,
                }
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
            mirror.bench.say("The worktree has uncommitted edits. They are left out.");
        }
    }
    let (id, base) = (commit.clone(), settings.target.base.clone());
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
    let (run, step) = (context.run(), context.name());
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
    let lines: Vec<String> = verification.concerns.iter().cloned().chain(set_aside).collect();
    let diff =
        ["diff-tree", "--patch", "--text", &verification.target.base, &verification.commit, "--"];
    let diff: Vec<&str> = diff
        .into_iter()
        .chain(verification.to_review.iter().take(200).map(String::as_str))
        .collect();
    let mut shown = Capture::new(SHOWN_DIFF_BYTES);
    shown.push(mirror.bench.project.redactor.redact(&mirror.git().run(&diff).await?).as_bytes());
    Ok(format!("{}\n\n{}", lines.join("\n"), shown.text()))
}
