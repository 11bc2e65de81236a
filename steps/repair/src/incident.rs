//! Keeps one failure to one open repair, and records how its repairs end.

use std::sync::Arc;

use mendloop_state::{
    Commit, Fix, Incident, Row, RunId, RunSummary, Store, StoreError, Table, Timestamp,
};

/// The unfinished repair that has taken this incident, if there is one.
pub async fn open_repair(
    store: &Arc<dyn Store>,
    incident: &Incident,
) -> Result<Option<RunId>, StoreError> {
    let Some(run) = &incident.taken_by else {
        return Ok(None);
    };
    let summary = store.read::<RunSummary>(Table::Runs, run.as_str()).await?;
    Ok(summary
        .filter(|summary| !summary.value.status.is_finished())
        .map(|summary| summary.value.id))
}

/// The incident that counts `fingerprint`, through any merges, with its row if it is stored.
///
/// A merge expects both of its rows and joins only two that are unmerged, so there is no cycle.
pub(crate) async fn follow(
    store: &Arc<dyn Store>,
    fingerprint: &str,
) -> Result<(Incident, Option<Row>), StoreError> {
    let mut key = fingerprint.to_owned();
    loop {
        let Some(stored) = store.read::<Incident>(Table::Incidents, &key).await? else {
            return Ok((Incident::new(&key), None));
        };
        match &stored.value.merged_into {
            Some(into) => key.clone_from(into),
            None => return Ok((stored.value, Some(stored.row))),
        }
    }
}

/// Changes an incident, again and again until no other writer gets in between.
pub(crate) async fn change(
    store: &Arc<dyn Store>,
    fingerprint: &str,
    change: impl Fn(&mut Incident, &mut Commit) -> Result<(), StoreError>,
) -> Result<Incident, StoreError> {
    let attempt = async |mut commit: Commit| {
        let (mut incident, read) = follow(store, fingerprint).await?;
        commit.expect(Table::Incidents, &incident.fingerprint, read.as_ref());
        change(&mut incident, &mut commit)?;
        commit.put(Table::Incidents, &incident.fingerprint, &incident)?;
        Ok((commit, incident))
    };
    store.transact(attempt).await
}

/// Takes the incident for `run`, unless another open repair has it, which is then named.
pub(crate) async fn take(
    store: &Arc<dyn Store>,
    fingerprint: &str,
    run: &RunId,
) -> Result<(Incident, Option<RunId>), StoreError> {
    let attempt = async |mut commit: Commit| {
        let (mut incident, read) = follow(store, fingerprint).await?;
        commit.expect(Table::Incidents, &incident.fingerprint, read.as_ref());
        if let Some(open) = open_repair(store, &incident).await? {
            return Ok((commit, (incident, Some(open).filter(|open| open != run))));
        }
        incident.give_to(run);
        commit.put(Table::Incidents, &incident.fingerprint, &incident)?;
        Ok((commit, (incident, None)))
    };
    store.transact(attempt).await
}

/// Records that an incident's repair was merged as `commit`. What fails from now on may be a regression.
pub(crate) async fn fixed(
    store: &Arc<dyn Store>,
    fingerprint: &str,
    commit: Option<&str>,
) -> Result<(), StoreError> {
    let record = |incident: &mut Incident, _: &mut Commit| {
        let is_known = |fix: &Fix| commit.is_some() && fix.commit.as_deref() == commit;
        if !incident.fix.as_ref().is_some_and(is_known) {
            incident.fix = Some(Fix {
                commit: commit.map(str::to_owned),
                at: Timestamp::now(),
                releases: incident.releases.clone(),
                returned: 0,
                stale: 0,
            });
        }
        Ok(())
    };
    change(store, fingerprint, record).await.map(drop)
}

/// Records that a recurrence's pull request was merged or closed, so the next one gets its own issue.
pub(crate) async fn settle(
    store: &Arc<dyn Store>,
    fingerprint: &str,
    recurrence: u32,
) -> Result<(), StoreError> {
    let next = |incident: &mut Incident, _: &mut Commit| {
        incident.recurrence = incident.recurrence.max(recurrence + 1);
        Ok(())
    };
    change(store, fingerprint, next).await.map(drop)
}
