//! Where a retry with a note must begin, for an agent to hear the note.
//!
//! A step that only judges work would otherwise be run again by itself, and judge the same work.

use std::collections::HashSet;

use mendloop_engine::{Node, RunView, StepStatus};

const CALLS_AN_AGENT: &[&str] = &["triage", "action", "agent"];

/// The nearest step whose work the run turned down, if that is how it ended.
pub(super) fn step_to_guide<'a>(run: &RunView, graph: &'a [Node]) -> Option<&'a str> {
    let outcome = run.summary.outcome.as_deref()?;
    let kinds = match outcome {
        "rejected" | "unproven" => CALLS_AN_AGENT,
        // Only that step lets another patch past a closed pull request.
        "closed" => &["issue"],
        _ => return None,
    };
    let stopped = run.steps.iter().find(|step| {
        step.items.iter().chain([*step]).any(|it| it.outcome.as_deref() == Some(outcome))
    })?;
    let has_run = |name: &str| {
        run.steps.iter().any(|step| step.name == name && step.status == StepStatus::Succeeded)
    };
    // The graph is in stages, so going backwards meets a step before any that it needs.
    let mut upstream = HashSet::from([stopped.name.as_str()]);
    for node in graph.iter().rev() {
        if !upstream.contains(node.name.as_str()) {
            continue;
        }
        if kinds.contains(&node.kind) && has_run(&node.name) {
            return Some(&node.name);
        }
        upstream.extend(node.needs.iter().map(String::as_str));
    }
    None
}
