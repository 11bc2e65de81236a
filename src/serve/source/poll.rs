//! Sources that are asked now and then: a command, and the forge.

use std::collections::BTreeMap;
use std::time::Duration;

use mendloop_adapters::forge;
use mendloop_repair::intake::{self, Delivery, Feed, Origin};
use mendloop_repair::red;
use mendloop_state::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Place, Watcher, blocking};
use crate::app::input::{BATCH_FAILURES, read_timed};
use crate::failure::Result;

/// How far back the first poll asks.
const FIRST_REACH: Duration = Duration::from_secs(24 * 3600);
/// A forge's clock, and its lists, may lag. What comes twice is known by its id.
const OVERLAP: Duration = Duration::from_secs(3600);

/// When the last poll that was stored began.
#[derive(Serialize, Deserialize)]
struct Polled {
    at: Timestamp,
}

/// A poll that is due.
struct DuePoll {
    since: Timestamp,
    now: Polled,
    stored: Option<Value>,
}

impl Watcher<'_> {
    /// `None` if this server before a restart, or another server, has just polled.
    async fn due(&self) -> Result<Option<DuePoll>> {
        let Place { value, stored } = self.place::<Polled>().await?;
        let at = Timestamp::now();
        let last = value.map(|polled| polled.at).filter(|last| *last <= at);
        let is_due = self.once || last.is_none_or(|last| at.since(last) >= self.source.every / 2);
        let since = last.unwrap_or(at - FIRST_REACH);
        Ok(is_due.then_some(DuePoll { since, now: Polled { at }, stored }))
    }

    pub(super) async fn poll_command(&mut self, argv: &[String], timeout: Duration) -> Result<()> {
        let Some(mut due) = self.due().await? else {
            return Ok(());
        };
        let project = &self.app.project;
        let name = self.source.name.clone();
        let output = intake::ask(project, argv, due.since, timeout, &self.app.shutdown).await?;
        let options = intake::options(project);
        let (mut batch, problems) =
            blocking(move || read_timed(&name, &output, &options)).await??;
        for problem in problems.iter().take(10) {
            tracing::warn!(source = self.source.name, "in the command's output, {problem}");
        }
        loop {
            // The place moves with the last part, so that after a crash the same time is asked for.
            let rest = batch.split_off(batch.len().min(BATCH_FAILURES));
            let delivery = if rest.is_empty() {
                self.moving(&mut due.stored, &due.now)?
            } else {
                Delivery { origin: self.source.origin(), ..Delivery::default() }
            };
            let receipt = self.app.intake().store(batch, delivery).await?;
            self.note(&receipt);
            if rest.is_empty() {
                return Ok(());
            }
            batch = rest;
        }
    }

    pub(super) async fn poll_pulls(&mut self, commands: &BTreeMap<String, String>) -> Result<()> {
        let Some(mut due) = self.due().await? else { return Ok(()) };
        let looking = red::look(&self.app.project, self.app.store(), commands);
        for (signal, command) in
            self.app.shutdown.run_until_cancelled(looking).await.transpose()?.unwrap_or_default()
        {
            let origin = Origin { reproduce: Some(command), ..self.source.origin() };
            let receipt = self
                .app
                .intake()
                .submit(vec![signal], Delivery { origin, ..Delivery::default() })
                .await?;
            self.note(&receipt);
        }
        let delivery = self.moving(&mut due.stored, &due.now)?;
        Ok(self.app.intake().submit(Vec::new(), delivery).await.map(drop)?)
    }

    pub(super) async fn poll_forge(&mut self) -> Result<()> {
        let Some(mut due) = self.due().await? else {
            return Ok(());
        };
        let project = &self.app.project;
        let is_actions = matches!(self.source.feed, Feed::Actions);
        let asking = async {
            if is_actions {
                forge::failed_runs(project, due.since - OVERLAP).await
            } else {
                forge::labelled_issues(project).await
            }
        };
        let Some(mut signals) = self.app.shutdown.run_until_cancelled(asking).await.transpose()?
        else {
            return Ok(());
        };
        for signal in signals.iter_mut().filter(|_| is_actions) {
            // The base branch stays red until someone acts, so there is no repeat to wait for.
            signal.retry_exhausted.get_or_insert(true);
        }
        let delivery = self.moving(&mut due.stored, &due.now)?;
        let receipt = self.app.intake().submit(signals, delivery).await?;
        self.note(&receipt);
        Ok(())
    }
}
