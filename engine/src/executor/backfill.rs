//! Runs a schedule's past ticks, one after another. A tick has one key, whether the schedule or a backfill
//! starts its run, so it runs once however often it is asked for.

use std::collections::BTreeSet;
use std::sync::Arc;

use mendloop_state::{RunId, Scan, Table, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Engine, EngineError, Workflow};

const PREFIX: &str = "backfill/";
const MAX_TICKS: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
struct Backlog {
    ticks: BTreeSet<Timestamp>,
    current: Option<RunId>,
}

fn key(workflow: &Workflow) -> String {
    format!("{PREFIX}{}", workflow.name())
}

impl Engine {
    /// Notes the ticks from `from` on and before `to` that have had no run, and gives them.
    pub async fn backfill(
        &self,
        workflow: &Workflow,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<Vec<Timestamp>, EngineError> {
        let name = workflow.name();
        let schedule = workflow.schedule().ok_or_else(|| {
            EngineError::refused(format!("`{name}` has no schedule"), "add `on.cron` or `on.every`")
        })?;
        if to <= from {
            return Err(EngineError::refused(
                "the end is not after the start",
                "the start counts, and the end does not",
            ));
        }
        let now = self.store().now();
        let before = Timestamp::from_millis(from.millis().saturating_sub(1));
        // A tick that is still to come is the schedule's own.
        let all = Vec::from_iter(
            schedule
                .times(before)
                .take_while(|tick| *tick < to && *tick <= now)
                .take(MAX_TICKS + 1),
        );
        let too_many = || {
            EngineError::refused(
                format!("that is more than the limit of {MAX_TICKS} ticks"),
                "backfill it in parts",
            )
        };
        if all.len() > MAX_TICKS {
            return Err(too_many());
        }
        let mut ticks = Vec::new();
        for tick in all {
            ticks.extend((!self.has_run(workflow, tick).await?).then_some(tick));
        }
        let attempt = async |mut commit| {
            let stored = self.store().read_for(&mut commit, Table::Notes, &key(workflow)).await?;
            let mut backlog: Backlog = stored.unwrap_or_default();
            backlog.ticks.extend(&ticks);
            if backlog.ticks.len() > MAX_TICKS {
                return Err(too_many());
            }
            commit.put(Table::Notes, &key(workflow), &backlog)?;
            Ok((commit, ()))
        };
        self.store().transact(attempt).await.map(|()| ticks)
    }

    /// The names of the workflows that have a backfill under way.
    pub async fn backfills(&self) -> Result<Vec<String>, EngineError> {
        let rows = self.store().scan(Scan::prefix(Table::Notes, PREFIX)).await?;
        Ok(rows.into_iter().map(|(key, _)| key[PREFIX.len()..].to_owned()).collect())
    }

    /// The run that a backfill is at. If the last no longer holds it up, this queues the next.
    pub async fn go_on_backfilling(
        &self,
        workflow: &Arc<Workflow>,
    ) -> Result<Option<RunId>, EngineError> {
        let attempt = async |mut commit| {
            let stored = self.store().read_for(&mut commit, Table::Notes, &key(workflow)).await?;
            let Some(mut backlog): Option<Backlog> = stored else { return Ok((commit, None)) };
            if let Some(run) = backlog.current.take()
                && self.is_busy(&run).await?
            {
                return Ok((commit, Some(run)));
            }
            while backlog.current.is_none()
                && let Some(tick) = backlog.ticks.pop_first()
            {
                backlog.current = self.stage_tick(&mut commit, workflow, tick).await?;
            }
            match backlog.current {
                Some(_) => commit.put(Table::Notes, &key(workflow), &backlog)?,
                None => commit.delete(Table::Notes, &key(workflow)),
            }
            Ok((commit, backlog.current))
        };
        self.store().transact(attempt).await
    }
}
