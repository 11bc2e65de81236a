//! `gate`: rules and nothing else. The engine checks them, as it does for every kind that has rules.

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::Result;

pub(super) struct Gate;

/// Checks rules, and does nothing else. The output is `{rules, unmet}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {}

#[async_trait]
impl Step for Gate {
    type Settings = Settings;
    const NAME: &'static str = "gate";
    const GATE: bool = true;
    const PURE: bool = true;

    async fn run(&self, _: Settings, _: &Context) -> Result<Conclusion> {
        Ok(Conclusion::Done(serde_json::json!({})))
    }
}
