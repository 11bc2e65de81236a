//! A run together with its place in the store. This is the one place that commits a run's events.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mendloop_state::{
    Commit, Created, Entry, Event, Precondition, RunId, RunStatus, RunSummary, StoreError, Table,
    Timestamp, Write,
};

use super::happenings::Happening;
use super::slot::free_all;
use crate::{Engine, EngineError, Hold, Run, Workflow};

/// In [`Table::Notes`], the runs that have failed and that nobody has been told of.
pub(super) const FAILED: &str = "failed/";

pub(super) struct Journal {
    engine: Engine,
    pub run: Run,
    /// How many entries `run` has folded.
    pub len: u64,
    /// The first event of a run that is not yet in the store. Its first commit brings it.
    unborn: Option<Event>,
    /// What the index rows and the timer say, so that only changes are written.
    indexed: (RunSummary, Option<Timestamp>),
    /// The parent and children that this journal's commits have given work to do.
    pub stirred: Vec<RunId>,
    /// Off only for a run that this process created and that has asked for no slot since.
    pub has_slots: Arc<AtomicBool>,
}

/// In [`Table::Keys`], marks a child that was given up before it was created.
pub(super) fn unwanted(child: &RunId) -> String {
    format!("unwanted/{child}")
}

impl Journal {
    pub(super) fn new(
        engine: &Engine,
        id: RunId,
        workflow: &Arc<Workflow>,
        created: Created,
    ) -> Self {
        let run = Run::new(id, Arc::clone(workflow), &created, engine.store().now());
        let has_slots = Arc::new(workflow.concurrency.is_some().into());
        Self { unborn: Some(Event::Created(Box::new(created))), has_slots, ..Self::of(engine, run) }
    }

    fn of(engine: &Engine, run: Run) -> Self {
        Self {
            engine: engine.clone(),
            indexed: (run.summary(), None),
            run,
            len: 0,
            unborn: None,
            stirred: Vec::new(),
            has_slots: Arc::new(true.into()),
        }
    }

    pub(super) async fn load(engine: &Engine, id: &RunId) -> Result<Self, EngineError> {
        let cause = match Self::load_if_any(engine, id).await {
            Ok(Some(journal)) => return Ok(journal),
            Ok(None) => "it has no beginning".into(),
            Err(EngineError::Store(StoreError::Damaged(cause))) => cause,
            Err(error) => return Err(error),
        };
        Err(StoreError::Damaged(format!("run {id}: {cause}")).into())
    }

    async fn load_if_any(engine: &Engine, id: &RunId) -> Result<Option<Self>, EngineError> {
        let page = engine.store().journal(id, 0).await?;
        let Some((at, Some(Event::Created(created)))) =
            page.first().map(|entry| (entry.at, entry.events.first()))
        else {
            return Ok(None);
        };
        let mut indexed = None;
        let workflow = match engine.workflow(&created.definition).await {
            Err(StoreError::Damaged(cause)) => {
                indexed = engine.summary(id).await?;
                Arc::new(Workflow::lost(
                    indexed.as_ref().map_or("unknown", |run| &run.workflow),
                    cause,
                ))
            }
            found => found?,
        };
        let mut journal = Self::of(engine, Run::new(id.clone(), workflow, created, at));
        journal.fold(page).await?;
        journal.catch_up().await?;
        // Without its steps, the run cannot work out what its index row says.
        journal.indexed.0 = indexed.unwrap_or(journal.indexed.0);
        Ok(Some(journal))
    }

    /// Folds what other processes have added.
    pub(super) async fn catch_up(&mut self) -> Result<(), StoreError> {
        loop {
            let page = self.engine.store().journal(self.run.id(), self.len).await?;
            if page.is_empty() {
                return Ok(());
            }
            self.fold(page).await?;
        }
    }

    async fn fold(&mut self, page: Vec<Entry>) -> Result<(), StoreError> {
        for entry in page {
            for event in &entry.events {
                if !self.run.admits(event) {
                    return Err(StoreError::Damaged("it names a step that it lacks".into()));
                }
                if let Event::Redefined(definition) = event
                    && self.run.workflow.lost.is_none()
                {
                    self.run.redefine(self.engine.workflow(definition).await?, entry.at);
                }
                self.run.apply(event, entry.at);
            }
            self.len += 1;
        }
        // The commits that made these orphans cancelled them.
        self.run.orphans.clear();
        self.indexed = (self.run.summary(), self.run.alarm());
        Ok(())
    }

    /// The time for the next entry. A run's first entry has the time of its creation.
    pub(super) fn now(&self) -> Timestamp {
        if self.unborn.is_some() { self.indexed.0.created } else { self.engine.store().now() }
    }

    /// Adds events that are already applied to `commit`, with the index changes that follow from them.
    /// This value is right only if that commit lands.
    pub(super) fn stage(
        &mut self,
        commit: &mut Commit,
        at: Timestamp,
        events: Vec<Event>,
    ) -> Result<(), StoreError> {
        let id = self.run.id().clone();
        let is_new = self.unborn.is_some();
        let events: Vec<Event> = self.unborn.take().into_iter().chain(events).collect();
        // Even with nothing to add, the commit rests on the journal as it was read.
        if events.is_empty() {
            commit.require(Precondition::Sequence { run: id.clone(), len: self.len });
        } else {
            tracing::debug!(run = %id, position = self.len, events = events.len(), "committing");
            commit.append(&id, self.len, &Entry { at, events })?;
            self.len += 1;
        }
        let summary = self.run.summary();
        let alarm = self.run.alarm();
        if is_new || summary != self.indexed.0 {
            commit.put_summary((!is_new).then_some(&self.indexed.0), &summary)?;
        }
        if is_new {
            commit.put(Table::History, &summary.age_key(), &id)?;
        }
        // A driver that is leaving has set the timer itself.
        let is_timed = commit
            .parts()
            .1
            .iter()
            .any(|write| matches!(write, Write::Timer { run, .. } if *run == id));
        if alarm != self.indexed.1 && !is_timed {
            // The clock may have gone back since a run that has work to do was created.
            let is_ready = summary.status != RunStatus::Waiting;
            commit.write(Write::Timer {
                run: id.clone(),
                due: alarm.map(|due| if is_ready { due.min(at) } else { due }),
            });
        }
        // While it was paused, it did not look at what it waits for.
        if self.indexed.0.status == RunStatus::Paused && summary.status == RunStatus::Waiting {
            commit.wake(&id, at)?;
        }
        match (self.indexed.0.status.is_finished(), summary.status.is_finished()) {
            (false, true) => self.stage_end(commit, &summary)?,
            (was_finished, false) if was_finished || is_new => {
                commit.put(Table::Live, &summary.age_key(), &id)?
            }
            _ => {}
        }
        self.indexed = (summary, alarm);
        Ok(())
    }

    fn stage_end(&mut self, commit: &mut Commit, summary: &RunSummary) -> Result<(), StoreError> {
        commit.delete(Table::Live, &summary.age_key());
        if self.engine.is_telling() {
            let ended = Happening::Ended {
                run: summary.clone(),
                began: self.run.began,
                is_child: self.run.parent().is_some(),
                depth: self.run.trigger["event"]["depth"].as_u64().unwrap_or(0),
            };
            ended.note(
                commit,
                summary.ended.unwrap_or_default(),
                &format!("{}/{}", summary.id, self.len),
            )?;
        }
        // In the commit that ends the child, so that no crash leaves its parent asleep. A child's
        // failure is its parent's to report.
        if let Some(parent) = self.run.parent() {
            commit.wake(&parent, self.engine.store().now())?;
            self.stirred.push(parent);
        } else if summary.status == RunStatus::Failed {
            commit.put(
                Table::Notes,
                &format!("{FAILED}{}/{}", summary.id, self.len),
                &summary.id,
            )?;
        }
        Ok(())
    }

    /// Commits events that are already applied, and cancels the children that they give up.
    ///
    /// Returns `false` if a journal or a slot has changed, or the run was woken. This value is then wrong, and
    /// must be loaded again.
    pub(super) async fn commit(
        &mut self,
        mut commit: Commit,
        at: Timestamp,
        events: Vec<Event>,
    ) -> Result<bool, EngineError> {
        let store = Arc::clone(self.engine.store());
        let events_are_empty = events.is_empty();
        self.stage(&mut commit, at, events)?;

        // Its slot may be the very one that a child waits for.
        if self.run.lends_slot() && !events_are_empty {
            self.stirred.extend(self.run.children());
        }
        if !Hold::WhileBusy.lasts(&self.run) && self.has_slots.load(Ordering::Relaxed) {
            free_all(&store, &mut commit, &self.run).await?;
        }
        for orphan in std::mem::take(&mut self.run.orphans) {
            match Self::load_if_any(&self.engine, &orphan).await? {
                // A second cancel would cut its clean-up short.
                Some(child) if child.indexed.0.status.is_finished() || child.run.cancels > 0 => {}
                Some(mut child) => {
                    child.run.apply(&Event::CancelRequested, at);
                    child.stage(&mut commit, at, vec![Event::CancelRequested])?;
                    self.stirred.push(orphan);
                }
                None => {
                    // Its creation may be under way: this row refuses that, or else that fails this
                    // commit.
                    commit.put(Table::Keys, &unwanted(&orphan), self.run.id())?;
                    commit.require(Precondition::Sequence { run: orphan, len: 0 });
                }
            }
        }
        match store.commit(commit).await {
            Ok(()) => Ok(true),
            // These are races that a fresh look settles. A lost claim or a taken key is not.
            Err(StoreError::Conflict(
                Precondition::Sequence { .. }
                | Precondition::Absent { table: Table::WakeUps | Table::Slots, .. }
                | Precondition::Unchanged { table: Table::Slots, .. },
            )) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
