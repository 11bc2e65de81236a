//! `mendloop inbox`.

use mendloop_state::{RunStatus, RunSummary, Timestamp};
use serde::Serialize;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::{self, Ui};

/// List what needs a person
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop inbox")]
pub(crate) struct Args {}

#[derive(Serialize)]
struct Item {
    #[serde(flatten)]
    run: RunSummary,
    step: String,
    reason: String,
    since: Timestamp,
    next: String,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?;
        let (mut items, mut open, mut stalled) = (Vec::new(), 0, 0);
        for run in app.engine.unfinished().await? {
            open += usize::from(run.waiting_for.as_deref() == Some("merge"));
            stalled += usize::from(
                run.status != RunStatus::Waiting && app.store().holder(&run.id).await?.is_none(),
            );
            if !run.needs_person {
                continue;
            }
            let waits = app.engine.load(&run.id).await?.view().waits;
            let asking = Vec::from_iter(waits.into_iter().filter(|wait| wait.subject.is_some()));
            for wait in &asking {
                let which =
                    if asking.len() > 1 { format!(" --step {}", wait.step) } else { String::new() };
                items.push(Item {
                    run: RunSummary { waiting_for: Some(wait.what.clone()), ..run.clone() },
                    next: format!("mendloop approve {}{which}", run.id),
                    step: wait.step.clone(),
                    reason: wait.summary.clone(),
                    since: wait.since,
                });
            }
        }
        let row = |item: &Item| {
            let what = item.run.waiting_for.clone().unwrap_or_default();
            [
                item.run.id.to_string(),
                what,
                ui::age(item.since),
                item.reason.clone(),
                item.next.clone(),
            ]
        };
        ui.result(&items, || {
            let lines = [
                Some(match items.is_empty() {
                    true => "Nothing waits for a decision.".into(),
                    false => {
                        ui::table(["RUN", "NEEDS", "AGE", "REASON", "NEXT"], items.iter().map(row))
                    }
                }),
                (open > 0)
                    .then(|| format!("Pull requests open: {open}. `mendloop runs` lists them.")),
                (stalled > 0).then(|| {
                    format!("Runs that nothing drives: {stalled}. `mendloop resume` does.")
                }),
            ];
            lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
        })?;
        Ok(Exit::Done)
    }
}
