//! `mendloop approve` and `mendloop reject`.

use mendloop_engine::Request;

use super::{Exit, Result, Ui};

#[derive(clap::Args)]
pub(super) struct Args {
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
        let app = ui.working_app().await?;

        let request = Request::Decide {
            approved,
            by: app.person(),
            note: self.note,
            step: self.step,
            subject: None,
        };
        let mut ids = Vec::new();
        for prefix in &self.runs {
            let id = app.find_run(prefix).await?;
            ids.extend(Some(id).filter(|id| !ids.contains(id)));
        }
        // Every decision is on disk before any run takes its time.
        let mut runs = Vec::new();
        let mut exits = Vec::new();
        for id in &ids {
            match app.steer(id, request.clone(), None).await {
                Ok(run) => runs.push(run.view()),
                Err(failure) => exits.push(ui.fail(&failure)),
            }
        }
        for run in runs.iter_mut().filter(|_| !self.no_wait) {
            *run = app.drive_on(&run.summary.id).await?;
        }
        let exit = match (&runs[..], self.runs.len()) {
            ([], _) => Exit::BadInput,
            ([run], 1) => ui.report(&app, run)?,
            _ => ui.report_all(&app, &runs)?,
        };
        exits.extend(Some(exit).filter(|_| approved));
        Ok(Exit::worst(exits))
    }
}
