//! `mendloop ingest`.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use mendloop_signals::ProblemKind;
use mendloop_state::RunId;
use mendloop_steps::intake::{self, Delivery, Filed, Origin, Submitted};
use serde::Serialize;
use tokio::sync::mpsc;

use super::scan::broke_off;
use crate::app::App;
use crate::config::Config;
use crate::failure::{Exit, Failure, Result};
use crate::source::file::{Input, Piece};
use crate::ui::{self, Ui, incident::counted};

const SHOWN: usize = 30;
const PROBLEMS_SHOWN: u64 = 100;

/// Store the signals in logs or JSON lines, and queue the runs that they deserve
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop ingest app.log && mendloop resume")]
pub(crate) struct Args {
    /// Logs or files of signals, plain or gzip; `-` is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Treat the files as this [[source]]'s, with its `reproduce` command
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

#[derive(Default, Serialize)]
pub(crate) struct Ingested {
    pub(crate) counted: u64,
    repeated: u64,
    ignored: u64,
    problems: u64,
    runs: Vec<RunId>,
    /// Those that grew, the most frequent first.
    incidents: Vec<Filed>,
    #[serde(skip)]
    places: HashMap<String, usize>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let (config, inputs) = (Config::here()?, Input::all(&self.files)?);
        let origin = |input: &Input| input.origin(&config.project, self.source.as_deref());
        let origins = inputs.iter().map(origin).collect::<Result<Vec<_>>>()?;
        let app = App::open(ui, config).await?;
        let (mut ingested, mut exits) = (Ingested::default(), Vec::new());
        for (input, origin) in inputs.into_iter().zip(origins) {
            exits.push(ingested.read(&app, input, origin).await?);
        }
        if let more @ 1.. = ingested.problems.saturating_sub(PROBLEMS_SHOWN) {
            ui.say(format!("{} not shown.", counted(more, "more such line")));
        }
        ingested.incidents.sort_by_key(|filed| std::cmp::Reverse(filed.count));
        ui.result(&ingested, || ingested.text())?;
        Ok(Exit::worst(exits))
    }
}

impl Ingested {
    /// Reads on one thread while the last batch is being stored on another.
    pub(crate) async fn read(&mut self, app: &App, input: Input, origin: Origin) -> Result<Exit> {
        let ((sender, mut pieces), name) = (mpsc::channel(1), input.name.clone());
        let options = intake::options(&app.project);
        let reading = tokio::task::spawn_blocking(move || {
            // The receiver goes only when the command has failed, and is about to exit.
            let totals = input.read(options, |piece| drop(sender.blocking_send(piece)));
            totals.map_err(|cause| broke_off(&input, &cause))
        });
        let mut is_document = false;
        while let Some(piece) = pieces.recv().await {
            match piece {
                Piece::Batch(batch) => {
                    let delivery = Delivery { origin: origin.clone(), ..Delivery::default() };
                    self.add(app.intake().store(batch, delivery).await?);
                }
                Piece::Problem(problem) => {
                    is_document |= problem.kind == ProblemKind::JsonDocument;
                    self.problems += 1;
                    if self.problems <= PROBLEMS_SHOWN {
                        app.ui.say(format!("{name}: {problem}"));
                    }
                }
            }
        }
        Ok(match reading.await.map_err(Failure::broken)? {
            Ok(totals)
                if totals.failures == 0
                    && (is_document || totals.problems >= totals.lines.max(1)) =>
            {
                let hint = r#"give a log, or a signal a line, such as {"reason": "…"}"#;
                app.ui.fail(&Failure::input(format!("no line of {name} could be read"), hint))
            }
            Ok(totals) => {
                self.ignored += totals.ignored;
                Exit::Done
            }
            Err(failure) => app.ui.fail(&failure),
        })
    }

    fn add(&mut self, submitted: Submitted) {
        self.counted += submitted.counted;
        self.repeated += submitted.repeated;
        self.ignored += submitted.ignored;
        for mut filed in submitted.incidents.into_iter().filter(|filed| filed.added > 0) {
            self.runs.extend(filed.queued.iter().cloned());
            match self.places.entry(filed.id.clone()) {
                Entry::Vacant(place) => {
                    place.insert(self.incidents.len());
                    self.incidents.push(filed);
                }
                Entry::Occupied(place) => {
                    let earlier = &mut self.incidents[*place.get()];
                    (filed.added, filed.new) = (filed.added + earlier.added, earlier.new);
                    filed.queued.append(&mut earlier.queued);
                    if !filed.queued.is_empty() {
                        filed.unmet.clear();
                    }
                    *earlier = filed;
                }
            }
        }
    }

    fn text(&self) -> String {
        let row = |filed: &Filed| {
            let gate = match (filed.queued.last(), &filed.open_run) {
                (Some(run), _) => format!("queued {run}"),
                (None, Some(run)) => format!("joins {run}"),
                (None, None) => "observed".into(),
            };
            let (added, count) = (filed.added.to_string(), filed.count.to_string());
            [filed.id.clone(), added, count, gate, filed.title.clone()]
        };
        let mut text = match &self.incidents[..] {
            [] => "Nothing new.".to_owned(),
            all => format!(
                "{}\n\nStored {} in {}.",
                ui::table(
                    ["INCIDENT", "NEW", "COUNT", "GATE", ""],
                    all.iter().take(SHOWN).map(row)
                ),
                counted(self.counted, "signal"),
                counted(all.len() as u64, "incident"),
            ),
        };
        for (count, what) in [(self.repeated, "Stored before"), (self.ignored, "Ignored")] {
            text.extend((count > 0).then(|| format!(" {what}: {count}.")));
        }
        if !self.runs.is_empty() {
            let runs = counted(self.runs.len() as u64, "run");
            text += &format!("\nQueued {runs}. Go on with `mendloop resume`.");
        }
        if self.incidents.iter().any(|filed| filed.open_run.is_none()) {
            text += "\n`mendloop why INCIDENT` says why one was only observed.";
        }
        text
    }
}
