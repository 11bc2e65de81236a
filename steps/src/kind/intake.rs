//! `intake`: fixes what the repair is aimed at, and gathers the facts for the first gate.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::RunId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::{Project, Require, Target, incident, process};

pub(super) struct Intake(pub(super) Arc<Project>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Settings {
    /// What `mendloop fix` aimed at. Without it, the repair is aimed at `repo.base`.
    target: Option<Target>,
    /// A failing command for `sh -c`, if there is no target.
    command: Option<String>,
}

#[derive(Serialize)]
struct Output {
    target: Target,
    command_line: Option<String>,
    fingerprint: String,
    recurrence: u32,
    /// Names this recurrence on the forge.
    marker: String,
    /// Another unfinished repair of the same failure.
    open_repair: Option<RunId>,
    /// `approval.require`.
    require_approval: Require,
}

#[async_trait]
impl Step for Intake {
    type Settings = Settings;
    const NAME: &'static str = "intake";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let configured = &self.0.settings;
        let target = match settings.target {
            Some(target) => target,
            None => Target {
                command: settings.command.as_deref().map(process::script),
                ..Target::at(&self.0, configured.repo.base.as_deref()).await?
            },
        };
        let fingerprint = target.fingerprint();
        let (incident, open_repair) =
            incident::take(context.store(), &fingerprint, context.run()).await?;
        Conclusion::done(&Output {
            command_line: target
                .command_line()
                .map(|line| self.0.redactor.redact(&line).into_owned()),
            marker: format!("mendloop/{}/{fingerprint}/{}", self.0.name(), incident.recurrence),
            recurrence: incident.recurrence,
            require_approval: configured.approval.require,
            target,
            fingerprint,
            open_repair,
        })
    }
}
