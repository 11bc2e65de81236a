//! Stores the signals in logs, and queues the runs that they deserve.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use mendloop_repair::intake::{self, Delivery, Filed, Origin, Submitted};
use mendloop_state::RunId;
use serde::Serialize;
use tokio::sync::mpsc;

use super::input::{BATCH_FAILURES, Input, Piece, read_timed};
use super::scan::{not_understood, spoilt};
use super::{App, Failure, Result, blocking};

pub(crate) const PROBLEMS_SHOWN: u64 = 100;

/// Stores the failures among records of JSON that a sender may give again. Returns how many are new.
pub(crate) async fn timed_records(app: &App, records: Vec<String>, origin: Origin) -> Result<u64> {
    let options = intake::options(&app.project);
    let source = origin.source.clone().unwrap_or_default();
    let read = move || read_timed(&source, records.join("\n").as_bytes(), &options);
    let (failures, problems) = blocking(read).await??;
    if let Some(problem) = problems.first() {
        tracing::warn!(source = origin.source.as_deref(), "in an export, {problem}");
    }
    let mut counted = 0;
    for batch in failures.chunks(BATCH_FAILURES) {
        let delivery = Delivery { origin: origin.clone(), ..Delivery::default() };
        counted += app.intake().store(batch.to_vec(), delivery).await?.counted;
    }
    Ok(counted)
}

#[derive(Default, Serialize)]
pub(crate) struct Ingested {
    pub counted: u64,
    pub repeated: u64,
    pub ignored: u64,
    pub problems: u64,
    pub runs: Vec<RunId>,
    /// Those that grew, the most frequent first.
    pub incidents: Vec<Filed>,
    #[serde(skip)]
    places: HashMap<String, usize>,
}

impl Ingested {
    /// Reads on one thread while the last batch is being stored on another.
    /// What is wrong with the input itself is the inner failure: others can still be read.
    pub(crate) async fn read(
        &mut self,
        app: &App,
        input: Input,
        origin: Origin,
    ) -> Result<Result<()>> {
        let (sender, mut pieces) = mpsc::channel(1);
        let name = input.name.clone();
        let options = intake::options(&app.project);
        let reading = tokio::task::spawn_blocking(move || {
            // The receiver goes only when the command has failed, and is about to exit.
            let totals = input.read(options, |piece| drop(sender.blocking_send(piece)));
            totals.map_err(|cause| input.broke_off(&cause))
        });
        let mut spoiler = None;
        while let Some(piece) = pieces.recv().await {
            match piece {
                Piece::Batch(batch) => {
                    let delivery = Delivery { origin: origin.clone(), ..Delivery::default() };
                    self.add(app.intake().store(batch, delivery).await?);
                }
                Piece::Problem(problem) if problem.kind.spoils_the_input() => {
                    self.problems += 1;
                    spoiler = Some(spoilt(&name, &problem));
                }
                Piece::Problem(problem) => {
                    self.problems += 1;
                    if self.problems <= PROBLEMS_SHOWN {
                        app.say(format!("{name}: {problem}"));
                    }
                }
            }
        }
        Ok(match reading.await.map_err(Failure::broken)? {
            Ok(_) if spoiler.is_some() => spoiler.map_or(Ok(()), Err),
            Ok(totals) if totals.failures == 0 && totals.problems >= totals.lines.max(1) => {
                let hint = r#"give a log, or a signal a line, such as {"reason": "…"}"#;
                Err(Failure::input(format!("no line of {name} could be read"), hint))
            }
            Ok(totals) => {
                if totals.is_not_understood() {
                    app.say(not_understood(&name));
                }
                self.ignored += totals.ignored;
                Ok(())
            }
            Err(failure) => Err(failure),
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
                    filed.added += earlier.added;
                    filed.new = earlier.new;
                    filed.queued.append(&mut earlier.queued);
                    if !filed.queued.is_empty() {
                        filed.unmet.clear();
                    }
                    *earlier = filed;
                }
            }
        }
    }
}
