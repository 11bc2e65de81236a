//! A run's journal as people read it: with steps by name, and without their checkpoints and outputs.

use mendloop_engine::Run;
use mendloop_state::{Event, StepEvent, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::App;
use crate::failure::Result;

/// One thing that happened to a run.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Moment {
    at: Timestamp,
    step: Option<String>,
    event: &'static str,
    detail: Option<String>,
}

impl App {
    /// About `limit` moments from a position in the journal, and the next position if there is more.
    /// A page holds whole entries.
    pub(crate) async fn timeline(
        &self,
        run: &Run,
        mut position: u64,
        limit: usize,
    ) -> Result<(Vec<Moment>, Option<String>)> {
        let names = run.names();
        let mut moments = Vec::new();
        loop {
            let entries = self.store().journal(run.id(), position).await?;
            if entries.is_empty() {
                return Ok((moments, None));
            }
            for entry in entries {
                if moments.len() >= limit {
                    return Ok((moments, Some(position.to_string())));
                }
                let former = run.former_names().iter().find(|(until, _)| entry.at < *until);
                let names = former.map_or(&names, |(_, names)| names);
                moments
                    .extend(entry.events.iter().filter_map(|event| moment(names, entry.at, event)));
                position += 1;
            }
        }
    }
}

fn moment(names: &[String], at: Timestamp, event: &Event) -> Option<Moment> {
    let name = |step: &u32| names.get(*step as usize);
    let (step, (event, detail)) = match event {
        Event::Step(step, event) => (name(step), of_step(event)?),
        Event::Created(_) => (None, ("created", None)),
        Event::Redone { from, by, feedback } => {
            let reason = feedback.0["reason"].as_str().unwrap_or_default();
            (name(by), ("redone", Some(format!("Back to {}: {reason}", name(from)?))))
        }
        Event::Retried { from, note } => (from.first().and_then(name), ("retried", note.clone())),
        Event::Received { name, .. } => (None, ("received", Some(name.clone()))),
        Event::Queued(wait) => (None, ("queued", Some(wait.as_ref()?.summary.clone()))),
        Event::TimedOut => (None, ("cancelling", Some("It has passed its timeout.".into()))),
        Event::Redefined(_) => {
            (None, ("redefined", Some("It takes up its file as it is now.".into())))
        }
        Event::Paused => (None, ("paused", None)),
        Event::Resumed => (None, ("resumed", None)),
        Event::CancelRequested => (None, ("cancelling", None)),
        Event::Ended(status) => (None, ("ended", Some(status.to_string()))),
        _ => return None,
    };
    Some(Moment { at, step: step.cloned(), event, detail })
}

fn of_step(event: &StepEvent) -> Option<(&'static str, Option<String>)> {
    Some(match event {
        StepEvent::Started => ("started", None),
        StepEvent::Interrupted => ("interrupted", None),
        StepEvent::Waiting { wait, .. } => ("waiting", Some(wait.what.clone())),
        StepEvent::Decided(decision) => {
            let note = decision.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
            let verdict = if decision.approved { "approved" } else { "rejected" };
            (verdict, Some(format!("by {}{note}", decision.by)))
        }
        StepEvent::Retrying { error, .. } => ("retrying", Some(error.clone())),
        StepEvent::Expanded(items) => {
            ("expanded", Some(format!("items: {}", items.0.as_array()?.len())))
        }
        StepEvent::Succeeded { .. } | StepEvent::Gathered => ("succeeded", None),
        StepEvent::Failed { error, .. } => ("failed", Some(error.clone())),
        StepEvent::Stopped { stop, .. } => ("stopped", Some(stop.outcome.clone())),
        StepEvent::Skipped { .. } => ("skipped", None),
        StepEvent::Cancelled => ("cancelled", None),
        _ => return None,
    })
}
