//! Drives one run under its claim: decide, commit, act, and wait for news.
//!
//! The claim is released in a commit that requires the journal to be unchanged. So a request that
//! arrives just then is either seen by this driver, or finds the claim free.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Claim, Commit, Event, StepEvent, StoreError, Table, Timestamp, Write};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::context::Saving;
use super::journal::Journal;
use super::narrate::narrate;
use super::slot::take;
use super::{Drive, task};
use crate::run::{Command, Report, Started};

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
    /// Told when that comes true.
    pub on_stored: Option<oneshot::Sender<()>>,
    /// Whether the drive has returned. One that is dropped before then must still free its claim.
    has_returned: bool,
    /// The start of the commit that creates a new run, until that is sent.
    creation: Option<Commit>,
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
            on_stored: None,
            has_returned: false,
            creation: None,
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
        let store = Arc::clone(self.engine.store());
        let claim = self.claim.clone();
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
        self.has_returned = true;
        self.engine.0.resting.tell(&claim.run);
        result
    }

    /// Each turn decides, commits, and only then acts, so nothing happens that the journal lacks.
    async fn turns(&mut self, new: Option<(Journal, Commit)>) -> Result<Journal, EngineError> {
        let mut journal = self.begin(new).await?;
        loop {
            let is_stopping = self.prepare(&journal.run).await?;
            let now = journal.now();
            let (events, commands) =
                journal.run.transition(now, &self.reports, &self.stale, is_stopping);
            let is_soon = |at| at > now && at <= now + self.how.patience;
            let stays = !is_stopping && journal.run.next_timer().is_some_and(is_soon);
            let leaves = self.tasks.is_empty() && commands.is_empty() && !stays;
            if !self.commit(&mut journal, now, events, leaves).await? {
                journal = self.reload().await?;
                continue;
            }
            self.acknowledge(&journal.run);
            if leaves {
                if journal.run.status().is_finished() {
                    self.engine.0.kinds.clear_folder(journal.run.id());
                }
                return Ok(journal);
            }
            // A voided start must be gone before its successor begins, or the two would overlap.
            self.end_tasks(|started| !journal.run.is_running(started)).await?;
            commands.into_iter().for_each(|command| self.spawn(&journal, command));
            if self.reports.is_empty() {
                self.listen(&mut journal, now, is_stopping).await?;
            }
        }
    }

    /// Gets the journal, and gathers the reports that the first turn starts from.
    async fn begin(&mut self, new: Option<(Journal, Commit)>) -> Result<Journal, EngineError> {
        let spool = &self.engine.0.spool;
        std::fs::create_dir_all(spool).map_err(|cause| {
            EngineError::Host(format!("cannot create {}: {cause}", spool.display()))
        })?;
        let mut journal = match new {
            Some((journal, creation)) => {
                self.creation = Some(creation);
                journal
            }
            None => Journal::load(self.engine, &self.claim.run).await?,
        };
        if let Some(lost) = journal
            .run
            .workflow
            .lost
            .as_ref()
            .filter(|_| journal.run.cancels == 0 && !journal.run.status().is_finished())
        {
            return Err(EngineError::refused(
                lost,
                format!("end the run with `mendloop cancel {}`", self.claim.run),
            ));
        }
        if let Some(step) = &self.how.until {
            self.reports.push(Report::Bounded(journal.run.workflow.find_step(step)?));
        }
        // Whatever the journal calls running died with its driver.
        for started in journal.run.running().collect::<Vec<_>>() {
            self.reports.extend(self.engine.shelve_log(&self.claim.run, started).await?);
            self.reports.push(Report::Interrupted(started));
        }
        // A slot's holder must exist, or others would take it for one that has ended.
        if let Some(creation) =
            self.creation.take_if(|_| journal.run.workflow.concurrency.is_some())
        {
            journal.commit(creation, journal.now(), Vec::new()).await?;
            self.announce(&journal.run);
        }
        self.take_wake_up(&journal.run).await?;
        self.look(&journal.run);
        Ok(journal)
    }

    /// Gathers what only the outside can tell the transition, and says whether the process is
    /// stopping.
    async fn prepare(&mut self, run: &Run) -> Result<bool, EngineError> {
        if self.how.shutdown.is_cancelled() {
            self.end_tasks(|_| true).await?;
        }
        let is_stopping = self.how.shutdown.is_cancelled() || self.how.drain.is_cancelled();
        // Asking writes to the queue, so a queued run asks again only when it has been woken.
        if !run.is_queued() || std::mem::take(&mut self.may_requeue) {
            self.take_slot(run).await?;
        }
        Ok(is_stopping)
    }

    /// Stores a turn's events, with the claim's release if it `leaves`, and then tells of them.
    /// Gives `false` if someone else got in first, which makes `journal` wrong.
    async fn commit(
        &mut self,
        journal: &mut Journal,
        now: Timestamp,
        events: Vec<Event>,
        leaves: bool,
    ) -> Result<bool, EngineError> {
        let story =
            Vec::from_iter(events.iter().filter_map(|event| narrate(&journal.run, event, now)));
        let started = Vec::from_iter(events.iter().filter_map(|event| match event {
            Event::Step(step, StepEvent::Started) => Some(*step as usize),
            _ => None,
        }));
        if leaves || !events.is_empty() || self.creation.is_some() {
            let mut commit = self.creation.take().unwrap_or_else(|| self.fenced());
            if leaves {
                self.leave(&mut commit, &journal.run, now)?;
            }
            if !journal.commit(commit, now, events).await? {
                return Ok(false);
            }
            self.announce(&journal.run);
        }
        // The commit that idles a run gives its slot back.
        self.is_admitted = self.is_admitted && Hold::of(&journal.run).lasts(&journal.run);
        story.iter().for_each(|sentence| self.engine.say(&self.claim.run, sentence));
        for step in started {
            tracing::info!(run = %self.claim.run, "{} starts", journal.run.name(step));
        }
        Ok(true)
    }

    /// After a lost race. The steps' reports still hold, but a pause may have given the slot away.
    async fn reload(&mut self) -> Result<Journal, EngineError> {
        let journal = Journal::load(self.engine, &self.claim.run).await?;
        self.is_admitted = false;
        self.may_requeue = true;
        self.reports.retain(|report| !matches!(report, Report::Queued(_)));
        if self.take_wake_up(&journal.run).await? {
            self.look(&journal.run);
        }
        Ok(journal)
    }

    /// A commit that cannot land once the claim has passed to another driver.
    fn fenced(&self) -> Commit {
        let mut commit = Commit::default();
        commit.under(&self.claim);
        commit
    }

    /// Releases the claim. Others may have moved the run's timer meanwhile, so it is always set.
    fn leave(&self, commit: &mut Commit, run: &Run, now: Timestamp) -> Result<(), StoreError> {
        let id = run.id();
        // A wake-up that came since the last look must fail this commit, or its timer would be lost.
        if run.can_be_woken() {
            commit.expect(Table::WakeUps, id.as_str(), None)
        } else {
            commit.delete(Table::WakeUps, id.as_str())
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
            // Whoever asked may have gone.
            self.on_stored.take().map(|told| told.send(()));
            self.engine.say(run.id(), &format!("Run {} of {}.", run.id(), run.workflow.name()));
        }
    }

    /// Whether the run was woken. The note goes before the run looks, so a later one is not missed.
    async fn take_wake_up(&self, run: &Run) -> Result<bool, StoreError> {
        let store = self.engine.store();
        let id = run.id().as_str();
        if !self.is_stored || store.get(Table::WakeUps, id).await?.is_none() {
            return Ok(false);
        }
        let mut commit = self.fenced();
        commit.delete(Table::WakeUps, id);
        // Its timer stays due until the driver leaves, so a crash here loses nothing.
        store.commit(commit).await.map(|()| true)
    }

    /// Has the run look again at whatever it polls for, its slot included.
    fn look(&mut self, run: &Run) {
        self.stale = run.lookers().collect();
        self.may_requeue = true;
    }

    async fn take_slot(&mut self, run: &Run) -> Result<(), StoreError> {
        let Some((name, limit)) = run.limit() else {
            self.is_admitted = false;
            return Ok(());
        };
        if !self.is_admitted {
            let why = take(self.engine.store(), run.id(), &name, limit, Hold::of(run)).await?;
            self.is_admitted = why.is_none();
            self.reports.push(Report::Queued(why));
        }
        Ok(())
    }

    /// Lets go of the reports, now that the journal has them.
    fn acknowledge(&mut self, run: &Run) {
        // The checkpoint of a start that was voided meanwhile was dropped, so it must not act on it.
        for (_, saved) in self.saved.drain(..).filter(|(started, _)| run.is_running(*started)) {
            // A step that was ended meanwhile no longer listens.
            saved.send(()).unwrap_or_default();
        }
        for report in std::mem::take(&mut self.reports) {
            if let Report::Logged(started, _) = report {
                self.engine.clear_spool(&self.claim.run, started);
            }
        }
    }

    fn spawn(&mut self, journal: &Journal, Command { launch, settings }: Command) {
        let run = &journal.run;
        let started = launch.started;
        let cancel = CancellationToken::new();

        let context = Context {
            engine: self.engine.clone(),
            run: run.id().clone(),
            name: run.name(started.step),
            planned: run.planned(started.step),
            workflow: Arc::clone(&run.workflow),
            trigger: Arc::clone(&run.trigger),
            patience: self.how.patience,
            has_slots: Arc::clone(&journal.has_slots),
            log: self.engine.spool_file(run.id(), started),
            cancel: cancel.clone(),
            saves: self.saves.clone(),
            launch,
        };
        let work = task::perform(settings, context);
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
        let store = self.engine.store();
        let id = &self.claim.run;
        let len = journal.len;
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
                if journal.run.can_be_woken() && self.take_wake_up(&journal.run).await? {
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
        self.release(AFTER_ERROR).await;
    }

    /// Gives the claim up, and has a worker take the run after `pause`.
    fn release(&self, pause: Duration) -> impl Future<Output = ()> + use<> {
        let store = Arc::clone(self.engine.store());
        let run = self.claim.run.clone();
        let mut commit = self.fenced();
        commit.write(Write::Timer { run: run.clone(), due: Some(store.now() + pause) });
        commit.write(Write::Release { run: run.clone() });
        async move {
            if let Err(cause) = store.commit(commit).await {
                tracing::debug!(%run, %cause, "the claim ends with this process instead");
            }
        }
    }
}

/// For a drive that panicked or whose future was dropped. Its steps end first, as in [`Driver::abandon`].
impl Drop for Driver<'_> {
    fn drop(&mut self) {
        let Some(runtime) =
            tokio::runtime::Handle::try_current().ok().filter(|_| !self.has_returned)
        else {
            return;
        };
        self.cancels.values().for_each(CancellationToken::cancel);
        let mut tasks = std::mem::take(&mut self.tasks);
        let release =
            self.release(if std::thread::panicking() { AFTER_ERROR } else { Duration::ZERO });
        runtime.spawn(async move {
            while tasks.join_next().await.is_some() {}
            release.await;
        });
    }
}
