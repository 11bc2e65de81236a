//! What waits for a person, as the command line, the API and notifications all tell it.

use std::collections::HashSet;
use std::time::Duration;

use mendloop_engine::{EngineError, Run, RunView, StepStatus, WaitView};
use mendloop_state::{Census, RunId, RunStatus, RunSummary, StoreError, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::App;
use crate::failure::Result;

/// Outcomes from which only a person's `retry` leads on.
const STUCK: [&str; 6] =
    ["needs-word", "needs-triage", "needs-scopes", "over-budget", "unproven", "gave-up"];
const RECENT: Duration = Duration::from_secs(7 * 24 * 3600);
const RECENT_RUNS: usize = 200;

/// One thing that a person is asked for.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Question {
    #[serde(flatten)]
    pub run: RunSummary,
    pub step: String,
    /// Which time round the step asks: `retry` and `redo` each add one.
    pub generation: u32,
    pub reason: String,
    /// The hash of what is asked. A decision that carries it counts for nothing else.
    pub subject: String,
    pub since: Timestamp,
    pub next: String,
}

impl Question {
    /// What makes it a new one. A step that wakes and asks the same again is not.
    pub(crate) fn identity(&self) -> String {
        // Whether to repeat an interrupted step has no subject, and may be asked many times.
        let since = self.subject.is_empty().then_some(self.since);
        let parts =
            serde_json::json!([self.run.id, self.step, self.generation, self.subject, since]);
        blake3::hash(parts.to_string().as_bytes()).to_hex()[..32].to_owned()
    }
}

/// The oldest `limit` runs that wait for a decision.
pub(crate) async fn asking(app: &App, limit: usize) -> Result<Vec<RunId>> {
    Ok(Census::oldest_asking(&**app.store(), limit).await?)
}

/// The questions of these runs, in their order. A damaged run does not hide the others'.
pub(crate) async fn questions(app: &App, runs: &[RunId]) -> Result<Vec<Question>> {
    let mut items = Vec::new();
    for run in runs {
        match app.engine.load(run).await {
            Err(EngineError::Store(StoreError::Damaged(cause))) => {
                tracing::warn!(cause, "a damaged run is left out")
            }
            loaded => items.extend(asked_by(&loaded?.view())),
        }
    }
    Ok(items)
}

/// How many of these runs have work to do, and no process that does it.
pub(crate) async fn stalled(app: &App, runs: &[RunSummary]) -> Result<usize> {
    let mut stalled = 0;
    for run in runs.iter().filter(|run| run.status != RunStatus::Waiting) {
        stalled += usize::from(app.store().holder(&run.id).await?.is_none());
    }
    Ok(stalled)
}

pub(crate) fn awaits_merge(run: &RunSummary) -> bool {
    run.waiting_for.as_deref() == Some("merge")
}

pub(super) fn is_stuck(run: &RunSummary) -> bool {
    run.status.is_finished()
        && run.outcome.as_deref().is_some_and(|outcome| STUCK.contains(&outcome))
}

/// Whether this is the repair of a job's failure, and has found nothing to blame in the code. The job's own
/// failure has then said all that there is to say.
pub(super) fn only_repeats_a_job_s_failure(run: &Run) -> bool {
    let view = run.view();
    let has_culprit = view.steps.iter().any(|step| step.output["bisection"]["culprit"].is_object());
    let never_began =
        view.steps.iter().any(|step| step.name == "intake" && step.status == StepStatus::Failed);
    let signal = &run.trigger()["signal"];
    let is_for_job = signal["source"] == "mendloop" && signal["workflow_id"].is_string();
    is_for_job
        && !has_culprit
        && (never_began || view.summary.outcome.as_deref() == Some("needs-triage"))
}

/// Whether a run has a question or an open pull request.
pub(crate) fn is_worth_telling(run: &RunSummary) -> bool {
    run.needs_person || awaits_merge(run)
}

/// What to tell of such a run.
pub(crate) fn news_of(run: &RunView) -> Vec<Question> {
    let item = |step: &str, reason: String, since: Timestamp| Question {
        run: run.summary.clone(),
        step: step.to_owned(),
        generation: 0,
        reason,
        subject: String::new(),
        since,
        next: format!("mendloop show {}", run.summary.id),
    };
    let mut items = asked_by(run);
    let merges = run.waits.iter().filter(|wait| wait.what == "merge");
    // Each poll renews the wait, and it is still the same pull request.
    items.extend(merges.map(|wait| item(&wait.step, wait.summary.clone(), run.summary.created)));
    items
}

/// The recent runs that stopped short, and that no later run has replaced.
pub(crate) async fn stuck(app: &App) -> Result<Vec<RunSummary>> {
    let mut runs = Vec::new();
    let mut seen = HashSet::new();
    for run in app.engine.history(RECENT_RUNS).await? {
        let is_stuck = seen.insert((run.workflow.clone(), run.title.clone()))
            && (run.status == RunStatus::Failed || is_stuck(&run))
            && run.ended.is_some_and(|ended| Timestamp::now().since(ended) < RECENT);
        if is_stuck
            && !app.engine.load(&run.id).await.is_ok_and(|run| only_repeats_a_job_s_failure(&run))
        {
            runs.push(run);
        }
    }
    Ok(runs)
}

/// A line that names those.
pub(crate) async fn stopped_short(app: &App) -> Result<Option<String>> {
    let runs = stuck(app).await?;
    let named = |run: &RunSummary| {
        format!(
            "{} ({})",
            run.id,
            run.outcome.clone().unwrap_or_else(|| format!("{} failed", run.workflow))
        )
    };
    let named: Vec<String> = runs.iter().take(10).map(named).collect();
    let more = if runs.len() > named.len() { ", …" } else { "" };
    Ok((!named.is_empty()).then(|| {
        format!("Stopped short: {}{more}. `mendloop show RUN` says why, and `mendloop retry RUN` goes on.", named.join(", "))
    }))
}

fn asked_by(run: &RunView) -> Vec<Question> {
    let items = run.waits.iter().filter(|wait| wait.subject.is_some()).map(|wait| {
        let step = run.steps.iter().find(|step| step.name == wait.step);
        Question {
            run: RunSummary { waiting_for: Some(wait.what.clone()), ..run.summary.clone() },
            step: wait.step.clone(),
            generation: step.map_or(0, |step| step.generation),
            reason: wait.summary.clone(),
            subject: wait.subject.clone().unwrap_or_default(),
            since: wait.since,
            next: format!("mendloop approve {}", addressed(run, wait)),
        }
    });
    items.collect()
}

/// What `approve` and `reject` need to be told, to answer this one of a run's questions.
pub(crate) fn addressed(run: &RunView, wait: &WaitView) -> String {
    match run.waits.iter().filter(|wait| wait.subject.is_some()).count() {
        1 => run.summary.id.to_string(),
        _ => format!("{} --step '{}'", run.summary.id, wait.step),
    }
}
