//! Acts once on each run that has ended and each tick that was skipped: it counts them, queues the messages, and
//! starts the workflows that follow. All of that is one commit, so a crash loses none of it and repeats none.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use mendloop_engine::{EngineError, Happening, Run, Start, StepStatus};
use mendloop_state::{Commit, RunId, RunStatus, RunSummary, StoreError, Timestamp};
use serde_json::json;

use super::outbox::Message;
use super::track_record::{Ending, TrackRecord, counted};
use super::{App, inbox};
use crate::config::Event;
use crate::failure::Result;

const AT_ONCE: usize = 500;
/// Workflows that follow one another in a circle stop here.
const LONGEST_CHAIN: u64 = 16;

impl App {
    /// Gives the runs that it has queued.
    pub(crate) async fn settle(&self) -> Result<Vec<RunId>> {
        let mut queued = Vec::new();
        loop {
            let (count, runs) = self.store().transact(|commit| self.settle_some(commit)).await?;
            for (run, name) in runs {
                self.say(format!("Queued run {run} of {name}, which follows another."));
                queued.push(run);
            }
            if count < AT_ONCE {
                return Ok(queued);
            }
        }
    }

    async fn settle_some(
        &self,
        mut commit: Commit,
    ) -> Result<(Commit, (usize, Vec<(RunId, String)>))> {
        let happenings = self.engine.take_happenings(&mut commit, AT_ONCE).await?;
        let mut records = BTreeMap::new();
        let mut messages = Vec::new();
        let mut ended = Vec::new();
        for (id, happening) in &happenings {
            let name = match happening {
                Happening::Ended { run, .. } => &run.workflow,
                Happening::Skipped { workflow, .. } => workflow,
                _ => continue,
            };
            let record = match records.entry(name) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    place.insert(TrackRecord::read(self, &mut commit, name).await?)
                }
            };
            match happening {
                Happening::Ended { run, began, is_child, depth } => {
                    let at = run.ended.unwrap_or_default();
                    let seconds = at.since(began.unwrap_or(at)).as_secs_f64();
                    // Whoever retried it has been told already that it is stuck so.
                    let is_told = inbox::is_stuck(run)
                        && record
                            .recent
                            .iter()
                            .any(|it| it.run == run.id && it.outcome == run.outcome);
                    record.add(Ending {
                        run: run.id.clone(),
                        status: run.status,
                        outcome: run.outcome.clone(),
                        ended: at,
                        seconds,
                    });
                    if !is_told {
                        messages.extend(
                            self.tell_of_end(id, run, *is_child, &mut record.failures_in_a_row)
                                .await?,
                        );
                    }
                    ended.push((run, *depth));
                }
                Happening::Skipped { first, count, why, begins_streak, .. } => {
                    record.skipped_ticks += count;
                    messages
                        .extend(begins_streak.then(|| tell_of_skip(id, name, *first, *count, why)));
                }
                _ => {}
            }
        }
        let queued = self.follow(&mut commit, &ended, &mut messages).await?;
        records.iter().try_for_each(|(name, record)| record.write(&mut commit, name))?;
        for (place, message) in messages.into_iter().enumerate() {
            self.post(&mut commit, message, place)?;
        }
        Ok((commit, (happenings.len(), queued)))
    }

    /// A run that is gone or damaged must not hold up all that came after it.
    async fn readable(&self, id: &RunId) -> Result<Option<Run>> {
        match self.engine.load(id).await {
            Err(EngineError::Store(cause)) if !matches!(cause, StoreError::Damaged(_)) => {
                Err(cause.into())
            }
            loaded => Ok(loaded.ok()),
        }
    }

    async fn tell_of_end(
        &self,
        cause: &str,
        summary: &RunSummary,
        is_child: bool,
        streak: &mut u64,
    ) -> Result<Option<Message>> {
        let id = &summary.id;
        let outcome = summary.outcome.as_deref().unwrap_or_default();
        let (event, headline) = match summary.status {
            RunStatus::Failed if is_child => return Ok(None),
            RunStatus::Failed if *streak > 0 => {
                *streak += 1;
                return Ok(None);
            }
            RunStatus::Failed => (Event::Failed, format!("run {id} failed")),
            _ if outcome == mendloop_engine::EXPIRED => {
                (Event::Expired, format!("run {id} has expired, since no answer came in time"))
            }
            _ if inbox::is_stuck(summary) => {
                (Event::Question, format!("run {id} ended as {outcome}"))
            }
            RunStatus::Succeeded if !is_child && *streak > 0 => {
                let failed = std::mem::take(streak);
                (
                    Event::Recovered,
                    format!("has recovered with run {id}; runs that failed before it: {failed}"),
                )
            }
            _ => return Ok(None),
        };
        let run = self.readable(id).await?;
        if run.as_ref().is_some_and(inbox::only_repeats_a_job_s_failure) {
            return Ok(None);
        }
        *streak += u64::from(event == Event::Failed);
        let view = run.map(|run| run.view());
        let said = view.iter().flat_map(|view| view.error.iter().chain(&view.unmet));
        let mut steps = view.iter().flat_map(|view| &view.steps);
        let step = steps.find(|step| {
            (step.status == StepStatus::Failed && !step.tolerated) || step.outcome.is_some()
        });
        Ok(Some(Message {
            run: Some(id.clone()),
            step: step.map(|step| step.name.clone()),
            outcome: summary.outcome.clone(),
            detail: Vec::from_iter(summary.title.iter().chain(said).map(String::as_str))
                .join("\n\n"),
            next: format!("mendloop {} {id}", if event == Event::Failed { "logs" } else { "show" }),
            ..Message::new(event, &summary.workflow, cause, headline)
        }))
    }

    /// Adds a run of each workflow whose `on.workflow` is met.
    async fn follow(
        &self,
        commit: &mut Commit,
        ended: &[(&RunSummary, u64)],
        messages: &mut Vec<Message>,
    ) -> Result<Vec<(RunId, String)>> {
        let mut queued: Vec<(RunId, String)> = Vec::new();
        let own = if ended.is_empty() { Vec::new() } else { self.catalog.own() };
        for workflow in own.into_iter().filter_map(|file| file.good) {
            let name = workflow.name();
            // A run that was retried may have ended twice, and is followed once.
            let mut seen = std::collections::BTreeSet::new();
            for (run, depth) in ended.iter().filter(|(run, _)| {
                workflow
                    .triggers()
                    .follows(&run.workflow, counted(run.status, run.outcome.as_deref()))
            }) {
                if !seen.insert(&run.id) || self.engine.is_schedule_paused(name).await? {
                    continue;
                }
                let cause = format!("after {}", run.id);
                if *depth >= LONGEST_CHAIN {
                    let why = format!(
                        "was not started after run {}: {LONGEST_CHAIN} runs have already followed one another",
                        run.id
                    );
                    messages.push(Message::new(
                        Event::Skipped,
                        name,
                        &format!("{name} {cause}"),
                        why,
                    ));
                    continue;
                }
                let tick = self.readable(&run.id).await?.map(|run| run.trigger()["tick"].clone());
                let event = json!({
                    "workflow": run.workflow, "run": run.id, "status": run.status, "outcome": run.outcome, "tick": tick, "depth": depth + 1,
                });
                let start = Start {
                    trigger: json!({"event": event}),
                    key: Some(cause),
                    ..Start::default()
                };
                let (run, is_new) = self.engine.stage_keyed(commit, &workflow, start).await?;
                queued.extend(is_new.then(|| (run, name.to_owned())));
            }
        }
        Ok(queued)
    }
}

fn tell_of_skip(cause: &str, workflow: &str, first: Timestamp, count: u64, why: &str) -> Message {
    let first = first.to_second();
    let headline = match why {
        "missed" => format!("missed ticks while nothing served it: {count}, from {first} on"),
        _ => format!("is held up at its tick of {first}, because an earlier run is still going"),
    };
    let next =
        format!("mendloop runs --workflow {}", shlex::try_quote(workflow).unwrap_or_default());
    Message { next, ..Message::new(Event::Skipped, workflow, cause, headline) }
}
