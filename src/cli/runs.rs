//! `mendloop runs`.

use mendloop_state::RunSummary;

use super::{Exit, Result, Ui, ui};
use crate::app::history::Filter;

const SHOWN: usize = 50;

/// List runs, newest first
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop runs --limit 5")]
pub(super) struct Args {
    /// How many [default: 50, or all with --json]
    #[arg(long, short = 'n')]
    limit: Option<usize>,
    #[command(flatten)]
    filter: Filter,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let limit = self.limit.unwrap_or(if ui.json { usize::MAX } else { SHOWN });
        let runs = self.filter.latest(&ui.app().await?, limit).await?;
        let row = |run: &RunSummary| {
            let title = run.title.clone().unwrap_or_default();
            [
                run.id.to_string(),
                run.workflow.clone(),
                ui::run::status(run),
                ui::age(run.created),
                title,
            ]
        };
        ui.result(&runs, || match runs.len() {
            0 => "There are no such runs. Start one with `mendloop fix -- COMMAND` or `mendloop run FILE`."
                .into(),
            shown => {
                let more =
                    if shown == limit { "\nThere may be older ones: raise --limit." } else { "" };
                ui::table(["RUN", "WORKFLOW", "STATUS", "AGE", ""], runs.iter().map(row)) + more
            }
        })
    }
}
