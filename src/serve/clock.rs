//! The server's round, once a second: notice edited workflows, fire their schedules, and act
//! on the runs that have ended.

use std::sync::Arc;
use std::time::Duration;

use mendloop_engine::Library;
use mendloop_state::{Claim, RunId, Timestamp};

use super::files::Files;
use super::notify::Heartbeat;
use crate::app::{App, blocking, run_failures};
use crate::failure::Result;

pub(super) struct Clock<'a> {
    app: &'a App,
    pub files: Files<'a>,
    pub heartbeat: Option<Heartbeat>,
    merge_stamp: String,
    standing: Option<Claim>,
}

impl<'a> Clock<'a> {
    pub(super) fn new(app: &'a App) -> Result<Self> {
        Ok(Self {
            app,
            files: Files::new(app),
            heartbeat: Heartbeat::new(app)?,
            merge_stamp: String::new(),
            standing: None,
        })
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
        self.files.look().await?;
        let ticked = self.tick(Timestamp::now()).await;
        run_failures::report_failures(self.app).await?;
        self.app.settle().await?;
        self.notice_merges().await?;
        ticked?;
        // Its answer is not waited for, so that no tick is late for it.
        self.heartbeat
            .iter_mut()
            .filter_map(Heartbeat::due)
            .for_each(|ping| drop(tokio::spawn(ping)));
        Ok(())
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
