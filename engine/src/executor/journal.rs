//! A run together with its place in the store. This is the one place that commits a run's events.

use std::sync::Arc;

use mendloop_state::{
    Commit, Created, Entry, Event, Precondition, RunId, RunSummary, StoreError, Table, Timestamp,
    Write,
};

use crate::{Engine, EngineError, Run, Workflow};

pub(super) struct Journal {
    engine: Engine,
    pub(super) run: Run,
    /// How many entries `run` has folded.
    pub(super) len: u64,
    /// What the index rows and the timer say, so that only changes are written.
    indexed: (RunSummary, Option<Timestamp>),
}

/// Orders runs by age.
fn by_age(summary: &RunSummary) -> String {
    format!("{:015}{}", summary.created.millis(), summary.id)
}

impl Journal {
    pub(super) fn create(
        commit: &mut Commit,
        workflow: &Arc<Workflow>,
        created: Created,
    ) -> Result<RunId, StoreError> {
        let (id, at) = (RunId::random(), Timestamp::now());
        let summary = Run::new(id.clone(), Arc::clone(workflow), &created, at).summary();
        commit.append(&id, 0, &Entry { at, events: vec![Event::Created(Box::new(created))] })?;
        commit.put(Table::Runs, id.as_str(), &summary)?;
        commit.put(Table::History, &by_age(&summary), &id)?;
        commit.put(Table::Live, &by_age(&summary), &id)?;
        Ok(id)
    }

    pub(super) async fn load(engine: &Engine, id: &RunId) -> Result<Self, EngineError> {
        let page = engine.store().journal(id, 0).await?;
        let Some((at, Some(Event::Created(created)))) =
            page.first().map(|entry| (entry.at, entry.events.first()))
        else {
            return Err(StoreError::Damaged(format!("run {id} has no beginning")).into());
        };
        let run = Run::new(id.clone(), engine.workflow(&created.definition).await?, created, at);
        let mut journal =
            Self { engine: engine.clone(), indexed: (run.summary(), None), run, len: 0 };
        journal.fold(page)?;
        journal.catch_up().await?;
        Ok(journal)
    }

    /// Folds what other processes have added.
    pub(super) async fn catch_up(&mut self) -> Result<(), StoreError> {
        loop {
            let page = self.engine.store().journal(self.run.id(), self.len).await?;
            if page.is_empty() {
                return Ok(());
            }
            self.fold(page)?;
        }
    }

    fn fold(&mut self, page: Vec<Entry>) -> Result<(), StoreError> {
        for entry in page {
            for event in &entry.events {
                if !self.run.admits(event) {
                    return Err(StoreError::Damaged(format!(
                        "run {} names a step that it lacks",
                        self.run.id()
                    )));
                }
                self.run.apply(event, entry.at);
            }
            self.len += 1;
        }
        self.indexed = (self.run.summary(), self.run.next_due());
        Ok(())
    }

    /// Commits events that are already applied, with the index changes that follow from them.
    ///
    /// Returns `false` if the journal has moved on. This value is then wrong, and must be loaded again.
    pub(super) async fn commit(
        &mut self,
        mut commit: Commit,
        at: Timestamp,
        events: Vec<Event>,
    ) -> Result<bool, StoreError> {
        let (id, appends) = (self.run.id(), !events.is_empty());
        if appends {
            tracing::debug!(run = %id, position = self.len, events = events.len(), "committing");
            commit.append(id, self.len, &Entry { at, events })?;
        } else {
            commit.require(Precondition::Sequence { run: id.clone(), len: self.len });
        }
        let (summary, due) = (self.run.summary(), self.run.next_due());
        if summary != self.indexed.0 {
            commit.put(Table::Runs, id.as_str(), &summary)?;
        }
        match (self.indexed.0.status.is_finished(), summary.status.is_finished()) {
            (false, true) => {
                commit.write(Write::Delete { table: Table::Live, key: by_age(&summary) })
            }
            (true, false) => commit.put(Table::Live, &by_age(&summary), id)?,
            _ => {}
        }
        if due != self.indexed.1 {
            commit.write(Write::Timer { run: id.clone(), due });
        }
        match self.engine.store().commit(commit).await {
            Ok(()) => {
                (self.len, self.indexed) = (self.len + u64::from(appends), (summary, due));
                Ok(true)
            }
            Err(StoreError::Conflict(Precondition::Sequence { .. })) => Ok(false),
            Err(error) => Err(error),
        }
    }
}
