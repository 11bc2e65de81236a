//! `evidence`: reproduces the failure on a fresh checkout, and bisects to the commit that broke it.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::evidence::{CommandResult, Wanted, gather};

pub(super) struct Evidence(pub(super) Arc<Project>);

/// Reruns the failing command on fresh checkouts, and bisects. The output has `reproduced`,
/// `flaky`, `runs`, `failures`, `base` (a run's `code` and `output`), `check`, `scripts` (the text of
/// the reproduction) and `bisection`. For a pull request, `fault.whose` is `pull-request`, `base`, `flake` or `unknown`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The `target` of an `intake` step.
    target: Target,
    /// How the command ended in the user's own checkout.
    seen: Option<CommandResult>,
    /// Whether to bisect. The default is yes.
    bisect: Option<bool>,
    /// A commit to try first.
    good: Option<String>,
}

#[async_trait]
impl Step for Evidence {
    type Settings = Settings;
    const NAME: &'static str = "evidence";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let env = StepEnv::of_step(&self.0, context);
        let mirror = Mirror::aimed_at(&env, &settings.target).await?;
        let wanted = Wanted {
            seen: settings.seen,
            bisect: settings.bisect.unwrap_or(true),
            good: settings.good,
        };
        Conclusion::done(&env.tidy(gather(&mirror, &settings.target, wanted, context)).await?)
    }
}
