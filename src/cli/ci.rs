//! `mendloop ci`.

use std::io::Write;

use super::{Exit, Failure, Result, Ui};
use crate::app::ci::{self, Job};
use crate::app::repair::Repair;
use crate::config;

/// In a job of GitHub's or Gitea's Actions that has failed: diagnose, write the job's summary, and open the fix
#[derive(clap::Args)]
#[command(
    after_help = "It exits with 1 only if mendloop itself could not do its work.\nExample: mendloop ci --agent claude -- make test"
)]
pub(super) struct Args {
    /// The agent, unless the base's mendloop.toml names one
    #[arg(long, value_parser = ["builtin", "claude", "codex"])]
    agent: Option<String>,
    /// What must also pass on the fix [default: repo.check]
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// The command that failed; a single argument with spaces goes to `sh -c`
    #[arg(required = true, last = true, value_name = "CMD")]
    command: Vec<String>,
}

fn summarize(text: &str) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else { return Ok(()) };
    let file = std::fs::File::options().create(true).append(true).open(&path);
    file.and_then(|mut file| writeln!(file, "{text}")).map_err(Failure::at(path.as_ref()))
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let job = Job::here()?;
        if let Some(objection) = job.objection() {
            summarize(&format!("## mendloop\n\n{objection}"))?;
            return ui.result(&serde_json::json!({"id": null, "outcome": "nothing-to-do"}), || {
                objection.into()
            });
        }
        let app = ui.open(job.config(self.agent.as_deref()).await?).await?.catch_signals()?;
        let mut repair = Repair::approved(&Vec::from_iter(self.command.iter().map(String::as_str)));
        repair.check = self.check;
        let run = job.repair(&app, &repair, &config::current_folder()?).await?;
        summarize(&ci::summary(&app, &run).await)?;
        // The runner obeys a line that starts with `::`, and the run's words come from logs.
        ui.result(&run, || {
            format!("Run {} is {}.", run.summary.id, super::ui::run::status(&run.summary))
        })?;
        Ok(if run.error.is_some() { Exit::Failed } else { Exit::Done })
    }
}
