//! What a person can do to an incident: mute it, merge it into another, or queue it past the gate.

use mendloop_engine::EngineError;
use mendloop_signals::Signal;
use mendloop_state::{Commit, Incident, IntakeDecision, Table, Timestamp};

use super::gate::{Standing, check};
use super::queue::Queue;
use super::samples::{self, IncidentSamples};
use super::{IncidentView, Intake, Mute, Result, recent, tally, view};
use crate::incident;

fn refused<T>(cause: String, hint: impl Into<String>) -> Result<T> {
    Err(EngineError::Refused { cause, hint: hint.into() })
}

impl Intake<'_> {
    /// Goes on counting an incident, and queues no run for it. An open run goes on.
    pub async fn mute(self, fingerprint: &str, mut mute: Mute) -> Result<IncidentView> {
        mute.note = mute.note.map(|note| self.project.redactor.redact(&note).into_owned());
        self.set_mute(fingerprint, Some(mute)).await
    }

    /// Lets the gate look at an incident again when it next grows.
    pub async fn unmute(self, fingerprint: &str) -> Result<IncidentView> {
        self.set_mute(fingerprint, None).await
    }

    async fn set_mute(self, fingerprint: &str, muted: Option<Mute>) -> Result<IncidentView> {
        let mute = |incident: &mut Incident, _: &mut Commit| {
            incident.muted.clone_from(&muted);
            Ok(())
        };
        self.for_change(&mut Commit::default(), fingerprint).await?;
        self.view(incident::change(self.engine.store(), fingerprint, mute).await?).await
    }

    /// Counts one incident, from its start and from now on, as part of another, which it gives.
    pub async fn merge(self, fingerprint: &str, into: &str) -> Result<IncidentView> {
        let attempt = async |mut commit| {
            let mut part = self.for_change(&mut commit, fingerprint).await?;
            let mut whole = self.for_change(&mut commit, into).await?;
            if part.fingerprint == whole.fingerprint && fingerprint != into {
                return Ok((commit, whole));
            } else if part.fingerprint == whole.fingerprint {
                return refused("an incident cannot be merged into itself".into(), "name another");
            } else if part.kind != whole.kind {
                let cause = format!("a {} cannot be merged into a {}", part.kind, whole.kind);
                return refused(cause, "merge incidents of one kind");
            }
            let store = self.engine.store();
            let part_is_open = Standing::of(store, &part).await?.open.is_some();
            let whole_is_open = Standing::of(store, &whole).await?.open.is_some();
            if whole.runs.is_empty() || (part_is_open && !whole_is_open) {
                whole.taken_by.clone_from(&part.taken_by);
                whole.admission.clone_from(&part.admission);
                whole.declined = part.declined;
            }
            absorb(&mut whole, &part);
            part.merged_into = Some(whole.fingerprint.clone());
            commit.put(Table::Incidents, &part.fingerprint, &part)?;
            commit.put(Table::Incidents, &whole.fingerprint, &whole)?;
            Ok((commit, whole))
        };
        self.view(self.engine.store().transact(attempt).await?).await
    }

    /// Queues an incident's runs whatever the gate says, unless one is open.
    pub async fn queue(self, fingerprint: &str, by: &str) -> Result<IncidentView> {
        let store = self.engine.store();
        let attempt = async |mut commit| {
            let now = Timestamp::now();
            let mut incident = self.for_change(&mut commit, fingerprint).await?;
            if Standing::of(store, &incident).await?.open.is_some() {
                return Ok((commit, incident));
            }
            let kept = IncidentSamples::up_to_date(store, &incident).await?.samples;
            let sample = kept.into_iter().max_by_key(|sample| sample.0["detail"].is_string());
            let Some(signal) = sample.and_then(|sample| Signal::try_from(sample.0).ok()) else {
                let cause = format!("incident {} is a command, and has no signal", incident.id());
                return refused(cause, "run `mendloop fix` with that command");
            };
            (incident.muted, incident.depth) = (None, 0);
            let checks = vec![check("person", true, format!("{by} asked for a run"))];
            let verdict = IntakeDecision { at: now, admitted: true, checks };
            let mut queue = Queue::new(self, now);
            let recent = recent::of(store, &incident).await?;
            if queue.admit(&mut commit, &mut incident, &signal, &recent, verdict).await?.is_empty()
            {
                let unmet = incident.verdict.map(|verdict| verdict.unmet()).unwrap_or_default();
                return refused(
                    unmet.join("; "),
                    "`mendloop check` lists what is wrong with a workflow",
                );
            }
            commit.put(Table::Incidents, &incident.fingerprint, &incident)?;
            Ok((commit, incident))
        };
        self.view(self.engine.store().transact(attempt).await?).await
    }

    /// Starts an incident afresh: the same signals count again, and may get a new run.
    pub async fn forget(self, fingerprint: &str) -> Result<()> {
        let afresh = |incident: &mut Incident, commit: &mut Commit| {
            commit.delete(Table::Notes, &samples::key(incident));
            commit.delete(Table::Notes, &samples::latest_key(incident));
            commit.delete(Table::Notes, &recent::key(incident));
            let epoch = incident.epoch + 1;
            let recurrence = incident.recurrence;
            *incident = Incident { epoch, recurrence, ..Incident::new(&incident.fingerprint) };
            Ok(())
        };
        Ok(incident::change(self.engine.store(), fingerprint, afresh).await.map(drop)?)
    }

    /// The incident that now counts `fingerprint`, which `commit` then expects to be unchanged.
    async fn for_change(self, commit: &mut Commit, fingerprint: &str) -> Result<Incident> {
        let (incident, read) = incident::follow(self.engine.store(), fingerprint).await?;
        let read = read.ok_or_else(|| view::unknown(fingerprint))?;
        commit.expect(Table::Incidents, &incident.fingerprint, Some(&read));
        Ok(incident)
    }
}

fn absorb(whole: &mut Incident, part: &Incident) {
    whole.count += part.count;
    whole.first_seen = whole.first_seen.into_iter().chain(part.first_seen).min();
    whole.last_seen = whole.last_seen.max(part.last_seen);
    whole.history.absorb(&part.history);
    whole.fix = whole.fix.take().into_iter().chain(part.fix.clone()).max_by_key(|fix| fix.at);
    whole.evidence |= part.evidence;
    whole.conclusive |= part.conclusive;
    part.runs.iter().for_each(|run| whole.list(run));
    part.releases.iter().for_each(|release| tally::add_release(whole, release.clone()));
    part.links.iter().for_each(|link| tally::add_link(whole, link));
    part.requesters.iter().for_each(|requester| tally::add_requester(whole, requester.clone()));
}
