//! Checks a project's set-up.

use mendloop_repair::doctor;
use mendloop_state::Timestamp;
use mendloop_steps::health::{Checkup, Health};
use serde::Serialize;

use super::App;
use crate::failure::Result;

#[derive(Serialize)]
pub(crate) struct Diagnosis {
    pub ok: bool,
    pub checks: Vec<Checkup>,
}

pub(crate) async fn diagnose(app: &App, quick: bool) -> Diagnosis {
    let say = |sentence: &str| app.say(sentence);
    let mut checks = doctor::examine(&app.project, quick, &app.shutdown, &say).await;
    if !mendloop_steps::has_bash() {
        let detail = "there is no bash, so scripts run under `sh -e`, which does not notice a failure inside a pipe";
        checks.push(Checkup::warning("shell", detail, "install bash"));
    }
    checks.extend(schedules(app).await.unwrap_or_else(|failure| {
        Some(Checkup::failed("store", failure, "see that the store can be read"))
    }));
    checks.extend(super::input::unmatched(&app.project).map(|glob| {
        Checkup::warning(
            "source",
            format!("no file matches {glob}"),
            "correct its `path`, which starts at the project's root",
        )
    }));
    let unset = app.config.notify.targets().into_iter().filter_map(|target| target.address().err());
    let remedy = "`mendloop serve` needs it in its environment";
    checks.extend(unset.map(|failure| Checkup::warning("notify", failure.cause, remedy)));
    let problems = app.catalog.problems();
    checks.extend(
        problems.iter().map(|problem| Checkup::failed("workflow", problem, "see `mendloop check`")),
    );
    Diagnosis { ok: checks.iter().all(|check| check.status != Health::Failed), checks }
}

/// Warns of schedules that nothing serves. `serve --once` counts for as long as it keeps up with them.
async fn schedules(app: &App) -> Result<Option<Checkup>> {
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
        Checkup::warning("schedules", format!("nothing serves {}", unserved.join(", ")), remedy)
    }))
}
