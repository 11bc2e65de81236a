//! `set`: names values for later steps. Its output is its `with`.

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::Result;

pub(super) struct Set;

/// Names values for later steps. Its output is its `with`, which may have any keys.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Settings(Map<String, Value>);

#[async_trait]
impl Step for Set {
    type Settings = Settings;
    const NAME: &'static str = "set";
    const PURE: bool = true;

    async fn run(&self, settings: Self::Settings, _: &Context) -> Result<Conclusion> {
        Ok(Conclusion::Done(settings.0.into()))
    }
}
