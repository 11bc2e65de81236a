//! `comment`: keeps one comment on an issue or a pull request up to date.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::forge;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::Deserialize;

use super::issue::check_marker;

pub(super) struct Comment(pub(super) Arc<Project>);

/// Writes a comment, or rewrites the one that has its marker. The output is `{posted}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The issue's or the pull request's.
    number: u64,
    /// The same marker always gives the same comment.
    marker: String,
    /// Markdown. Put text from logs and models through the `fence`, `code` or `prose` filter.
    body: String,
    /// If the forge refuses it or is down, go on without it.
    #[serde(default)]
    optional: bool,
}

#[async_trait]
impl Step for Comment {
    type Settings = Settings;
    const NAME: &'static str = "comment";

    async fn run(
        &self,
        Settings { number, marker, body, optional }: Settings,
        context: &Context,
    ) -> Result<Conclusion> {
        check_marker(&marker, &self.0)?;
        let env = StepEnv::of_step(&self.0, context);
        let kept = forge::keep_comment(&*forge::open(&env)?, &self.0, number, &marker, &body).await;
        match kept {
            Err(cause) if !optional => Err(cause),
            kept => Conclusion::done(
                &serde_json::json!({"posted": kept.inspect_err(|cause| context.say(cause.to_string())).is_ok()}),
            ),
        }
    }
}
