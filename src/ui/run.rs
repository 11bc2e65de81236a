//! A run in words: where it stands, why, and what to do next.

use mendloop_engine::{RunView, StepView, WaitView};
use mendloop_state::{RunStatus, RunSummary};

use super::{span, table};

/// A status with what it waits for or how it ended, such as `waiting (approval)`.
pub(crate) fn status(run: &RunSummary) -> String {
    match (&run.outcome, &run.waiting_for) {
        (Some(outcome), _) => format!("ended as {outcome}"),
        (None, Some(what)) if run.status == RunStatus::Waiting => format!("waiting ({what})"),
        _ => run.status.to_string(),
    }
}

pub(crate) fn standing(run: &RunView) -> String {
    let (summary, id) = (&run.summary, &run.summary.id);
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
    let (id, summary) = (&run.summary.id, wait.summary.trim_end());
    match (&wait.subject, wait.until) {
        (Some(_), _) => {
            format!(
                "\n{summary}\n\nNext: `mendloop approve {id}` or `mendloop reject {id}`, for {}.",
                wait.step
            )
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
        let note = step.error.as_ref().or(step.outcome.as_ref()).cloned();
        [
            step.name.clone(),
            step.status.to_string(),
            step.attempts.to_string(),
            took.unwrap_or_default(),
            note.unwrap_or_default(),
        ]
    };
    table(["STEP", "STATUS", "ATTEMPTS", "TOOK", ""], run.steps.iter().map(row))
}
