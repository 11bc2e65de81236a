//! The server's round, once a second: notice edited workflows, fire their schedules, and report
//! the runs that have failed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use mendloop_engine::Library;
use mendloop_state::{Claim, RunId, Timestamp};

use crate::app::{App, blocking, run_failures};
use crate::failure::Result;

pub(super) struct Clock<'a> {
    app: &'a App,
    /// What has been said of the workflows, so that each thing is said when it becomes true.
    said: BTreeSet<String>,
    merge_stamp: String,
    standing: Option<Claim>,
}

impl<'a> Clock<'a> {
    pub(super) fn new(app: &'a App) -> Self {
        Self { app, said: BTreeSet::new(), merge_stamp: String::new(), standing: None }
    }

    /// Goes on through any failure of the store, which is traced, until the server stops.
    pub(super) async fn keep(mut self) -> Result<()> {
        let stop = &self.app.shutdown;
        while let Some(round) = stop.run_until_cancelled(self.round()).await {
            if let Err(failure) = round {
                tracing::warn!(cause = %failure, "cannot serve the schedules");
            }
            let rest_of_second = Duration::from_millis(1001 - Timestamp::now().millis() % 1000);
            stop.run_until_cancelled(tokio::time::sleep(rest_of_second)).await;
        }
        if let Some(claim) = self.standing {
            self.app.engine.stand_down(claim).await;
        }
        Ok(())
    }

    async fn round(&mut self) -> Result<()> {
        // Also when this process stood before: its lease may have lapsed since.
        if self.app.engine.server().await?.is_none() {
            self.standing = self.app.engine.stand_as_server().await?;
        }
        self.app.project.link_data()?;
        self.check_files();
        let ticked = self.tick(Timestamp::now()).await;
        run_failures::report_failures(self.app).await?;
        self.notice_merges().await?;
        ticked.map(drop)
    }

    /// A merge or a revert in the project's own repository need not wait for the next poll.
    pub(super) async fn notice_merges(&mut self) -> Result<()> {
        let project = Arc::clone(&self.app.project);
        let stamp = blocking(move || mendloop_adapters::forge::merge_stamp(&project)).await?;
        if stamp != self.merge_stamp {
            self.app.engine.wake("merge").await?;
            self.app.notice_reverts().await?;
            self.merge_stamp = stamp;
        }
        Ok(())
    }

    /// Says what is new among the schedules and the broken files, and counts those.
    pub(super) fn check_files(&mut self) -> usize {
        let problems = self.app.catalog.problems();
        let broken = problems.iter().map(|problem| {
            format!(
                "{problem}\n  {} Until then, its last good version is used, if there was one.",
                problem.hint
            )
        });
        let scheduled = self.app.catalog.all().into_iter().filter_map(|workflow| {
            Some(format!("{} is scheduled: {}.", workflow.name(), workflow.schedule()?))
        });
        let now: BTreeSet<String> = broken.chain(scheduled).collect();
        now.difference(&self.said).for_each(|news| self.app.say(news));
        self.said = now;
        problems.len()
    }

    /// Queues the runs that are due. One workflow's failure does not keep the others from theirs.
    pub(super) async fn tick(&self, now: Timestamp) -> Result<Vec<RunId>> {
        let mut runs = Vec::new();
        let mut failure = None;
        for workflow in self.app.catalog.all() {
            match self.app.engine.tick(&workflow, now).await {
                Ok(started) => {
                    started.iter().for_each(|run| {
                        self.app.say(format!("Run {run} of {}, on schedule.", workflow.name()))
                    });
                    runs.extend(started);
                }
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(runs), |error| Err(error.into()))
    }
}
