//! `intake`: fixes what the repair is aimed at, and gathers the facts for the first gate.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::repo::RepoSettings;
use mendloop_adapters::target::{Target, incident_of};
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::{Commit, Incident, RunId, Timestamp};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, process};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::memory::{Question, Recall};
use crate::settings::{ApprovalSettings, Require};
use crate::{aim, incident, intake};

pub(super) struct Intake(pub(super) Arc<Project>);

/// Fixes what a repair is aimed at, and takes its incident. The output has `target`, `failure`,
/// `fingerprint`, `command_line`, `count`, `open_repair`, and `memory`, which is what `recall`
/// would find.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Settings {
    /// What `mendloop fix` aimed at. Without it, the repair is aimed at `repo.base`.
    target: Option<Target>,
    /// A failing command for `sh -c`, if there is no target.
    command: Option<String>,
    /// The failure's output or trace, for memory to go by.
    text: Option<String>,
}

#[derive(Serialize)]
struct Output {
    target: Target,
    command_line: Option<String>,
    /// What failed, in a line.
    failure: String,
    fingerprint: String,
    /// The incident's figures now, which may have grown since the run was queued.
    count: u64,
    first_seen: Option<Timestamp>,
    last_seen: Option<Timestamp>,
    muted: bool,
    recurrence: u32,
    /// Another unfinished repair of the same failure.
    open_repair: Option<RunId>,
    /// `approval.require`.
    require_approval: Require,
    /// What a `recall` step would find.
    memory: Recall,
}

#[async_trait]
impl Step for Intake {
    type Settings = Settings;
    const NAME: &'static str = "intake";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let target = match settings.target {
            Some(target) => target,
            None => Target {
                command: settings.command.as_deref().map(process::script),
                ..aim::at(&self.0, self.0.settings::<RepoSettings>().base.as_deref()).await?
            },
        };
        let own = || {
            target.pull.as_ref().map_or_else(
                || target.fingerprint(),
                |pull| crate::red::fingerprint(pull.number, &target.base),
            )
        };
        let fingerprint = incident_of(context).map_or_else(own, str::to_owned);
        let (mut incident, open_repair) =
            incident::take(context.store(), &fingerprint, context.run()).await?;
        let command_line =
            target.command_line().map(|line| self.0.redactor.redact(&line).into_owned());
        if let Some(line) = command_line.as_ref().filter(|_| incident.sampled.is_empty()) {
            let note = |incident: &mut Incident, commit: &mut Commit| {
                intake::note_command(commit, incident, line)
            };
            incident = incident::change(context.store(), &fingerprint, note).await?;
        }
        let question = Question {
            run: context.run(),
            fingerprint: Some(&incident.fingerprint),
            text: settings.text.as_deref().unwrap_or_default(),
            base: Some(&target.base),
        };
        let mut memory = question.recall(context.store()).await?;
        // Whoever asks for repeats knows that it is flaky, and wants it looked into all the same.
        memory.flaky.take_if(|_| target.repeat.is_some());
        Conclusion::done(&Output {
            memory,
            failure: match &command_line {
                Some(line) if incident.sampled.is_empty() => format!("{line} fails"),
                _ => incident.title.clone(),
            },
            muted: incident.mute_at(Timestamp::now()).is_some(),
            count: incident.count,
            first_seen: incident.first_seen,
            last_seen: incident.last_seen,
            recurrence: incident.recurrence,
            fingerprint: incident.fingerprint,
            require_approval: self.0.settings::<ApprovalSettings>().require,
            command_line,
            target,
            open_repair,
        })
    }
}
