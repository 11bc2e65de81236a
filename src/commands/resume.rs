//! `mendloop resume`.

use futures_util::{StreamExt, stream};
use mendloop_engine::{Drive, Request, RunView};
use mendloop_state::RunId;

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
    let mut results = stream::iter(unfinished)
        .take_while(|_| std::future::ready(!app.shutdown.is_cancelled()))
        .map(|run| async move { resume(app, &run.id, how).await })
        .buffer_unordered(RUNS_AT_ONCE);
    let (mut runs, mut exits) = (Vec::new(), Vec::new());
    while let Some(result) = results.next().await {
        match result {
            Ok(run) => runs.push(run),
            Err(failure) => exits.push(app.ui.fail(&failure)),
        }
    }
    runs.sort_by_key(|run| run.summary.created);
    exits.push(app.report_all(&runs)?);
    Ok(Exit::worst(exits))
}
