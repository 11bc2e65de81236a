//! `sleep`: waits for a time. The end is stored, so a restart neither resets nor shortens it.

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Period, Step};
use mendloop_state::{Awaited, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::Result;

pub(super) struct Sleep;

/// Waits for a time, and holds no process meanwhile.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// How long.
    duration: Period,
}

#[async_trait]
impl Step for Sleep {
    type Settings = Settings;
    const NAME: &'static str = "sleep";
    const TIME_LIMIT: Option<&'static str> = Some("duration");

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let saved = context.checkpoint()?;
        let until = saved.unwrap_or_else(|| Timestamp::now() + settings.duration.0);
        if until <= Timestamp::now() {
            return Conclusion::done(&serde_json::json!({"until": until}));
        }
        if saved.is_none() {
            context.save(&until).await?;
        }
        Ok(Conclusion::wait(
            "timer",
            format!("sleeping for {}", settings.duration),
            Awaited::Time(until),
        ))
    }
}
