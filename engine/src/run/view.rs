//! A run as people and programs see it. These types are the JSON contract, and are never stored.

use mendloop_state::{Awaited, RunId, RunStatus, RunSummary, Stop, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::request::subject;
use super::{Phase, Run};

/// A whole run.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RunView {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// It succeeded, with no outcome or with one that its workflow counts as good.
    pub good: bool,
    /// It was cancelled or has timed out, and has not ended yet. A cancel now ends its `always` steps too.
    pub cancelling: bool,
    pub error: Option<String>,
    /// Every rule that was unmet, if a step stopped the run.
    pub unmet: Vec<String>,
    /// What to do about that.
    pub next: Option<String>,
    pub waits: Vec<WaitView>,
    #[schemars(extend("type" = "object"))]
    pub inputs: Value,
    /// The time of the tick that started it, if one did.
    pub tick: Option<Timestamp>,
    pub parent: Option<RunId>,
    pub steps: Vec<StepView>,
}

/// One thing that a run waits for.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Wait")]
#[non_exhaustive]
pub struct WaitView {
    pub step: String,
    pub what: String,
    pub summary: String,
    pub since: Timestamp,
    /// When a sleep or a backoff ends.
    pub until: Option<Timestamp>,
    /// For a wait on a person, the hash of what they are asked to decide.
    pub subject: Option<String>,
}

/// One step of a run.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Step")]
#[non_exhaustive]
pub struct StepView {
    pub name: String,
    pub status: StepStatus,
    /// Over all generations. An interruption or a wait does not add one.
    pub attempts: u32,
    pub generation: u32,
    pub output: Value,
    pub error: Option<String>,
    /// It failed, and has `continue_on_error`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tolerated: bool,
    /// Set if this step stopped the run.
    pub outcome: Option<String>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// The run that a `workflow` step started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child: Option<RunId>,
    /// The items of a `for_each` step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<StepView>,
}

/// Where a step stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StepStatus {
    Pending,
    Running,
    Waiting,
    Succeeded,
    Failed,
    Cancelled,
    Skipped,
}

impl std::fmt::Display for StepStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Run {
    fn is_cancelling(&self) -> bool {
        self.cancels > 0 && self.ended.is_none()
    }

    /// The run's index row.
    pub fn summary(&self) -> RunSummary {
        let waiting_for = match self.is_cancelling() && !self.needs_person() {
            true => Some(RunSummary::CLEAN_UP.to_owned()),
            false => self.foremost_wait().map(|wait| wait.what.clone()),
        };
        RunSummary {
            id: self.id.clone(),
            workflow: self.workflow.name().to_owned(),
            title: self.title.clone(),
            status: self.status(),
            waiting_for,
            outcome: self.stop().map(|stop| stop.outcome.clone()),
            needs_person: self.needs_person(),
            created: self.created,
            ended: self.ended.map(|(_, at)| at),
        }
    }

    /// Everything about the run.
    pub fn view(&self) -> RunView {
        let stops = || self.index.stopped.iter().filter_map(|step| self.stop_at(*step));
        let is_good = |stop: &Stop| {
            self.workflow.good_outcomes.as_ref().is_none_or(|good| good.contains(&stop.outcome))
        };
        // A run that is queued waits as a whole, which shows at the step that is next.
        let next = self.index.ready.first().copied().unwrap_or(0);
        let waits = self.queued.as_deref().map(|wait| (next, wait)).into_iter().chain(self.waits());
        let waits = waits.map(|(step, wait)| WaitView {
            step: self.name(step),
            what: wait.what.clone(),
            summary: wait.summary.clone(),
            since: self.steps[step].instance.since.max(self.created),
            until: if let Awaited::Time(at) = wait.on { Some(at) } else { None },
            subject: subject(&wait.on),
        });
        RunView {
            summary: self.summary(),
            good: self.status() == RunStatus::Succeeded && stops().all(is_good),
            cancelling: self.is_cancelling(),
            error: self.error(),
            unmet: stops().flat_map(|stop| stop.unmet.clone()).collect(),
            next: stops().find_map(|stop| stop.next.clone()),
            waits: waits.collect(),
            inputs: self.inputs.clone(),
            tick: serde::Deserialize::deserialize(&self.trigger["tick"]).ok(),
            parent: self.parent(),
            steps: (0..self.workflow.steps.len()).map(|step| self.step_view(step)).collect(),
        }
    }

    fn step_view(&self, step: usize) -> StepView {
        let state = &self.steps[step];
        let instance = &self.steps[step].instance;
        StepView {
            name: self.name(step),
            status: match instance.phase {
                Phase::Pending => StepStatus::Pending,
                Phase::Running => StepStatus::Running,
                Phase::Fanned
                    if self.items(step).any(|item| *self.phase(item) == Phase::Running) =>
                {
                    StepStatus::Running
                }
                Phase::Fanned => StepStatus::Waiting,
                Phase::Waiting(_) => StepStatus::Waiting,
                Phase::Succeeded | Phase::Stopped(_) => StepStatus::Succeeded,
                Phase::Failed => StepStatus::Failed,
                Phase::Skipped { .. } => StepStatus::Skipped,
                Phase::Cancelled => StepStatus::Cancelled,
            },
            attempts: state.attempts,
            generation: state.generation,
            output: instance.output.clone(),
            error: instance.error.clone(),
            tolerated: self.is_tolerated(step),
            outcome: self.stop_at(step).map(|stop| stop.outcome.clone()),
            started: instance.started,
            ended: instance.phase.is_finished().then_some(instance.since),
            child: instance.child.clone(),
            items: self.items(step).map(|item| self.step_view(item)).collect(),
        }
    }
}
