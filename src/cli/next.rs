//! `mendloop next`.

use super::{Exit, Result, Ui, ui};

/// Take up labelled issues, and drive the oldest repairs until one pull request has opened
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop ingest tasks.jsonl && mendloop next")]
pub(super) struct Args {
    /// Instead take each repair, in order, only as far as this step
    #[arg(long, value_name = "STEP")]
    until: Option<String>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.working_app().await?;
        let news =
            |run: &_| ui.say(format!("It is {}.", ui::run::status(run).replace("ended as ", "")));
        let (driven, has_opened) = app.next(self.until, news).await?;
        ui.report_all(&app, &driven).map(|exit| if has_opened { Exit::Done } else { exit })
    }
}
