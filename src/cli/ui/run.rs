//! A run in words: where it stands, why, and what to do next.

use mendloop_engine::{RunView, StepStatus, StepView, WaitView};
use mendloop_state::{RunStatus, RunSummary};

use super::{span, table};

/// A status with what it waits for or how it ended, such as `waiting (approval)`.
pub(crate) fn status(run: &RunSummary) -> String {
    match (&run.outcome, &run.waiting_for) {
        (_, Some(what)) if what == RunSummary::CLEAN_UP => "cancelling".into(),
        (Some(outcome), _) => format!("ended as {outcome}"),
        (None, Some(what)) if run.status == RunStatus::Waiting => format!("waiting ({what})"),
        _ => run.status.to_string(),
    }
}

pub(crate) fn standing(run: &RunView) -> String {
    let summary = &run.summary;
    let id = &run.summary.id;
    let title = summary.title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
    let mut lines = vec![format!("Run {id} ({}{title}): {}.", summary.workflow, status(summary))];
    lines.extend(run.unmet.iter().map(|rule| format!("Unmet: {}", rule.trim_end())));
    lines.extend(run.next.iter().map(|next| format!("Next: {next}")));
    if let Some(error) = &run.error {
        lines.push(format!(
            "{error}\nNext: read `mendloop logs {id}`, then run `mendloop retry {id}`."
        ));
    }
    lines.extend(run.waits.iter().map(|wait| waiting(run, wait)));
    if matches!(summary.status, RunStatus::Paused | RunStatus::Pending) {
        lines.push(format!("Next: `mendloop resume {id}`."));
    }
    lines.join("\n") + "\n"
}

fn waiting(run: &RunView, wait: &WaitView) -> String {
    let id = &run.summary.id;
    let summary = wait.summary.trim_end();
    match (&wait.subject, wait.until) {
        (Some(_), _) => {
            let which = crate::app::inbox::addressed(run, wait);
            format!("\n{summary}\n\nNext: `mendloop approve {which}` or `mendloop reject {which}`.")
        }
        (None, Some(until)) => {
            format!("{}: {summary}. After {until}, run `mendloop resume {id}`.", wait.step)
        }
        (None, None) => format!("\n{summary}"),
    }
}

pub(crate) fn steps(run: &RunView) -> String {
    let row = |step: &StepView| {
        let took = step.started.zip(step.ended).map(|(started, ended)| span(ended.since(started)));
        let ended = step.items.iter().filter(|item| item.ended.is_some()).count();
        let items =
            (!step.items.is_empty()).then(|| format!("{ended} of {} items", step.items.len()));
        let child = step.child.as_ref().map(|child| format!("run {child}"));
        let note = step.error.as_ref().or(step.outcome.as_ref()).cloned().or(items).or(child);
        [
            step.name.clone(),
            step.status.to_string(),
            step.attempts.to_string(),
            took.unwrap_or_default(),
            note.unwrap_or_default(),
        ]
    };
    // Of a `for_each`, the first few items that someone may have to look at.
    let is_notable = |item: &&StepView| {
        matches!(item.status, StepStatus::Running | StepStatus::Waiting | StepStatus::Failed)
    };
    let shown = run.steps.iter().flat_map(|step| {
        std::iter::once(step).chain(step.items.iter().filter(is_notable).take(20))
    });
    table(["STEP", "STATUS", "ATTEMPTS", "TOOK", ""], shown.map(row))
}
