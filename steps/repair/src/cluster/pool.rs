//! The incidents of some kinds, indexed once in a process and not once for each run.
//!
//! It only finds candidates. What a run takes, it reads from the store and takes in one commit.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::TryStreamExt;
use mendloop_engine::Context;
use mendloop_state::{Incident, RunId, RunSummary, Scan, Store, StoreError, Table};

use super::member::{Candidate, Member, last_takers, requesters};
use super::propose::{MAX_GROUP, Texts};
use crate::intake::occurrences_counter;

/// A pool for each set of kinds. The runs of one take turns, so that its agent is asked once.
#[derive(Default)]
pub(crate) struct Pools(Mutex<HashMap<BTreeSet<String>, Arc<tokio::sync::Mutex<Pool>>>>);

impl Pools {
    pub(crate) fn of(&self, kinds: BTreeSet<String>) -> Arc<tokio::sync::Mutex<Pool>> {
        let mut pools = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let new = |kinds: &BTreeSet<String>| {
            Arc::new(Pool { kinds: kinds.clone(), ..Pool::default() }.into())
        };
        Arc::clone(pools.entry(kinds).or_insert_with_key(new))
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    kinds: BTreeSet<String>,
    /// How many occurrences of them intake had counted when this was last in step with the store.
    counted: Option<i64>,
    places: HashMap<String, usize>,
    /// In the places that `texts` gives them.
    entries: Vec<Entry>,
    texts: Texts,
}

#[derive(Default)]
struct Entry {
    fingerprint: String,
    count: u64,
    epoch: u64,
    requesters: BTreeSet<String>,
    /// The run that took it, until that is seen to have finished.
    taker: Option<RunId>,
    /// This process knows that an agent has seen it.
    is_sorted: bool,
}

impl Pool {
    /// Gives the incident's place, and how many of its occurrences are news.
    fn note(&mut self, incident: &Incident) -> (usize, u64) {
        let place = *self.places.entry(incident.fingerprint.clone()).or_insert_with(|| {
            self.entries
                .push(Entry { fingerprint: incident.fingerprint.clone(), ..Entry::default() });
            self.texts.push(&incident.title)
        });
        let entry = &mut self.entries[place];
        let news = incident.count.saturating_sub(entry.count);
        if (entry.count, entry.epoch) != (incident.count, incident.epoch) {
            entry.count = incident.count;
            entry.epoch = incident.epoch;
            entry.requesters = requesters(incident);
            self.texts.is_open[place] = true;
        }
        (place, news)
    }

    /// Catches up with the store, and gives the place of the run's `own` incident. The other
    /// incidents are read only if that one does not account for all that has arrived.
    pub(crate) async fn catch_up(
        &mut self,
        store: &Arc<dyn Store>,
        own: &Incident,
    ) -> Result<usize, StoreError> {
        let mut counted = 0;
        for kind in &self.kinds {
            counted += store.counter(&occurrences_counter(kind)).await?;
        }
        let is_in_step = match self.counted {
            Some(before) => before + self.note(own).1 as i64 == counted,
            None => false,
        };
        if !is_in_step {
            let mut incidents = Vec::new();
            let mut rows = store.rows(Scan::prefix(Table::Incidents, ""));
            while let Some((_, row)) = rows.try_next().await? {
                let incident: Incident = row.decode()?;
                if self.kinds.contains(&incident.kind) && incident.count > 0 {
                    incidents.push(incident);
                }
            }
            incidents.sort_by_key(|incident| incident.first_seen);
            let mut takers = last_takers(store).await?;
            for incident in &incidents {
                let (place, _) = self.note(incident);
                self.entries[place].taker = takers.remove(&incident.id());
            }
        }
        self.counted = Some(counted);
        Ok(self.places.get(&own.fingerprint).copied().unwrap_or_else(|| self.note(own).0))
    }

    pub(crate) fn note_taken(&mut self, members: &[Member], run: &RunId) {
        for place in members.iter().filter_map(|member| self.places.get(&member.fingerprint)) {
            self.entries[*place].taker = Some(run.clone());
        }
    }

    /// Closes those of these incidents that have had their answer, and gives whether there were any.
    async fn close_answered(
        &mut self,
        context: &Context,
        places: &[usize],
    ) -> Result<bool, StoreError> {
        let mut taken = HashMap::<RunId, Vec<usize>>::new();
        for &place in places.iter().filter(|place| self.texts.is_open[**place]) {
            if let Some(run) = &self.entries[place].taker {
                taken.entry(run.clone()).or_default().push(place);
            }
        }
        let mut has_closed = false;
        for (run, places) in taken {
            let summary = context.store().read::<RunSummary>(Table::Runs, run.as_str()).await?;
            if summary.is_none_or(|summary| summary.value.status.is_finished()) {
                places.iter().for_each(|place| self.entries[*place].taker = None);
                has_closed |= self.read(context, &places).await?.len() < places.len();
            }
        }
        Ok(has_closed)
    }

    /// The group that words propose for the incident in `place`, which comes first.
    pub(crate) async fn around(
        &mut self,
        context: &Context,
        place: usize,
        threshold: f32,
    ) -> Result<Vec<usize>, StoreError> {
        loop {
            let (group, neighbourhood) = self.texts.around(place, threshold);
            if !self.close_answered(context, &neighbourhood).await? {
                return Ok(group);
            }
        }
    }

    pub(crate) fn places(&self, fingerprints: &[String]) -> Vec<usize> {
        fingerprints.iter().filter_map(|it| self.places.get(it).copied()).collect()
    }

    /// How many distinct requesters these have at most.
    pub(crate) fn requesters(&self, places: &[usize]) -> usize {
        BTreeSet::from_iter(places.iter().flat_map(|place| &self.entries[*place].requesters)).len()
    }

    /// Whether the open incidents have so many distinct requesters between them.
    pub(crate) fn has_requesters(&self, needed: usize) -> bool {
        let mut seen = HashSet::new();
        let open = self.entries.iter().zip(&self.texts.is_open).filter(|(_, is_open)| **is_open);
        let mut distinct =
            open.flat_map(|(entry, _)| &entry.requesters).filter(|it| seen.insert(*it));
        distinct.nth(needed.saturating_sub(1)).is_some()
    }

    /// Those of these incidents that still ask for something, as the store has them now.
    pub(crate) async fn read(
        &mut self,
        context: &Context,
        places: &[usize],
    ) -> Result<Vec<Candidate>, StoreError> {
        let mut candidates = Vec::new();
        for place in places {
            let candidate = Candidate::read(context, &self.entries[*place].fingerprint).await?;
            if candidate.member.requesters.is_empty() {
                self.texts.is_open[*place] = false;
            } else if !candidate.is_set_aside {
                candidates.push(candidate);
            }
        }
        Ok(candidates)
    }

    /// What to show an agent, group by group: the incident in `place`, those nearest to it, those
    /// that it has not seen, and the newest.
    pub(crate) async fn batch(
        &mut self,
        context: &Context,
        place: usize,
        threshold: f32,
    ) -> Result<Vec<Vec<usize>>, StoreError> {
        self.close_answered(context, &Vec::from_iter(0..self.entries.len())).await?;
        let mut others =
            Vec::from_iter((0..self.entries.len()).rev().filter(|it| self.texts.is_open[*it]));
        others.sort_by_key(|other| self.entries[*other].is_sorted);
        let mut shown = HashSet::new();
        let mut groups = Vec::new();
        for seed in [place].into_iter().chain(self.texts.neighbours(place)).chain(others) {
            if shown.contains(&seed) {
                continue;
            }
            let (mut group, _) = self.texts.around(seed, threshold);
            group.retain(|member| !shown.contains(member));
            if shown.len() + group.len() > MAX_GROUP {
                break;
            }
            shown.extend(group.iter().copied());
            groups.push(group);
        }
        shown.into_iter().for_each(|place| self.entries[place].is_sorted = true);
        Ok(groups)
    }
}
