//! Keeps one failure to one open repair, and counts its recurrences.

use std::sync::Arc;

use mendloop_state::{Commit, Incident, RunId, RunSummary, Store, StoreError, Table};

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

/// Takes the incident for `run`, unless another open repair has it, which is then named.
pub(crate) async fn take(
    store: &Arc<dyn Store>,
    fingerprint: &str,
    run: &RunId,
) -> Result<(Incident, Option<RunId>), StoreError> {
    loop {
        let stored = store.read::<Incident>(Table::Incidents, fingerprint).await?;
        let mut commit = Commit::default();
        commit.expect(Table::Incidents, fingerprint, stored.as_ref().map(|stored| &stored.row));
        let mut incident = stored.map_or_else(|| Incident::new(fingerprint), |stored| stored.value);
        if let Some(open) = open_repair(store, &incident).await? {
            return Ok((incident, Some(open).filter(|open| open != run)));
        }
        incident.give_to(run);
        commit.put(Table::Incidents, fingerprint, &incident)?;
        match store.commit(commit).await {
            Err(StoreError::Conflict(_)) => {}
            result => return result.map(|()| (incident, None)),
        }
    }
}

/// Records that a recurrence's pull request was merged or closed, so the next one gets its own issue.
pub(crate) async fn settle(
    store: &Arc<dyn Store>,
    fingerprint: &str,
    recurrence: u32,
) -> Result<(), StoreError> {
    let next =
        |incident: &mut Incident| incident.recurrence = incident.recurrence.max(recurrence + 1);
    store.update(Table::Incidents, fingerprint, next).await.map(drop)
}
