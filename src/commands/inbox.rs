//! `mendloop inbox`.

use mendloop_state::RunStatus;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::inbox::{self, Item};
use crate::ui::{self, Ui};

/// List what needs a person
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop inbox")]
pub(crate) struct Args {}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?;
        let unfinished = app.engine.unfinished().await?;
        let items = inbox::questions(&app, &unfinished).await?;
        let (mut open, mut stalled) = (0, 0);
        for run in &unfinished {
            open += usize::from(run.waiting_for.as_deref() == Some("merge"));
            stalled += usize::from(
                run.status != RunStatus::Waiting && app.store().holder(&run.id).await?.is_none(),
            );
        }
        let stopped = inbox::stopped_short(&app).await?;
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
                    false => ui::table(
                        ["RUN", "WAITS FOR", "AGE", "REASON", "NEXT"],
                        items.iter().map(row),
                    ),
                }),
                (open > 0)
                    .then(|| format!("Pull requests open: {open}. `mendloop runs` lists them.")),
                stopped,
                (stalled > 0).then(|| {
                    format!("Runs that nothing drives: {stalled}. `mendloop resume` does.")
                }),
            ];
            lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
        })?;
        Ok(Exit::Done)
    }
}
