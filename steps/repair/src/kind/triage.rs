//! `triage`: an agent studies the failure and writes a report, which code then checks.
//!
//! The agent works in a checkout that is thrown away, so nothing that it edits can be committed.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::agent::{AgentKind, AgentSettings, Call, Schema, how_to_set_up};
use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::Prepared;
use crate::builtin;
use crate::evidence::Bisection;
use crate::report::Report;

pub(super) struct Triage(pub(super) Arc<Project>);

/// Has the agent study a failure and write a report, which code checks. The output is the report,
/// with `mistakes`, `prepared`, `agent`, `remembered`, and for the builtin agent `breaks_check`
/// and `set_up`, which says how to configure a model.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The `target` of an `intake` step.
    target: Target,
    /// What the agent is told.
    prompt: String,
    /// The JSON Schema of a report, as a table or as text.
    schema: Value,
    /// What the agent needs of `agent.scopes` to study the failure.
    #[serde(default)]
    scopes: Vec<String>,
    /// An earlier repair to propose again, with no call to a model.
    remembered: Option<Remembered>,
    /// What the builtin agent goes by.
    bisection: Option<Bisection>,
}

#[derive(Deserialize, JsonSchema)]
struct Remembered {
    report: Report,
    /// Its patch, as a commit on the base in mendloop's clone.
    commit: String,
}

#[derive(Serialize)]
struct Output {
    #[serde(flatten)]
    report: Report,
    /// What is wrong with the report's form or with the files that it cites.
    mistakes: Vec<String>,
    /// A patch that already carries the report out, so that the action needs no agent.
    prepared: Option<Prepared>,
    agent: AgentKind,
    remembered: bool,
    breaks_check: bool,
    set_up: String,
}

#[async_trait]
impl Step for Triage {
    type Settings = Settings;
    const NAME: &'static str = "triage";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let env = StepEnv::of_step(&self.0, context);
        let agent = self.0.settings::<AgentSettings>().kind;
        let mirror = Mirror::aimed_at(&env, &settings.target).await?;
        let mut breaks_check = false;
        let (report, prepared, mistakes) = match (&settings.remembered, agent) {
            (Some(Remembered { report, commit }), _) => {
                env.say("Proposing a remembered repair, with no call to a model.");
                let (report, mistakes) = check(&mirror, &settings.target, report.clone()).await?;
                (report, Some(commit.clone()), mistakes)
            }
            (None, AgentKind::Builtin) => {
                let triage =
                    builtin::triage(&mirror, &settings.target, settings.bisection.as_ref());
                let found = env.tidy(triage).await?;
                breaks_check = found.breaks_check;
                (found.report, found.commit, Vec::new())
            }
            (None, _) => {
                let (report, mistakes) = env.tidy(consult(&mirror, &settings, context)).await?;
                (report, None, mistakes)
            }
        };
        let prepared = match prepared {
            Some(commit) => {
                Some(Prepared::of(&mirror, &settings.target.base, commit, context).await?)
            }
            None => None,
        };
        let remembered = settings.remembered.is_some();
        let set_up = how_to_set_up(&self.0);
        Conclusion::done(&Output {
            report,
            mistakes,
            prepared,
            agent,
            remembered,
            breaks_check,
            set_up,
        })
    }
}

/// A report with the ways in which it does not fit the base.
async fn check(
    mirror: &Mirror<'_>,
    target: &Target,
    report: Report,
) -> Result<(Report, Vec<String>)> {
    let base = target.base.clone();
    mirror
        .objects(move |objects| report.mistakes(objects, &base).map(|found| (report, found)))
        .await
}

/// Asks for a report. One with mistakes goes back once, with the reasons.
async fn consult<'a>(
    mirror: &'a Mirror<'a>,
    settings: &'a Settings,
    context: &Context,
) -> Result<(Report, Vec<String>)> {
    Call::require(mirror.env, &settings.scopes)?;
    let schema = Schema::new(&settings.schema)?;
    let checkout = Checkout::fresh(mirror, &settings.target, &settings.target.base).await?;
    checkout.must_set_up("the base").await?;
    let call = Call::new(mirror.env, context, &checkout, "triage").with_scopes(&settings.scopes);
    let ask = async |prompt: &str| {
        let answer = call.ask(prompt, &schema).await?;
        match answer.and_then(|answer| {
            serde_json::from_value::<Report>(answer).map_err(|cause| cause.to_string())
        }) {
            Err(misfit) => Ok((Report::default(), vec![misfit])),
            Ok(report) => check(mirror, &settings.target, report).await,
        }
    };
    mirror.env.say("Asking the agent for a report.");
    let (report, mistakes) = ask(&settings.prompt).await?;
    if mistakes.is_empty() {
        return Ok((report, mistakes));
    }
    mirror.env.say("The report is invalid. Asking once more.");
    ask(&Call::correction(&settings.prompt, &mistakes)).await
}
