//! Starting, showing and steering runs.

use std::sync::Arc;
use std::time::Duration;

use mendloop_adapters::agent::{self, Usage};
use mendloop_engine::{Drive, Node, Request, Run, RunView, Start, Workflow};
use mendloop_repair::proof::Verification;
use mendloop_state::{Census, RunId, RunStatus, RunSummary, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::App;
use super::guidance::step_to_guide;
use super::history::Filter;
use super::once::Once;
use crate::failure::{Fault, Result};

/// All that can be shown of a run. A front end leaves out what its readers have no use for.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Run")]
pub(crate) struct ShownRun {
    #[serde(flatten)]
    pub run: CostedRun,
    graph: Vec<Node>,
    /// The incident that set it off, if one did.
    incident: Option<Map<String, Value>>,
    /// The step that a retry goes back to if it has a note and names none.
    guided_from: Option<String>,
    /// Its journal calls it running, and no live process has it.
    #[serde(skip)]
    pub is_abandoned: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CostedRun {
    #[serde(flatten)]
    pub view: RunView,
    /// What its agents used. The cost is in US dollars.
    pub usage: Usage,
}

impl App {
    /// The one run whose id starts with `prefix`.
    pub(crate) async fn find_run(&self, prefix: &str) -> Result<RunId> {
        self.engine.find(prefix).await.map_err(|error| Fault::Missing.of(error))
    }

    /// The same, or else the latest run of the workflow that has this name.
    pub(crate) async fn find_run_or_latest(&self, wanted: &str) -> Result<RunId> {
        let by_id = self.find_run(wanted).await;
        if by_id.is_ok() && !self.catalog.has(wanted) {
            return by_id;
        }
        match Filter::of_workflow(wanted).latest(self, 1).await?.pop() {
            Some(run) => Ok(run.id),
            None if self.catalog.has(wanted) => Err(Fault::Missing.because(
                format!("`{wanted}` has not run yet"),
                format!("try `mendloop run {wanted}`"),
            )),
            None => by_id,
        }
    }

    pub(crate) async fn load(&self, prefix: &str) -> Result<Run> {
        Ok(self.engine.load(&self.find_run(prefix).await?).await?)
    }

    /// The run once it has come to rest, or as it is after `patience`.
    pub(crate) async fn rested(&self, id: &RunId, patience: Option<Duration>) -> Result<Run> {
        let Some(patience) = patience else { return Ok(self.engine.load(id).await?) };
        let enough = self.shutdown.run_until_cancelled(tokio::time::sleep(patience));
        Ok(self.engine.rested(id, enough).await?)
    }

    pub(crate) async fn census(&self) -> Result<Census> {
        Ok(Census::take(&**self.store()).await?)
    }

    pub(crate) async fn oldest_pending(&self) -> Result<Option<RunSummary>> {
        let Some(id) = Census::oldest_pending(&**self.store()).await? else { return Ok(None) };
        Ok(self.engine.summary(&id).await?)
    }

    pub(crate) async fn view(&self, id: &RunId) -> Result<RunView> {
        Ok(self.engine.load(id).await?.view())
    }

    pub(crate) async fn show(&self, run: &Run) -> Result<ShownRun> {
        let view = run.view();
        let graph = run.workflow().nodes();
        Ok(ShownRun {
            guided_from: step_to_guide(&view, &graph).map(String::from),
            run: CostedRun { view, usage: agent::usage(self.store(), run.id()).await? },
            graph,
            incident: run.trigger()["incident"].as_object().cloned(),
            is_abandoned: run.status() == RunStatus::Running
                && self.store().holder(run.id()).await?.is_none(),
        })
    }

    /// The runs that have changed since `cursor`, and the next cursor. `None` asks only for that.
    pub(crate) async fn changes(&self, cursor: Option<u64>) -> Result<(Vec<RunSummary>, u64)> {
        let news = self.store().news(cursor).await?;
        let mut runs = Vec::new();
        for id in &news.runs {
            runs.extend(self.engine.summary(id).await?);
        }
        Ok((runs, news.cursor))
    }

    /// The workflow of this name. It is never a path, so a remote caller cannot point at a file.
    pub(crate) fn workflow(&self, name: &str) -> Result<Arc<Workflow>> {
        self.engine.library().find(name).map_err(|error| Fault::Missing.of(error))
    }

    fn check_inputs(&self, inputs: &Map<String, Value>) -> Result<()> {
        inputs.iter().try_for_each(|(name, value)| {
            self.refuse_secret_in(&format!("the input `{name}`"), value)
        })
    }

    /// Starts a run for a person who stays to watch it, and drives it in their environment.
    pub(crate) async fn start(
        &self,
        workflow: &Arc<Workflow>,
        inputs: Map<String, Value>,
        key: Option<String>,
        tick: Option<Timestamp>,
        how: &Drive,
    ) -> Result<RunView> {
        how.until.as_ref().map(|step| workflow.find_step(step)).transpose()?;
        self.check_inputs(&inputs)?;
        let start = Start {
            inputs,
            key,
            trigger: json!({"by_hand": true, "tick": tick.map(Timestamp::to_second)}),
        };
        self.see_through(self.engine.run(workflow, start, how).await?, how).await
    }

    /// Records a run for a worker to drive. Also says whether it is new, or the one that `key` made.
    pub(crate) async fn queue(
        &self,
        name: &str,
        inputs: Map<String, Value>,
        tick: Option<Timestamp>,
        key: Option<String>,
    ) -> Result<(RunId, bool)> {
        let mut request = json!({"workflow": name, "inputs": inputs});
        tick.into_iter().for_each(|tick| request["tick"] = json!(tick));
        let once = Once::new(key, json!(["start", request]));
        let effect = async {
            let workflow = self.workflow(name)?;
            self.check_inputs(&inputs)?;
            let trigger = tick.map(|tick| json!({"tick": tick.to_second()})).unwrap_or_default();
            let start = Start { inputs, trigger, key: None };
            let id =
                self.engine.queue(&workflow, start, |commit, id| once.record(commit, id)).await?;
            Ok(id)
        };
        once.perform(self, effect).await
    }

    /// Records a person's request, at most once for a `key`. Whoever drives the run acts on it.
    pub(crate) async fn steer(
        &self,
        id: &RunId,
        request: Request,
        key: Option<String>,
    ) -> Result<Run> {
        self.steer_with(id, request, None, key).await
    }

    /// The same for a `retry` that first takes up the run's file as it is now.
    pub(crate) async fn retry_latest(
        &self,
        id: &RunId,
        request: Request,
        key: Option<String>,
    ) -> Result<Run> {
        let latest = self.catalog.latest(self.engine.load(id).await?.workflow())?;
        self.steer_with(id, request, Some(&latest), key).await
    }

    /// Whether a run's file is no longer as the run has it.
    pub(crate) fn is_outdated(&self, run: &Run) -> bool {
        self.catalog
            .latest(run.workflow())
            .is_ok_and(|now| !now.definition().is_same(run.workflow().definition()))
    }

    async fn steer_with(
        &self,
        id: &RunId,
        mut request: Request,
        latest: Option<&Arc<Workflow>>,
        key: Option<String>,
    ) -> Result<Run> {
        match &mut request {
            Request::Decide { note, .. } | Request::Retry { note, .. } => {
                *note = self.note(note.take())
            }
            Request::Send { event, data } => {
                self.refuse_secret_in("the event", &json!([event, data]))?
            }
            _ => {}
        }
        let once = Once::new(key, json!([id, format!("{request:?}")]));
        let effect = async {
            if let Request::Retry { from: from @ None, note: Some(_) } = &mut request {
                let run = self.engine.load(id).await?;
                *from = step_to_guide(&run.view(), &run.workflow().nodes()).map(String::from);
            }
            let recorded =
                self.engine.request_with(id, &request, latest, |commit| once.record(commit, id));
            recorded.await.map(|_| id.clone()).map_err(|error| Fault::Conflict.of(error))
        };
        Ok(self.engine.load(&once.perform(self, effect).await?.0).await?)
    }

    /// The last proof that a run recorded.
    pub(crate) async fn receipt(&self, id: &RunId) -> Result<Verification> {
        let steps = self.view(id).await?.steps;
        let recorded =
            steps.iter().rev().find_map(|step| Verification::deserialize(&step.output).ok());
        recorded.ok_or_else(|| {
            Fault::Conflict.because(
                format!("run {id} has no receipt to repeat"),
                format!("see how far it got with `mendloop show {id}`"),
            )
        })
    }
}
