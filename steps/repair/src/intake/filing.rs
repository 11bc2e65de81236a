//! Works out the commit for one batch. Every row that it changes is expected as it was read.

use std::cmp::Reverse;
use std::collections::HashMap;

use mendloop_adapters::agent;
use mendloop_adapters::budget::BudgetSettings;
use mendloop_signals::{Failure, Signal};
use mendloop_state::{Commit, Incident, Json, Origin, Row, Table, Timestamp};

use super::gate::{self, Circumstances, Standing};
use super::queue::Queue;
use super::recent;
use super::release::Releases;
use super::samples::{self, IncidentSamples};
use super::seen::{Mark, Marks};
use super::{
    Delivery, FAILURE, Filed, Intake, IntakeSettings, Occurrence, Offset, Result, Submitted, tally,
};
use crate::incident;

/// An incident that the batch has occurrences of.
struct Case<'a> {
    incident: Incident,
    read: Option<Row>,
    added: u64,
    is_resolved: bool,
    arrived: Vec<&'a Signal>,
    samples: Vec<(&'a Failure, Timestamp)>,
    /// The occurrence with the latest time, unless an earlier batch had a later one.
    newest: Option<(&'a Failure, Timestamp)>,
    /// What a run would be given: the latest with the best evidence, and none from before a fix.
    latest: Option<&'a Failure>,
}

#[derive(Default)]
struct Cases<'a> {
    all: Vec<Case<'a>>,
    /// A fingerprint's place in `all`, and its own epoch. Incidents that were merged share a place.
    places: HashMap<String, (usize, u64)>,
    /// For a fingerprint that a new method gives, the one that its incident was stored under.
    former: HashMap<String, String>,
    releases: Releases,
}

impl Intake<'_> {
    pub(super) async fn file(
        self,
        batch: &[Occurrence],
        delivery: &Delivery,
        depth: u32,
    ) -> Result<(Commit, Submitted)> {
        let store = self.engine.store();
        let now = Timestamp::now();
        let mut commit = Commit::default();
        let mut submitted = Submitted::default();
        if let Some(offset) = &delivery.offset
            && !self.advance(&mut commit, offset).await?
        {
            return Ok((Commit::default(), Submitted { overtaken: true, ..submitted }));
        }
        let mut marks = Marks::default();
        let mut cases = Cases::default();
        let is_replay = match &delivery.key {
            Some(key) => {
                !marks.add(store, &Mark::of_key(delivery.origin.source.as_deref(), key), 0).await?
            }
            None => false,
        };
        for Occurrence { failure, mark } in batch {
            let (place, epoch) = cases.place(self, failure).await?;
            if failure.signal.is_resolved() {
                let case = &mut cases.all[place];
                case.incident.resolved = Some(tally::time(&failure.signal, now));
                case.is_resolved = true;
                continue;
            }
            let former = cases.former.get(failure.fingerprint.id()).map(String::as_str);
            let is_new = match Mark::of_id(failure, former).as_ref().or(mark.as_ref()) {
                _ if is_replay => false,
                Some(mark) => marks.add(store, mark, epoch).await?,
                None => true,
            };

            if is_new {
                cases.count(self, place, failure, &delivery.origin, now).await;
            }
            submitted.counted += u64::from(is_new);
            submitted.repeated += u64::from(!is_new);
        }
        marks.write(&mut commit, now)?;

        // The day's allowance goes to the most frequent failures. Other kinds keep their order.
        cases.all.sort_by_key(|case| {
            Reverse((case.incident.kind == FAILURE).then_some(case.incident.count))
        });
        let mut queue = Queue::new(self, now);
        for mut case in cases.all.into_iter().filter(|case| case.incident.count > 0) {
            if case.added > 0 {
                (case.incident.origin, case.incident.depth) = (delivery.origin.clone(), depth);
                case.incident.conclusive |= delivery.origin.run.is_some();
            }
            submitted.incidents.push(self.conclude(&mut commit, &mut queue, case, now).await?);
        }
        queue.charge(&mut commit);
        Ok((commit, submitted))
    }

    /// Moves an offset, unless it is no longer where the reader found it.
    async fn advance(self, commit: &mut Commit, offset: &Offset) -> Result<bool> {
        let stored = self.engine.store().read::<Json>(Table::Offsets, &offset.name).await?;
        commit.expect(Table::Offsets, &offset.name, stored.as_ref().map(|stored| &stored.row));
        commit.put(Table::Offsets, &offset.name, &Json(offset.to.clone()))?;
        Ok(stored.map(|stored| stored.value.0) == offset.from)
    }

    /// Asks the gate about an incident that has grown, and writes it.
    async fn conclude(
        self,
        commit: &mut Commit,
        queue: &mut Queue<'_>,
        case: Case<'_>,
        now: Timestamp,
    ) -> Result<Filed> {
        let store = self.engine.store();
        let Case { mut incident, read, added, is_resolved, arrived, samples, newest, latest } =
            case;
        let standing = Standing::of(store, &incident).await?;
        let open = standing.open.clone();
        let mut queued = Vec::new();
        if added > 0 {
            let recent = recent::add(store, commit, &incident, &arrived).await?;
            incident.declined = standing.declined;
            let passed_today = queue.passed_today(&incident.kind).await?;
            let circumstances = Circumstances {
                standing,
                stale: latest.is_none(),
                is_minor: latest.is_some_and(|it| it.signal.is_minor_alert()),
                passed_today,
            };
            let limits = self.project.settings::<IntakeSettings>().limits(&incident.kind);
            let mut verdict = gate::judge(limits, &incident, &circumstances, now);
            if verdict.admitted && incident.kind == FAILURE {
                let budget = self.project.settings::<BudgetSettings>();
                let spent = agent::over_budget(store, budget, &incident.fingerprint).await?;
                verdict.admitted = spent.is_none();
                verdict.checks.extend(spent.map(|reason| gate::check("budget", false, reason)));
            }
            match latest.filter(|_| verdict.admitted) {
                Some(Failure { signal, .. }) => {
                    queued = queue.admit(commit, &mut incident, signal, &recent, verdict).await?;
                }
                None => incident.verdict = Some(verdict),
            }
            samples::note_latest(
                commit,
                &incident,
                newest,
                read.is_none().then_some(&samples[..]),
            )?;
            if !samples.is_empty() {
                let mut portrait = match read {
                    Some(_) => IncidentSamples::of(store, &incident).await?,
                    None => IncidentSamples::blank(&incident),
                };
                samples.into_iter().for_each(|(failure, at)| portrait.add(failure, at));
                portrait.write(commit, &incident)?;
            }
        }
        if added > 0 || is_resolved {
            commit.expect(Table::Incidents, &incident.fingerprint, read.as_ref());
            commit.put(Table::Incidents, &incident.fingerprint, &incident)?;
        }
        Ok(Filed {
            id: incident.id(),
            unmet: incident.verdict.map(|verdict| verdict.unmet()).unwrap_or_default(),
            fingerprint: incident.fingerprint,
            kind: incident.kind,
            title: incident.title,
            count: incident.count,
            added,
            new: added == incident.count,
            open_run: queued.last().cloned().or(open),
            queued,
        })
    }
}

impl<'a> Cases<'a> {
    async fn place(&mut self, intake: Intake<'_>, failure: &Failure) -> Result<(usize, u64)> {
        let key = tally::key(failure);
        if let Some(place) = self.places.get(&key) {
            return Ok(*place);
        }
        let store = intake.engine.store();
        let stored = store.read::<Incident>(Table::Incidents, &key).await?;
        let epoch = stored.as_ref().map_or(0, |own| own.value.epoch);
        let (incident, read) = match stored {
            None => (Incident::new(&key), None),
            Some(own) if own.value.merged_into.is_none() => (own.value, Some(own.row)),
            Some(own) => {
                let former = own.value.merged_into.filter(|_| own.value.count == 0);
                self.former.extend(former.map(|former| (key.clone(), former)));
                incident::follow(store, &key).await?
            }
        };
        let first = (self.all.len(), incident.epoch);
        let (place, _) = *self.places.entry(incident.fingerprint.clone()).or_insert(first);
        if place == self.all.len() {
            self.all.push(Case {
                incident,
                read,
                added: 0,
                is_resolved: false,
                arrived: Vec::new(),
                samples: Vec::new(),
                newest: None,
                latest: None,
            });
        }
        self.places.insert(key, (place, epoch));
        Ok((place, epoch))
    }

    async fn count(
        &mut self,
        intake: Intake<'_>,
        place: usize,
        failure: &'a Failure,
        origin: &Origin,
        now: Timestamp,
    ) {
        let case = &mut self.all[place];
        let at = tally::time(&failure.signal, now);
        let mut is_current = true;
        if let Some(fix) = case.incident.fix.as_mut().filter(|_| case.incident.kind == FAILURE) {
            is_current =
                self.releases.is_regression(intake, fix, &failure.signal, origin, at).await;
            fix.returned += u64::from(is_current);
            fix.stale += u64::from(!is_current);
        }
        if is_current && case.latest.is_none_or(|best| failure.evidence || !best.evidence) {
            case.latest = Some(failure);
        }
        if samples::is_worth_keeping(&mut case.incident, failure) {
            case.samples.push((failure, at));
        }
        if case.incident.last_seen <= Some(at) {
            case.newest = Some((failure, at));
        }
        tally::add(&mut case.incident, failure, at);
        case.added += 1;
        case.arrived.push(&failure.signal);
    }
}
