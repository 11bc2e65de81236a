//! `cluster`: groups the run's incident with open ones that ask for the same thing.
//!
//! Incidents stay as they are. A group that is large enough is taken by one run, in one commit, so
//! the runs of its other members find it taken.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::agent::{AgentKind, AgentSettings};
use mendloop_adapters::target::incident_of;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_state::{Commit, Incident, RunId};
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::{Candidate, Member, Pool, Pools, SIMILARITY, Sorted, sort};
use crate::incident;

/// So many members show whether another run has a group, and are listed of one that is not taken.
const NEAREST: usize = 10;

pub(super) struct Cluster(pub(super) Arc<Project>, pub(super) Pools);

/// Groups the run's incident with open incidents that ask for the same thing in other words. Its
/// output has a `title`, `members` (each `id`, `title`, `count`, `requesters` and `links`), the
/// distinct `requesters`, `enough`, `confirmed` (by the agent), `unknown` (words of `drop` that name
/// no member), and `taken_by`: another run that has dealt with this group, or is doing so.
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
    /// With it, a configured agent judges the groups. It is told this, and then their numbered titles.
    prompt: Option<String>,
    /// A note such as `drop 3fa9c1 77b0e2`, with the ids of members to leave out of `earlier`.
    drop: Option<String>,
    /// This step's output before a `redo`.
    #[schemars(with = "Option<serde_json::Value>")]
    earlier: Option<Output>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Output {
    title: String,
    members: Vec<Member>,
    requesters: BTreeSet<String>,
    enough: bool,
    confirmed: bool,
    unknown: Vec<String>,
    taken_by: Option<RunId>,
}

impl Settings {
    /// Describes a group, which this run takes if it is enough and no other has it.
    fn conclude(
        &self,
        context: &Context,
        commit: &mut Commit,
        mut group: Vec<Candidate>,
        title: Option<String>,
        taken_by: Option<RunId>,
    ) -> Result<Output> {
        // The first member names the group, whichever member's run takes it. A batch has one time.
        group.sort_by_cached_key(|it| (it.first_seen, it.member.title.len(), it.member.id.clone()));
        let requesters =
            BTreeSet::from_iter(group.iter().flat_map(|it| it.member.requesters.clone()));
        let enough = !requesters.is_empty() && requesters.len() >= self.requesters;
        if enough && taken_by.is_none() {
            group.iter().try_for_each(|it| it.give_to(commit, Some(context.run())))?;
        }
        let members: Vec<Member> = group.into_iter().map(|it| it.member).collect();
        let confirmed = title.is_some();
        let title = title.or_else(|| Some(members.first()?.title.clone())).unwrap_or_default();
        Ok(Output { title, members, requesters, enough, confirmed, unknown: Vec::new(), taken_by })
    }

    /// The earlier group, without the members that `note` names. They are free to join another.
    async fn without(
        &self,
        context: &Context,
        mut commit: Commit,
        earlier: &Output,
        note: &str,
    ) -> Result<(Commit, Output)> {
        let mut dropped = BTreeSet::new();
        let mut unknown = Vec::new();
        let words = note.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
        for word in words.filter(|word| !["", "drop", "and"].contains(&word.as_str())) {
            let named =
                earlier.members.iter().filter(|it| word.len() >= 4 && it.id.starts_with(&word));
            match named.collect::<Vec<_>>()[..] {
                [member] => _ = dropped.insert(&member.id),
                _ => unknown.push(word),
            }
        }
        let mut group = Vec::new();
        for member in &earlier.members {
            let candidate = Candidate::read(context, &member.fingerprint).await?;
            candidate.give_to(&mut commit, None)?;
            if dropped.contains(&member.id) {
                Sorted::forget(&mut commit, member);
            } else if candidate.held_by.is_none() {
                group.push(candidate);
            }
        }
        let title = earlier.confirmed.then(|| earlier.title.clone());
        let output = self.conclude(context, &mut commit, group, title, None)?;
        Ok((commit, Output { unknown, ..output }))
    }

    fn threshold(&self) -> f32 {
        self.similarity.unwrap_or(SIMILARITY)
    }
}

impl Cluster {
    /// What the agent makes of the incident in `place`. It is asked unless it has seen that before.
    async fn sorted(
        &self,
        settings: &Settings,
        context: &Context,
        pool: &mut Pool,
        place: usize,
        own: &Member,
    ) -> Result<Option<Sorted>> {
        let has_model = !matches!(self.0.settings::<AgentSettings>().kind, AgentKind::Builtin);
        let Some(prompt) = settings.prompt.as_deref().filter(|_| has_model) else {
            return Ok(None);
        };
        let known = Sorted::of(context, own).await?;
        if known.is_some() || !pool.has_requesters(settings.requesters) {
            return Ok(known);
        }
        let mut proposed = Vec::new();
        for group in pool.batch(context, place, settings.threshold()).await? {
            let group = pool.read(context, &group).await?;
            proposed.push(Vec::from_iter(group.into_iter().map(|it| it.member)));
        }
        proposed.retain(|group| !group.is_empty());
        sort(&self.0, context, prompt, &proposed).await?;
        Ok(Sorted::of(context, own).await?)
    }

    /// Gathers the group, and adds to `commit` what takes its members for this run.
    async fn gather(
        &self,
        settings: &Settings,
        context: &Context,
        commit: &mut Commit,
        pool: &mut Pool,
        incident: &Incident,
    ) -> Result<Output> {
        let own = Candidate::of(context, incident.clone()).await?;
        let answered_by = own.dealt_with_by.clone().filter(|_| own.member.requesters.is_empty());
        if let Some(run) = own.held_by.clone().or(answered_by) {
            return settings.conclude(context, commit, vec![own], None, Some(run));
        }
        let place = pool.catch_up(context.store(), incident).await?;
        let (mut others, title) =
            match self.sorted(settings, context, pool, place, &own.member).await? {
                Some(Sorted::Group { title, fingerprints }) => {
                    (pool.places(&fingerprints), Some(title))
                }
                _ => (pool.around(context, place, settings.threshold()).await?, None),
            };
        let could_be_enough = pool.requesters(&others) >= settings.requesters;
        others.retain(|other| *other != place);
        let (nearest, rest) = others.split_at(others.len().min(NEAREST));
        let mut group = pool.read(context, nearest).await?;
        let holders = Vec::from_iter(group.iter().filter_map(|it| it.held_by.as_ref()));
        let taken_by =
            holders.first().filter(|_| 2 * holders.len() >= group.len()).copied().cloned();
        if taken_by.is_none() {
            if could_be_enough {
                group.extend(pool.read(context, rest).await?);
            }
            group.retain(|it| it.held_by.is_none());
        }
        group.insert(0, own);
        settings.conclude(context, commit, group, title, taken_by)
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
        let store = context.store();
        if let (Some(earlier), Some(note)) = (&settings.earlier, &settings.drop) {
            let attempt = |commit| settings.without(context, commit, earlier, note);
            return Conclusion::done(&store.transact(attempt).await?);
        }
        let own = incident_of(context).ok_or_else(|| {
            StepError::fatal(
                "`cluster` needs a run that a signal started; send one with `mendloop ingest`",
            )
        })?;
        let kind = context.trigger()["incident"]["kind"].as_str().map(str::to_owned);
        let pool = self.1.of(settings.kinds.iter().cloned().chain(kind).collect());
        let turn = context.cancellation().run_until_cancelled(pool.lock()).await;
        let mut pool = turn.ok_or_else(|| StepError::fatal("the step was ended early"))?;
        loop {
            let (incident, _) = incident::follow(store, own).await?;
            if incident.count == 0 {
                return Err(StepError::fatal("the run's incident no longer exists"));
            }
            let mut commit = Commit::default();
            let output = self.gather(&settings, context, &mut commit, &mut pool, &incident).await?;
            if commit.is_empty() || store.try_commit(commit).await? {
                if output.enough && output.taken_by.is_none() {
                    pool.note_taken(&output.members, context.run());
                }
                return Conclusion::done(&output);
            }
        }
    }
}
