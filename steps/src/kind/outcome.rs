//! `outcome`: waits for a pull request to be merged or closed, and ends the run with that.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_state::{Awaited, Stop, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::checkout::Worktree;
use crate::error::{Result, blocking};
use crate::forge::{Fate, LocalForge, Pull, Shelf, State, fate};
use crate::git::Mirror;
use crate::{Project, incident};

const POLL: std::time::Duration = std::time::Duration::from_secs(300);

pub(super) struct Outcome(pub(super) Arc<Project>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The pull request's number.
    number: u64,
    fingerprint: String,
    recurrence: u32,
}

#[derive(Serialize)]
struct Output {
    state: State,
    reason: String,
    /// The commit of the target branch that brought the fix in.
    merged_as: Option<String>,
}

#[async_trait]
impl Step for Outcome {
    type Settings = Settings;
    const NAME: &'static str = "outcome";

    async fn run(
        &self,
        Settings { number, fingerprint, recurrence }: Settings,
        context: &Context,
    ) -> Result<Conclusion> {
        let (bench, forge) = (Bench::of_step(&self.0, context), LocalForge::new(&self.0));
        let reader = forge.clone();
        let ticket = blocking(move || reader.read(Shelf::Pulls, number)).await?;
        let pull = ticket.pull.ok_or_else(|| {
            StepError::fatal(format!(
                "{} has lost a field that names its branch",
                forge.url(Shelf::Pulls, number)
            ))
        })?;
        let mirror = Mirror::holding(&bench, &pull.base).await?;
        let closed = |reason| Output { state: State::Closed, reason, merged_as: None };
        let output = match fate(&mirror, &pull).await? {
            Fate::Merged(commit) => Output {
                state: State::Merged,
                reason: format!("merged as {commit}"),
                merged_as: Some(commit),
            },
            _ if ticket.state == State::Closed => {
                closed(ticket.reason.unwrap_or_else(|| "closed without a reason".into()))
            }
            // A person's word, for a merge that was too reworked to recognise.
            _ if ticket.state == State::Merged => {
                Output { state: State::Merged, ..closed("marked as merged".into()) }
            }
            Fate::Deleted(branch) => closed(format!("the branch {branch} was deleted")),
            Fate::Open => {
                return Ok(Conclusion::wait(
                    "merge",
                    how_to_merge(&forge, number, &pull),
                    Awaited::Poll(Timestamp::now() + POLL),
                ));
            }
        };
        let (state, reason) = (output.state, output.reason.clone());
        blocking(move || {
            forge.close(Shelf::Pulls, number, state, &reason)?;
            if state == State::Merged {
                forge.close(
                    Shelf::Issues,
                    pull.issue,
                    State::Closed,
                    &format!("fixed by #{number}"),
                )
            } else {
                Ok(())
            }
        })
        .await?;
        incident::settle(context.store(), &fingerprint, recurrence).await?;
        if let Some(worktree) = Worktree::find(&mirror)?.filter(|_| state == State::Merged)
            && worktree.head().await? == pull.commit
            && !worktree.has_unsaved_edits().await?
        {
            worktree.remove().await?;
        }
        let (outcome, unmet) = if state == State::Merged {
            ("merged", Vec::new())
        } else {
            ("closed", vec![output.reason.clone()])
        };
        Ok(Conclusion::Stop {
            stop: Stop { outcome: outcome.into(), unmet, next: None },
            output: serde_json::to_value(output)?,
            redo: false,
        })
    }
}

fn how_to_merge(forge: &LocalForge, number: u64, pull: &Pull) -> String {
    let (branch, into) = (&pull.branch, shlex::try_quote(&pull.into).unwrap_or_default());
    let draft = if pull.draft { " as a draft, because its evidence is weaker" } else { "" };
    format!(
        "Pull request #{number} is open{draft}: {}\n  See the fix:  git diff {into}...{branch}\n  Merge it:     git switch {into} && git merge {branch}\n  Drop it:      git branch -D {branch}\nThen `mendloop resume` records what you did.",
        forge.url(Shelf::Pulls, number)
    )
}
