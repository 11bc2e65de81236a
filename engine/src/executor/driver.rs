//! Drives one run under its claim: decide, commit, act, and wait for news.
//!
//! The claim is released in a commit that requires the journal to be unchanged. So a request that
//! arrives just then is either seen by this driver, or finds the claim free.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Claim, Commit, StoreError, Table, Timestamp, Write};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use super::narrate::narrate;
use super::{Drive, task};
use crate::run::{Command, Report, Started, Until};
use crate::step::{Saving, take};
use crate::{Context, Engine, EngineError, Hold, Run};

/// Most steps are over before this, and then the store need not be asked for news at all.
const WATCH_AFTER: Duration = Duration::from_millis(20);
/// How long workers leave a run alone after it could not be driven.
const AFTER_ERROR: Duration = Duration::from_secs(10);

type Finished = (Started, Result<Vec<Report>, StoreError>);

pub(super) struct Driver<'a> {
    engine: &'a Engine,
    claim: Claim,
    /// Whether the run is in the store, and so has its claim.
    is_stored: bool,
    /// Whether this drive has the slot that the workflow's concurrency limit asks for.
    is_admitted: bool,
    /// Whether a run that is queued for that slot should ask again.
    may_requeue: bool,
    how: &'a Drive,
    /// News that is not yet in the journal.
    reports: Vec<Report>,
    /// Starts that looked outside before the run was last woken.
    stale: BTreeSet<Started>,
    tasks: JoinSet<Finished>,
    cancels: BTreeMap<Started, CancellationToken>,
    saves: mpsc::Sender<Saving>,
    saving: mpsc::Receiver<Saving>,
    /// Steps to tell once their checkpoints are committed.
    saved: Vec<(Started, oneshot::Sender<()>)>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(engine: &'a Engine, claim: Claim, how: &'a Drive) -> Self {
        let (saves, saving) = mpsc::channel(64);
        Self {
            engine,
            claim,
            is_stored: true,
            is_admitted: false,
            may_requeue: false,
            how,
            reports: Vec::new(),
            stale: BTreeSet::new(),
            tasks: JoinSet::new(),
            cancels: BTreeMap::new(),
            saves,
            saving,
            saved: Vec::new(),
        }
    }

    /// Drives a stored run, or a new one that comes with the start of the commit that creates it.
    pub(super) async fn drive(
        mut self,
        new: Option<(Journal, Commit)>,
    ) -> Result<Journal, EngineError> {
        self.is_stored = new.is_none();
        let (store, claim) = (Arc::clone(self.engine.store()), self.claim.clone());
        let result = tokio::select! {
            biased;
            // First, so that a process that was frozen starts no step that is no longer its own.
            () = store.lost(&claim) => Err(EngineError::Host(format!(
                "the claim on run {} has lapsed, and another worker may have it", claim.run
            ))),
            result = self.turns(new) => result,
        };
        if result.is_err() && self.is_stored {
            self.abandon().await;
        }
        result
    }

    async fn turns(&mut self, new: Option<(Journal, Commit)>) -> Result<Journal, EngineError> {
        let (engine, id) = (self.engine, self.claim.run.clone());
        let spool = &engine.0.spool;
        std::fs::create_dir_all(spool).map_err(|cause| {
            EngineError::Host(format!("cannot create {}: {cause}", spool.display()))
        })?;
        let (mut journal, mut creation) = match new {
            Some((journal, creation)) => (journal, Some(creation)),
            None => (Journal::load(engine, &id).await?, None),
        };
        let workflow = Arc::clone(&journal.run.workflow);
        let bound = self.how.until.as_ref().map(|name| workflow.find_step(name)).transpose()?;
        self.reports.extend(bound.map(Report::Bounded));
        let mut until = Until::End;
        // Whatever the journal calls running died with its driver.
        for started in journal.run.running().collect::<Vec<_>>() {
            self.reports.extend(engine.shelve_log(&id, started).await?);
            self.reports.push(Report::Interrupted(started));
        }
        // A slot's holder must exist, or others would take it for one that has ended.
        if workflow.concurrency.is_some()
            && let Some(creation) = creation.take()
        {
            journal.commit(creation, journal.now(), Vec::new()).await?;
            self.announce(&journal.run);
        }
        self.read_mail(&journal.run).await?;
        self.look(&journal.run);

        loop {
            if self.how.shutdown.is_cancelled() {
                self.end_tasks(|_| true).await?;
            }
            if self.how.shutdown.is_cancelled() || self.how.drain.is_cancelled() {
                until = Until::Now;
            }
            if !journal.run.is_queued() || std::mem::take(&mut self.may_requeue) {
                self.take_slot(&journal.run).await?;
            }
            let now = journal.now();
            let (events, commands) =
                journal.run.transition(now, &self.reports, &self.stale, &until);
            let stays = !matches!(until, Until::Now)
                && journal
                    .run
                    .next_timer()
                    .is_some_and(|at| at > now && at <= now + self.how.patience);
            let leaves = self.tasks.is_empty() && commands.is_empty() && !stays;
            let story: Vec<String> =
                events.iter().filter_map(|event| narrate(&journal.run, event, now)).collect();
            if leaves || !events.is_empty() || creation.is_some() {
                let mut commit = creation.take().unwrap_or_else(|| self.fenced());
                if leaves {
                    self.leave(&mut commit, &journal.run, now)?;
                }
                if !journal.commit(commit, now, events).await? {
                    journal = Journal::load(engine, &id).await?;
                    (self.is_admitted, self.may_requeue) = (false, true);
                    self.reports.retain(|report| !matches!(report, Report::Queued(_)));
                    if self.read_mail(&journal.run).await? {
                        self.look(&journal.run);
                    }
                    continue;
                }
                self.announce(&journal.run);
            }
            self.is_admitted = self.is_admitted && Hold::WhileActive.lasts(&journal.run.summary());
            story.iter().for_each(|sentence| engine.say(&id, sentence));
            self.acknowledge(&journal.run).await;
            if leaves {
                return Ok(journal);
            }
            self.end_tasks(|started| !journal.run.is_running(started)).await?;
            commands.into_iter().for_each(|command| self.spawn(&journal, command));
            if self.reports.is_empty() {
                self.listen(&mut journal, now, matches!(until, Until::Now)).await?;
            }
        }
    }

    fn fenced(&self) -> Commit {
        let mut commit = Commit::default();
        commit.under(&self.claim);
        commit
    }

    /// Releases the claim. Others may have moved the run's timer meanwhile, so it is always set.
    fn leave(&self, commit: &mut Commit, run: &Run, now: Timestamp) -> Result<(), StoreError> {
        let id = run.id();
        match run.can_be_woken() {
            true => commit.expect(Table::Mail, id.as_str(), None),
            false => commit.delete(Table::Mail, id.as_str()),
        }
        commit.write(Write::Timer { run: id.clone(), due: run.alarm() });
        commit.write(Write::Release { run: id.clone() });
        // A driver that stops early passes on a wake-up that it has not acted on.
        let is_unseen = !run.is_queued()
            && run.alarm().is_some()
            && run.lookers().any(|it| self.stale.contains(&it) && run.is_within_bound(it.step));
        if is_unseen {
            commit.wake(id, now)?;
        }
        Ok(())
    }

    /// Says once that a new run exists.
    fn announce(&mut self, run: &Run) {
        if !std::mem::replace(&mut self.is_stored, true) {
            self.engine.say(run.id(), &format!("Run {} of {}.", run.id(), run.workflow.name()));
        }
    }

    /// Whether the run was woken. The note goes before the run looks, so a later one is not missed.
    async fn read_mail(&self, run: &Run) -> Result<bool, StoreError> {
        let (store, id) = (self.engine.store(), run.id().as_str());
        if !self.is_stored || store.get(Table::Mail, id).await?.is_none() {
            return Ok(false);
        }
        let mut commit = self.fenced();
        commit.delete(Table::Mail, id);
        // Its timer stays due until the driver leaves, so a crash here loses nothing.
        store.commit(commit).await.map(|()| true)
    }

    /// Has the run look again at whatever it polls for, its slot included.
    fn look(&mut self, run: &Run) {
        (self.stale, self.may_requeue) = (run.lookers().collect(), true);
    }

    async fn take_slot(&mut self, run: &Run) -> Result<(), StoreError> {
        let Some((name, limit)) = run.limit() else {
            self.is_admitted = false;
            return Ok(());
        };
        if !self.is_admitted {
            let why = take(self.engine.store(), run.id(), &name, limit, Hold::WhileActive).await?;
            self.is_admitted = why.is_none();
            self.reports.push(Report::Queued(why));
        }
        Ok(())
    }

    /// Lets go of the reports, now that the journal has them.
    async fn acknowledge(&mut self, run: &Run) {
        // The checkpoint of a start that was voided meanwhile was dropped, so it must not act on it.
        for (_, saved) in self.saved.drain(..).filter(|(started, _)| run.is_running(*started)) {
            // A step that was ended meanwhile no longer listens.
            saved.send(()).unwrap_or_default();
        }
        for report in std::mem::take(&mut self.reports) {
            if let Report::Logged(started, _) = report {
                self.engine.clear_spool(&self.claim.run, started).await;
            }
        }
    }

    fn spawn(&mut self, journal: &Journal, Command { launch, settings }: Command) {
        let run = &journal.run;
        let (started, cancel) = (launch.started, CancellationToken::new());
        let plan = run.plan(started.step);
        let context = Context {
            engine: self.engine.clone(),
            run: run.id().clone(),
            name: run.name(started.step),
            workflow: Arc::clone(&run.workflow),
            trigger: Arc::clone(&run.trigger),
            patience: self.how.patience,
            has_slots: Arc::clone(&journal.has_slots),
            log: self.engine.spool_file(run.id(), started),
            cancel: cancel.clone(),
            saves: self.saves.clone(),
            launch,
        };
        let work = task::perform(Arc::clone(&plan.kind), settings, context);
        self.tasks.spawn(async move { (started, work.await) });
        self.cancels.insert(started, cancel);
    }

    /// Waits for any news, then gathers all that has come, so that it shares a commit.
    async fn listen(
        &mut self,
        journal: &mut Journal,
        decided: Timestamp,
        draining: bool,
    ) -> Result<(), EngineError> {
        // A timer that was already due is waiting for a free slot, which a finishing task will signal.
        let due = journal.run.next_due().filter(|due| *due > decided);
        let pause = due.map(|due| due.since(self.engine.store().now()) + Duration::from_millis(1));
        let (store, id, len) = (self.engine.store(), &self.claim.run, journal.len);
        let watch = async {
            tokio::time::sleep(WATCH_AFTER).await;
            store.watch(id, len).await
        };
        tokio::select! {
            biased;
            Some(finished) = self.tasks.join_next() => self.collect(finished)?,
            Some((started, report, saved)) = self.saving.recv() => {
                self.reports.push(report);
                self.saved.push((started, saved));
            }
            () = self.how.shutdown.cancelled() => {}
            () = self.how.drain.cancelled(), if !draining => {}
            () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            watched = watch => {
                watched?;
                journal.catch_up().await?;
                // A pause gives the slot back.
                self.is_admitted &= journal.len == len;
                if journal.run.can_be_woken() && self.read_mail(&journal.run).await? {
                    self.look(&journal.run);
                }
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
        let (mut commit, run) = (self.fenced(), &self.claim.run);
        commit.write(Write::Timer {
            run: run.clone(),
            due: Some(self.engine.store().now() + AFTER_ERROR),
        });
        commit.write(Write::Release { run: run.clone() });
        if let Err(cause) = self.engine.store().commit(commit).await {
            tracing::debug!(run = %self.claim.run, %cause, "the claim ends with this process instead");
        }
    }
}
