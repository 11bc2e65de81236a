//! `mendloop run`.

use mendloop_engine::Drive;

use super::{Exit, Result, Ui};

/// Start a workflow and drive it
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop run examples/report.toml --input region=us")]
pub(super) struct Args {
    /// A TOML file, or the name of a workflow in workflows/ or of a built-in one
    #[arg(value_name = "FILE|NAME")]
    workflow: String,
    /// Set one of the workflow's inputs
    #[arg(long, short, value_name = "K=V", value_parser = pair)]
    input: Vec<(String, String)>,
    /// The same key gives the same run
    #[arg(long)]
    key: Option<String>,
    /// The value of `tick`, as if a schedule had started it then
    #[arg(long, value_name = "TIME", value_parser = crate::app::moment::time)]
    tick: Option<mendloop_state::Timestamp>,
    /// Pause once this step has finished
    #[arg(long, value_name = "STEP")]
    until: Option<String>,
}

pub(super) fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        let workflow = app.catalog.find(&self.workflow)?;

        let inputs = self.input.into_iter().map(|(name, value)| (name, value.into())).collect();
        let how = Drive { until: self.until, ..app.how() };
        ui.report(&app, &app.start(&workflow, inputs, self.key, self.tick, &how).await?)
    }
}
