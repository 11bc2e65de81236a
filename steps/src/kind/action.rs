//! `action`: the agent edits in the repair's worktree, and code makes the commit.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::AgentKind;
use crate::agent::Call;
use crate::bench::Bench;
use crate::checkout::Worktree;
use crate::error::Result;
use crate::git::{Mirror, Objects, short};
use crate::{Project, Target};

pub(super) struct Action(pub(super) Arc<Project>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    target: Target,
    branch: String,
    prompt: String,
    /// What the agent gets of `agent.scopes`, besides `repo:write`.
    #[serde(default)]
    scopes: Vec<String>,
    /// The commit's message.
    message: String,
    /// A commit whose files the builtin agent takes.
    prepared: Option<String>,
}

#[derive(Serialize)]
struct Output {
    commit: String,
    branch: String,
    worktree: String,
    /// Whether doing the action again could give another patch.
    can_vary: bool,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    parent: String,
    /// The agent has finished, so a crash from here on does not call it again.
    edited: bool,
}

#[async_trait]
impl Step for Action {
    type Settings = Settings;
    const NAME: &'static str = "action";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let (bench, agent) = (Bench::of_step(&self.0, context), self.0.settings.agent.kind);
        let mirror = Mirror::holding(&bench, &settings.target.base).await?;
        let was_there = Worktree::find(&mirror)?.is_some();
        let (worktree, checkout) =
            Worktree::open(&mirror, &settings.target, &settings.branch).await?;
        let mut checkpoint = match context.checkpoint::<Checkpoint>()? {
            Some(saved) if was_there => saved,
            _ => {
                Checkpoint { parent: parent(&mirror, worktree.head().await?).await?, edited: false }
            }
        };
        if !checkpoint.edited {
            context.save(&checkpoint).await?;
            bench.say(format!("Editing in {}.", worktree.root().display()));
            match (agent, &settings.prepared) {
                (AgentKind::Builtin, Some(prepared)) => {
                    worktree.apply(&settings.target.base, prepared).await?
                }
                (AgentKind::Builtin, None) => {
                    return Err(StepError::fatal(
                        "the builtin agent has no patch to apply; set [agent] in mendloop.toml, then retry",
                    ));
                }
                _ => {
                    Call::new(&bench, context, &checkout, "action")
                        .with_scopes(&settings.scopes)
                        .work(&settings.prompt)
                        .await?
                }
            }
            checkpoint.edited = true;
            context.save(&checkpoint).await?;
        }
        let commit =
            worktree.commit(&checkpoint.parent, &self.0.redactor.redact(&settings.message)).await?;
        bench.say(format!("{} is at {}.", settings.branch, short(&commit)));
        let worktree = worktree.root().display().to_string();
        Conclusion::done(&Output {
            commit,
            branch: settings.branch,
            worktree,
            can_vary: agent != AgentKind::Builtin,
        })
    }
}

/// What the next commit goes on. A failed try of ours is replaced; anything else is built upon.
async fn parent(mirror: &Mirror<'_>, head: String) -> Result<String> {
    let id = head.clone();
    let is_published = Objects::with(&mirror.bench.project.root, move |objects| objects.find(&id))
        .await?
        .is_some();
    mirror
        .objects(move |objects| match objects.commit(&head)? {
            commit if !is_published && objects.is_ours(commit.id())? => {
                Ok(commit.parent_id(0)?.to_string())
            }
            _ => Ok(head),
        })
        .await
}
