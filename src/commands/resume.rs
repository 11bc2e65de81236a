//! `mendloop resume`.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use mendloop_engine::{Drive, Request, RunView};
use mendloop_state::{RunId, Timestamp};

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::Ui;

const RUNS_AT_ONCE: usize = 8;

/// Drive every unfinished run, or one, from where it stopped
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop resume 3fa9 --until triage")]
pub(crate) struct Args {
    run: Option<String>,
    /// Pause once this step has finished
    #[arg(long, value_name = "STEP")]
    until: Option<String>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?.catch_signals()?;
        let how = Drive { until: self.until, ..app.how() };
        match self.run {
            Some(prefix) => {
                app.report(&resume(&app, &app.engine.find(&prefix).await?, &how).await?)
            }
            None => resume_all(&app, &Drive { follow: false, ..how }).await,
        }
    }
}

pub(super) async fn resume(app: &App, run: &RunId, how: &Drive) -> Result<RunView> {
    if let Some(step) = &how.until {
        app.engine.load(run).await?.workflow().find_step(step)?;
    }
    app.engine.request(run, &Request::Resume).await?;
    app.drive(run, how).await
}

/// One run's trouble is reported, and does not stop the others.
async fn resume_all(app: &App, how: &Drive) -> Result<Exit> {
    let unfinished = app.engine.unfinished().await?;
    if unfinished.len() > 1 {
        app.ui.name_runs();
    }
    let (mut runs, mut exits) = (BTreeMap::new(), Vec::new());
    let mut round: Vec<RunId> = unfinished.into_iter().map(|run| run.id).collect();
    while !round.is_empty() && !app.shutdown.is_cancelled() {
        let mut results = stream::iter(round)
            .take_while(|_| std::future::ready(!app.shutdown.is_cancelled()))
            .map(|run| async move { resume(app, &run, how).await })
            .buffer_unordered(RUNS_AT_ONCE);
        while let Some(result) = results.next().await {
            match result {
                Ok(run) => drop(runs.insert(run.summary.id.clone(), run)),
                Err(failure) => exits.push(app.ui.fail(&failure)),
            }
        }
        // Runs that waited for a slot are woken as the others give theirs up.
        round = app.store().due(Timestamp::now(), runs.len()).await?;
        round.retain(|run| {
            runs.get(run).is_some_and(|run| run.summary.waiting_for.as_deref() == Some("slot"))
        });
    }
    let mut runs: Vec<RunView> = runs.into_values().collect();
    // A parent may have been driven on by its child since.
    for run in runs.iter_mut().filter(|run| !run.summary.status.is_finished()) {
        *run = app.engine.load(&run.summary.id).await?.view();
    }
    runs.sort_by_key(|run| run.summary.created);
    exits.push(app.report_all(&runs)?);
    Ok(Exit::worst(exits))
}
