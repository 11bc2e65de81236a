//! Intake: signals in; incidents, and runs for the few that deserve one, out.
//!
//! A batch lands in one commit, with its runs and its source's offset. Only the store's
//! preconditions keep duplicates out, so any number of processes may call this at once.

mod ask;
mod carry_over;
mod filing;
mod gate;
mod own;
mod queue;
mod recent;
mod release;
mod samples;
mod seen;
mod settings;
mod source;
mod steer;
mod tally;
mod view;

use mendloop_engine::{Engine, EngineError};
use mendloop_signals::{Failure, Options, Rules, Signal};
use mendloop_state::RunId;
pub use mendloop_state::{Check, Fix, IntakeDecision, Mute, Origin};
use mendloop_steps::Project;
use serde::Serialize;
use serde_json::Value;

pub use ask::ask;
pub use gate::{Status, preview};
pub(crate) use recent::occurrences_counter;
pub(crate) use samples::note_command;
pub use seen::Mark;
pub use settings::IntakeSettings;
pub use source::{Feed, Source};
pub use view::{Bucket, Chart, Decided, Filter, Gate, Grouping, IncidentView, Part, Rule, Why};

type Result<T> = std::result::Result<T, EngineError>;

pub(crate) const FAILURE: &str = "failure";
pub(crate) const TASK: &str = "task";
/// The kind of mendloop's own troubles, which are told once and never repaired.
pub const NOTICE: &str = "notice";

/// A project's incidents, and the way to add to them.
#[derive(Clone, Copy)]
pub struct Intake<'a> {
    engine: &'a Engine,
    project: &'a Project,
}

/// What is known of a batch apart from its signals.
#[derive(Debug, Clone, Default)]
pub struct Delivery {
    pub origin: Origin,
    /// A second batch with this key counts for nothing.
    pub key: Option<String>,
    pub offset: Option<Offset>,
}

/// A source's place, which moves if and only if the batch is stored.
#[derive(Debug, Clone)]
pub struct Offset {
    /// Its key in `Table::Offsets`.
    pub name: String,
    /// What it held when reading began. If it holds something else, the batch is dropped.
    pub from: Option<Value>,
    pub to: Value,
}

/// A failure, and what tells it from another occurrence with the same words.
#[derive(Debug, Clone)]
pub struct Occurrence {
    pub failure: Failure,
    /// The signal's own `id` takes its place. With neither, it always counts.
    pub mark: Option<Mark>,
}

/// What became of a batch.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Submitted {
    pub counted: u64,
    /// Signals that had been counted before.
    pub repeated: u64,
    /// Signals that an ignore rule matched, or that were mendloop's own output.
    pub ignored: u64,
    pub incidents: Vec<Filed>,
    /// Another reader moved the offset first, and nothing was stored.
    #[serde(skip)]
    pub overtaken: bool,
}

/// What a batch did to one incident.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Filed {
    pub id: String,
    pub fingerprint: String,
    pub kind: String,
    pub title: String,
    pub count: u64,
    pub added: u64,
    pub new: bool,
    /// The runs that this batch queued.
    pub queued: Vec<RunId>,
    /// Its unfinished run, whether new or old.
    pub open_run: Option<RunId>,
    /// Why none was queued.
    pub unmet: Vec<String>,
}

impl<'a> Intake<'a> {
    /// The intake of `project`, whose runs `engine` holds.
    pub fn new(engine: &'a Engine, project: &'a Project) -> Self {
        Self { engine, project }
    }

    /// Redacts, fingerprints and stores signals, and queues the runs that the gate allows.
    pub async fn submit(self, signals: Vec<Signal>, delivery: Delivery) -> Result<Submitted> {
        let options = options(self.project);
        let given = signals.len();
        let from_repair = self.is_repair(delivery.origin.run.as_ref()).await?;
        let prepare = move |(mut signal, number): (Signal, usize)| {
            if from_repair && signal.kind() == FAILURE {
                signal.kind = Some(NOTICE.into());
            }
            Failure::from_signal(&signal, &options).map_err(|cause| EngineError::Refused {
                cause: format!("signal {number}: {cause}"),
                hint: "a signal is a JSON object with a `reason`".into(),
            })
        };
        let failures: Vec<Option<Failure>> =
            blocking(|| signals.into_iter().zip(1..).map(prepare).collect::<Result<_>>()).await??;
        let unmarked = |failure| Occurrence { failure, mark: None };
        let batch: Vec<_> = failures.into_iter().flatten().map(unmarked).collect();
        let ignored = (given - batch.len()) as u64;
        let submitted = self.store(batch, delivery).await?;
        Ok(Submitted { ignored: submitted.ignored + ignored, ..submitted })
    }

    /// [`Self::submit`] for failures that were read with this project's [`options`].
    pub async fn store(self, mut batch: Vec<Occurrence>, delivery: Delivery) -> Result<Submitted> {
        let given = batch.len();
        let own = own::Output::of(self.project);
        if delivery.origin.run.is_none() {
            batch.retain(|occurrence| !own.has(&occurrence.failure.signal));
        }
        self.carry_over().await?;
        let depth = self.depth_after(delivery.origin.run.as_ref()).await?;
        let attempt = |_| self.file(&batch, &delivery, depth);
        let submitted = self.engine.store().transact(attempt).await?;
        own::tell(&submitted);
        Ok(Submitted { ignored: (given - batch.len()) as u64, ..submitted })
    }
}

/// How to read a project's logs: with its secrets, and its `[signals]` rules.
pub fn options(project: &Project) -> Options {
    let redactor = project.redactor.clone();
    let rules = project.settings::<Rules>().clone();
    Options { redactor, rules, ..Options::default() }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| EngineError::Host(cause.to_string()))
}
