//! `mendloop doctor`.

use mendloop_steps::health::{Checkup, Health};

use super::{Exit, Result, Ui};
use crate::app::doctor::diagnose;

/// Check git, the base, the forge, the agent, the sandbox and the check command
#[derive(clap::Args)]
#[command(
    after_help = "It exits with 1 if a check fails; a warning does not count.\nExample: mendloop doctor"
)]
pub(super) struct Args {
    /// Do not run `repo.check`
    #[arg(long)]
    quick: bool,
}

fn line(check: &Checkup) -> String {
    let status = match check.status {
        Health::Ok => "ok",
        Health::Warning => "warning",
        Health::Failed => "FAILED",
    };
    let remedy =
        check.remedy.as_ref().map(|remedy| format!("\nRemedy: {remedy}")).unwrap_or_default();
    let text = format!("{}{remedy}", check.detail.trim_end());
    format!("{status:8} {:9} {}\n", check.name, text.replace('\n', &format!("\n{:19}", "")))
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        let diagnosis = diagnose(&app, self.quick).await;
        ui.result(&diagnosis, || diagnosis.checks.iter().map(line).collect())?;
        Ok(if diagnosis.ok { Exit::Done } else { Exit::Failed })
    }
}
