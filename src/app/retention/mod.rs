//! Retention: deletes what is old and finished, and never what a live run or a person still needs.
//!
//! It is safe at any moment, beside workers and beside itself.

mod artifacts;
mod folders;
mod marks;
mod rows;
mod runs;

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use mendloop_adapters::sweep::{Kept, Orphan};
use mendloop_engine::Period;
use mendloop_state::{RunId, Table, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::failure::Result;
use runs::Census;

/// A step stores an artifact before any record refers to it, and a commit may be sent again.
const GRACE: Duration = Duration::from_hours(24);
/// The row of [`Table::Notes`] that says when a server last collected the store.
const COLLECTED: &str = "retention/collected";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(title = "Sweep")]
pub(crate) struct Options {
    /// In place of `retention.runs`.
    pub older_than: Option<Period>,
    /// Only say what would be deleted.
    pub dry_run: bool,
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
    orphans: Vec<Orphan>,
}

impl fmt::Display for Collected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runs, artifacts, artifact_bytes, worktrees, .. } = self;
        let verb = if self.dry_run { "Would delete" } else { "Deleted" };
        let size = indicatif::HumanBytes(*artifact_bytes);
        write!(f, "{verb} runs: {runs}, artifacts: {artifacts} ({size}), worktrees: {worktrees}.")?;
        for Orphan { project, path, kept, .. } in &self.orphans {
            let fate =
                kept.as_ref().map_or(format!("{verb} it"), |why| format!("It is kept: {why}"));
            write!(
                f,
                "\n{} is the clone of {}, which is gone. {fate}.",
                path.display(),
                project.display()
            )?;
        }
        self.kept.iter().try_for_each(|Kept { run, path, why, .. }| {
            write!(f, "\nRun {run} keeps {}: {why}.", path.display())
        })
    }
}

/// Collects the store, and this machine's folders.
pub(crate) async fn collect(app: &App, options: &Options) -> Result<Collected> {
    let store = app.store();
    let now = Timestamp::now();
    let dry_run = options.dry_run;
    let before = now - options.older_than.unwrap_or(app.config.retention.runs).0;
    let swept = mendloop_adapters::sweep::sweep(&app.project, store, before, dry_run).await?;
    let mut census = Census::take(store, before).await?;
    census.spare(store, swept.kept.iter().map(|kept| kept.run.clone()).collect()).await?;
    let gone: HashSet<RunId> = census.forget(store, options.dry_run).await?;
    let unused = artifacts::unused(store, now - GRACE, &gone).await?;
    if !options.dry_run {
        for artifact in &unused {
            store.discard(artifact, now - GRACE).await?;
        }
        folders::clear(app, &gone, now - GRACE).await?;
        marks::expire(store, now - app.config.retention.runs.0).await?;
        store.tidy(now - GRACE).await?;
    }
    Ok(Collected {
        dry_run,
        runs: gone.len(),
        artifacts: unused.len(),
        artifact_bytes: unused.iter().map(|artifact| artifact.size).sum(),
        worktrees: swept.worktrees,
        kept: swept.kept,
        orphans: swept.orphans,
    })
}

/// Applies `[retention]` if it is time to. Servers that share a store take turns at it, and each
/// sees to its own machine.
pub(crate) async fn take_turn(app: &App) -> Result<()> {
    let now = Timestamp::now();
    let mut is_ours = false;
    let take = |last: &mut Timestamp| {
        is_ours =
            *last > now + GRACE || now.since(*last) >= app.config.retention.every.0.mul_f32(0.9);
        *last = if is_ours { now } else { *last };
    };
    app.store().update(Table::Notes, COLLECTED, take).await?;
    if is_ours {
        let collected = collect(app, &Options::default()).await?;
        tracing::info!("{collected}");
    } else {
        mendloop_adapters::sweep::sweep(
            &app.project,
            app.store(),
            now - app.config.retention.runs.0,
            false,
        )
        .await?;
        folders::clear(app, &HashSet::new(), now - GRACE).await?;
        app.store().tidy(now - GRACE).await?;
    }
    Ok(())
}
