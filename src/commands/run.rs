//! `mendloop run`.

use mendloop_engine::{Drive, Start};

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::Ui;

/// Start a workflow and drive it
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop run examples/report.toml --input region=us")]
pub(crate) struct Args {
    /// A TOML file, or the name of a workflow in workflows/ or of a built-in one
    #[arg(value_name = "FILE|NAME")]
    workflow: String,
    /// Set one of the workflow's inputs
    #[arg(long, short, value_name = "K=V", value_parser = pair)]
    input: Vec<(String, String)>,
    /// The same key gives the same run
    #[arg(long)]
    key: Option<String>,
    /// Pause once this step has finished
    #[arg(long, value_name = "STEP")]
    until: Option<String>,
}

pub(super) fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?.catch_signals()?;
        let workflow = app.catalog.find(&self.workflow)?;
        self.until.as_ref().map(|step| workflow.find_step(step)).transpose()?;
        for (name, value) in &self.input {
            app.refuse_secret(&format!("the input `{name}`"), value)?;
        }
        let inputs = self.input.into_iter().map(|(name, value)| (name, value.into())).collect();
        let (start, how) = (
            Start { inputs, key: self.key, trigger: serde_json::json!({"by_hand": true}) },
            Drive { until: self.until, ..app.how() },
        );
        app.report(&app.see_through(app.engine.run(&workflow, start, &how).await?, &how).await?)
    }
}
