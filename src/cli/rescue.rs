//! `mendloop store`.

use serde_json::json;

use super::{Exit, Result, Ui};
use crate::app::rescue::{self, Way};
use crate::config::Config;

/// Check the store, or go on from one that is refused
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop store check")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Read every record and artifact, and list what is damaged
    Check,
    /// Copy what can be read into a new store, and set the old one aside
    Salvage,
    /// Go on with the store as it is, though it has less than it once had
    Accept,
    /// Set the store aside, and start afresh
    Reset,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let way = match self.action {
            Action::Check => return check(ui).await,
            Action::Salvage => Way::Salvage,
            Action::Accept => Way::Accept,
            Action::Reset => Way::Reset,
        };
        let config = Config::here()?;
        let rescued = rescue::rescue(&config, way).await?;
        let paused = rescue::pause_all(&ui.open(config).await?).await?;
        let mut result = json!(rescued);
        result["paused"] = json!(paused);
        ui.result(&result, || {
            let mut lines = vec![match way {
                Way::Salvage => format!("Records salvaged: {}. Unreadable: {}.", rescued.records, rescued.unreadable),
                Way::Accept => "The store is accepted as it is.".into(),
                Way::Reset => "The store is empty.".into(),
            }];
            lines.extend(rescued.set_aside.iter().map(|old| format!("The old one is in {}.", old.display())));
            lines.extend(paused.iter().map(|run| format!("Run {run} is paused, since it may have gone further. `mendloop resume {run}` goes on.")));
            lines.push("Runs that were lost are forgotten, so their keys and ticks can start them again.".into());
            lines.join("\n")
        })
    }
}

async fn check(ui: &Ui) -> Result<Exit> {
    let checked = rescue::check(&ui.app().await?).await?;
    ui.result(&checked, || match checked.ok {
        true => format!("The store is whole. Runs: {}.", checked.runs),
        false => format!(
            "{}\nNext: `mendloop store salvage`, or import a backup.",
            checked.damage.join("\n")
        ),
    })?;
    Ok(if checked.ok { Exit::Done } else { Exit::Failed })
}
