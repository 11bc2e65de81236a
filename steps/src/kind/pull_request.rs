//! `pull_request`: puts the verified commit on its branch, and opens one pull request for it.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::memory::Learned;
use crate::bench::Bench;
use crate::error::Result;
use crate::forge::{LocalForge, Pull, Shelf, Ticket, publish, push};
use crate::git::Mirror;
use crate::{Project, Target};

pub(super) struct PullRequest(pub(super) Arc<Project>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    target: Target,
    /// The same marker always gives the same pull request.
    marker: String,
    issue: u64,
    branch: String,
    commit: String,
    title: String,
    body: String,
    #[serde(default)]
    draft: bool,
    /// Stored at once, since the real outcome may be weeks away.
    lesson: Option<Learned>,
}

#[derive(Serialize)]
struct Output {
    number: u64,
    url: String,
    #[serde(flatten)]
    pull: Pull,
}

#[async_trait]
impl Step for PullRequest {
    type Settings = Settings;
    const NAME: &'static str = "pull_request";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let Settings { target, draft, issue, branch, commit, .. } = settings;
        let (bench, forge) = (Bench::of_step(&self.0, context), LocalForge::new(&self.0));
        let pull = Pull { draft, issue, branch, commit, into: target.branch, base: target.base };
        push(&Mirror::holding(&bench, &pull.base).await?, &pull).await?;
        let ticket = Ticket::new(
            &self.0,
            &settings.marker,
            &settings.title,
            &settings.body,
            Some(pull.clone()),
        );
        let number = publish(&forge, Shelf::Pulls, ticket, context).await?;
        if let Some(lesson) = settings.lesson {
            lesson.store(&self.0, context).await?;
        }
        Conclusion::done(&Output { number, url: forge.url(Shelf::Pulls, number), pull })
    }
}
