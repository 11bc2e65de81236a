//! `mendloop resume`.

use mendloop_engine::Drive;

use super::{Exit, Result, Ui};

/// Drive every unfinished run, or one, from where it stopped
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop resume 3fa9 --until triage")]
pub(super) struct Args {
    run: Option<String>,
    /// Pause once this step has finished
    #[arg(long, value_name = "STEP")]
    until: Option<String>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        let how = Drive { until: self.until, ..app.how() };
        if let Some(prefix) = self.run {
            return ui.report(&app, &app.resume(&app.find_run(&prefix).await?, &how).await?);
        }
        let unfinished =
            Vec::from_iter(app.engine.unfinished().await?.into_iter().map(|run| run.id));
        if unfinished.len() > 1 {
            ui.name_runs();
        }
        let mut exits = Vec::new();
        let how = Drive { follow: false, ..how };
        let runs =
            app.resume_all(unfinished, &how, |failure| exits.push(ui.fail(&failure))).await?;
        exits.push(ui.report_all(&app, &runs)?);
        Ok(Exit::worst(exits))
    }
}
