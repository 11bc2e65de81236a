//! `wait`: waits for an outside event, which `mendloop send` or the API delivers. An event that
//! comes before the step is kept for it.

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Period, Step, StepError};
use mendloop_state::{Awaited, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::error::Result;

pub(super) struct Wait;

/// Waits for an outside event. The output is `{event, data}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The event's name. The default is the step's.
    event: Option<String>,
    /// The step fails if the event has not come within this time.
    deadline: Option<Period>,
}

#[async_trait]
impl Step for Wait {
    type Settings = Settings;
    const NAME: &'static str = "wait";
    const TIME_LIMIT: Option<&'static str> = Some("deadline");

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let name = settings.event.unwrap_or_else(|| context.name().to_owned());
        if let Some(data) = context.received() {
            return Ok(Conclusion::Done(json!({"event": name, "data": data})));
        }
        let mut deadline: Option<Timestamp> = context.checkpoint()?;
        if let (None, Some(period)) = (deadline, settings.deadline) {
            deadline = Some(Timestamp::now() + period.0);
            context.save(&deadline).await?;
        } else if let Some(passed) = deadline.filter(|deadline| *deadline <= Timestamp::now()) {
            return Err(StepError::fatal(format!("the event `{name}` had not come by {passed}")));
        }
        let quoted = shlex::try_quote(&name).unwrap_or_default();
        let summary = format!("It waits for an event: `mendloop send {} {quoted}`.", context.run());
        Ok(Conclusion::wait("event", summary, Awaited::Event { name, deadline }))
    }
}
