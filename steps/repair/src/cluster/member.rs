//! One incident as a member of a group, and which runs have taken it into theirs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::TryStreamExt;
use mendloop_engine::Context;
use mendloop_state::{
    Commit, Incident, Row, RunId, RunStatus, RunSummary, Scan, Store, StoreError, Table, Timestamp,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Signals that name nobody count as one requester between them.
const ANONYMOUS: &str = "anonymous";
const TAKEN: &str = "cluster/";

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Member {
    pub(crate) id: String,
    pub(crate) fingerprint: String,
    pub(crate) title: String,
    count: u64,
    /// Those that no finished run has dealt with.
    pub(crate) requesters: BTreeSet<String>,
    #[serde(default)]
    links: Vec<String>,
}

/// The runs that took an incident into their groups, each with whose requests it took.
type Takers = Vec<(RunId, BTreeSet<String>)>;

/// An incident as one run finds it.
pub(crate) struct Candidate {
    pub(crate) member: Member,
    pub(crate) first_seen: Option<Timestamp>,
    /// It is muted, merged into another or forgotten.
    pub(crate) is_set_aside: bool,
    /// The other, unfinished run that has it in its group.
    pub(crate) held_by: Option<RunId>,
    /// The last run that dealt with some of its requesters.
    pub(crate) dealt_with_by: Option<RunId>,
    /// Without the run that looks.
    takers: Takers,
    row: Option<Row>,
}

pub(super) fn requesters(incident: &Incident) -> BTreeSet<String> {
    let named = incident.requesters.iter().map(|name| name.trim().to_lowercase());
    named.chain(incident.requesters.is_empty().then(|| ANONYMOUS.into())).collect()
}

fn key(id: &str) -> String {
    format!("{TAKEN}{id}")
}

/// For the id of each incident that has been taken, the last run that took it.
pub(super) async fn last_takers(
    store: &Arc<dyn Store>,
) -> Result<HashMap<String, RunId>, StoreError> {
    let mut last = HashMap::new();
    let mut rows = store.rows(Scan::prefix(Table::Notes, TAKEN));
    while let Some((key, row)) = rows.try_next().await? {
        last.extend(
            row.decode::<Takers>()?.pop().map(|(run, _)| (key[TAKEN.len()..].to_owned(), run)),
        );
    }
    Ok(last)
}

impl Candidate {
    pub(crate) async fn read(context: &Context, fingerprint: &str) -> Result<Self, StoreError> {
        let stored = context.store().read(Table::Incidents, fingerprint).await?;
        Self::of(context, stored.map_or_else(|| Incident::new(fingerprint), |it| it.value)).await
    }

    pub(crate) async fn of(context: &Context, incident: Incident) -> Result<Self, StoreError> {
        let store = context.store();
        let id = incident.id();
        let row = store.get(Table::Notes, &key(&id)).await?;
        let mut takers: Takers = row.as_ref().map(Row::decode).transpose()?.unwrap_or_default();
        takers.retain(|(run, _)| run != context.run());
        let mut requesters = requesters(&incident);
        let mut held_by = None;
        let mut dealt_with_by = None;
        for (run, taken) in &takers {
            let summary = store.read::<RunSummary>(Table::Runs, run.as_str()).await?;
            match summary.map(|summary| (summary.value.status, summary.value.outcome)) {
                Some((status, _)) if !status.is_finished() => held_by = Some(run.clone()),
                // A run that broke down gave no answer. A rejection is one.
                Some((RunStatus::Failed | RunStatus::Cancelled, None)) => {}
                _ => {
                    requesters.retain(|requester| !taken.contains(requester));
                    dealt_with_by = Some(run.clone());
                }
            }
        }
        let is_set_aside = incident.count == 0
            || incident.merged_into.is_some()
            || incident.mute_at(Timestamp::now()).is_some();
        let Incident { fingerprint, title, count, links, first_seen, .. } = incident;
        let member = Member { id, fingerprint, title, count, requesters, links };
        Ok(Self { member, first_seen, is_set_aside, held_by, dealt_with_by, takers, row })
    }

    /// Records that `run` has it in its group or, with none, that the run that looks has it no longer.
    pub(crate) fn give_to(
        &self,
        commit: &mut Commit,
        run: Option<&RunId>,
    ) -> Result<(), StoreError> {
        let mut takers = self.takers.clone();
        takers.extend(run.map(|run| (run.clone(), self.member.requesters.clone())));
        commit.expect(Table::Notes, &key(&self.member.id), self.row.as_ref());
        commit.put(Table::Notes, &key(&self.member.id), &takers)
    }
}
