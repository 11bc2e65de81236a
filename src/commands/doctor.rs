//! `mendloop doctor`.

use mendloop_steps::doctor::{self, Check, Health};
use serde::Serialize;

use crate::app::App;
use crate::config::Config;
use crate::failure::{Exit, Result};
use crate::ui::Ui;

/// Check git, the base, the forge, the agent, the sandbox and the check command
#[derive(clap::Args)]
#[command(
    after_help = "It exits with 1 if a check fails; a warning does not count.\nExample: mendloop doctor"
)]
pub(crate) struct Args {
    /// Do not run `repo.check`
    #[arg(long)]
    quick: bool,
}

#[derive(Serialize)]
pub(crate) struct Diagnosis {
    ok: bool,
    checks: Vec<Check>,
}

pub(crate) async fn diagnose(app: &App, quick: bool) -> Diagnosis {
    let say = |sentence: &str| app.ui.say(sentence);
    let mut checks = doctor::examine(&app.project, quick, &app.shutdown, &say).await;
    if Config::here().and_then(|config| config.store.address()).is_ok_and(|url| url.is_some()) {
        let detail = "PostgreSQL, which the sandbox cannot keep an agent from reaching";
        let remedy = "see that it requires a password, and keep that out of mendloop.toml";
        checks.push(Check::warning("store", detail, remedy));
    }
    let problems = app.catalog.problems();
    checks.extend(
        problems.iter().map(|problem| Check::failed("workflow", problem, "see `mendloop check`")),
    );
    Diagnosis { ok: checks.iter().all(|check| check.status != Health::Failed), checks }
}

fn line(check: &Check) -> String {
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
        let app = App::here(ui).await?.catch_signals()?;
        let diagnosis = diagnose(&app, self.quick).await;
        ui.result(&diagnosis, || diagnosis.checks.iter().map(line).collect())?;
        Ok(if diagnosis.ok { Exit::Done } else { Exit::Failed })
    }
}
