//! Drives one run under its claim: decide, commit, act, and wait for news.
//!
//! The claim is released in a commit that requires the journal to be unchanged. So a request that
//! arrives just then is either seen by this driver, or finds the claim free.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Claim, Claimed, Commit, RunId, StoreError, Timestamp, Write};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use super::narrate::narrate;
use super::{Drive, Driven, task};
use crate::run::{Command, Report, Started, Until};
use crate::step::{Saving, free_all};
use crate::{Context, Engine, EngineError, Run};

const FOLLOW_POLL: Duration = Duration::from_millis(100);

type Finished = (Started, Result<Vec<Report>, StoreError>);

impl Engine {
    /// Executes a run in this process until it ends, pauses, or has nothing to do but wait.
    pub async fn drive(&self, run: &RunId, how: &Drive) -> Result<Driven, EngineError> {
        let mut announced = false;
        let claim = loop {
            match self.store().claim(run).await? {
                Claimed::Granted(claim) => break claim,
                Claimed::Held(holder) if !how.follow || how.shutdown.is_cancelled() => {
                    return Ok(Driven { run: self.load(run).await?, held_by: Some(holder) });
                }
                Claimed::Held(holder) => {
                    if !std::mem::replace(&mut announced, true) {
                        self.say(run, &format!("Waiting for {holder}, which is driving this run."));
                    }
                    tokio::time::sleep(FOLLOW_POLL).await;
                }
            }
        };
        if claim.inherited {
            // On failure the claim is kept, so that whoever comes next sweeps again.
            let swept = self.0.kinds.recover(run).await;
            swept.map_err(|cause| {
                EngineError::Host(format!(
                    "cannot clean up after run {run}'s last process: {cause}"
                ))
            })?;
        }
        let (saves, saving) = mpsc::channel(64);
        let mut driver = Driver {
            engine: self,
            claim,
            how,
            reports: vec![Report::Look],
            tasks: JoinSet::new(),
            cancels: BTreeMap::new(),
            saves,
            saving,
            saved: Vec::new(),
        };
        let result = driver.drive().await;
        if result.is_err() {
            driver.abandon().await;
        }
        result.map(|run| Driven { run, held_by: None })
    }
}

struct Driver<'a> {
    engine: &'a Engine,
    claim: Claim,
    how: &'a Drive,
    /// News that is not yet in the journal.
    reports: Vec<Report>,
    tasks: JoinSet<Finished>,
    cancels: BTreeMap<Started, CancellationToken>,
    saves: mpsc::Sender<Saving>,
    saving: mpsc::Receiver<Saving>,
    /// Steps to tell once their checkpoints are committed.
    saved: Vec<oneshot::Sender<()>>,
}

impl Driver<'_> {
    async fn drive(&mut self) -> Result<Run, EngineError> {
        let (engine, id) = (self.engine, self.claim.run.clone());
        let spool = &engine.0.spool;
        std::fs::create_dir_all(spool).map_err(|cause| {
            EngineError::Host(format!("cannot create {}: {cause}", spool.display()))
        })?;
        let mut journal = Journal::load(engine, &id).await?;
        let workflow = Arc::clone(&journal.run.workflow);
        let mut until =
            match self.how.until.as_ref().map(|name| workflow.find_step(name)).transpose()? {
                Some(step) => Until::Step { step, allowed: workflow.graph.upstream(step) },
                None => Until::End,
            };
        // Whatever the journal calls running died with its driver.
        for started in journal.run.running().collect::<Vec<_>>() {
            self.reports.extend(engine.shelve_log(&id, started).await?);
            self.reports.push(Report::Interrupted(started));
        }
        loop {
            if self.how.shutdown.is_cancelled() {
                self.end_tasks(|_| true).await?;
                until = Until::Now;
            }
            let now = Timestamp::now();
            let (events, commands) = journal.run.transition(now, &self.reports, &until);
            let stays = !matches!(until, Until::Now)
                && journal
                    .run
                    .next_timer()
                    .is_some_and(|at| at > now && at <= now + self.how.patience);
            let leaves = self.tasks.is_empty() && commands.is_empty() && !stays;
            let story: Vec<String> =
                events.iter().filter_map(|event| narrate(&workflow, event, now)).collect();
            if leaves || !events.is_empty() {
                let mut commit = Commit::default();
                commit.under(&self.claim);
                if leaves {
                    commit.write(Write::Release { run: id.clone() });
                }
                if !journal.commit(commit, now, events).await? {
                    journal = Journal::load(engine, &id).await?;
                    continue;
                }
            }
            story.iter().for_each(|sentence| engine.say(&id, sentence));
            self.acknowledge().await;
            if leaves {
                free_all(engine.store(), &journal.run.summary()).await?;
                return Ok(journal.run);
            }
            self.end_tasks(|started| !journal.run.is_running(started)).await?;
            commands.into_iter().for_each(|command| self.spawn(&journal.run, command));
            if self.reports.is_empty() {
                self.listen(&mut journal, now).await?;
            }
        }
    }

    /// Lets go of the reports, now that the journal has them.
    async fn acknowledge(&mut self) {
        for saved in self.saved.drain(..) {
            // A step that was ended meanwhile no longer listens.
            saved.send(()).unwrap_or_default();
        }
        for report in std::mem::take(&mut self.reports) {
            if let Report::Logged(started, _) = report {
                self.engine.clear_spool(&self.claim.run, started).await;
            }
        }
    }

    fn spawn(&mut self, run: &Run, Command { launch, settings }: Command) {
        let (started, cancel) = (launch.started, CancellationToken::new());
        let plan = &run.workflow.steps[started.step];
        let context = Context {
            engine: self.engine.clone(),
            run: run.id().clone(),
            name: run.workflow.step_name(started.step).to_owned(),
            incident: run.incident().map(str::to_owned),
            log: self.engine.spool_file(run.id(), started),
            cancel: cancel.clone(),
            saves: self.saves.clone(),
            launch,
        };
        let work = task::perform(Arc::clone(&plan.kind), settings, plan.timeout, context);
        self.tasks.spawn(async move { (started, work.await) });
        self.cancels.insert(started, cancel);
    }

    /// Waits for any news, then gathers all that has come, so that it shares a commit.
    async fn listen(
        &mut self,
        journal: &mut Journal,
        decided: Timestamp,
    ) -> Result<(), EngineError> {
        // A timer that was already due is waiting for a free slot, which a finishing task will signal.
        let due = journal.run.next_due().filter(|due| *due > decided);
        let pause = due.map(|due| due.since(Timestamp::now()) + Duration::from_millis(1));
        let store = self.engine.store();
        tokio::select! {
            biased;
            Some(finished) = self.tasks.join_next() => self.collect(finished)?,
            Some((started, checkpoint, saved)) = self.saving.recv() => {
                self.reports.push(Report::Saved(started, checkpoint));
                self.saved.push(saved);
            }
            () = self.how.shutdown.cancelled() => {}
            () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            watched = store.watch(&self.claim.run, journal.len) => {
                watched?;
                journal.catch_up().await?;
            }
        }
        while let Some(finished) = self.tasks.try_join_next() {
            self.collect(finished)?;
        }
        Ok(())
    }

    fn collect(&mut self, finished: Result<Finished, JoinError>) -> Result<(), EngineError> {
        let (started, reports) = finished.map_err(|cause| EngineError::Host(cause.to_string()))?;
        self.cancels.remove(&started);
        self.reports.extend(reports?);
        Ok(())
    }

    /// Ends the chosen steps, and returns when nothing of them is left.
    async fn end_tasks(&mut self, chosen: impl Fn(Started) -> bool) -> Result<(), EngineError> {
        self.cancels
            .iter()
            .filter(|(started, _)| chosen(**started))
            .for_each(|(_, cancel)| cancel.cancel());
        while self.cancels.keys().any(|started| chosen(*started))
            && let Some(finished) = self.tasks.join_next().await
        {
            self.collect(finished)?;
        }
        Ok(())
    }

    /// After an error: leaves no process running, and frees the claim if the store allows.
    async fn abandon(&mut self) {
        self.cancels.values().for_each(CancellationToken::cancel);
        while self.tasks.join_next().await.is_some() {}
        let mut commit = Commit::default();
        commit.under(&self.claim);
        commit.write(Write::Release { run: self.claim.run.clone() });
        if let Err(cause) = self.engine.store().commit(commit).await {
            tracing::debug!(run = %self.claim.run, %cause, "the claim ends with this process instead");
        }
    }
}
