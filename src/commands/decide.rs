//! `mendloop approve` and `mendloop reject`.

use mendloop_engine::Request;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
    /// Why; it is kept with the decision
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// The step to answer, if several wait
    #[arg(long)]
    step: Option<String>,
    /// Record the decision and do not drive the run
    #[arg(long)]
    no_wait: bool,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui, approved: bool) -> Result<Exit> {
        let app = App::here(ui).await?.catch_signals()?;
        let note = app.note(self.note);
        let request =
            Request::Decide { approved, by: app.person(), note, step: self.step, subject: None };
        let mut ids = Vec::new();
        for prefix in &self.runs {
            let id = app.engine.find(prefix).await?;
            ids.extend(Some(id).filter(|id| !ids.contains(id)));
        }
        // Every decision is on disk before any run takes its time.
        let (mut runs, mut exits) = (Vec::new(), Vec::new());
        for id in &ids {
            match app.engine.request(id, &request).await {
                Ok(run) => runs.push(run.view()),
                Err(error) => exits.push(ui.fail(&error.into())),
            }
        }
        for run in runs.iter_mut().filter(|_| !self.no_wait) {
            *run = app.drive_on(&run.summary.id).await?;
        }
        let exit = match (&runs[..], self.runs.len()) {
            ([], _) => Exit::BadInput,
            ([run], 1) => app.report(run)?,
            _ => app.report_all(&runs)?,
        };
        exits.extend(Some(exit).filter(|_| approved));
        Ok(Exit::worst(exits))
    }
}
