//! Incidents as people and programs see them. These types are the JSON contract, and are never stored.

use std::cmp::Reverse;

use futures_util::StreamExt;
use mendloop_engine::EngineError;
use mendloop_state::{Event, Incident, RunId, RunSummary, Scan, Table, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::gate::Standing;
use super::samples::{self, IncidentSamples};
use super::{Fix, Intake, IntakeDecision, Mute, Result, Status};

const PAGE: usize = 1000;
/// The latest runs that `why` goes into.
const EXPLAINED: usize = 10;

/// Which incidents to list.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub kind: Option<String>,
    /// Without one, all but those that were merged into another.
    pub status: Option<Status>,
    /// Only so many of the most frequent.
    pub limit: Option<usize>,
}

/// An incident at a glance.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "Incident")]
#[non_exhaustive]
pub struct IncidentView {
    pub id: String,
    pub fingerprint: String,
    pub kind: String,
    pub title: String,
    pub count: u64,
    pub status: Status,
    /// Oldest first.
    pub runs: Vec<RunId>,
    pub open_run: Option<RunId>,
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
    pub source: Option<String>,
    pub releases: Vec<String>,
    pub requesters: Vec<String>,
    pub history: Chart,
    pub muted: Option<Mute>,
    /// The id of the incident that now counts it.
    pub merged_into: Option<String>,
    pub fix: Option<Fix>,
    /// When its alert stopped firing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved: Option<Timestamp>,
    /// Why the gate last said no.
    pub unmet: Vec<String>,
}

/// Counts over time. Empty buckets are left out.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Chart {
    pub bucket_seconds: u64,
    pub counts: Vec<Bucket>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Bucket {
    pub at: Timestamp,
    pub count: u64,
}

/// Why an incident is one group, and what every gate said of it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Why {
    #[serde(flatten)]
    pub incident: IncidentView,
    pub grouping: Grouping,
    /// Signals, redacted.
    #[schemars(extend("items" = {"type": "object"}))]
    pub samples: Vec<Value>,
    /// The intake gate's latest answer.
    pub gate: Option<IntakeDecision>,
    /// Its latest yes.
    pub admitted: Option<IntakeDecision>,
    pub decisions: Vec<Decided>,
}

/// What all of an incident's occurrences have in common.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Grouping {
    /// The version of the method.
    pub version: Option<u32>,
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Part {
    pub kind: String,
    pub value: String,
}

/// One run, and what its gates said.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Decided {
    #[serde(flatten)]
    pub run: RunSummary,
    pub gates: Vec<Gate>,
    /// Every rule that was unmet, if a step stopped the run.
    pub unmet: Vec<String>,
    pub error: Option<String>,
}

/// One step that has rules.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Gate {
    pub step: String,
    pub rules: Vec<Rule>,
    pub unmet: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Rule {
    pub that: String,
    pub met: bool,
}

pub(super) fn unknown(wanted: &str) -> EngineError {
    let cause = format!("there is no incident `{wanted}`");
    EngineError::Refused { cause, hint: "`mendloop incidents` lists them".into() }
}

impl Intake<'_> {
    /// Incidents, the most frequent first.
    pub async fn incidents(self, filter: &Filter) -> Result<Vec<IncidentView>> {
        let mut views = Vec::new();
        let limit = filter.limit.unwrap_or(usize::MAX);
        let mut pages = self.engine.store().rows(Scan::prefix(Table::Incidents, "")).chunks(PAGE);
        let rank = |views: &mut Vec<IncidentView>| {
            views.sort_by_key(|view| Reverse((view.count, view.last_seen)));
            views.truncate(limit);
        };
        while let Some(page) = pages.next().await {
            for found in page {
                let incident: Incident = found?.1.decode()?;
                if filter.kind.as_ref().is_some_and(|kind| *kind != incident.kind) {
                    continue;
                }
                let view = self.view(incident).await?;
                let status =
                    filter.status.map_or(view.status != Status::Merged, |s| s == view.status);
                let is_forgotten = view.count == 0 && view.runs.is_empty();
                views.extend((status && !is_forgotten).then_some(view));
            }
            if views.len() > limit {
                rank(&mut views);
            }
        }
        rank(&mut views);
        Ok(views)
    }

    /// The fingerprint that `wanted` means: itself, the start of an incident's id, or of a run's.
    pub async fn find(self, wanted: &str) -> Result<String> {
        let store = self.engine.store();
        if wanted.is_empty() || wanted.contains(char::is_control) {
            return Err(unknown(wanted));
        } else if store.get(Table::Incidents, wanted).await?.is_some() {
            return Ok(wanted.to_owned());
        }
        let prefix = format!("{}{}", samples::PREFIX, wanted.to_lowercase());
        let scan = Scan { limit: 5, ..Scan::prefix(Table::Notes, &prefix) };
        match &store.list::<IncidentSamples>(scan).await?[..] {
            [only] => Ok(only.fingerprint.clone()),
            [] => self.of_run(wanted).await?.ok_or_else(|| unknown(wanted)),
            several => {
                let ids = several.iter().map(|portrait| Incident::new(&portrait.fingerprint).id());
                Err(EngineError::Refused {
                    cause: format!("several incidents start with `{wanted}`"),
                    hint: format!("give more of the id: {}", Vec::from_iter(ids).join(", ")),
                })
            }
        }
    }

    async fn of_run(self, prefix: &str) -> Result<Option<String>> {
        let run = match self.engine.find(prefix).await {
            Err(EngineError::Refused { .. }) => return Ok(None),
            found => found?,
        };
        let trigger = self.trigger_of(&run).await?;
        Ok(trigger["incident"]["fingerprint"].as_str().map(str::to_owned))
    }

    /// What set a run off.
    pub(super) async fn trigger_of(self, run: &RunId) -> Result<Value> {
        let journal = self.engine.store().journal(run, 0).await?;
        Ok(match journal.into_iter().flat_map(|entry| entry.events).next() {
            Some(Event::Created(created)) => created.trigger.0,
            _ => Value::Null,
        })
    }

    /// One incident.
    pub async fn incident(self, fingerprint: &str) -> Result<IncidentView> {
        self.view(self.read(fingerprint).await?).await
    }

    /// One incident, explained.
    pub async fn why(self, fingerprint: &str) -> Result<Why> {
        let incident = self.read(fingerprint).await?;
        let portrait = IncidentSamples::up_to_date(self.engine.store(), &incident).await?;
        let mut decisions = Vec::new();
        for run in &incident.runs[incident.runs.len().saturating_sub(EXPLAINED)..] {
            // Retention may have removed it.
            if self.engine.store().get(Table::Runs, run.as_str()).await?.is_some() {
                decisions.push(self.decided(run).await?);
            }
        }
        let parts = portrait.parts.into_iter().map(|(kind, value)| Part { kind, value }).collect();
        Ok(Why {
            grouping: Grouping { version: portrait.version, parts },
            samples: portrait.samples.into_iter().map(|sample| sample.0).collect(),
            gate: incident.verdict.clone(),
            admitted: incident.admission.as_ref().map(|admission| admission.verdict.clone()),
            decisions,
            incident: self.view(incident).await?,
        })
    }

    async fn read(self, fingerprint: &str) -> Result<Incident> {
        let stored = self.engine.store().read(Table::Incidents, fingerprint).await?;
        stored.map(|stored| stored.value).ok_or_else(|| unknown(fingerprint))
    }

    async fn decided(self, run: &RunId) -> Result<Decided> {
        let run = self.engine.load(run).await?.view();
        let gates = run.steps.into_iter().filter_map(|step| {
            let rules = Vec::deserialize(&step.output["rules"]).ok()?;
            let unmet = Vec::deserialize(&step.output["unmet"]).ok()?;
            Some(Gate { step: step.name, rules, unmet })
        });
        Ok(Decided { run: run.summary, gates: gates.collect(), unmet: run.unmet, error: run.error })
    }

    pub(super) async fn view(self, incident: Incident) -> Result<IncidentView> {
        let standing = Standing::of(self.engine.store(), &incident).await?;
        let now = Timestamp::now();
        let counts = incident.history.buckets().map(|(at, count)| Bucket { at, count }).collect();
        Ok(IncidentView {
            id: incident.id(),
            status: standing.status(&incident, now),
            muted: incident.mute_at(now).cloned(),
            history: Chart { bucket_seconds: incident.history.bucket_seconds(), counts },
            merged_into: incident.merged_into.map(|into| Incident::new(&into).id()),
            unmet: incident.verdict.map(|verdict| verdict.unmet()).unwrap_or_default(),
            open_run: standing.open,
            fingerprint: incident.fingerprint,
            kind: incident.kind,
            title: incident.title,
            count: incident.count,
            runs: incident.runs,
            first_seen: incident.first_seen,
            last_seen: incident.last_seen,
            source: incident.origin.source,
            releases: incident.releases,
            requesters: incident.requesters,
            fix: incident.fix,
            resolved: incident.resolved,
        })
    }
}
