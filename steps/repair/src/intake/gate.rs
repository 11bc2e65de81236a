//! The intake gate: whether an incident deserves a run now. `judge` reads no store and no clock.

use std::sync::Arc;
use std::time::Duration;

use mendloop_signals::Group;
use mendloop_state::{
    Check, Incident, IntakeDecision, RunId, RunStatus, RunSummary, Store, StoreError, Table,
    Timestamp,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::settings::Limits;
use super::{FAILURE, IntakeSettings, TASK, tally};

/// Occurrences that a failure needs by default, unless one of them is conclusive.
const REPEATS: u64 = 3;
/// Up to this count, any growth earns an observation another look. After it, only doubling does.
const SMALL: u64 = 10;
const OBSERVED: &str = "observed";

/// Where an incident stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "IncidentStatus")]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// A gate stopped it. It is looked at again when it grows.
    Observed,
    /// It has an unfinished run.
    Open,
    Fixed,
    /// It came back after its fix.
    Regressed,
    /// A person rejected its proposal, or closed its pull request.
    Declined,
    /// Its last run ended without a fix.
    Unresolved,
    /// Its last run, which was no repair, succeeded.
    Handled,
    /// Its alert has stopped firing.
    Resolved,
    Muted,
    /// It is counted as part of another incident.
    Merged,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What has become of an incident's latest runs.
#[derive(Debug, Default)]
pub(super) struct Standing {
    pub(super) open: Option<RunId>,
    /// Its repair, or else the last of the runs that were queued together.
    last: Option<RunSummary>,
    pub(super) declined: bool,
}

/// What the gate knows apart from the incident.
#[derive(Debug, Default)]
pub(super) struct Circumstances {
    pub(super) standing: Standing,
    /// Nothing that has just arrived is newer than the fix.
    pub(super) stale: bool,
    /// What has just arrived is an alert below an error.
    pub(super) is_minor: bool,
    /// Incidents of this kind that have passed today.
    pub(super) passed_today: i64,
}

impl Standing {
    pub(super) async fn of(
        store: &Arc<dyn Store>,
        incident: &Incident,
    ) -> Result<Self, StoreError> {
        let queued = incident.admission.iter().flat_map(|admission| &admission.runs);
        let mut runs: Vec<RunSummary> = Vec::new();
        for run in queued.chain(&incident.taken_by) {
            runs.extend(store.read(Table::Runs, run.as_str()).await?.map(|stored| stored.value));
        }
        let repair = runs.last().filter(|run| incident.taken_by.as_ref() == Some(&run.id));
        let declined = repair.map_or(incident.declined, |run| {
            matches!(run.outcome.as_deref(), Some("closed" | "rejected"))
        });
        let open = runs.iter().rfind(|run| !run.status.is_finished()).map(|run| run.id.clone());
        Ok(Self { open, last: runs.pop(), declined })
    }

    fn was_observed(&self) -> bool {
        self.last.as_ref().is_some_and(|run| run.outcome.as_deref() == Some(OBSERVED))
    }

    pub(super) fn status(&self, incident: &Incident, now: Timestamp) -> Status {
        let is_repair = |run: &RunSummary| incident.taken_by.as_ref() == Some(&run.id);
        let returned = incident.fix.as_ref().map(|fix| fix.returned > 0);
        match &self.last {
            _ if incident.merged_into.is_some() => Status::Merged,
            _ if incident.mute_at(now).is_some() => Status::Muted,
            _ if self.declined && self.open.is_none() => Status::Declined,
            _ if returned == Some(true) => Status::Regressed,
            _ if self.open.is_some() => Status::Open,
            _ if returned.is_some() => Status::Fixed,
            _ if incident.resolved.is_some() => Status::Resolved,
            _ if self.was_observed() || incident.runs.is_empty() => Status::Observed,
            Some(run) if run.status == RunStatus::Succeeded && !is_repair(run) => Status::Handled,
            _ => Status::Unresolved,
        }
    }
}

pub(super) fn check(rule: &str, met: bool, detail: impl Into<String>) -> Check {
    Check { rule: rule.into(), met, detail: detail.into() }
}

/// Checks every rule that applies.
pub(super) fn judge(
    limits: Limits,
    incident: &Incident,
    circumstances: &Circumstances,
    now: Timestamp,
) -> IntakeDecision {
    let standing = &circumstances.standing;
    let open = standing.open.as_ref();
    let checks = [
        incident.mute_at(now).map(|mute| {
            let until = mute.until.map_or(String::new(), |until| format!(" until {until}"));
            check("mute", false, format!("muted by {}{until}", mute.by))
        }),
        regression(incident, circumstances.stale),
        circumstances.is_minor.then(|| {
            check(
                "severity",
                false,
                "an alert below an error, or one that always fires, is only observed",
            )
        }),
        limits.evidence.then(|| evidence(incident)),
        Some(threshold(limits, incident)),
        (incident.depth > 0).then(|| {
            let depth = incident.depth;
            let limit = limits.depth;
            let detail = format!("it is link {depth} of a chain of runs, and the limit is {limit}");
            check("depth", depth <= limit, detail)
        }),
        open.map(|run| check("open", false, format!("run {run} is already open for it"))),
        (standing.declined && open.is_none())
            .then(|| check("declined", false, "a person turned its last repair down")),
        open.is_none().then(|| window(limits, incident, standing, now)),
        limits.per_day.map(|limit| {
            let passed = circumstances.passed_today;
            let detail = format!("{passed} of the {limit} incidents allowed a day have passed");
            check("per_day", passed < i64::from(limit), detail)
        }),
    ];
    let checks: Vec<Check> = checks.into_iter().flatten().collect();
    IntakeDecision { at: now, admitted: checks.iter().all(|check| check.met), checks }
}

fn regression(incident: &Incident, stale: bool) -> Option<Check> {
    let fix = incident.fix.as_ref().filter(|_| incident.kind == FAILURE)?;
    Some(match stale || fix.returned == 0 {
        true => {
            let detail = format!(
                "it was fixed at {}, and what has arrived is older, or may be from a release without the fix",
                fix.at
            );
            check("regression", false, detail)
        }
        false => check("regression", true, format!("it has returned since its fix at {}", fix.at)),
    })
}

fn evidence(incident: &Incident) -> Check {
    let (met, detail) = match (incident.evidence, &incident.origin.reproduce) {
        (_, Some(_)) => (true, "a command can reproduce it"),
        (true, None) => (true, "it has a stack trace, or fields that describe the error"),
        (false, None) => (false, "no stack trace, error fields or `reproduce` command"),
    };
    check("evidence", met, detail)
}

fn threshold(limits: Limits, incident: &Incident) -> Check {
    let (count, since) = match &incident.fix {
        Some(fix) if fix.returned > 0 => (fix.returned, " since its fix"),
        _ => (incident.count, ""),
    };
    let conclusive = incident.conclusive || incident.origin.reproduce.is_some();
    let needed = limits.threshold.unwrap_or(if conclusive { 1 } else { REPEATS });
    let times = if count == 1 { "once".into() } else { format!("{count} times") };
    check(
        "threshold",
        count >= needed,
        format!("seen {times}{since}, and the threshold is {needed}"),
    )
}

fn window(limits: Limits, incident: &Incident, standing: &Standing, now: Timestamp) -> Check {
    let admission = incident.admission.as_ref();
    let window = limits.window;
    let admitted = admission.map(|admission| admission.verdict.at);
    let Some(ended) = standing.last.as_ref().and_then(|run| run.ended).max(admitted) else {
        return check("window", true, "it has had no run");
    };
    let (count, requesters) = admission.map_or((0, 0), |then| (then.count, then.requesters));
    let is_fixed = incident.fix.as_ref().is_some_and(|fix| Some(fix.at) >= admitted);
    let has_grown = incident.count > count && (count < SMALL || incident.count >= 2 * count);
    let ago = humantime::format_duration(Duration::from_secs(now.since(ended).as_secs()));
    let (met, detail) = if is_fixed && incident.kind == FAILURE {
        (true, "it has had no run since its fix".into())
    } else if incident.kind == TASK {
        (false, "a task is run once, and this one has had its run".into())
    } else if standing.was_observed() && has_grown {
        (true, format!("it has grown from {count} since its last run observed it"))
    } else if incident.requesters.len() > requesters {
        (true, "it has a new requester since its last run".into())
    } else {
        let detail = format!("its last run ended {ago} ago, and the duplicate window is {window}");
        (now.since(ended) >= window.0, detail)
    };
    check("window", met, detail)
}

/// What the gate would say to each group of a scan, in order, if the store were empty.
pub fn preview(settings: &IntakeSettings) -> impl FnMut(&Group, &super::Origin) -> IntakeDecision {
    let mut passed = std::collections::HashMap::<String, i64>::new();
    move |group, origin| {
        let kind = group.signal.kind();
        let incident = Incident {
            kind: kind.to_owned(),
            count: group.count,
            evidence: group.evidence || tally::says_more(&group.signal),
            conclusive: tally::is_conclusive(&group.signal, &group.fingerprint, group.evidence),
            origin: origin.clone(),
            ..Incident::default()
        };
        let passed = passed.entry(kind.to_owned()).or_default();
        let circumstances = Circumstances { passed_today: *passed, ..Circumstances::default() };
        let verdict = judge(settings.limits(kind), &incident, &circumstances, Timestamp::now());
        *passed += i64::from(verdict.admitted);
        verdict
    }
}

#[cfg(test)]
mod tests {
    use mendloop_state::Admission;

    use super::*;

    const HOUR: u64 = 3_600_000;

    /// The rules that stop an incident of `count`, `hours` after a run of it at `then` ended.
    fn unmet(outcome: Option<&str>, then: u64, count: u64, hours: u64) -> Vec<String> {
        let id = RunId::random();
        let began = Timestamp::from_millis(HOUR);
        let verdict = IntakeDecision { at: began, admitted: true, checks: Vec::new() };
        let incident = Incident {
            count,
            evidence: true,
            conclusive: true,
            admission: Some(Admission { verdict, runs: Vec::new(), count: then, requesters: 0 }),
            ..Incident::new("f")
        };
        let last = outcome.map(|outcome| RunSummary {
            id: id.clone(),
            workflow: "repair".into(),
            title: None,
            status: RunStatus::Succeeded,
            waiting_for: None,
            outcome: Some(outcome.into()),
            needs_person: false,
            created: began,
            ended: Some(Timestamp::from_millis(100 * HOUR)),
        });
        let standing = Standing { open: last.is_none().then_some(id), last, declined: false };
        let circumstances = Circumstances { standing, ..Circumstances::default() };
        let limits = IntakeSettings::default().limits(FAILURE);
        let now = (100 + hours) * HOUR;
        let verdict = judge(limits, &incident, &circumstances, Timestamp::from_millis(now));
        verdict.checks.into_iter().filter(|check| !check.met).map(|check| check.rule).collect()
    }

    #[test]
    fn the_window_is_a_day_from_the_end_of_the_last_run() {
        assert_eq!(unmet(Some("unproven"), 1, 1000, 23), ["window"]);
        assert!(unmet(Some("unproven"), 1, 2, 24).is_empty());
    }

    #[test]
    fn an_open_run_stops_a_second_however_old_it_is() {
        assert_eq!(unmet(None, 1, 2, 24 * 365), ["open"]);
    }

    #[test]
    fn what_a_run_observed_is_looked_at_again_when_it_grows() {
        assert!(unmet(Some(OBSERVED), 2, 3, 0).is_empty());
        assert_eq!(unmet(Some(OBSERVED), 100, 199, 0), ["window"]);
        assert!(unmet(Some(OBSERVED), 100, 200, 0).is_empty());
    }
}
