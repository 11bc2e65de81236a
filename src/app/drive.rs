//! Driving runs in this process.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mendloop_engine::{Drive, Driven, Request, RunView};
use mendloop_state::{RunId, RunStatus, RunSummary, Table, Timestamp};

use super::{App, run_failures};
use crate::failure::{Failure, Result};

/// A command stays for a sleep or a backoff up to this long. A longer one is left to `resume`.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

const TURN_POLL: Duration = Duration::from_millis(250);
const RUNS_AT_ONCE: usize = 8;

fn waits_for_slot(run: &RunSummary) -> bool {
    run.waiting_for.as_deref() == Some("slot")
}

impl App {
    /// How a command drives runs, unless it says otherwise.
    pub(crate) fn how(&self) -> Drive {
        Drive {
            patience: PATIENCE,
            follow: true,
            shutdown: self.shutdown.clone(),
            ..Drive::default()
        }
    }

    pub(crate) async fn drive(&self, run: &RunId, how: &Drive) -> Result<RunView> {
        self.see_through(self.engine.drive(run, how).await?, how).await
    }

    /// Drives a run that a person has just moved, unless a server will.
    pub(crate) async fn drive_on(&self, run: &RunId) -> Result<RunView> {
        match self.engine.server().await? {
            Some(server) => {
                self.say(format!("The server ({server}) drives run {run} on."));
                Ok(self.engine.load(run).await?.view())
            }
            None => self.drive(run, &Drive { follow: false, ..self.how() }).await,
        }
    }

    /// Stays with a run that waits for a slot, for as long as other runs are being driven.
    pub(super) async fn see_through(&self, mut driven: Driven, how: &Drive) -> Result<RunView> {
        let run = driven.run.id().clone();
        while how.follow && waits_for_slot(&driven.run.summary()) && self.await_turn(&run).await? {
            driven = self.engine.drive(&run, how).await?;
        }
        if driven.run.status() == RunStatus::Failed {
            run_failures::report_failures(self).await?;
        }
        // A server does this within a second.
        if driven.run.status().is_finished()
            && self.engine.server().await?.is_none()
            && !self.settle().await?.is_empty()
        {
            self.say("`mendloop resume` drives it.");
        }
        if let Some(holder) = driven.held_by {
            self.say(format!("Run {run} is being driven by {holder}."));
        }
        Ok(driven.run.view())
    }

    async fn await_turn(&self, run: &RunId) -> Result<bool> {
        let mut was_busy = true;
        while !self.shutdown.is_cancelled() {
            let waits = self.store().read::<RunSummary>(Table::Runs, run.as_str()).await?;
            if self.engine.is_woken(run).await?
                || waits.is_none_or(|run| run.value.status != RunStatus::Waiting)
            {
                return Ok(true);
            }
            let mut is_busy = false;
            for other in self.engine.unfinished().await? {
                is_busy = is_busy || self.store().holder(&other.id).await?.is_some();
            }
            // A holder ends a moment before it wakes the next in line, so look twice.
            if !is_busy && !was_busy {
                break;
            }
            was_busy = is_busy;
            tokio::time::sleep(TURN_POLL).await;
        }
        Ok(false)
    }

    /// Ends a run's pause, if it has one, and drives it.
    pub(crate) async fn resume(&self, run: &RunId, how: &Drive) -> Result<RunView> {
        if let Some(step) = &how.until {
            self.engine.load(run).await?.workflow().find_step(step)?;
        }
        self.engine.request(run, &Request::Resume).await?;
        self.drive(run, how).await
    }

    /// Resumes several runs, and gives them oldest first. One's failure does not stop the others.
    pub(crate) async fn resume_all(
        &self,
        mut round: Vec<RunId>,
        how: &Drive,
        mut failed: impl FnMut(Failure),
    ) -> Result<Vec<RunView>> {
        let mut runs = BTreeMap::new();
        while !round.is_empty() && !self.shutdown.is_cancelled() {
            let mut results = stream::iter(round)
                .take_while(|_| std::future::ready(!self.shutdown.is_cancelled()))
                .map(async |run| self.resume(&run, how).await)
                .buffer_unordered(RUNS_AT_ONCE);
            while let Some(result) = results.next().await {
                match result {
                    Ok(run) => drop(runs.insert(run.summary.id.clone(), run)),
                    Err(failure) => failed(failure),
                }
            }
            // Runs that waited for a slot are woken as the others give theirs up.
            round = self.store().due(Timestamp::now(), runs.len()).await?;
            round.retain(|run| runs.get(run).is_some_and(|run| waits_for_slot(&run.summary)));
        }
        let mut runs: Vec<RunView> = runs.into_values().collect();
        // A parent may have been driven on by its child since.
        for run in runs.iter_mut().filter(|run| !run.summary.status.is_finished()) {
            *run = self.view(&run.summary.id).await?;
        }
        runs.sort_by_key(|run| run.summary.created);
        Ok(runs)
    }
}
