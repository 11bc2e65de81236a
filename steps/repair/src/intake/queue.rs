//! Queues the runs of incidents that the gate has let through, within the day's allowance.

use std::collections::HashMap;
use std::sync::Arc;

use mendloop_engine::{EngineError, Workflow};
use mendloop_signals::Signal;
use mendloop_state::{
    Admission, Commit, Incident, IntakeDecision, Json, Precondition, RunId, Timestamp, Write,
};
use serde_json::{Map, Value, json};

use super::gate::check;
use super::{Intake, IntakeSettings, Result, TASK, samples};

/// The runs that one commit adds.
pub(super) struct Queue<'a> {
    intake: Intake<'a>,
    day: String,
    workflows: Option<Vec<Arc<Workflow>>>,
    /// For each kind with an allowance: how many had passed today, and how many this adds.
    passed: HashMap<String, (i64, i64)>,
}

impl<'a> Queue<'a> {
    pub(super) fn new(intake: Intake<'a>, now: Timestamp) -> Self {
        let day = now.to_string()[..10].to_owned();
        Self { intake, day, workflows: None, passed: HashMap::new() }
    }

    fn counter(&self, kind: &str) -> String {
        format!("intake/{}/{kind}", self.day)
    }

    fn allowance(&self, kind: &str) -> Option<u32> {
        self.intake.project.settings::<IntakeSettings>().limits(kind).per_day
    }

    pub(super) async fn passed_today(&mut self, kind: &str) -> Result<i64> {
        if self.allowance(kind).is_some() && !self.passed.contains_key(kind) {
            let before = self.intake.engine.store().counter(&self.counter(kind)).await?;
            self.passed.insert(kind.to_owned(), (before, 0));
        }
        Ok(self.passed.get(kind).map_or(0, |(before, added)| before + added))
    }

    /// Adds a run of each workflow that takes the incident's kind, and records `verdict`.
    pub(super) async fn admit(
        &mut self,
        commit: &mut Commit,
        incident: &mut Incident,
        signal: &Signal,
        recent: &[Json],
        mut verdict: IntakeDecision,
    ) -> Result<Vec<RunId>> {
        let engine = self.intake.engine;
        let kind = incident.kind.clone();
        let mut runs = Vec::new();
        let takes_it = |workflow: &&Arc<Workflow>| workflow.triggers().takes(&kind);
        let workflows = self.workflows.get_or_insert_with(|| engine.library().all());
        let workflows: Vec<_> = workflows.iter().filter(takes_it).cloned().collect();
        if workflows.is_empty() {
            let detail = format!("no workflow has `on.signal = \"{kind}\"`");
            verdict.checks.push(check("workflow", false, detail));
        }
        for workflow in workflows {
            let name = workflow.name();
            let trigger = trigger(incident, signal, recent);
            // One workflow that cannot start must not cost the batch, or the other workflows.
            let (met, detail) = match engine.stage(commit, &workflow, Map::new(), trigger).await {
                Ok(run) => {
                    incident.list(&run);
                    runs.push(run.clone());
                    (true, format!("run {run} of `{name}` was queued"))
                }
                Err(EngineError::Refused { cause, .. }) => {
                    (false, format!("`{name}` cannot start: {cause}"))
                }
                Err(error) => return Err(error),
            };
            verdict.checks.push(check("workflow", met, detail));
        }
        if kind == TASK {
            // Runs are taken in the order of their creation, to the millisecond.
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        verdict.admitted = !runs.is_empty();
        if verdict.admitted {
            let count = incident.count;
            let requesters = incident.requesters.len();
            let verdict = verdict.clone();
            incident.admission = Some(Admission { verdict, runs: runs.clone(), count, requesters });
            if let Some((_, added)) = self.passed.get_mut(&kind) {
                *added += 1;
            }
        }
        incident.verdict = Some(verdict);
        Ok(runs)
    }

    /// Takes what was admitted out of the day's allowance, which must still have room for it.
    pub(super) fn charge(self, commit: &mut Commit) {
        for (kind, &(_, amount)) in self.passed.iter().filter(|(_, (_, added))| *added > 0) {
            let limit = i64::from(self.allowance(kind).unwrap_or(u32::MAX)) - amount + 1;
            commit.require(Precondition::Below { counter: self.counter(kind), limit });
            commit.write(Write::Add { counter: self.counter(kind), amount });
        }
    }
}

/// What the run's templates see.
fn trigger(incident: &Incident, signal: &Signal, recent: &[Json]) -> Value {
    let mut recent = Vec::from_iter(recent.iter().map(|signal| signal.0.clone()));
    recent.extend(recent.is_empty().then(|| samples::bounded(signal)));
    let regression = incident.fix.as_ref().filter(|fix| fix.returned > 0);
    json!({
        "signal": samples::bounded(signal),
        "incident": {
            "id": incident.id(),
            "fingerprint": incident.fingerprint,
            "kind": incident.kind,
            "title": incident.title,
            "count": incident.count,
            "sample": samples::cut(&signal.sample()),
            "first_seen": incident.first_seen,
            "last_seen": incident.last_seen,
            "source": incident.origin.source,
            "requesters": incident.requesters,
            "links": incident.links,
            "recent": recent,
            "releases": incident.releases,
            "reproduce": incident.origin.reproduce,
            "cause": incident.origin.run,
            "depth": incident.depth,
            "regression": regression,
        },
    })
}
