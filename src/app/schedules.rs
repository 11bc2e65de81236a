//! Workflows as a scheduler's user sees them: what starts each, how it has fared, and its past ticks.

use mendloop_engine::{After, InputView, Node, RunView, Skipped, Workflow};
use mendloop_state::{Json, RunId, RunSummary, Table, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::App;
use super::catalog::OwnFile;
use super::track_record::{Ending, TrackRecord};
use crate::failure::Result;

/// Before a file's name, the key of its last good version.
pub(crate) const GOOD: &str = "last good/";

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Workflow")]
pub(crate) struct ShownWorkflow {
    pub name: String,
    description: Option<String>,
    pub file: Option<String>,
    pub on: On,
    pub ticks: Vec<Timestamp>,
    inputs: Vec<InputView>,
    steps: Vec<Node>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mermaid: Option<String>,
    /// Nothing but a person starts it.
    pub paused: bool,
    /// What is wrong with its file now. The rest describes its last good version.
    pub broken: Option<String>,
    pub last: Option<Ending>,
    /// Its oldest run that has not ended. Only the list of workflows gives it.
    pub unfinished: Option<RunSummary>,
    /// The median of its recent runs that succeeded.
    pub usual_seconds: Option<f64>,
    #[serde(flatten)]
    pub record: TrackRecord,
    /// The latest stretches of ticks that started no run.
    skipped: Vec<Skipped>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct On {
    /// Several lines are joined by `; `.
    cron: Option<String>,
    timezone: Option<String>,
    signal: Vec<String>,
    every: Option<String>,
    webhook: bool,
    workflow: Option<After>,
}

impl On {
    pub(crate) fn words(&self) -> String {
        let all = [
            self.cron
                .as_ref()
                .map(|cron| format!("{cron} {}", self.timezone.as_deref().unwrap_or("UTC"))),
            self.every.as_ref().map(|every| format!("every {every}")),
            (!self.signal.is_empty()).then(|| format!("on {}", self.signal.join(", "))),
            self.webhook.then(|| "webhook".into()),
            self.workflow.as_ref().map(|after| format!("after {}", after.name)),
        ];
        all.into_iter()
            .flatten()
            .reduce(|all, next| format!("{all}; {next}"))
            .unwrap_or_else(|| "by hand".into())
    }
}

impl ShownWorkflow {
    /// What its file says, with `count` ticks after `from`.
    pub(crate) fn new(workflow: &Workflow, from: Timestamp, count: usize) -> Self {
        let on = workflow.triggers().clone();
        Self {
            name: workflow.name().into(),
            description: workflow.description().map(String::from),
            file: workflow.origin().map(String::from),
            on: On {
                cron: Some(on.cron.join("; ")).filter(|lines| !lines.is_empty()),
                timezone: on.timezone,
                signal: on.signal,
                every: on.every.map(|every| every.to_string()),
                webhook: on.webhook.secret_env().is_some(),
                workflow: on.workflow,
            },
            ticks: workflow
                .schedule()
                .into_iter()
                .flat_map(|it| it.times(from))
                .take(count)
                .collect(),
            inputs: workflow.inputs(),
            steps: workflow.nodes(),
            mermaid: None,
            paused: false,
            broken: None,
            last: None,
            unfinished: None,
            usual_seconds: None,
            record: TrackRecord::default(),
            skipped: Vec::new(),
        }
    }
}

/// What a backfill has taken on.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Backfill {
    /// Those in the range that had no run yet.
    pub ticks: Vec<Timestamp>,
}

impl App {
    /// Gives a file that was broken from the start the last good version that a server kept.
    pub(crate) async fn fall_back(&self, file: &OwnFile) -> Result<()> {
        let key = format!("{GOOD}{}", file.path.file_name().unwrap_or_default().to_string_lossy());
        if file.good.is_none()
            && let Some(kept) = self.store().read::<Json>(Table::Notes, &key).await?
            && let Err(problem) =
                self.catalog.fall_back(&file.path, serde_json::from_value(kept.value.0)?)
        {
            tracing::warn!(%problem, "the last good version is no longer valid");
        }
        Ok(())
    }

    /// The same, with what the store knows.
    pub(crate) async fn describe(
        &self,
        workflow: &Workflow,
        from: Timestamp,
        count: usize,
    ) -> Result<ShownWorkflow> {
        let record = self.track_record(workflow.name()).await?;
        Ok(ShownWorkflow {
            paused: self.engine.is_schedule_paused(workflow.name()).await?,
            broken: self.catalog.problem_of(workflow).map(|problem| problem.to_string()),
            last: record.recent.front().cloned(),
            usual_seconds: record.usual_seconds(),
            record,
            skipped: self
                .engine
                .ticks(workflow)
                .await?
                .into_iter()
                .flat_map(|it| it.skipped)
                .collect(),
            ..ShownWorkflow::new(workflow, from, count)
        })
    }

    /// All of them by name, as of this moment.
    pub(crate) async fn workflows(&self, ticks: usize) -> Result<Vec<ShownWorkflow>> {
        for file in self.catalog.own() {
            self.fall_back(&file).await?;
        }
        self.settle().await?;
        let mut shown = Vec::new();
        for workflow in self.engine.library().all() {
            shown.push(self.describe(&workflow, Timestamp::now(), ticks).await?);
        }
        shown.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(shown)
    }

    /// The same for a person, each with its oldest unfinished run. That takes a look at all such runs.
    pub(crate) async fn list_workflows(&self, ticks: usize) -> Result<Vec<ShownWorkflow>> {
        let mut shown = self.workflows(ticks).await?;
        let unfinished = self.engine.unfinished().await?;
        for workflow in &mut shown {
            let own = unfinished.iter().filter(|run| run.workflow == workflow.name);
            workflow.unfinished = own.min_by_key(|run| run.created).cloned();
        }
        Ok(shown)
    }

    pub(crate) async fn pause_workflow(
        &self,
        name: &str,
        is_paused: bool,
        ticks: usize,
    ) -> Result<ShownWorkflow> {
        let workflow = self.workflow(name)?;
        self.engine.pause_schedule(workflow.name(), is_paused).await?;
        self.describe(&workflow, Timestamp::now(), ticks).await
    }

    /// Only takes note of the ticks. A server runs them, or [`Self::drive_backfill`].
    pub(crate) async fn backfill(
        &self,
        name: &str,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<Backfill> {
        Ok(Backfill { ticks: self.engine.backfill(&*self.workflow(name)?, from, to).await? })
    }

    /// Drives one run after another, until there is none left or one stays busy.
    pub(crate) async fn drive_backfill(&self, name: &str) -> Result<Vec<RunView>> {
        let workflow = self.workflow(name)?;
        let mut runs: Vec<RunView> = Vec::new();
        while !self.shutdown.is_cancelled()
            && let Some(run) = self.engine.go_on_backfilling(&workflow).await?
            && runs.last().is_none_or(|last| last.summary.id != run)
        {
            runs.push(self.drive(&run, &self.how()).await?);
        }
        Ok(runs)
    }

    /// Queues the next run of each backfill that is ready for one. Gives the runs that they are at.
    pub(crate) async fn go_on_backfilling(&self) -> Result<Vec<RunId>> {
        let mut runs = Vec::new();
        for workflow in
            self.engine.backfills().await?.iter().filter_map(|name| self.workflow(name).ok())
        {
            runs.extend(self.engine.go_on_backfilling(&workflow).await?);
        }
        Ok(runs)
    }
}
