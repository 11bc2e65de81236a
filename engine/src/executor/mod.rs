//! The engine's outside: starting, finding, steering and driving runs in a store, and running steps.

mod backfill;
mod child;
mod claim;
mod context;
mod driver;
mod happenings;
mod journal;
mod kinds;
mod logs;
mod narrate;
mod rest;
mod slot;
mod start;
mod steer;
mod step;
mod task;
mod ticks;
mod worker;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mendloop_state::{Artifact, Commit, RunId, RunSummary, Scan, Store, StoreError, Table};
use tokio::sync::{Mutex, mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::{Definition, EngineError, Library, Problem, Run, Workflow};
pub use context::Context;
pub use happenings::Happening;
use journal::Journal;
pub use kinds::Kinds;
pub use logs::Log;
pub use slot::Hold;
pub use start::Start;
pub use step::Step;
pub use ticks::{Skipped, Ticks};
pub use worker::Work;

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
    library: OnceLock<Arc<dyn Library>>,
    is_telling: OnceLock<()>,
    resting: rest::Resting,
    /// Leads to this process's worker, while there is one.
    offers: watch::Sender<Option<mpsc::Sender<worker::Offer>>>,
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
    /// Starts no more steps, and returns when the running ones have finished.
    pub drain: CancellationToken,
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
        Self(Arc::new(Shared {
            store,
            kinds,
            spool,
            progress,
            workflows: Mutex::default(),
            library: OnceLock::new(),
            is_telling: OnceLock::new(),
            resting: Default::default(),
            offers: Default::default(),
        }))
    }

    /// Gives a new engine the workflows that runs and signals may name.
    pub fn with_library(self, library: Arc<dyn Library>) -> Self {
        self.0.library.get_or_init(|| library);
        self
    }

    /// The workflows that runs and signals may name.
    pub fn library(&self) -> Arc<dyn Library> {
        self.0.library.get().cloned().unwrap_or_else(|| Arc::new(Vec::new()))
    }

    /// The store that holds the runs.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.0.store
    }

    /// Checks the text of a workflow that has no file, and so can include none.
    pub fn compile(&self, name: &str, text: String) -> Result<Workflow, Problem> {
        let refuse = |file: &str| Err(Problem::in_file(file, "the workflow has no folder", ""));
        Workflow::compile(Definition::new(&format!("{name}.toml"), text, refuse)?, &self.0.kinds)
    }

    pub(crate) fn say(&self, run: &RunId, message: &str) {
        (self.0.progress)(run, message);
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
    async fn workflow(&self, artifact: &Artifact) -> Result<Arc<Workflow>, StoreError> {
        if let Some(workflow) = self.0.workflows.lock().await.get(artifact) {
            return Ok(Arc::clone(workflow));
        }
        let path = self.store().fetch(artifact).await?;
        let damaged = |cause: String| StoreError::Damaged(format!("{}: {cause}", path.display()));
        let unread =
            |cause: std::io::Error| StoreError::Io { path: path.clone(), cause: cause.to_string() };
        let bytes = tokio::fs::read(&path).await.map_err(unread)?;
        let definition =
            serde_json::from_slice(&bytes).map_err(|cause| damaged(cause.to_string()))?;
        let workflow = Arc::new(
            Workflow::recall(definition, &self.0.kinds)
                .map_err(|problem| damaged(problem.to_string()))?,
        );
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

    /// A run's index row, for a listing. One that is damaged is traced and left out.
    pub async fn summary(&self, run: &RunId) -> Result<Option<RunSummary>, EngineError> {
        match self.store().read(Table::Runs, run.as_str()).await {
            Err(StoreError::Damaged(cause)) => {
                tracing::warn!(%run, cause, "a damaged run is left out");
                Ok(None)
            }
            stored => Ok(stored?.map(|stored| stored.value)),
        }
    }

    async fn summaries(&self, scan: Scan) -> Result<Vec<RunSummary>, EngineError> {
        let mut summaries = Vec::new();
        for id in self.store().list::<RunId>(scan).await? {
            summaries.extend(self.summary(&id).await?);
        }
        Ok(summaries)
    }

    /// Has every run whose wait is called `what` look again now.
    pub async fn wake(&self, what: &str) -> Result<(), EngineError> {
        let mut commit = Commit::default();
        for run in self.unfinished().await? {
            if run.waiting_for.as_deref() == Some(what) {
                commit.wake(&run.id, self.store().now())?;
            }
        }
        if !commit.is_empty() {
            self.store().commit(commit).await?;
        }
        Ok(())
    }

    /// Whether something that the run waits for has come about since it last looked.
    pub async fn is_woken(&self, run: &RunId) -> Result<bool, EngineError> {
        Ok(self.store().get(Table::WakeUps, run.as_str()).await?.is_some())
    }

    /// Runs that have failed for good and were not yet reported, each under a key for [`Self::reported`].
    pub async fn unreported(&self, limit: usize) -> Result<Vec<(String, RunId)>, EngineError> {
        let rows = self
            .store()
            .scan(Scan { limit, ..Scan::prefix(Table::Notes, journal::FAILED) })
            .await?;
        rows.into_iter().map(|(key, row)| Ok((key, row.decode()?))).collect()
    }

    /// Takes a failure off the list of [`Self::unreported`].
    pub async fn reported(&self, key: &str) -> Result<(), EngineError> {
        let mut commit = Commit::default();
        commit.delete(Table::Notes, key);
        Ok(self.store().commit(commit).await?)
    }
}
