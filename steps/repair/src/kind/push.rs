//! `push`: puts a verified commit on the branch of the pull request that it heals.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::forge::{self, Branches};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::judge::secrets;
use crate::red;
use crate::work::Work;

pub(super) struct Push(pub(super) Arc<Project>);

/// Moves a pull request's branch forward to a verified commit, and never by force. If the branch has moved, the
/// run ends as `moved`. The output is `{commit}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The `target` of a `pull` step.
    target: Target,
    /// The `commit` of a `verify` step.
    commit: String,
}

#[async_trait]
impl Step for Push {
    type Settings = Settings;
    const NAME: &'static str = "push";

    async fn run(
        &self,
        Settings { target, commit }: Settings,
        context: &Context,
    ) -> Result<Conclusion> {
        if target.pull.as_ref().is_none_or(|pull| pull.is_fork || pull.into == target.branch) {
            return Err(StepError::fatal(
                "only a pull request's branch in this repository is pushed to",
            ));
        }
        let env = StepEnv::of_step(&self.0, context);
        let forge = forge::open(&env)?;
        let mirror = Mirror::aimed_at(&env, &target).await?;
        Work::load(context).await?.restore(&mirror, context).await?;
        if let Some(why) = secrets::in_commits(&mirror, &target.base, &commit).await? {
            return Err(StepError::fatal(format!("nothing is pushed, because {why}")));
        }
        let branches = Branches::new(&mirror)?;
        // An earlier start may have pushed, and died before saying so.
        let has_landed = async || match branches.tip(&target.branch).await? {
            Some(tip) => mirror.descends(&tip, &commit).await,
            None => Ok(false),
        };
        if !has_landed().await? {
            red::refuse_if_moved(&*forge, &mirror, &target).await?;
            if let Err(cause) = branches.advance(&target.branch, &commit).await
                && !has_landed().await?
            {
                return red::refuse_if_moved(&*forge, &mirror, &target).await.and(Err(cause));
            }
        }
        Conclusion::done(&serde_json::json!({"commit": commit}))
    }
}
