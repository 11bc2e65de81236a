//! Turns a schedule's ticks into runs. A tick's run and the schedule's new position are one
//! commit, so each tick starts one run through any restart and with any number of workers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Commit, RunId, RunStatus, Table, Timestamp, Wait, Watched};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::happenings::Happening;
use super::slot::holders;
use super::start::key_row;
use crate::schedule::{Missed, Overlap};
use crate::{Engine, EngineError, Schedule, Start, Workflow};

/// A tick that is noticed within this time was not missed.
const ON_TIME: Duration = Duration::from_secs(60);
const MAX_QUEUED: usize = 1000;
const KEPT_SKIPS: usize = 20;
const PAUSED: &str = "paused/";

/// Where a workflow's schedule stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]

pub struct Ticks {
    /// The schedule in words. A new one does not catch up on times before it was written.
    schedule: String,
    /// Every tick up to here has been dealt with.
    pub seen: Timestamp,
    /// Ticks that wait for the last run to finish.
    queued: VecDeque<Timestamp>,
    last_run: Option<RunId>,
    /// The latest stretches of ticks that started no run.
    pub skipped: VecDeque<Skipped>,
    /// How many were skipped since it was read, from which on and why, and whether the one before had run.
    #[serde(skip)]
    newly_skipped: Option<(Skipped, bool)>,
}

/// Ticks in a row that started no run, for one reason.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Skipped {
    pub first: Timestamp,
    pub last: Timestamp,
    pub count: u64,
    /// `missed` or `overlap`.
    pub why: String,
}

impl Ticks {
    fn skip(&mut self, schedule: &Schedule, tick: Timestamp, why: &str) {
        let begins_streak =
            self.skipped.back().is_none_or(|last| schedule.after(last.last) != Some(tick));
        let first =
            || (Skipped { first: tick, last: tick, count: 0, why: why.into() }, begins_streak);
        self.newly_skipped.get_or_insert_with(first).0.count += 1;
        match self.skipped.back_mut() {
            Some(stretch) if stretch.why == why && schedule.after(stretch.last) == Some(tick) => {
                stretch.last = tick;
                stretch.count += 1;
            }
            _ => self.skipped.push_back(Skipped {
                first: tick,
                last: tick,
                count: 1,
                why: why.into(),
            }),
        }
        if self.skipped.len() > KEPT_SKIPS {
            self.skipped.pop_front();
        }
    }

    /// Starts afresh for a new schedule, or after a clock that was far ahead has been put right.
    fn anchor(&mut self, schedule: &Schedule, now: Timestamp) {
        if self.schedule == schedule.to_string() && self.seen <= now + ON_TIME {
            return;
        }
        self.schedule = schedule.to_string();
        self.seen = Timestamp::default() + now.since(Timestamp::default() + ON_TIME);
        // Of the ticks that are still on time, only the last one counts.
        let recent: Vec<Timestamp> =
            schedule.times(self.seen).take_while(|tick| *tick <= now).collect();
        self.seen = recent.iter().rev().nth(1).copied().unwrap_or(self.seen);
    }

    /// Deals with the ticks up to `now`, and gives those whose runs start.
    fn advance(&mut self, schedule: &Schedule, now: Timestamp, busy: bool) -> Vec<Timestamp> {
        let mut due = schedule.times(self.seen).take_while(|tick| *tick <= now).peekable();
        let overlaps = schedule.overlap == Overlap::Skip && (busy || !self.queued.is_empty());
        let mut is_backlog = false;
        while let Some(tick) = due.next() {
            let is_last = due.peek().is_none();
            let is_late = now.since(tick) > ON_TIME;
            is_backlog |= is_late || !is_last;
            self.seen = tick;
            match schedule.missed {
                Missed::All if is_backlog => self.queued.push_back(tick),
                Missed::None if is_late => self.skip(schedule, tick, "missed"),
                _ if !is_last => self.skip(schedule, tick, "missed"),
                _ if overlaps => self.skip(schedule, tick, "overlap"),
                _ => self.queued.push_back(tick),
            }
            if self.queued.len() > MAX_QUEUED
                && let Some(oldest) = self.queued.pop_front()
            {
                self.skip(schedule, oldest, "missed");
            }
        }
        let starting = match schedule.overlap {
            Overlap::Allow => self.queued.len(),
            _ => self.queued.len().min(usize::from(!busy)),
        };
        self.queued.drain(..starting).collect()
    }
}

impl Engine {
    /// Where a workflow's schedule stands, once it has been served.
    pub async fn ticks(&self, workflow: &Workflow) -> Result<Option<Ticks>, EngineError> {
        Ok(self.store().read(Table::Schedules, workflow.name()).await?.map(|stored| stored.value))
    }

    /// Queues the runs that a workflow's schedule asks for at `now`, and gives them.
    pub async fn tick(
        &self,
        workflow: &Arc<Workflow>,
        now: Timestamp,
    ) -> Result<Vec<RunId>, EngineError> {
        let Some(schedule) = workflow.schedule() else { return Ok(Vec::new()) };
        let attempt = async |mut commit| {
            let stored = self.store().read_for(&mut commit, Table::Schedules, workflow.name());
            let before: Ticks = stored.await?.unwrap_or_default();
            let mut runs = Vec::new();
            let mut ticks = before.clone();
            ticks.anchor(schedule, now);
            let has_work = !ticks.queued.is_empty()
                || schedule.after(ticks.seen).is_some_and(|next| next <= now);
            if has_work && self.is_schedule_paused(workflow.name()).await? {
                ticks.seen = now;
                ticks.queued.clear();
            }
            let busy = has_work && self.is_any_busy(workflow, ticks.last_run.as_ref()).await?;
            let starting = ticks.advance(schedule, now, busy);
            let mut waiting = None;
            if busy && !starting.is_empty() && self.begins_a_queue(workflow, &before).await? {
                waiting = starting.first().copied();
            }
            for tick in starting {
                runs.extend(self.stage_tick(&mut commit, workflow, tick).await?);
            }
            ticks.last_run = runs.last().cloned().or(ticks.last_run);
            let is_held = busy && before.queued.is_empty() && schedule.overlap == Overlap::Queue;
            let held = ticks.queued.front().copied().filter(|_| is_held).or(waiting).map(|tick| {
                (Skipped { first: tick, last: tick, count: 0, why: "queued".into() }, true)
            });
            let skipped = ticks.newly_skipped.take().or(held);
            if let Some((Skipped { first, count, why, .. }, begins_streak)) =
                skipped.clone().filter(|_| self.is_telling())
            {
                let workflow = workflow.name().to_owned();
                let id = format!("{first} {workflow}");
                Happening::Skipped { workflow, first, count, why, begins_streak }.note(
                    &mut commit,
                    now,
                    &id,
                )?;
            }
            if ticks != before {
                commit.put(Table::Schedules, workflow.name(), &ticks)?;
            }
            Ok::<_, EngineError>((commit, (runs, skipped)))
        };
        let (runs, skipped) = self.store().transact(attempt).await?;
        if let Some((stretch, _)) = skipped {
            tracing::info!(workflow = workflow.name(), tick = %stretch.first, why = stretch.why, "a tick starts no run");
        }
        Ok(runs)
    }

    pub(super) async fn has_run(
        &self,
        workflow: &Workflow,
        tick: Timestamp,
    ) -> Result<bool, EngineError> {
        Ok(self
            .store()
            .get(Table::Keys, &key_row(workflow, &format!("tick {tick}")))
            .await?
            .is_some())
    }

    /// Adds a tick's run to `commit`, unless it has had one: in a backfill, or before the clock went back.
    pub(super) async fn stage_tick(
        &self,
        commit: &mut Commit,
        workflow: &Arc<Workflow>,
        tick: Timestamp,
    ) -> Result<Option<RunId>, EngineError> {
        let start = Start {
            trigger: json!({"tick": tick.to_second()}),
            key: Some(format!("tick {tick}")),
            ..Start::default()
        };
        let (run, is_new) = self.stage_keyed(commit, workflow, start).await?;
        Ok(is_new.then_some(run))
    }

    /// Stops a workflow's schedule, or lets it go on. The ticks in between are dropped, and not told of.
    pub async fn pause_schedule(&self, name: &str, is_paused: bool) -> Result<(), EngineError> {
        let attempt = async |mut commit| {
            let key = format!("{PAUSED}{name}");
            let since: Option<Timestamp> =
                self.store().read_for(&mut commit, Table::Notes, &key).await?;
            let now = self.store().now();
            if is_paused && since.is_none() {
                commit.put(Table::Notes, &key, &now)?;
            } else if !is_paused && since.is_some() {
                commit.delete(Table::Notes, &key);
                if let Some(ticks) =
                    self.store().read_for::<Ticks>(&mut commit, Table::Schedules, name).await?
                {
                    commit.put(
                        Table::Schedules,
                        name,
                        &Ticks { seen: now, queued: VecDeque::new(), ..ticks },
                    )?;
                }
            }
            Ok((commit, ()))
        };
        self.store().transact(attempt).await
    }

    /// Whether [`Self::pause_schedule`] has stopped it.
    pub async fn is_schedule_paused(&self, name: &str) -> Result<bool, EngineError> {
        Ok(self.store().get(Table::Notes, &format!("{PAUSED}{name}")).await?.is_some())
    }

    async fn slot_holders(&self, workflow: &Workflow) -> Result<Vec<RunId>, EngineError> {
        Ok(holders(self.store(), &format!("runs of {}", workflow.name())).await?)
    }

    /// Whether a run that starts now must wait for a slot, while the last tick's run does not.
    async fn begins_a_queue(
        &self,
        workflow: &Workflow,
        ticks: &Ticks,
    ) -> Result<bool, EngineError> {
        let Some(concurrency) = &workflow.concurrency else { return Ok(false) };
        let holders = self.slot_holders(workflow).await?;
        let is_last_waiting = match &ticks.last_run {
            Some(run) => !holders.contains(run) && self.is_busy(run).await?,
            None => false,
        };
        Ok(!is_last_waiting && holders.len() >= concurrency.limit)
    }

    /// Whether the last tick's run, or one that was started in another way, holds up the next tick.
    /// A backfill's does not: the tick's run waits for its turn.
    async fn is_any_busy(
        &self,
        workflow: &Workflow,
        last: Option<&RunId>,
    ) -> Result<bool, EngineError> {
        if let Some(run) = last
            && self.is_busy(run).await?
        {
            return Ok(true);
        }
        for run in self.slot_holders(workflow).await? {
            if self.is_busy(&run).await? {
                let trigger = Arc::clone(&self.load(&run).await?.trigger);
                if trigger["tick"].is_null() || trigger["by_hand"] == true {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether a run holds up the next tick. One that waits for a person does not, whether for their
    /// decision, their `resume`, or something that they do elsewhere.
    pub(super) async fn is_busy(&self, run: &RunId) -> Result<bool, EngineError> {
        let mut family = vec![run.clone()];
        while let Some(run) = family.pop() {
            let Some(summary) = self.summary(&run).await? else { continue };
            match summary.status {
                RunStatus::Pending | RunStatus::Running => return Ok(true),
                RunStatus::Waiting if !summary.needs_person => {}
                _ => continue,
            }
            let run = self.load(&run).await?;
            match run.foremost_wait().and_then(Wait::watched) {
                Some(Watched::Person) => {}
                Some(Watched::Child | Watched::QueuedChild) => {
                    let steps = run.view().steps;
                    let all = steps.iter().flat_map(|step| step.items.iter().chain([step]));
                    family.extend(all.filter_map(|step| step.child.clone()));
                }
                _ => return Ok(true),
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(n: u64) -> Timestamp {
        Timestamp::from_millis(n * 60_000)
    }

    /// A schedule of every ten minutes that was last served at minute 100.
    fn served(policies: &str) -> (Schedule, Ticks) {
        let schedule =
            Schedule::of(&toml::from_str(&format!("every = '10m'\n{policies}")).unwrap())
                .unwrap()
                .unwrap();
        let ticks = Ticks { schedule: schedule.to_string(), seen: minute(100), ..Ticks::default() };
        (schedule, ticks)
    }

    fn skips(ticks: &Ticks) -> Vec<(&str, u64)> {
        ticks.skipped.iter().map(|stretch| (stretch.why.as_str(), stretch.count)).collect()
    }

    #[test]
    fn ticks_missed_during_downtime_follow_the_policy_and_are_recorded() {
        for (policies, started, skipped) in [
            ("", vec![130], vec![("missed", 2)]),
            ("missed = 'none'", vec![], vec![("missed", 3)]),
            ("missed = 'all'\noverlap = 'allow'", vec![110, 120, 130], vec![]),
        ] {
            let (schedule, mut ticks) = served(policies);
            assert_eq!(
                ticks.advance(&schedule, minute(135), false),
                started.into_iter().map(minute).collect::<Vec<_>>()
            );
            assert_eq!(skips(&ticks), skipped);
            assert!(ticks.advance(&schedule, minute(136), false).is_empty());
        }
    }

    #[test]
    fn catching_up_on_all_ticks_runs_them_one_at_a_time() {
        let (schedule, mut ticks) = served("missed = 'all'");
        assert_eq!(ticks.advance(&schedule, minute(125), false), [minute(110)]);
        assert!(ticks.advance(&schedule, minute(126), true).is_empty());
        assert_eq!(ticks.advance(&schedule, minute(127), false), [minute(120)]);
    }

    #[test]
    fn a_tick_during_a_run_is_skipped_queued_or_allowed() {
        for (policy, at_once, later) in [("skip", 0, 0), ("queue", 0, 1), ("allow", 1, 0)] {
            let (schedule, mut ticks) = served(&format!("overlap = '{policy}'"));
            assert_eq!(ticks.advance(&schedule, minute(110), true).len(), at_once);
            assert_eq!(ticks.advance(&schedule, minute(115), false).len(), later);
            assert_eq!(skips(&ticks) == [("overlap", 1)], policy == "skip");
        }
    }

    #[test]
    fn a_new_schedule_does_not_reach_into_the_past() {
        let (schedule, _) = served("missed = 'all'");
        let mut ticks = Ticks::default();
        ticks.anchor(&schedule, minute(135));
        assert!(ticks.advance(&schedule, minute(135), false).is_empty());
        assert_eq!(ticks.advance(&schedule, minute(140), false), [minute(140)]);
    }

    #[test]
    fn a_clock_that_was_a_year_ahead_does_not_stop_the_schedule() {
        let (schedule, mut ticks) = served("");
        ticks.advance(&schedule, minute(525_600), false);
        ticks.anchor(&schedule, minute(105));
        assert_eq!(ticks.advance(&schedule, minute(110), false), [minute(110)]);
    }
}
