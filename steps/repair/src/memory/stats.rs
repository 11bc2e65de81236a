//! The funnel from signals to merged fixes. It is read from lessons, which outlive their runs.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures_util::TryStreamExt;
use mendloop_engine::{Engine, EngineError, StepStatus};
use mendloop_state::{Incident, Lesson, Scan, Table, Timestamp};
use serde::Serialize;

use super::outcome::{FAILED, MERGED, OBSERVED, PR_OPEN, REGRESSED, REJECTED, REVERTED};

/// What all workflows have done since some time.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    pub since: Option<Timestamp>,
    /// Occurrences in that time, from the start of the incident's bucket that it begins in.
    pub signals: u64,
    /// The incidents that were seen in that time.
    pub incidents: u64,
    #[serde(flatten)]
    pub funnel: Funnel,
    /// How many lessons have each outcome, for each workflow.
    pub outcomes: BTreeMap<String, BTreeMap<String, u64>>,
    /// Medians, from the start of a run.
    pub seconds_to_pull_request: Option<f64>,
    pub seconds_to_merge: Option<f64>,
    /// What agents reported, in US dollars.
    pub cost: f64,
    /// All of `cost` over the merged fixes.
    pub cost_per_merge: Option<f64>,
}

/// How many runs got as far as each stage.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Funnel {
    pub runs: u64,
    pub admitted: u64,
    pub proposed: u64,
    pub approved: u64,
    pub verified: u64,
    pub pull_requests: u64,
    pub merged: u64,
    /// Merged, and neither reverted nor regressed since.
    pub held: u64,
}

impl Funnel {
    /// Counts a run at its last stage, and at each before it.
    fn count(&mut self, reached: &[bool]) {
        let Self { runs, admitted, proposed, approved, verified, pull_requests, merged, held } =
            self;
        let furthest = reached.iter().rposition(|reached| *reached).map_or(0, |stage| stage + 1);
        let stages = [runs, admitted, proposed, approved, verified, pull_requests, merged, held];
        stages.into_iter().take(furthest + 1).for_each(|stage| *stage += 1);
    }
}

/// A run that fails at a step has that step's name at the start of its reason. One that is cancelled
/// before its intake has ended never learns what failed.
fn passed_intake(lesson: &Lesson) -> bool {
    let failed_there = lesson.outcome == FAILED
        && lesson.reason.as_deref().is_some_and(|reason| reason.starts_with("intake: "));
    lesson.outcome != OBSERVED && !failed_there && !lesson.failure.is_empty()
}

fn median(mut seconds: Vec<f64>) -> Option<f64> {
    seconds.sort_by(f64::total_cmp);
    Some((seconds.get(seconds.len() / 2)? + seconds[(seconds.len() - 1) / 2]) / 2.0)
}

/// Counts the runs that began at or after `since`, of workflows that keep lessons.
pub async fn stats(engine: &Engine, since: Option<Timestamp>) -> Result<Stats, EngineError> {
    let store = engine.store();
    let from = since.unwrap_or_default();
    let mut stats = Stats { since, ..Stats::default() };
    let mut incidents = store.rows(Scan::prefix(Table::Incidents, ""));
    while let Some((_, row)) = incidents.try_next().await? {
        let incident: Incident = row.decode()?;
        if incident.merged_into.is_none() && incident.last_seen.unwrap_or_default() >= from {
            stats.incidents += 1;
            let history = &incident.history;
            let span = Duration::from_secs(incident.history.bucket_seconds());
            let earlier = history.buckets().filter(|(start, _)| *start + span <= from);
            stats.signals += incident.count.saturating_sub(earlier.map(|(_, count)| count).sum());
        }
    }

    let mut to_pull_request = Vec::new();
    let mut to_merge = Vec::new();
    let mut counted = HashSet::new();
    let unfinished = engine.unfinished().await?;
    let going = HashSet::<_>::from_iter(unfinished.iter().map(|summary| summary.id.clone()));
    let mut lessons = store.rows(Scan::prefix(Table::Lessons, ""));
    while let Some((_, row)) = lessons.try_next().await? {
        let lesson: Lesson = row.decode()?;
        if lesson.began >= from {
            stats.cost += lesson.cost.unwrap_or_default();
            // The lesson of a run that was retried tells of its earlier end.
            if going.contains(&lesson.run) && lesson.reached(PR_OPEN).is_none() {
                continue;
            }
            let took = |outcome| Some(lesson.reached(outcome)?.since(lesson.began).as_secs_f64());
            stats.funnel.count(&[
                passed_intake(&lesson),
                lesson.fix.is_some(),
                lesson.approver.is_some(),
                // A patch that was held for a review, and rejected, was never proven.
                lesson.proof.is_some() && lesson.outcome != REJECTED,
                took(PR_OPEN).is_some(),
                took(MERGED).is_some(),
                took(MERGED).is_some() && ![REVERTED, REGRESSED].contains(&lesson.outcome.as_str()),
            ]);
            to_pull_request.extend(took(PR_OPEN));
            to_merge.extend(took(MERGED));
            *stats
                .outcomes
                .entry(lesson.workflow)
                .or_default()
                .entry(lesson.outcome)
                .or_default() += 1;
            counted.insert(lesson.run);
        }
    }

    // A run has no lesson before its pull request, so until then its steps say how far it is.
    for summary in unfinished {
        if summary.created < from || counted.contains(&summary.id) {
            continue;
        }
        let steps = engine.load(&summary.id).await?.view().steps;
        let passed = |name: &str| {
            let mut named = steps.iter().filter(|step| step.name == name);
            named.any(|step| step.status == StepStatus::Succeeded && step.outcome.is_none())
        };
        if steps.iter().any(|step| step.name == "memory") {
            stats.funnel.count(&["intake", "proposal", "approval", "verify"].map(passed));
            *stats
                .outcomes
                .entry(summary.workflow)
                .or_default()
                .entry("unfinished".into())
                .or_default() += 1;
        }
    }
    stats.seconds_to_pull_request = median(to_pull_request);
    stats.seconds_to_merge = median(to_merge);
    stats.cost_per_merge =
        (stats.funnel.merged > 0).then(|| stats.cost / stats.funnel.merged as f64);
    Ok(stats)
}
