//! The engine's outside: starting, finding, steering and driving runs in a store.

mod driver;
mod journal;
mod logs;
mod narrate;
mod task;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{
    Artifact, Commit, Created, Json, Precondition, RunId, RunSummary, Scan, Store, StoreError,
    Table, Timestamp,
};
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{EngineError, Kinds, Request, Run, Workflow};
use journal::Journal;
pub use logs::Log;

const CACHED_WORKFLOWS: usize = 64;

/// Hears what runs are doing, a sentence at a time.
pub type Progress = dyn Fn(&RunId, &str) + Send + Sync;

/// Runs workflows durably. Clones share everything.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    store: Arc<dyn Store>,
    kinds: Kinds,
    spool: PathBuf,
    progress: Box<Progress>,
    workflows: Mutex<HashMap<Artifact, Arc<Workflow>>>,
}

/// What a new run is given.
#[derive(Debug, Clone, Default)]
pub struct Start {
    pub inputs: Map<String, Value>,
    /// An object with any of `signal`, `incident` and `tick`.
    pub trigger: Value,
    /// The same key, for the same workflow, gives the same run.
    pub key: Option<String>,
}

/// How to drive a run.
#[derive(Debug, Clone, Default)]
pub struct Drive {
    /// Pause once this step has finished.
    pub until: Option<String>,
    /// Stay for a sleep or a backoff that ends within this time.
    pub patience: Duration,
    /// If another process is driving the run, wait for it and then go on.
    pub follow: bool,
    /// Ends the running steps and returns. They run again on the next drive.
    pub shutdown: CancellationToken,
}

/// A run after a drive.
#[non_exhaustive]
pub struct Driven {
    pub run: Run,
    /// Who else is driving it, if that is why nothing was done.
    pub held_by: Option<String>,
}

impl Engine {
    /// An engine over `store`. Running steps write their logs in the folder `spool`.
    pub fn new(
        store: Arc<dyn Store>,
        kinds: Kinds,
        spool: PathBuf,
        progress: Box<Progress>,
    ) -> Self {
        Self(Arc::new(Shared { store, kinds, spool, progress, workflows: Mutex::default() }))
    }

    /// The store that holds the runs.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.0.store
    }

    pub(crate) fn say(&self, run: &RunId, message: &str) {
        (self.0.progress)(run, message);
    }

    /// Records a new run, or finds the one that has its key. Nothing executes until it is driven.
    pub async fn start(
        &self,
        workflow: &Arc<Workflow>,
        start: Start,
    ) -> Result<RunId, EngineError> {
        let key = start
            .key
            .as_ref()
            .map(|key| blake3::hash(format!("{}\n{key}", workflow.name()).as_bytes()).to_string());
        loop {
            if let Some(key) = &key
                && let Some(stored) = self.store().read(Table::Keys, key).await?
            {
                return Ok(stored.value);
            }
            let mut commit = Commit::default();
            let id = self
                .stage(&mut commit, workflow, start.inputs.clone(), start.trigger.clone())
                .await?;
            if let Some(key) = &key {
                commit.require(Precondition::Absent { table: Table::Keys, key: key.clone() });
                commit.put(Table::Keys, key, &id)?;
            }
            match self.store().commit(commit).await {
                Err(StoreError::Conflict(_)) => {}
                result => return Ok(result.map(|()| id)?),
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
        let inputs = workflow.resolve_inputs(inputs)?;
        for value in [&inputs, &trigger] {
            crate::run::check_size(value)
                .map_err(|cause| EngineError::refused(cause, "give the run less"))?;
        }
        let definition = self.keep(workflow).await?;
        let created = Created { definition, inputs: Json(inputs), trigger: Json(trigger) };
        Ok(Journal::create(commit, workflow, created)?)
    }

    /// Stores a workflow's definition, once.
    async fn keep(&self, workflow: &Arc<Workflow>) -> Result<Artifact, EngineError> {
        if let Some((kept, _)) =
            self.0.workflows.lock().await.iter().find(|(_, other)| Arc::ptr_eq(other, workflow))
        {
            return Ok(kept.clone());
        }
        let bytes = serde_json::to_vec(&workflow.definition)
            .map_err(|cause| EngineError::Host(cause.to_string()))?;
        let artifact = self.store().put_bytes(bytes).await?;
        self.remember(&artifact, workflow).await;
        Ok(artifact)
    }

    /// The workflow that a stored definition describes.
    async fn workflow(&self, artifact: &Artifact) -> Result<Arc<Workflow>, EngineError> {
        if let Some(workflow) = self.0.workflows.lock().await.get(artifact) {
            return Ok(Arc::clone(workflow));
        }
        let path = self.store().fetch(artifact).await?;
        let damaged = |cause: String| StoreError::Damaged(format!("{}: {cause}", path.display()));
        let bytes = tokio::fs::read(&path).await.map_err(|cause| damaged(cause.to_string()))?;
        let definition =
            serde_json::from_slice(&bytes).map_err(|cause| damaged(cause.to_string()))?;
        let workflow = Arc::new(Workflow::compile(definition, &self.0.kinds)?);
        self.remember(artifact, &workflow).await;
        Ok(workflow)
    }

    async fn remember(&self, artifact: &Artifact, workflow: &Arc<Workflow>) {
        let mut workflows = self.0.workflows.lock().await;
        if workflows.len() >= CACHED_WORKFLOWS {
            workflows.clear();
        }
        workflows.insert(artifact.clone(), Arc::clone(workflow));
    }

    /// The one run whose id starts with `prefix`.
    pub async fn find(&self, prefix: &str) -> Result<RunId, EngineError> {
        let scan = Scan { limit: 5, ..Scan::prefix(Table::Runs, &prefix.to_lowercase()) };
        match &self.store().list::<RunSummary>(scan).await?[..] {
            [only] if !prefix.is_empty() => Ok(only.id.clone()),
            [] | [_] => Err(EngineError::refused(
                format!("there is no run `{prefix}`"),
                "`mendloop runs` lists them",
            )),
            several => {
                let ids: Vec<&str> = several.iter().map(|run| run.id.as_str()).collect();
                let hint = format!("give more of the id: {}", ids.join(", "));
                Err(EngineError::refused(format!("several runs start with `{prefix}`"), hint))
            }
        }
    }

    /// Folds a run's journal.
    pub async fn load(&self, run: &RunId) -> Result<Run, EngineError> {
        Ok(Journal::load(self, run).await?.run)
    }

    /// The latest runs, newest first.
    pub async fn history(&self, limit: usize) -> Result<Vec<RunSummary>, EngineError> {
        self.summaries(Scan { reverse: true, limit, ..Scan::prefix(Table::History, "") }).await
    }

    /// Every unfinished run, oldest first.
    pub async fn unfinished(&self) -> Result<Vec<RunSummary>, EngineError> {
        self.summaries(Scan::prefix(Table::Live, "")).await
    }

    async fn summaries(&self, scan: Scan) -> Result<Vec<RunSummary>, EngineError> {
        let mut summaries = Vec::new();
        for id in self.store().list::<RunId>(scan).await? {
            summaries.extend(
                self.store().read(Table::Runs, id.as_str()).await?.map(|stored| stored.value),
            );
        }
        Ok(summaries)
    }

    /// Records a person's request, and returns once it is on disk. Whoever drives the run acts on it.
    pub async fn request(&self, run: &RunId, request: &Request) -> Result<Run, EngineError> {
        self.request_with(run, request, |_| Ok(())).await
    }

    /// The same, with rows of the caller's own that land if and only if the request does.
    pub async fn request_with(
        &self,
        run: &RunId,
        request: &Request,
        add_rows: impl Fn(&mut Commit) -> Result<(), StoreError>,
    ) -> Result<Run, EngineError> {
        loop {
            let mut journal = Journal::load(self, run).await?;
            let now = Timestamp::now();
            let Some(event) = journal.run.consider(request, now)? else {
                return Ok(journal.run);
            };
            journal.run.apply(&event, now);
            let mut commit = Commit::default();
            add_rows(&mut commit)?;
            if journal.commit(commit, now, vec![event]).await? {
                return Ok(journal.run);
            }
        }
    }
}
