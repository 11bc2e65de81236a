//! What `serve` keeps going: the worker, the schedules, and everything that feeds or watches them.
//!
//! A signal stops the intake of new work at once. Running steps get a grace period, and any that
//! are then ended run again at the next start.

mod clock;
mod files;
mod notify;
mod source;

use std::time::Duration;

use futures_util::{FutureExt, future::join_all};
use mendloop_engine::{Drive, RunView, Work};
use mendloop_state::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::app::{App, retention, run_failures};
use crate::failure::Result;
use clock::Clock;

/// A worker keeps a run through a sleep or a backoff up to this long.
const PATIENCE: Duration = Duration::from_secs(2);

const BACKFILL_POLL: Duration = Duration::from_millis(50);
const HOUR: Duration = Duration::from_hours(1);

pub(crate) struct Server<'a> {
    app: &'a App,
    work: Work,
    grace: Duration,
}

impl<'a> Server<'a> {
    pub(crate) fn new(app: &'a App, slots: usize, grace: Duration) -> Self {
        let how = Drive {
            patience: PATIENCE,
            drain: app.shutdown.clone(),
            shutdown: CancellationToken::new(),
            ..Drive::default()
        };
        Self { app, work: Work { slots, until_idle: false, how }, grace }
    }

    /// Goes on, beside `api`, until a signal comes or a part fails.
    pub(crate) async fn serve(self, api: impl Future<Output = Result<()>>) -> Result<()> {
        let app = self.app;
        // This reads every waiting run, so it is done seldom, and not at the start.
        let seldom = (app.config.runs.blocked_after.0 / 4).clamp(Duration::from_secs(1), HOUR);
        let blocked = async || {
            tokio::time::sleep(seldom).await;
            run_failures::report_blocked(app).await
        };
        let parts = [
            Clock::new(app)?.keep().boxed_local(),
            self.repeat("go on with the backfills", BACKFILL_POLL, || async {
                let is_idle = app.go_on_backfilling().await?.is_empty();
                tokio::time::sleep(Duration::from_secs(is_idle.into())).await;
                Ok(())
            })
            .boxed_local(),
            api.boxed_local(),
            notify::watch(app).boxed_local(),
            source::watch(app).boxed_local(),
            self.repeat("look for blocked runs", Duration::ZERO, blocked).boxed_local(),
            self.repeat("remove old idempotency keys", HOUR, || app.expire_keys()).boxed_local(),
            self.repeat("apply the retention", app.config.retention.every.0, || {
                retention::take_turn(app)
            })
            .boxed_local(),
        ];
        // A part that fails stops the whole server, so that a supervisor sees it.
        let parts = parts.map(async |part| part.await.inspect_err(|_| app.shutdown.cancel()));
        let (_, ended) = tokio::join!(self.work(), join_all(parts));
        app.say("Stopped.");
        ended.into_iter().collect()
    }

    /// Does what is due now, and whatever that sets off. Gives the runs that moved, and how many
    /// things went wrong.
    pub(crate) async fn once(mut self) -> Result<(Vec<RunView>, usize)> {
        let app = self.app;
        let now = Timestamp::now();
        self.work.until_idle = true;
        self.work.how.patience = app.how().patience;
        let source::Polled { queued: mut started, errors: unread } = source::poll_once(app).await;
        let mut clock = Clock::new(app)?;
        let mut errors = clock.files.look().await? + unread;
        clock.notice_merges().await?;
        run_failures::report_blocked(app).await?;
        let before = app.engine.unfinished().await?;
        // Interrupted runs go first, so that they do not count as an overlap.
        loop {
            errors += self.work().await;
            let mut queued = clock.tick(now).await?;
            queued.extend(app.settle().await?);
            queued.extend(
                app.go_on_backfilling().await?.into_iter().filter(|run| !started.contains(run)),
            );
            let reported = run_failures::report_failures(app).await?;
            if (queued.is_empty() && reported == 0) || app.shutdown.is_cancelled() {
                break;
            }
            started.extend(queued);
        }
        for run in before {
            if !started.contains(&run.id)
                && app.engine.summary(&run.id).await?.as_ref() != Some(&run)
            {
                started.push(run.id);
            }
        }
        notify::once(app).await?;
        if let Some(ping) =
            clock.heartbeat.as_mut().filter(|_| errors == 0).and_then(notify::Heartbeat::due)
        {
            ping.await;
        }
        if let Err(cause) = retention::take_turn(app).await {
            tracing::warn!(%cause, "cannot apply the retention");
        }
        let mut runs = Vec::new();
        for run in &started {
            runs.push(app.view(run).await?);
        }
        Ok((runs, errors))
    }

    /// Drives runs, and ends their steps when the grace period is over.
    async fn work(&self) -> usize {
        let overdue = async {
            self.app.shutdown.cancelled().await;
            self.app.say(format!(
                "Stopping. Running steps have {} to finish.",
                humantime::format_duration(self.grace)
            ));
            tokio::time::sleep(self.grace).await;
            self.work.how.shutdown.cancel();
            std::future::pending().await
        };
        tokio::select! {
        biased;
        never = overdue => never,
        errors = self.app.engine.work(&self.work) => errors,
        }
    }

    /// Does a chore again and again until the server stops. Its failure is no reason to stop serving.
    async fn repeat(
        &self,
        what: &str,
        pause: Duration,
        chore: impl AsyncFn() -> Result<()>,
    ) -> Result<()> {
        let round = async || {
            if let Err(cause) = chore().await {
                tracing::warn!(%cause, "cannot {what}");
            }
            tokio::time::sleep(pause).await;
        };
        while self.app.shutdown.run_until_cancelled(round()).await.is_some() {}
        Ok(())
    }
}
