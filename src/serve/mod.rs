//! What `serve` keeps going: the worker, the schedules, and everything that feeds or watches them.
//!
//! A signal stops the intake of new work at once. Running steps get a grace period, and any that
//! are then ended run again at the next start.

mod clock;

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, future::join_all};
use mendloop_engine::{Drive, Work};
use mendloop_state::Timestamp;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::{api, notify, retention, source, trouble};
use clock::Clock;

/// A worker keeps a run through a sleep or a backoff up to this long.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Server {
    app: Arc<App>,
    work: Work,
    grace: Duration,
}

impl Server {
    pub(crate) fn new(app: Arc<App>, slots: usize, grace: Duration) -> Self {
        let how = Drive {
            patience: PATIENCE,
            drain: app.shutdown.clone(),
            shutdown: CancellationToken::new(),
            ..Drive::default()
        };
        Self { app, work: Work { slots, until_idle: false, how }, grace }
    }

    pub(crate) async fn serve(self, listener: TcpListener) -> Result<Exit> {
        let (app, stop) = (|| Arc::clone(&self.app), || self.app.shutdown.clone());
        let parts = [
            Clock::new(&self.app).keep().boxed_local(),
            api::serve(app(), listener, stop()).boxed_local(),
            notify::watch(app(), stop()).boxed_local(),
            retention::watch(app(), stop()).boxed_local(),
            self.watch_for_blocked_runs().boxed_local(),
            source::watch(app(), stop()).boxed_local(),
        ];
        let (_, ended) = tokio::join!(self.work(), join_all(parts.map(|part| self.vital(part))));
        self.app.ui.say("Stopped.");
        ended.into_iter().collect::<Result<()>>().map(|()| Exit::Done)
    }

    /// Does what is due now, and whatever that sets off.
    pub(crate) async fn once(mut self) -> Result<Exit> {
        let (app, now) = (Arc::clone(&self.app), Timestamp::now());
        (self.work.until_idle, self.work.how.patience) = (true, app.how().patience);
        let source::Polled { queued: mut started, errors: unread } = source::poll_once(&app).await;
        let mut clock = Clock::new(&app);
        let mut errors = clock.check_files() + unread;
        clock.notice_merges().await?;
        trouble::report_blocked(&app).await?;
        let before = app.engine.unfinished().await?;
        // Interrupted runs go first, so that they do not count as an overlap.
        loop {
            errors += self.work().await;
            let queued = clock.tick(now).await?;
            let reported = trouble::report_failures(&app).await?;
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
        notify::once(Arc::clone(&app), &started, app.shutdown.clone()).await?;
        retention::once(&app).await;
        let mut runs = Vec::new();
        for run in &started {
            runs.push(app.engine.load(run).await?.view());
        }
        app.report_all(&runs)?;
        Ok(if errors == 0 { Exit::Done } else { Exit::Failed })
    }

    /// Drives runs, and ends their steps when the grace period is over.
    async fn work(&self) -> usize {
        let overdue = async {
            self.app.shutdown.cancelled().await;
            self.app.ui.say(format!(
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

    /// This reads every waiting run, so it is done seldom.
    async fn watch_for_blocked_runs(&self) -> Result<()> {
        let pause = (self.app.runs.blocked_after.0 / 4)
            .clamp(Duration::from_secs(1), Duration::from_secs(3600));
        let round = || async {
            tokio::time::sleep(pause).await;
            if let Err(cause) = trouble::report_blocked(&self.app).await {
                tracing::warn!(%cause, "cannot look for blocked runs");
            }
        };
        while self.app.shutdown.run_until_cancelled(round()).await.is_some() {}
        Ok(())
    }

    /// A part that fails stops the whole server, so that a supervisor sees it.
    async fn vital(&self, part: impl Future<Output = Result<()>>) -> Result<()> {
        part.await.inspect_err(|_| self.app.shutdown.cancel())
    }
}
