//! `approval`: waits for a person, or applies a stated policy. Its output is the decision: who,
//! when, why, and the hash of what they saw.

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::{Awaited, Decision, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::Result;

pub(super) struct Approval;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Settings {
    /// What the person is shown.
    summary: Option<String>,
    /// Anything else that the approval is for. If it changes, the approval no longer counts.
    subject: Value,
    /// The name of a policy that approves without asking. Empty or none asks.
    policy: Option<String>,
}

#[async_trait]
impl Step for Approval {
    type Settings = Settings;
    const NAME: &'static str = "approval";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let summary = settings.summary.unwrap_or_else(|| format!("Approve {}?", context.name()));
        let subject =
            blake3::hash(json!([summary, settings.subject]).to_string().as_bytes()).to_string();
        match (context.decision(), settings.policy.filter(|policy| !policy.is_empty())) {
            (Some(decision), _) if !decision.approved => Ok(Conclusion::Stop {
                stop: Conclusion::rejection(decision),
                output: json!(decision),
                redo: false,
            }),
            (Some(decision), _) if decision.subject == subject => Conclusion::done(decision),
            (_, Some(policy)) => Conclusion::done(&Decision {
                approved: true,
                by: format!("policy: {policy}"),
                at: Timestamp::now(),
                note: None,
                subject,
            }),
            (_, None) => Ok(Conclusion::wait("approval", summary, Awaited::Decision { subject })),
        }
    }
}
