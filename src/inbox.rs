//! What waits for a person, as the command line, the API and notifications all tell it.

use mendloop_engine::RunView;
use mendloop_state::{RunSummary, Timestamp};
use serde::Serialize;

use crate::app::App;
use crate::failure::Result;

/// One question.
#[derive(Serialize)]
pub(crate) struct Item {
    #[serde(flatten)]
    pub(crate) run: RunSummary,
    pub(crate) step: String,
    /// Which time round the step asks: `retry` and `redo` each add one.
    pub(crate) generation: u32,
    pub(crate) reason: String,
    /// The hash of what is asked. A decision that carries it counts for nothing else.
    pub(crate) subject: String,
    pub(crate) since: Timestamp,
    pub(crate) next: String,
}

/// The questions of these runs, in their order.
pub(crate) async fn questions(app: &App, runs: &[RunSummary]) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for run in runs.iter().filter(|run| run.needs_person) {
        items.extend(asked_by(&app.engine.load(&run.id).await?.view()));
    }
    Ok(items)
}

fn asked_by(run: &RunView) -> Vec<Item> {
    let asking = Vec::from_iter(run.waits.iter().filter(|wait| wait.subject.is_some()));
    let items = asking.iter().map(|wait| {
        let which = if asking.len() > 1 { format!(" --step {}", wait.step) } else { String::new() };
        let step = run.steps.iter().find(|step| step.name == wait.step);
        Item {
            run: RunSummary { waiting_for: Some(wait.what.clone()), ..run.summary.clone() },
            step: wait.step.clone(),
            generation: step.map_or(0, |step| step.generation),
            reason: wait.summary.clone(),
            subject: wait.subject.clone().unwrap_or_default(),
            since: wait.since,
            next: format!("mendloop approve {}{which}", run.summary.id),
        }
    });
    items.collect()
}
