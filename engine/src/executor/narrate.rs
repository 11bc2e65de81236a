//! Says in a sentence what a committed event means, for whoever watches a run.

use mendloop_state::{Event, StepEvent, Timestamp};

use crate::Run;

pub(super) fn narrate(run: &Run, event: &Event, now: Timestamp) -> Option<String> {
    let name = |step: &u32| run.name(*step as usize);
    let first_line = |text: &str| {
        text.lines().next().unwrap_or_default().trim_end_matches(['.', ':']).to_owned()
    };
    Some(match event {
        Event::Step(step, event) => match event {
            // A kind that learns something says so itself.
            StepEvent::Succeeded { .. } if run.plan(*step as usize).kind.name == "run" => {
                format!("{} passed.", name(step))
            }
            StepEvent::Expanded(items) => {
                format!("{} has {} items.", name(step), items.0.as_array().map_or(0, Vec::len))
            }
            StepEvent::Interrupted => format!("{} was interrupted.", name(step)),
            StepEvent::Waiting { wait, .. } => {
                if wait.what == name(step) {
                    format!("Waiting ({}).", wait.what)
                } else {
                    format!("{} waits ({}).", name(step), wait.what)
                }
            }
            StepEvent::Retrying { error, at } => {
                let pause = humantime::format_duration(at.since(now));
                format!("{} failed: {}. Trying again in {pause}.", name(step), first_line(error))
            }
            StepEvent::Failed { error, .. } => {
                format!("{} failed: {}.", name(step), first_line(error))
            }
            StepEvent::Stopped { stop, .. } => {
                format!("{} ended the run as {}.", name(step), stop.outcome)
            }
            StepEvent::Skipped { blocked: false } => format!("{} is skipped.", name(step)),
            StepEvent::Cancelled => format!("{} was cancelled.", name(step)),
            _ => return None,
        },
        Event::TimedOut => "The run has passed its timeout.".into(),
        Event::Queued(Some(wait)) => format!("The run waits: {}.", wait.summary),
        Event::Redone { from, by, feedback } => {
            let reason = first_line(feedback.0["reason"].as_str().unwrap_or_default());
            format!("{} did not pass: {reason}. Going back to {}.", name(by), name(from))
        }
        _ => return None,
    })
}
