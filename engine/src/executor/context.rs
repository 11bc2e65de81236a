//! What a running step knows of its run, and what it can ask of the engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mendloop_state::{Decision, RunId, Store};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::run::{Launch, Report, Started};
use crate::{Engine, StepError, Workflow};

/// A checkpoint on its way to the journal, and who to tell when it is there.
pub(crate) type Saving = (Started, Report, oneshot::Sender<()>);

/// One start of one step.
pub struct Context {
    pub(crate) engine: Engine,
    pub(crate) run: RunId,
    pub(crate) name: String,
    /// Its place in the workflow, which the items of a `for_each` share.
    pub(crate) planned: usize,
    pub(crate) workflow: Arc<Workflow>,
    pub(crate) trigger: Arc<Value>,
    /// Tells the journal to look for slots to give back.
    pub(crate) has_slots: Arc<std::sync::atomic::AtomicBool>,
    pub(crate) patience: std::time::Duration,
    pub(crate) launch: Launch,
    pub(crate) log: PathBuf,
    pub(crate) cancel: CancellationToken,
    pub(crate) saves: mpsc::Sender<Saving>,
}

impl Context {
    /// The run's id.
    pub fn run(&self) -> &RunId {
        &self.run
    }

    /// What templates know as `run.dir`. It may not exist yet.
    pub fn run_folder(&self) -> Option<PathBuf> {
        self.workflow.folders.as_ref().map(|all| all.join(self.run.as_str()))
    }

    /// The step's name in its workflow, with its position if it is an item: `copy[3]`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The instance's idempotency key. Crashes and retries keep it; a new generation does not.
    pub fn key(&self) -> String {
        let instance = format!("{}/{}/{}", self.run, self.name, self.launch.generation);
        blake3::hash(instance.as_bytes()).to_hex()[..32].to_owned()
    }

    /// Which attempt of this instance it is, from 1.
    pub fn attempt(&self) -> u32 {
        self.launch.attempt
    }

    /// Whether the step's `redo` has a turn left.
    pub fn has_redo(&self) -> bool {
        self.launch.has_redo
    }

    /// The answer to this step's last wait for a decision.
    pub fn decision(&self) -> Option<&Decision> {
        self.launch.decision.as_ref()
    }

    /// What an earlier start of this instance last saved.
    pub fn checkpoint<T: DeserializeOwned>(&self) -> Result<Option<T>, StepError> {
        Ok(self.launch.checkpoint.as_ref().map(T::deserialize).transpose()?)
    }

    /// Saves a checkpoint, and returns once it is on disk.
    pub async fn save(&self, checkpoint: &impl Serialize) -> Result<(), StepError> {
        let checkpoint = serde_json::to_value(checkpoint)?;
        crate::run::check_size(&checkpoint).map_err(StepError::fatal)?;
        self.record(Report::Saved(self.launch.started, checkpoint)).await
    }

    pub(super) async fn record(&self, report: Report) -> Result<(), StepError> {
        let (saved, on_disk) = oneshot::channel();
        let saving = async {
            self.saves.send((self.launch.started, report, saved)).await.ok()?;
            on_disk.await.ok()
        };
        let saved = self.cancel.run_until_cancelled(saving).await.flatten();
        saved.ok_or_else(|| StepError::fatal("the step was ended before its checkpoint was saved"))
    }

    /// The file to append raw output to. It becomes an artifact when the step returns.
    pub fn log(&self) -> &Path {
        &self.log
    }

    /// Tells whoever is watching what the step is doing.
    pub fn say(&self, message: impl AsRef<str>) {
        self.engine.say(&self.run, message.as_ref());
    }

    /// Fires when the step must stop: on a timeout, a cancel or a shutdown.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancel
    }

    /// What set the run off: see [`Run::trigger`](crate::Run::trigger).
    pub fn trigger(&self) -> &Value {
        &self.trigger
    }

    /// The data of the outside event that ended this step's last wait.
    pub fn received(&self) -> Option<&Value> {
        self.launch.received.as_ref()
    }

    /// The values of the secrets that the workflow names.
    pub fn secrets(&self) -> &[String] {
        &self.workflow.secrets.values
    }

    /// The engine that executes the run.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The store that holds the run.
    pub fn store(&self) -> &Arc<dyn Store> {
        self.engine.store()
    }
}
