//! Checking a store, and going on from one that has lost something.

use futures_util::TryStreamExt;
use mendloop_engine::{EngineError, Request};
use mendloop_state::{
    Incident, Lesson, Rescue, Rescued, RunId, RunSummary, Scan, StoreError, Table,
};
use serde::Serialize;

use super::{App, backup};
use crate::config::{Config, local_paths};
use crate::failure::{Failure, Result};

#[derive(Default, Serialize)]
pub(crate) struct Checked {
    pub ok: bool,
    pub runs: usize,
    pub damage: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Salvage,
    Accept,
    Reset,
}

/// Reads every record and artifact, and folds every run. It changes nothing.
pub(crate) async fn check(app: &App) -> Result<Checked> {
    let mut checked = Checked::default();
    checked
        .damage
        .extend(backup::export(app, tokio::io::sink()).await.err().map(|cause| cause.to_string()));
    for table in [Table::Runs, Table::Incidents, Table::Lessons] {
        let mut rows = app.store().rows(Scan::prefix(table, ""));
        while let Some((key, row)) = rows.try_next().await? {
            let damage = match table {
                Table::Incidents => {
                    row.decode::<Incident>().err().map(|cause| format!("incident {key}: {cause}"))
                }
                Table::Lessons => {
                    row.decode::<Lesson>().err().map(|cause| format!("lesson {key}: {cause}"))
                }
                _ => damage_to(app, row.decode()).await.map(|cause| format!("run {key}: {cause}")),
            };
            checked.runs += usize::from(table == Table::Runs);
            checked.damage.extend(damage);
        }
    }
    Ok(Checked { ok: checked.damage.is_empty(), ..checked })
}

async fn damage_to(app: &App, summary: Result<RunSummary, StoreError>) -> Option<String> {
    let look = async {
        let summary = summary?;
        let run = app.engine.load(&summary.id).await?;
        app.engine.logs(&run, None).await?;
        let found = run.summary();
        Ok::<_, EngineError>(match found.ended == summary.ended {
            true => run.workflow().loss().map(String::from),
            false => Some("its journal lacks its end".into()),
        })
    };
    look.await.unwrap_or_else(|cause| Some(cause.to_string()))
}

/// Makes the project's own store one that opens.
pub(crate) async fn rescue(config: &Config, way: Way) -> Result<Rescued> {
    if config.store.address()?.is_some() {
        return Err(Failure::input(
            "this project's store is PostgreSQL",
            "restore it with the database's own tools, or with `mendloop import`",
        ));
    }
    let [folder, mark] = local_paths(&config.project)?;
    let rescue = Rescue::begin(&folder, &mark)?;
    Ok(match way {
        Way::Salvage => rescue.salvage().await?,
        Way::Accept => rescue.accept()?,
        Way::Reset => rescue.start_afresh()?,
    })
}

/// A run may have gone further than the store now says, so none goes on until a person has looked.
pub(crate) async fn pause_all(app: &App) -> Result<Vec<RunId>> {
    let mut paused = Vec::new();
    for run in app.engine.unfinished().await? {
        match app.engine.request(&run.id, &Request::Pause).await {
            Ok(_) => paused.push(run.id),
            Err(cause) => app.say(format!("Run {} cannot be paused: {cause}", run.id)),
        }
    }
    Ok(paused)
}
