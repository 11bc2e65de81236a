//! Retention: deletes what is old and finished, and never what a live run or a person still needs.
//!
//! It is safe at any moment, beside workers and beside itself.

mod artifacts;
mod marks;
mod rows;
mod runs;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mendloop_engine::Period;
use mendloop_state::{RunId, Table, Timestamp};
use mendloop_steps::{Kept, Mistake};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::failure::Result;
use runs::Census;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A step stores an artifact before any record refers to it, and a commit may be sent again.
const GRACE: Duration = DAY;
/// The row of [`Table::Notes`] that says when a server last collected the store.
const COLLECTED: &str = "retention/collected";

/// `[retention]`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct RetentionSettings {
    /// How long a finished run is kept.
    #[serde(deserialize_with = "period_or_forever")]
    runs: Period,
    /// How often a server collects.
    every: Period,
}

impl Default for RetentionSettings {
    fn default() -> Self {
        Self { runs: Period(90 * DAY), every: Period(DAY / 4) }
    }
}

impl RetentionSettings {
    pub(crate) fn mistake(&self) -> Option<Mistake> {
        (self.every.0 < Duration::from_secs(1)).then(|| {
            let hint = "to keep every run, set `runs = \"forever\"`";
            (["retention", "every"], "`every` must be at least 1s".into(), hint)
        })
    }
}

fn period_or_forever<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Period, D::Error> {
    match serde_json::Value::deserialize(from)? {
        serde_json::Value::String(word) if word.trim().eq_ignore_ascii_case("forever") => {
            Ok(Period(Duration::MAX))
        }
        other => Period::deserialize(other).map_err(D::Error::custom),
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Options {
    /// In place of `retention.runs`.
    pub(crate) older_than: Option<Period>,
    pub(crate) dry_run: bool,
}

/// What was deleted, or would be.
#[derive(Default, Serialize)]
pub(crate) struct Collected {
    dry_run: bool,
    runs: usize,
    artifacts: usize,
    artifact_bytes: u64,
    worktrees: usize,
    /// Worktrees that are old enough, and stay all the same.
    kept: Vec<Kept>,
}

impl fmt::Display for Collected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runs, artifacts, artifact_bytes, worktrees, .. } = self;
        let (verb, size) = (
            if self.dry_run { "Would delete" } else { "Deleted" },
            indicatif::HumanBytes(*artifact_bytes),
        );
        write!(f, "{verb} runs: {runs}, artifacts: {artifacts} ({size}), worktrees: {worktrees}.")?;
        self.kept.iter().try_for_each(|Kept { run, path, why, .. }| {
            write!(f, "\nRun {run} keeps {}: {why}.", path.display())
        })
    }
}

/// Collects the store, and this machine's folders.
pub(crate) async fn collect(app: &App, options: &Options) -> Result<Collected> {
    let (store, now, dry_run) = (app.store(), Timestamp::now(), options.dry_run);
    let before = now - options.older_than.unwrap_or(app.retention.runs).0;
    let swept = mendloop_steps::sweep(&app.project, store, before, dry_run).await?;
    let mut census = Census::take(store, before).await?;
    census.spare(store, swept.kept.iter().map(|kept| kept.run.clone()).collect()).await?;
    let gone: HashSet<RunId> = census.forget(store, options.dry_run).await?;
    let unused = artifacts::unused(store, now - GRACE, &gone).await?;
    if !options.dry_run {
        for artifact in &unused {
            store.discard(artifact, now - GRACE).await?;
        }
        marks::expire(store, now - app.retention.runs.0).await?;
        store.tidy(now - GRACE).await?;
    }
    Ok(Collected {
        dry_run,
        runs: gone.len(),
        artifacts: unused.len(),
        artifact_bytes: unused.iter().map(|artifact| artifact.size).sum(),
        worktrees: swept.worktrees,
        kept: swept.kept,
    })
}

/// Applies `[retention]` until `stop` fires.
pub(crate) async fn watch(app: Arc<App>, stop: CancellationToken) -> Result<()> {
    let work = async {
        loop {
            once(&app).await;
            tokio::time::sleep(app.retention.every.0).await;
        }
    };
    stop.run_until_cancelled(work).await;
    Ok(())
}

/// Applies `[retention]` if it is time to. A failure is no reason to stop serving.
pub(crate) async fn once(app: &App) {
    if let Err(cause) = take_turn(app).await {
        tracing::warn!(%cause, "cannot apply the retention");
    }
}

/// Servers that share a store take turns at it, and each sees to its own machine.
async fn take_turn(app: &App) -> Result<()> {
    let (now, mut is_ours) = (Timestamp::now(), false);
    let take = |last: &mut Timestamp| {
        is_ours = *last > now + GRACE || now.since(*last) >= app.retention.every.0.mul_f32(0.9);
        *last = if is_ours { now } else { *last };
    };
    app.store().update(Table::Notes, COLLECTED, take).await?;
    if is_ours {
        let collected = collect(app, &Options::default()).await?;
        tracing::info!("{collected}");
    } else {
        mendloop_steps::sweep(&app.project, app.store(), now - app.retention.runs.0, false).await?;
        app.store().tidy(now - GRACE).await?;
    }
    Ok(())
}
