//! `check`: validates the text of a workflow, as `mendloop check` does a file.

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::error::Result;

pub(super) struct Check;

/// Validates a workflow's text, and runs nothing. The output is `{problem, steps, scheduled,
/// taken}`: what is wrong or none, its steps' names, whether anything would start it by itself, and
/// whether another workflow has its name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The workflow, in TOML. It can include no file.
    text: String,
    /// The name that it is to have.
    name: String,
}

#[async_trait]
impl Step for Check {
    type Settings = Settings;
    const NAME: &'static str = "check";
    const GATE: bool = true;
    const PURE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let engine = context.engine();
        let mut output = match engine.compile(&settings.name, settings.text) {
            Ok(workflow) => json!({
                "problem": null,
                "steps": workflow.step_names().collect::<Vec<_>>(),
                "scheduled": workflow.triggers().is_unattended() || !workflow.triggers().signal.is_empty(),
            }),
            Err(problem) => {
                json!({"problem": format!("{problem}\n{}", problem.hint), "steps": [], "scheduled": false})
            }
        };
        output["taken"] = engine.library().find(&settings.name).is_ok().into();
        Ok(Conclusion::Done(output))
    }
}
