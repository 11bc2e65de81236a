//! Keeps incidents whole when the way in which fingerprints are made changes.
//!
//! Mutes, open repairs, lessons and the forge's markers all go by an incident's fingerprint, so an incident
//! keeps the one that it has. What its samples are called today becomes another name for it.

use futures_util::TryStreamExt;
use mendloop_signals::{Failure, Fingerprint, Signal, read_again};
use mendloop_state::{Commit, Incident, Scan, Table, Timestamp};

use super::gate::Standing;
use super::samples::{IncidentSamples, PREFIX};
use super::{Intake, Result, options, tally};
use crate::incident;

/// The row of [`Table::Notes`] with the method that all incidents have been carried over to. Without it,
/// that is the first.
const METHOD: &str = "fingerprints";

impl Intake<'_> {
    /// Does so if the method is new to this store. Each name is one commit, so it is safe to repeat.
    pub(super) async fn carry_over(self) -> Result<()> {
        let store = self.engine.store();
        if store.read(Table::Notes, METHOD).await?.map_or(1, |done| done.value)
            == Fingerprint::VERSION
        {
            return Ok(());
        }
        let options = options(self.project);
        let mut rows = store.rows(Scan::prefix(Table::Notes, PREFIX));
        while let Some((_, row)) = rows.try_next().await? {
            let Ok(old) = row.decode::<IncidentSamples>() else { continue };
            let is_outdated = old.version.is_some_and(|version| version != Fingerprint::VERSION);
            for sample in old.samples.into_iter().filter(|_| is_outdated) {
                let Ok(signal) = Signal::try_from(sample.0) else { continue };
                let failure = Failure::from_signal(&signal, &options).ok().flatten();
                for failure in failure.into_iter().chain(read_again(&signal, &options)) {
                    if tally::key(&failure) != old.fingerprint {
                        self.also_call(&old.fingerprint, &tally::key(&failure)).await?;
                    }
                }
            }
        }
        let mut commit = Commit::default();
        commit.put(Table::Notes, METHOD, &Fingerprint::VERSION)?;
        Ok(store.commit(commit).await?)
    }

    /// If the new method takes several incidents for one, the name goes to one that a person or a repair
    /// has acted on, and an incident that had the name becomes part of that one.
    async fn also_call(self, fingerprint: &str, name: &str) -> Result<()> {
        let store = self.engine.store();
        let (incident, _) = incident::follow(store, fingerprint).await?;
        let stored = store.read::<Incident>(Table::Incidents, name).await?;
        if let Some(named) = stored.as_ref().map(|stored| &stored.value) {
            let (holder, _) = incident::follow(store, name).await?;
            if self.weight(&holder).await? >= self.weight(&incident).await? {
                return Ok(());
            } else if named.count > 0 || named.merged_into.is_none() {
                if holder.kind == incident.kind {
                    self.merge(name, fingerprint).await?;
                }
                return Ok(());
            }
        }
        let alias = Incident {
            merged_into: Some(incident.fingerprint),
            kind: incident.kind,
            epoch: incident.epoch,
            ..Incident::new(name)
        };
        let attempt = async |mut commit: Commit| {
            // Another process that carries over at the same time gives the same names.
            let now = store.read_for::<Incident>(&mut commit, Table::Incidents, name).await?;
            if now.is_none_or(|named| named.count == 0)
                && alias.merged_into.as_deref() != Some(name)
            {
                commit.put(Table::Incidents, name, &alias)?;
            }
            Ok((commit, ()))
        };
        store.transact(attempt).await
    }

    /// How much would be lost if its occurrences went elsewhere.
    async fn weight(self, incident: &Incident) -> Result<[bool; 3]> {
        let is_open = Standing::of(self.engine.store(), incident).await?.open.is_some();
        Ok([incident.mute_at(Timestamp::now()).is_some(), is_open, !incident.runs.is_empty()])
    }
}
