//! `mendloop reset`.

use mendloop_adapters::forge::{Leftover, Sweep};

use super::{Exit, Result, Ui, ui};
use crate::app::reset::Plan;

/// Close mendloop's open issues and pull requests, delete its branches and cancel their runs
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop reset")]
pub(super) struct Args {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.app().await?;
        let mut plan = Plan::new(&app).await?;
        let list = list(&plan);
        let is_empty = plan.sweep.tickets().count() + plan.sweep.branches.len() == 0;
        if is_empty {
            return ui.result(&plan, || format!("{list}There is nothing to reset."));
        }
        if !self.yes {
            if !ui.can_ask() {
                ui.result(&plan, || {
                    format!("{list}\nNothing was changed. To do this, run `mendloop reset --yes`.")
                })?;
                return Ok(Exit::Waiting);
            }
            if !matches!(&*ui.ask(&format!("{list}\nDo this? [y/N] ")).await?, "y" | "yes") {
                return ui.result(&plan, || "Nothing was changed.".into());
            }
        }
        plan.carry_out(&app).await?;
        ui.result(&plan, || format!("{}Done.", if self.yes { &list } else { "" }))
    }
}

fn list(plan: &Plan) -> String {
    let Sweep { issues, pull_requests, branches, kept, .. } = &plan.sweep;
    let close = |what, ticket: &Leftover| {
        format!("Close {what} #{}: {}\n", ticket.number, ui::brief(&ticket.title))
    };
    (plan.runs.iter().map(|run| format!("Cancel run {run}, and delete its worktree\n")))
        .chain(pull_requests.iter().map(|pull| close("pull request", pull)))
        .chain(branches.keys().map(|branch| format!("Delete branch {branch}\n")))
        .chain(issues.iter().map(|issue| close("issue", issue)))
        .chain(
            kept.iter()
                .map(|branch| format!("Keep branch {branch}, which has someone's commits\n")),
        )
        .collect()
}
