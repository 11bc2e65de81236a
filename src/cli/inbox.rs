//! `mendloop inbox`.

use super::{Exit, Result, Ui, ui};
use crate::app::inbox::{self, Question};

/// List what needs a person
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop inbox")]
pub(super) struct Args {}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.app().await?;
        let unfinished = app.engine.unfinished().await?;
        let items = inbox::questions(&app, &inbox::asking(&app, usize::MAX).await?).await?;
        let pulls = app.awaiting_merge(&unfinished).await?;
        let open = pulls.len();
        let opened = pulls.iter().filter_map(|it| it.pull_request.as_ref());
        let drafts = match opened.filter(|pull| pull.draft).count() {
            0 => String::new(),
            count => format!(" Drafts, whose evidence is weaker: {count}."),
        };
        let stalled = inbox::stalled(&app, &unfinished).await?;
        let stopped = inbox::stopped_short(&app).await?;
        let row = |item: &Question| {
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
                Some(if items.is_empty() {
                    "Nothing waits for a decision.".into()
                } else {
                    ui::table(["RUN", "WAITS FOR", "AGE", "REASON", "NEXT"], items.iter().map(row))
                }),
                (open > 0).then(|| {
                    format!("Pull requests open: {open}.{drafts} `mendloop runs` lists them.")
                }),
                stopped,
                (stalled > 0).then(|| {
                    format!("Runs that nothing drives: {stalled}. `mendloop resume` does.")
                }),
            ];
            lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
        })
    }
}
