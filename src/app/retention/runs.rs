//! Decides which runs go, and deletes each with its rows in one commit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use mendloop_state::{
    Artifact, Commit, Entry, Event, Incident, Precondition, Row, RunId, RunSummary, Store,
    StoreError, Table, Timestamp, Write,
};

use super::rows::{each_entry, each_row, ids, text};

const ID_DIGITS: usize = 12;
const AT_ONCE: usize = 32;

/// The runs that are old enough to go, and those that are unfinished.
pub(super) struct Census {
    /// With the summary that showed it to be old.
    old: HashMap<RunId, Row>,
    live: HashSet<RunId>,
}

fn runs_in(entry: &Entry) -> Vec<RunId> {
    ids(&text(entry), ID_DIGITS).filter_map(RunId::parse).collect()
}

impl Census {
    pub(super) async fn take(
        store: &Arc<dyn Store>,
        before: Timestamp,
    ) -> Result<Self, StoreError> {
        let mut old = HashMap::new();
        let mut live = HashSet::new();
        each_row(store, Table::Runs, |_, row| {
            let run: RunSummary = row.decode()?;
            if !run.status.is_finished() {
                live.insert(run.id);
            } else if run.ended.is_some_and(|ended| ended < before) {
                old.insert(run.id, row.clone());
            }
            Ok(())
        })
        .await?;
        Ok(Self { old, live })
    }

    /// Keeps `others`, each run that a live one names, and each incident's latest repair, whose
    /// outcome decides whether the incident gets another.
    pub(super) async fn spare(
        &mut self,
        store: &Arc<dyn Store>,
        others: Vec<RunId>,
    ) -> Result<(), StoreError> {
        let Self { old, live } = self;
        others.iter().for_each(|run| drop(old.remove(run)));
        each_row(store, Table::Incidents, |_, row| {
            let incident: Incident = row.decode()?;
            let latest = incident.taken_by.iter().chain(incident.runs.last());
            latest.for_each(|run| drop(old.remove(run)));
            Ok(())
        })
        .await?;
        for run in live.iter() {
            if old.is_empty() {
                break;
            }
            each_entry(store, run, |entry| {
                runs_in(entry).iter().for_each(|run| drop(old.remove(run)))
            })
            .await?;
        }
        Ok(())
    }

    /// Gives the runs that it deleted, or would.
    pub(super) async fn forget(
        &self,
        store: &Arc<dyn Store>,
        dry_run: bool,
    ) -> Result<HashSet<RunId>, StoreError> {
        if self.old.is_empty() {
            return Ok(HashSet::new());
        }
        let forgotten = stream::iter(self.belongings(store).await?)
            .map(|(run, deletions)| self.forget_one(store, run, deletions, dry_run));
        let forgotten: Vec<_> = forgotten.buffer_unordered(AT_ONCE).try_collect().await?;
        Ok(forgotten.into_iter().flatten().collect())
    }

    /// For each old run, the deletion of each row that leads to it or has its id in the key.
    async fn belongings(
        &self,
        store: &Arc<dyn Store>,
    ) -> Result<HashMap<RunId, Vec<Write>>, StoreError> {
        let mut found: HashMap<_, Vec<Write>> = HashMap::new();
        let owner = |key: &str| {
            key.split('/').filter_map(RunId::parse).find(|run| self.old.contains_key(run))
        };
        for table in
            [Table::Runs, Table::History, Table::Keys, Table::WakeUps, Table::Slots, Table::Notes]
        {
            each_row(store, table, |key, row| {
                let leads_to = matches!(table, Table::History | Table::Keys)
                    .then(|| row.decode().ok().filter(|run| self.old.contains_key(run)));
                if let Some(run) = leads_to.flatten().or_else(|| owner(key)) {
                    found.entry(run).or_default().push(Write::Delete { table, key: key.into() });
                }
                Ok(())
            })
            .await?;
        }
        for (counter, _) in store.counters("").await? {
            if let Some(run) = owner(&counter) {
                found.entry(run).or_default().push(Write::Clear { counter });
            }
        }
        Ok(found)
    }

    async fn forget_one(
        &self,
        store: &Arc<dyn Store>,
        run: RunId,
        deletions: Vec<Write>,
        dry_run: bool,
    ) -> Result<Option<RunId>, StoreError> {
        let mut definition = None::<Artifact>;
        let mut is_needed = false;
        let len = each_entry(store, &run, |entry| {
            if let Some(Event::Created(created)) = entry.events.first() {
                definition = Some(created.definition.clone());
                is_needed = runs_in(entry).iter().any(|parent| self.live.contains(parent));
            }
        })
        .await?;
        if is_needed || store.holder(&run).await?.is_some() {
            return Ok(None);
        }
        if dry_run {
            return Ok(Some(run));
        }
        // A `retry` that got in first has changed one of these two.
        let mut commit = Commit::default();
        len.into_iter()
            .for_each(|len| commit.require(Precondition::Sequence { run: run.clone(), len }));
        commit.expect(Table::Runs, run.as_str(), self.old.get(&run));
        commit.write(Write::Forget { run: run.clone() });
        deletions.into_iter().for_each(|deletion| commit.write(deletion));
        // A server stores a workflow's definition once, and starts runs from it for months.
        if let Some(definition) = definition {
            commit.put(Table::Notes, &format!("definition/{}", definition.hash), &definition)?;
        }
        Ok(store.try_commit(commit).await?.then_some(run))
    }
}
