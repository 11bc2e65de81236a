//! Each use case once, with typed input and output. Nothing here parses arguments, speaks HTTP
//! or prints: progress goes to whoever opened the [`App`].

pub(crate) mod ask_check;
pub(crate) mod backup;
pub(crate) mod cases;
pub(crate) mod catalog;
pub(crate) mod ci;
pub(crate) mod crontab;
pub(crate) mod doctor;
mod drive;
mod guidance;
mod heal;
pub(crate) mod history;
mod hooks;
pub(crate) mod inbox;
pub(crate) mod incidents;
pub(crate) mod ingest;
pub(crate) mod input;
pub(crate) mod loose_ends;
mod memory;
pub(crate) mod moment;
mod next;
mod once;
pub(crate) mod outbox;
pub(crate) mod output;
pub(crate) mod pull_requests;
pub(crate) mod repair;
pub(crate) mod rerun;
pub(crate) mod rescue;
pub(crate) mod reset;
pub(crate) mod retention;
pub(crate) mod run_failures;
pub(crate) mod runs;
pub(crate) mod scan;
pub(crate) mod schedules;
mod search;
mod secrets;
mod settle;
pub(crate) mod timeline;
pub(crate) mod tokens;
pub(crate) mod track_record;

use std::sync::Arc;

use mendloop_engine::Engine;
use mendloop_state::{RunId, Store, Table};
use mendloop_steps::Project;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::failure::{Failure, Result};
use catalog::Catalog;

/// Hears what is going on a sentence at a time, with the run that it is about.
type Progress = Arc<dyn Fn(Option<&RunId>, &str) + Send + Sync>;

/// A project with its store and its engine.
pub(crate) struct App {
    pub project: Arc<Project>,
    pub config: Config,
    pub catalog: Catalog,
    pub engine: Engine,
    /// Fires on Ctrl-C or SIGTERM, once [`Self::catch_signals`] has been called.
    pub shutdown: CancellationToken,
    progress: Progress,
}

impl App {
    pub(crate) async fn open(config: Config, progress: Progress) -> Result<Self> {
        let project = Arc::clone(&config.project);
        let shutdown = CancellationToken::new();
        let catalog = Catalog::new(&config);
        let of_runs = Arc::clone(&progress);
        let engine = Engine::new(
            config.store.open(&project, &shutdown).await?,
            catalog.kinds.clone(),
            project.data().join("spool"),
            Box::new(move |run, sentence| of_runs(Some(run), sentence)),
        )
        .with_library(Arc::new(catalog.clone()))
        .with_happenings();
        Ok(Self { project, config, catalog, engine, shutdown, progress })
    }

    /// For use cases and for `serve`. A front end has no business with it.
    pub(crate) fn store(&self) -> &Arc<dyn Store> {
        self.engine.store()
    }

    pub(crate) async fn is_store_up(&self) -> bool {
        self.store().get(Table::Notes, "health").await.is_ok()
    }

    pub(crate) fn say(&self, sentence: impl AsRef<str>) {
        (self.progress)(None, sentence.as_ref());
    }

    /// From here on, a signal ends the running steps in good order and does not kill the process.
    pub(crate) fn catch_signals(self) -> Result<Self> {
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let mut caught = signal(kind).map_err(Failure::broken)?;
            let shutdown = self.shutdown.clone();
            tokio::spawn(async move {
                caught.recv().await;
                shutdown.cancel();
            });
        }
        Ok(self)
    }

    /// Who a decision is recorded as being by.
    pub(crate) fn person(&self) -> String {
        let name = ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        mendloop_adapters::git::setting(&self.project, "user.name")
            .or(name)
            .unwrap_or_else(|| "the project's owner".into())
    }
}

/// The start of a text's first line.
pub(crate) fn brief(text: &str) -> String {
    const CHARS: usize = 100;
    let line = text.trim().lines().next().unwrap_or_default();
    line.chars().take(CHARS).chain(line.chars().nth(CHARS).map(|_| '…')).collect()
}

/// Does file or CPU work off the async runtime.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::broken)
}
