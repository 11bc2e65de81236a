//! `mendloop doctor`.

use mendloop_state::Timestamp;
use mendloop_steps::doctor::{self, Check, Health};
use serde::Serialize;

use crate::app::App;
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
    if app.is_on_postgres {
        let detail = "PostgreSQL, which the sandbox cannot keep an agent from reaching";
        let remedy = "see that it requires a password, and keep that out of mendloop.toml";
        checks.push(Check::warning("store", detail, remedy));
    }
    checks.extend(schedules(app).await.unwrap_or_else(|failure| {
        Some(Check::failed("store", failure, "see that the store can be read"))
    }));
    checks.extend(crate::source::unmatched(app).map(|glob| {
        Check::warning(
            "source",
            format!("no file matches {glob}"),
            "correct its `path`, which starts at the project's root",
        )
    }));
    let problems = app.catalog.problems();
    checks.extend(
        problems.iter().map(|problem| Check::failed("workflow", problem, "see `mendloop check`")),
    );
    Diagnosis { ok: checks.iter().all(|check| check.status != Health::Failed), checks }
}

/// Warns of schedules that nothing serves. `serve --once` counts for as long as it keeps up with them.
async fn schedules(app: &App) -> Result<Option<Check>> {
    let mut unserved = Vec::new();
    for workflow in app.engine.library().all() {
        let Some(schedule) = workflow.schedule() else { continue };
        let ticks = app.engine.ticks(&workflow).await?;
        let is_behind =
            |seen| schedule.times(seen).nth(1).is_some_and(|second| second < Timestamp::now());
        if ticks.is_none_or(|ticks| is_behind(ticks.seen)) {
            unserved.push(workflow.name().to_owned());
        }
    }
    let is_idle = !unserved.is_empty() && app.engine.server().await?.is_none();
    let remedy = "leave `mendloop serve` running, or call `mendloop serve --once` from a timer";
    Ok(is_idle.then(|| {
        Check::warning("schedules", format!("nothing serves {}", unserved.join(", ")), remedy)
    }))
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
