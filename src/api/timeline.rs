//! A run's journal as people read it: with steps by name, and without their checkpoints and outputs.

use axum::http::Uri;
use mendloop_state::{Event, StepEvent, Timestamp};
use serde_json::{Value, json};

use super::Api;
use super::paging::{Paging, page};
use super::refusal::Answer;
use super::request::{Asked, TheRun};

/// The cursor is a position in the journal, and a page holds whole entries.
pub(super) async fn list(
    server: Api,
    uri: Uri,
    TheRun(id): TheRun,
    Asked(paging): Asked<Paging>,
) -> Answer {
    let (limit, run) = (paging.limit()?, server.app.engine.load(&id).await?);
    let names = run.names();
    let (mut position, mut moments) = (paging.position()? as u64, Vec::new());
    loop {
        let entries = server.app.store().journal(&id, position).await?;
        if entries.is_empty() {
            return Ok(page(&uri, &moments, None));
        }
        for entry in entries {
            if moments.len() >= limit {
                return Ok(page(&uri, &moments, Some(position.to_string())));
            }
            moments.extend(entry.events.iter().filter_map(|event| moment(&names, entry.at, event)));
            position += 1;
        }
    }
}

fn moment(names: &[String], at: Timestamp, event: &Event) -> Option<Value> {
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
        Event::Paused => (None, ("paused", None)),
        Event::Resumed => (None, ("resumed", None)),
        Event::CancelRequested => (None, ("cancelling", None)),
        Event::Ended(status) => (None, ("ended", Some(status.to_string()))),
        _ => return None,
    };
    Some(json!({"at": at, "step": step, "event": event, "detail": detail}))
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
