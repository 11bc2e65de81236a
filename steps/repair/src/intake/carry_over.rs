//! Keeps incidents whole when the way in which fingerprints are made changes.
//!
//! Mutes, open repairs, lessons and the forge's markers all go by an incident's fingerprint, so an incident
//! keeps the one that it has. What its samples are called today becomes another name for it.

use futures_util::TryStreamExt;
use mendloop_signals::{Failure, Fingerprint, Signal};
use mendloop_state::{Commit, Incident, Scan, Table};

use super::samples::{IncidentSamples, PREFIX};
use super::{Intake, Result, options};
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
                let signal = Signal::try_from(sample.0).ok();
                if let Some(Ok(Some(failure))) =
                    signal.map(|signal| Failure::from_signal(&signal, &options))
                {
                    self.also_call(&old.fingerprint, failure.fingerprint.id()).await?;
                }
            }
        }
        let mut commit = Commit::default();
        commit.put(Table::Notes, METHOD, &Fingerprint::VERSION)?;
        Ok(store.commit(commit).await?)
    }

    /// If the new method takes several incidents for one, the name goes to one that a person or a repair
    /// has acted on.
    async fn also_call(self, fingerprint: &str, name: &str) -> Result<()> {
        let store = self.engine.store();
        let weight = |incident: &Incident| (incident.muted.is_some(), !incident.runs.is_empty());
        let attempt = async |mut commit: Commit| {
            let (incident, _) = incident::follow(store, fingerprint).await?;
            let is_free =
                match store.read_for::<Incident>(&mut commit, Table::Incidents, name).await? {
                    Some(named) => {
                        named.count == 0
                            && named.merged_into.is_some()
                            && weight(&incident::follow(store, name).await?.0) < weight(&incident)
                    }
                    None => true,
                };
            if is_free && name != incident.fingerprint {
                let alias = Incident {
                    merged_into: Some(incident.fingerprint),
                    kind: incident.kind,
                    ..Incident::new(name)
                };
                commit.put(Table::Incidents, name, &alias)?;
            }
            Ok((commit, ()))
        };
        store.transact(attempt).await
    }
}
