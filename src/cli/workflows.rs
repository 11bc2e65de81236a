//! `mendloop workflows`.

use std::time::Duration;

use super::{Exit, Result, Ui, ui};
use crate::app::schedules::ShownWorkflow;

/// List workflows with their last result, next tick and usual duration; pause or resume one
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop workflows pause backup")]
pub(super) struct Args {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Let no tick, delivery or other run start it; those that are going go on
    Pause { name: String },
    /// Let them again; the ticks in between are not made up for
    Resume { name: String },
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.app().await?;
        if let Some(change) = self.change {
            let (Change::Pause { name } | Change::Resume { name }) = &change;
            let shown = app.pause_workflow(name, matches!(change, Change::Pause { .. }), 1).await?;
            return ui.result(&shown, || match (shown.paused, shown.ticks.first()) {
                (true, _) => {
                    format!("`{name}` is paused. `mendloop workflows resume {name}` ends that.")
                }
                (false, Some(tick)) => format!("`{name}` goes on at {}.", tick.to_second()),
                (false, None) => format!("`{name}` goes on."),
            });
        }
        let mut all = app.list_workflows(1).await?;
        all.sort_by_key(|workflow| workflow.file.is_none());
        app.catalog.problems().iter().for_each(|problem| ui.say(problem.to_string()));
        ui.result(&all, || {
            ui::table(
                ["WORKFLOW", "STARTS", "LAST RESULT", "NEXT TICK", "USUALLY"],
                all.iter().map(row),
            )
        })
    }
}

fn row(workflow: &ShownWorkflow) -> [String; 5] {
    let last = workflow.last.as_ref().map(|last| {
        format!(
            "{}, {} ago",
            last.outcome.clone().unwrap_or_else(|| last.status.to_string()),
            ui::age(last.ended)
        )
    });
    let going = workflow.unfinished.as_ref();
    let going = going.map(|run| format!("one {} for {}", run.status, ui::age(run.created)));
    let next = workflow.ticks.first().map(|tick| tick.to_second());
    [
        workflow.name.clone(),
        workflow.on.words(),
        Vec::from_iter(last.into_iter().chain(going)).join("; "),
        if workflow.paused { "paused".into() } else { next.unwrap_or_default() },
        workflow
            .usual_seconds
            .map(|it| ui::span(Duration::from_millis((it * 1000.0) as u64)))
            .unwrap_or_default(),
    ]
}
