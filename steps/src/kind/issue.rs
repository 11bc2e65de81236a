//! `issue`: publishes one issue for a marker, however often it runs.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Project;
use crate::error::Result;
use crate::forge::{LocalForge, Shelf, Ticket, publish};

pub(super) struct Issue(pub(super) Arc<Project>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The same marker always gives the same issue.
    marker: String,
    title: String,
    body: String,
}

#[derive(Serialize)]
struct Output {
    number: u64,
    url: String,
    /// The branch for its fix.
    branch: String,
}

#[async_trait]
impl Step for Issue {
    type Settings = Settings;
    const NAME: &'static str = "issue";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let (forge, ticket) = (
            LocalForge::new(&self.0),
            Ticket::new(&self.0, &settings.marker, &settings.title, &settings.body, None),
        );
        let number = publish(&forge, Shelf::Issues, ticket, context).await?;
        Conclusion::done(&Output {
            number,
            url: forge.url(Shelf::Issues, number),
            branch: LocalForge::branch_for(number),
        })
    }
}
