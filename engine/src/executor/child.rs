//! A step that is a run of another workflow.
//!
//! The child's id is in the parent's journal before the child exists, so an attempt has one child
//! through any crash. A child's end wakes its parent, and a step that is given up cancels its child.

use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Awaited, RunStatus, Stop, Timestamp, Watched};
use serde_json::{Map, Value, json};

use crate::run::Report;
use crate::{Conclusion, Context, Drive, Period, Run, StepError};

const MAX_DEPTH: u64 = 8;
/// The child's end is what wakes the parent, so this is only a safety net.
const POLL: Duration = Duration::from_secs(6 * 3600);

impl Context {
    /// Starts this attempt's run of the workflow `name`, or goes on with it, and comes to what it
    /// came to. The output is `{run, status, outcome, steps}`, with each step's output by name.
    /// With `text`, that is the workflow, and the library is not asked.
    pub async fn child(
        &self,
        name: &str,
        text: Option<String>,
        inputs: Map<String, Value>,
    ) -> Result<Conclusion, StepError> {
        let depth = self.trigger["parent"]["depth"].as_u64().unwrap_or(0) + 1;
        if depth > MAX_DEPTH {
            return Err(StepError::fatal(format!(
                "child runs nest deeper than the limit of {MAX_DEPTH}"
            )));
        }
        let id = self.launch.child.clone().unwrap_or_else(|| self.store().fresh_id());
        if self.launch.child.is_none() {
            self.record(Report::Spawned(self.launch.started, id.clone())).await?;
        }
        if self.store().journal(&id, 0).await?.is_empty() {
            let workflow = match text {
                Some(text) => {
                    Arc::new(self.engine.compile(name, text).map_err(crate::EngineError::from)?)
                }
                None => self.engine.library().find(name)?,
            };
            let mut trigger = Value::clone(&self.trigger);
            trigger["parent"] = json!({"run": self.run, "step": self.name, "depth": depth});
            self.engine.start_child(&id, &workflow, inputs, trigger).await?;
            self.say(format!("Run {id} of {name} is the child of {}.", self.name));
            // A pause that came just now has not found it.
            if self.engine.load(&self.run).await?.is_paused() {
                self.engine.relay(&id, &crate::Request::Pause).await?;
            }
        }
        let how =
            Drive { patience: self.patience, shutdown: self.cancel.clone(), ..Drive::default() };
        conclude(
            &self.engine.drive_alone(&id, &how).await?.0.run,
            self.launch.timeout,
            self.store().now(),
        )
    }
}

fn conclude(child: &Run, timeout: Option<Period>, now: Timestamp) -> Result<Conclusion, StepError> {
    let view = child.view();
    let summary = &view.summary;
    let id = child.id();
    let steps: Map<String, Value> =
        view.steps.into_iter().map(|step| (step.name, step.output)).collect();
    let output =
        json!({"run": id, "status": summary.status, "outcome": summary.outcome, "steps": steps});
    let is_unanswered = summary.outcome.as_deref() == Some(crate::EXPIRED)
        && child.workflow.good_outcomes.is_none();
    match (summary.status, &summary.outcome) {
        (RunStatus::Succeeded, _) if view.good && !is_unanswered => Ok(Conclusion::Done(output)),
        (RunStatus::Failed, _) => {
            Err(StepError::new(format!("run {id} failed: {}", view.error.unwrap_or_default()))
                .with_output(output))
        }
        (status, Some(outcome)) if status.is_finished() => {
            let stop = Stop { outcome: outcome.clone(), unmet: view.unmet, next: view.next };
            Ok(Conclusion::Stop { stop, output, redo: true })
        }
        (RunStatus::Cancelled, None) => {
            Err(StepError::fatal(format!("run {id} was cancelled")).with_output(output))
        }
        _ => {
            let due = timeout.map(|timeout| child.created + timeout.0);
            if let Some(timeout) = timeout.filter(|_| due <= Some(now)) {
                return Err(
                    StepError::new(format!("timed out after {timeout}")).with_output(output)
                );
            }
            let wake = due.unwrap_or(now + POLL).min(now + POLL);
            let summary = format!("Its child has not ended: see `mendloop show {id}`.");
            let watched = if child.is_queued() || child.lends_slot() {
                Watched::QueuedChild
            } else {
                Watched::Child
            };
            Ok(Conclusion::wait("child", summary, Awaited::Watch(watched, wake)))
        }
    }
}
