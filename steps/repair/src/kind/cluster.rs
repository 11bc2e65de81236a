//! `cluster`: groups the run's incident with open ones that ask for the same thing.
//!
//! Incidents stay as they are. A group that is large enough is taken by one run, in one commit, so
//! the runs of its other members find it taken.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::target::incident_of;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_state::{Commit, RunId, RunStatus, RunSummary, Scan, Table};
use mendloop_steps::Project;
use mendloop_steps::error::{Result, blocking};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::intake::{Filter, Intake, Status};
use crate::memory::cluster::{SIMILARITY, around};

const TAKEN: &str = "cluster/";
/// Signals that name nobody count as one requester between them.
const ANONYMOUS: &str = "anonymous";

pub(super) struct Cluster(pub(super) Arc<Project>);

/// Groups the run's incident with open incidents that ask for the same thing in other words. Its
/// output has `members` (each `id`, `title`, `count` and `requesters`), the distinct `requesters`,
/// `enough`, and `taken_by`: another run that has dealt with this group, or is doing so.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// With this many distinct requesters the group is `enough`, and this run takes it.
    requesters: usize,
    /// The kinds of signal to group. The default is the incident's own.
    #[serde(default)]
    kinds: Vec<String>,
    /// How alike a group's texts must be, from 0 to 1. The default is 0.35.
    similarity: Option<f32>,
}

#[derive(Serialize)]
struct Output {
    members: Vec<Member>,
    requesters: BTreeSet<String>,
    enough: bool,
    taken_by: Option<RunId>,
}

#[derive(Clone, Serialize)]
struct Member {
    id: String,
    fingerprint: String,
    title: String,
    count: u64,
    /// Those that no finished run has dealt with.
    requesters: BTreeSet<String>,
}

/// The runs that took an incident into their groups, each with whose requests it took.
type Taken = Vec<(RunId, BTreeSet<String>)>;

/// An incident that still asks for something.
struct Open {
    member: Member,
    /// The unfinished run that has it in its group.
    held_by: Option<RunId>,
}

/// Leaves out the requesters that finished runs dealt with. Gives the last run that did.
async fn apply(open: &mut Open, taken: &Taken, context: &Context) -> Result<Option<RunId>> {
    let mut dealt_with = None;
    for (run, requesters) in taken.iter().filter(|(run, _)| run != context.run()) {
        let summary = context.store().read::<RunSummary>(Table::Runs, run.as_str()).await?;
        match summary.map(|summary| (summary.value.status, summary.value.outcome)) {
            Some((status, _)) if !status.is_finished() => open.held_by = Some(run.clone()),
            // A run that broke down gave no answer. A rejection is one.
            Some((RunStatus::Failed | RunStatus::Cancelled, None)) => {}
            _ => {
                open.member.requesters.retain(|requester| !requesters.contains(requester));
                dealt_with = Some(run.clone());
            }
        }
    }
    Ok(dealt_with)
}

impl Cluster {
    /// Gathers the group, with a commit that takes its members for this run.
    async fn attempt(
        &self,
        settings: &Settings,
        context: &Context,
        mut commit: Commit,
    ) -> Result<(Commit, Output)> {
        let own = incident_of(context).ok_or_else(|| {
            StepError::fatal(
                "`cluster` needs a run that a signal started; send one with `mendloop ingest`",
            )
        })?;
        let intake = Intake::new(context.engine(), &self.0);
        let mut incidents = intake.incidents(&Filter::default()).await?;
        let own_kind = incidents.iter().find(|it| it.fingerprint == own).map(|it| it.kind.clone());
        incidents.retain(|it| {
            let is_wanted =
                settings.kinds.contains(&it.kind) || Some(&it.kind) == own_kind.as_ref();
            it.fingerprint == own
                || (is_wanted && !matches!(it.status, Status::Muted | Status::Merged))
        });
        incidents.sort_by_key(|it| it.first_seen);
        let rows: HashMap<_, _> =
            context.store().scan(Scan::prefix(Table::Notes, TAKEN)).await?.into_iter().collect();
        let key = |member: &Member| format!("{TAKEN}{}", member.id);
        let taken =
            |member: &Member| rows.get(&key(member)).map_or(Ok(Taken::new()), |it| it.decode());

        let mut pool = Vec::new();
        for incident in incidents {
            let mut requesters: BTreeSet<String> =
                incident.requesters.iter().map(|name| name.trim().to_lowercase()).collect();
            if requesters.is_empty() {
                requesters.insert(ANONYMOUS.into());
            }
            let id = incident.id;
            let fingerprint = incident.fingerprint;
            let title = incident.title;
            let member = Member { id, fingerprint, title, count: incident.count, requesters };
            let takers = taken(&member)?;
            let mut open = Open { member, held_by: None };
            let taken_by = apply(&mut open, &takers, context).await?;
            if !open.member.requesters.is_empty() {
                pool.push(open);
            } else if open.member.fingerprint == own {
                let members = vec![open.member];
                let requesters = BTreeSet::new();
                return Ok((commit, Output { members, requesters, enough: false, taken_by }));
            }
        }

        let seed = pool.iter().position(|open| open.member.fingerprint == own);
        let seed = seed.ok_or_else(|| StepError::fatal("the run's incident no longer exists"))?;
        let threshold = settings.similarity.unwrap_or(SIMILARITY);
        let (pool, group) = blocking(move || {
            let texts: Vec<&str> = pool.iter().map(|open| open.member.title.as_str()).collect();
            let group = around(&texts, seed, threshold);
            Ok((pool, group))
        })
        .await?;
        let taken_by = group.iter().find_map(|place| pool[*place].held_by.clone());
        let members: Vec<Member> = group.iter().map(|place| pool[*place].member.clone()).collect();
        let requesters: BTreeSet<String> =
            members.iter().flat_map(|member| member.requesters.clone()).collect();
        let enough = requesters.len() >= settings.requesters;

        if enough && taken_by.is_none() {
            for member in &members {
                let mut takers = taken(member)?;
                takers.retain(|(run, _)| run != context.run());
                takers.push((context.run().clone(), member.requesters.clone()));
                commit.expect(Table::Notes, &key(member), rows.get(&key(member)));
                commit.put(Table::Notes, &key(member), &takers)?;
            }
        }
        Ok((commit, Output { members, requesters, enough, taken_by }))
    }
}

#[async_trait]
impl Step for Cluster {
    type Settings = Settings;
    const NAME: &'static str = "cluster";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        if settings.similarity.is_some_and(|similarity| similarity <= 0.0 || similarity > 1.0) {
            return Err(StepError::fatal("`with.similarity` must be above 0 and at most 1"));
        }
        let attempt = |commit| self.attempt(&settings, context, commit);
        Conclusion::done(&context.store().transact(attempt).await?)
    }
}
