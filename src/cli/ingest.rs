//! `mendloop ingest`.

use std::path::PathBuf;

use mendloop_repair::intake::Filed;

use super::ui::incident::counted;
use super::{Exit, Result, Ui, ui};
use crate::app::ingest::{Ingested, PROBLEMS_SHOWN};
use crate::app::input::Input;
use crate::config::Config;

const SHOWN: usize = 30;

/// Store the signals in logs or JSON lines, and queue the runs that they deserve
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop ingest app.log && mendloop resume")]
pub(super) struct Args {
    /// Logs or files of signals, plain or gzip; `-` is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Treat the files as this [[source]]'s, with its `reproduce` command
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let config = Config::here()?;
        let inputs = Input::all(&self.files)?;
        let origin = |input: &Input| input.origin(&config.project, self.source.as_deref());
        let origins = inputs.iter().map(origin).collect::<Result<Vec<_>>>()?;
        let app = ui.open(config).await?;
        let mut ingested = Ingested::default();
        let mut exits = Vec::new();
        for (input, origin) in inputs.into_iter().zip(origins) {
            exits.extend(
                ingested.read(&app, input, origin).await?.err().map(|failure| ui.fail(&failure)),
            );
        }
        if let more @ 1.. = ingested.problems.saturating_sub(PROBLEMS_SHOWN) {
            ui.say(format!("{} not shown.", counted(more, "more such line")));
        }
        ingested.incidents.sort_by_key(|filed| std::cmp::Reverse(filed.count));
        ui.result(&ingested, || text(&ingested))?;
        Ok(Exit::worst(exits))
    }
}

fn text(ingested: &Ingested) -> String {
    let row = |filed: &Filed| {
        let gate = match (filed.queued.last(), &filed.open_run) {
            (Some(run), _) => format!("queued {run}"),
            (None, Some(run)) => format!("joins {run}"),
            (None, None) => "observed".into(),
        };
        let added = filed.added.to_string();
        let count = filed.count.to_string();
        [filed.id.clone(), added, count, gate, filed.title.clone()]
    };
    let mut text = match &ingested.incidents[..] {
        [] => "Nothing new.".to_owned(),
        all => format!(
            "{}\n\nStored {} in {}.",
            ui::table(["INCIDENT", "NEW", "COUNT", "GATE", ""], all.iter().take(SHOWN).map(row)),
            counted(ingested.counted, "signal"),
            counted(all.len() as u64, "incident"),
        ),
    };
    for (count, what) in [(ingested.repeated, "Stored before"), (ingested.ignored, "Ignored")] {
        text.extend((count > 0).then(|| format!(" {what}: {count}.")));
    }
    if !ingested.runs.is_empty() {
        let runs = counted(ingested.runs.len() as u64, "run");
        text += &format!("\nQueued {runs}. Go on with `mendloop resume`.");
    }
    if ingested.incidents.iter().any(|filed| filed.open_run.is_none()) {
        text += "\n`mendloop why INCIDENT` says why one was only observed.";
    }
    text
}
