//! `set`: names values for later steps. Its output is its `with`.

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use serde_json::{Map, Value};

use crate::error::Result;

pub(super) struct Set;

#[async_trait]
impl Step for Set {
    type Settings = Map<String, Value>;
    const NAME: &'static str = "set";
    const PURE: bool = true;

    async fn run(&self, settings: Self::Settings, _: &Context) -> Result<Conclusion> {
        Ok(Conclusion::Done(settings.into()))
    }
}
