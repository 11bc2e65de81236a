//! The ways in which a run comes to exist.

use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{
    Commit, Created, Json, Precondition, RunId, StoreError, Table, Timestamp, Write,
};
use serde_json::{Map, Value};

use super::journal::{Journal, unwanted};
use crate::{Drive, Driven, Engine, EngineError, Workflow};

/// What a new run is given.
#[derive(Debug, Clone, Default)]
pub struct Start {
    pub inputs: Map<String, Value>,
    /// What set it off: null, or an object. Templates see its `signal`, its `tick`, and each field
    /// that was named to [`Kinds::add_variable`](crate::Kinds::add_variable).
    pub trigger: Value,
    /// The same key, for the same workflow, gives the same run.
    pub key: Option<String>,
}

/// A run that has its key already, or else a new one and the commit that must create it.
enum Drafted {
    Known(RunId),
    New(Box<Journal>, Commit),
}

pub(super) fn key_row(workflow: &Workflow, key: &str) -> String {
    blake3::hash(format!("{}\n{key}", workflow.name()).as_bytes()).to_string()
}

impl Engine {
    /// Records a new run, or finds the one that has its key. It executes when a worker or a caller drives it.
    pub async fn start(
        &self,
        workflow: &Arc<Workflow>,
        start: Start,
    ) -> Result<RunId, EngineError> {
        let attempt = async |empty| match self.draft(workflow, &start).await? {
            Drafted::Known(run) => Ok((empty, run)),
            Drafted::New(mut journal, mut commit) => {
                journal.stage(&mut commit, journal.now(), Vec::new())?;
                Ok((commit, journal.run.id().clone()))
            }
        };
        self.store().transact(attempt).await
    }

    /// Starts a run and drives it in this process. One commit creates it, claims it and starts its
    /// first steps, so no worker takes it first.
    pub async fn run(
        &self,
        workflow: &Arc<Workflow>,
        start: Start,
        how: &Drive,
    ) -> Result<Driven, EngineError> {
        loop {
            let driven = match self.draft(workflow, &start).await? {
                Drafted::Known(run) => {
                    self.say(&run, &format!("This key already has run {run}, which keeps the inputs that it started with."));
                    return self.drive(&run, how).await;
                }
                Drafted::New(journal, commit) => self.drive_new(*journal, commit, how).await,
            };
            // A twin with the same key got in first. The next draft finds that one's run.
            if !matches!(
                driven,
                Err(EngineError::Store(StoreError::Conflict(Precondition::Absent {
                    table: Table::Keys,
                    ..
                })))
            ) {
                return driven;
            }
        }
    }

    /// Adds a new run to `commit`, so that it exists if and only if the caller's own rows do.
    pub async fn stage(
        &self,
        commit: &mut Commit,
        workflow: &Arc<Workflow>,
        inputs: Map<String, Value>,
        trigger: Value,
    ) -> Result<RunId, EngineError> {
        let mut journal = self.conceive(self.store().fresh_id(), workflow, inputs, trigger).await?;
        journal.stage(commit, journal.now(), Vec::new())?;
        Ok(journal.run.id().clone())
    }

    /// The same, unless its key already has a run. Gives either, and whether it is new.
    pub async fn stage_keyed(
        &self,
        commit: &mut Commit,
        workflow: &Arc<Workflow>,
        start: Start,
    ) -> Result<(RunId, bool), EngineError> {
        let key = start.key.map(|key| key_row(workflow, &key));
        if let Some(key) = &key
            && let Some(known) = self.store().read_for(commit, Table::Keys, key).await?
        {
            return Ok((known, false));
        }
        let run = self.stage(commit, workflow, start.inputs, start.trigger).await?;
        key.iter().try_for_each(|key| commit.put(Table::Keys, key, &run))?;
        Ok((run, true))
    }

    /// Records a new run for a worker, with rows of the caller's own that land if and only if it does.
    /// If this process has a worker with room, that same commit claims the run and starts its first steps.
    pub async fn queue(
        &self,
        workflow: &Arc<Workflow>,
        start: Start,
        add_rows: impl FnOnce(&mut Commit, &RunId) -> Result<(), StoreError>,
    ) -> Result<RunId, EngineError> {
        let (journal, mut commit) = match self.draft(workflow, &start).await? {
            Drafted::Known(run) => return Ok(run),
            Drafted::New(journal, commit) => (journal, commit),
        };
        let run = journal.run.id().clone();
        add_rows(&mut commit, &run)?;
        if let Some((mut journal, mut commit)) = self.offer(journal, commit).await? {
            journal.stage(&mut commit, journal.now(), Vec::new())?;
            self.store().commit(commit).await?;
        }
        Ok(run)
    }

    /// Keeps workers off a run that `commit` creates, for long enough that the caller can drive it.
    pub fn reserve(commit: &mut Commit, run: &RunId) {
        commit.write(Write::Timer {
            run: run.clone(),
            due: Some(Timestamp::now() + Duration::from_secs(5)),
        });
    }

    /// Creates a child run, unless its parent has given it up meanwhile.
    pub(crate) async fn start_child(
        &self,
        id: &RunId,
        workflow: &Arc<Workflow>,
        inputs: Map<String, Value>,
        trigger: Value,
    ) -> Result<(), EngineError> {
        let mut journal = self.conceive(id.clone(), workflow, inputs, trigger).await?;
        let mut commit = Commit::default();
        commit.expect(Table::Keys, &unwanted(id), None);
        journal.stage(&mut commit, journal.now(), Vec::new())?;
        Ok(self.store().commit(commit).await?)
    }

    async fn draft(&self, workflow: &Arc<Workflow>, start: &Start) -> Result<Drafted, EngineError> {
        let id = self.store().fresh_id();
        let mut commit = Commit::default();
        if let Some(key) = start.key.as_ref().map(|key| key_row(workflow, key)) {
            if let Some(run) = self.store().read_for(&mut commit, Table::Keys, &key).await? {
                return Ok(Drafted::Known(run));
            }
            commit.put(Table::Keys, &key, &id)?;
        }
        let journal =
            self.conceive(id, workflow, start.inputs.clone(), start.trigger.clone()).await?;
        Ok(Drafted::New(Box::new(journal), commit))
    }

    async fn conceive(
        &self,
        id: RunId,
        workflow: &Arc<Workflow>,
        inputs: Map<String, Value>,
        trigger: Value,
    ) -> Result<Journal, EngineError> {
        let inputs = workflow.resolve_inputs(inputs)?;
        for value in [&inputs, &trigger] {
            crate::run::check_size(value)
                .map_err(|cause| EngineError::refused(cause, "give the run less"))?;
        }
        if workflow.secrets.are_in(&inputs) {
            return Err(EngineError::refused(
                "an input holds one of the workflow's secrets, and would be stored",
                "let the step use {{ secrets.NAME }}",
            ));
        }
        let definition = self.keep(workflow).await?;
        Ok(Journal::new(
            self,
            id,
            workflow,
            Created { definition, inputs: Json(inputs), trigger: Json(trigger) },
        ))
    }
}
