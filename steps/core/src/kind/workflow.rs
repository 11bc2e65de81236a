//! `workflow`: runs another workflow as a child, and comes to what it comes to.

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::Result;

pub(super) struct Workflow;

/// Runs another workflow as a child. The output is `{run, status, outcome, steps}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// One of the project's workflows, or a built-in one.
    name: String,
    /// A workflow in TOML, to run under `name` without installing it.
    text: Option<String>,
    /// The child's inputs.
    #[serde(default)]
    inputs: Map<String, Value>,
}

#[async_trait]
impl Step for Workflow {
    type Settings = Settings;
    const NAME: &'static str = "workflow";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        context.child(&settings.name, settings.text, settings.inputs).await
    }
}
