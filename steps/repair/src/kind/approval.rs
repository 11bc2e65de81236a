//! `approval`: waits for a person, or applies a stated policy. Its output is the decision: who,
//! when, why, and the hash of what they saw.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mendloop_adapters::forge::{self, Question};
use mendloop_adapters::hosting::ForgeSettings;
use mendloop_engine::{Conclusion, Context, Period, Step, StepError};
use mendloop_state::{Awaited, Decision, Timestamp};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::issue;

/// What a template leaves of a condition that does not hold.
const NO_POLICY: [&str; 7] = ["", "false", "null", "none", "0", "[]", "{}"];
const POLL: Duration = Duration::from_secs(120);

pub(super) struct Approval(pub(super) Arc<Project>);

/// Waits for a person, or applies a stated policy. A rejection ends the run. The output is
/// `{approved, by, at, note, subject}`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Settings {
    /// What the person is shown.
    summary: Option<String>,
    /// Anything else that the approval is for. If it changes, the approval no longer counts.
    subject: Value,
    /// Any text here approves without asking, and is recorded as the policy. Blank, false or none asks.
    approve_because: Option<String>,
    /// How long to wait. After that the run ends as `expired`, as does its parent, and no decision counts.
    deadline: Option<Period>,
    /// An issue on which to ask as well. A comment by someone with write access decides.
    issue: Option<u64>,
    /// The settings of an `issue` step. With `forge.ask_on_issue`, it is published now and asked on.
    publish: Option<issue::Settings>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Checkpoint {
    due: Option<Timestamp>,
    issue: Option<u64>,
    /// Publishing has a checkpoint of its own, so it comes first and this says that it is over.
    asked: bool,
}

#[async_trait]
impl Step for Approval {
    type Settings = Settings;
    const NAME: &'static str = "approval";
    const TIME_LIMIT: Option<&'static str> = Some("deadline");

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let mut summary =
            settings.summary.clone().unwrap_or_else(|| format!("Approve {}?", context.name()));
        let subject =
            blake3::hash(json!([summary, settings.subject]).to_string().as_bytes()).to_string();
        let mut saved: Checkpoint = context.checkpoint()?.unwrap_or_default();
        let given =
            context.decision().filter(|decision| !decision.approved || decision.subject == subject);
        if let Some(decision) = given {
            return conclude(decision, saved.due, context);
        }
        let policy = settings.approve_because.as_deref().unwrap_or_default().trim();
        if !NO_POLICY.contains(&policy.to_lowercase().as_str()) {
            let by = format!("policy: {policy}");
            let at = Timestamp::now();
            return Conclusion::done(&Decision { approved: true, by, at, note: None, subject });
        }
        let env = StepEnv::of_step(&self.0, context);
        let early =
            settings.publish.as_ref().filter(|_| self.0.settings::<ForgeSettings>().ask_on_issue);
        if !saved.asked
            && (early.is_some() || settings.issue.is_some() || settings.deadline.is_some())
        {
            let issue = match early {
                Some(early) => {
                    Some(early.publish(&*forge::open(&env)?, &self.0, context).await?.number)
                }
                None => settings.issue,
            };
            saved = Checkpoint {
                due: settings.deadline.map(|period| Timestamp::now() + period.0),
                issue,
                asked: true,
            };
            context.save(&saved).await?;
        }
        // Taken before the look, so that an answer in time is never missed.
        let now = Timestamp::now();
        let mut wake = saved.due;
        if let Some(issue) = saved.issue {
            let shown = self.0.redactor.redact(&summary).into_owned();
            let question =
                Question { issue, key: context.key(), summary: &shown, subject: &subject };
            let answer = async { question.answer(&*forge::open(&env)?).await };
            wake = wake.into_iter().chain([now + POLL]).min();
            match answer.await {
                Ok(Some(mut decision)) => {
                    decision.note =
                        decision.note.map(|note| self.0.redactor.redact(&note).into_owned());
                    return conclude(&decision, saved.due, context);
                }
                Ok(None) => {
                    summary += &format!(
                        "\nA writer can also comment `/mendloop approve` on issue #{issue}."
                    )
                }
                // The gate stays shut, and `mendloop approve` still works.
                Err(cause) => {
                    summary += &format!("\nComments on issue #{issue} cannot be read: {cause}");
                    let on = Awaited::Answer { subject, wake: now + POLL, deadline: saved.due };
                    return Ok(Conclusion::wait("approval", summary, on));
                }
            }
        }
        match saved.due {
            Some(due) if due <= now => {
                return Err(expired(format!("nobody decided by {due}"), context));
            }
            Some(due) => summary += &format!("\nDecide by {due}."),
            None => {}
        }
        let on = match wake {
            Some(wake) => Awaited::Answer { subject, wake, deadline: saved.due },
            None => Awaited::Decision { subject },
        };
        Ok(Conclusion::wait("approval", summary, on))
    }
}

fn conclude(decision: &Decision, due: Option<Timestamp>, context: &Context) -> Result<Conclusion> {
    match due {
        Some(due) if decision.at > due => Err(expired(
            format!("the decision by {} is refused: the deadline was {due}", decision.by),
            context,
        )),
        _ if decision.approved => Conclusion::done(decision),
        _ => Ok(Conclusion::Stop {
            stop: Conclusion::rejection(decision),
            output: json!(decision),
            redo: false,
        }),
    }
}

fn expired(why: String, context: &Context) -> StepError {
    StepError::stop(
        mendloop_engine::EXPIRED,
        why,
        format!("Ask again with `mendloop retry {}`.", context.run()),
    )
}
