//! Wires a project, its store and the engine together for one command.

use std::sync::Arc;
use std::time::Duration;

use mendloop_engine::{Drive, Driven, Engine, RunView};
use mendloop_state::{RunId, RunStatus, RunSummary, Store, Table};
use mendloop_steps::Project;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::api::ApiSettings;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::failure::{Exit, Failure, Result};
use crate::notify::NotifySettings;
use crate::retention::RetentionSettings;
use crate::trouble::{self, RunsSettings};
use crate::ui::{self, Ui};

/// A command stays for a sleep or a backoff up to this long. A longer one is left to `resume`.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

const TURN_POLL: Duration = Duration::from_millis(250);

pub(crate) struct App {
    pub(crate) ui: Ui,
    pub(crate) project: Arc<Project>,
    pub(crate) catalog: Catalog,
    pub(crate) engine: Engine,
    pub(crate) api: ApiSettings,
    pub(crate) notify: NotifySettings,
    pub(crate) retention: RetentionSettings,
    pub(crate) runs: RunsSettings,
    pub(crate) is_on_postgres: bool,
    /// Fires on Ctrl-C or SIGTERM, once [`Self::catch_signals`] has been called.
    pub(crate) shutdown: CancellationToken,
}

impl App {
    pub(crate) async fn here(ui: &Ui) -> Result<Self> {
        Self::open(ui, Config::here()?).await
    }

    pub(crate) async fn open(ui: &Ui, config: Config) -> Result<Self> {
        let Config { project, api, notify, store, retention, runs } = config;
        let (data, progress, shutdown) = (project.data(), ui.clone(), CancellationToken::new());
        let engine = Engine::new(
            store.open(&project, &shutdown).await?,
            mendloop_steps::kinds(&project),
            data.join("spool"),
            Box::new(move |run, sentence| progress.say_of(run, sentence)),
        );
        let catalog = Catalog::new(&project);
        let engine = engine.with_library(Arc::new(catalog.clone()));
        Ok(Self {
            ui: ui.clone(),
            catalog,
            project,
            engine,
            api,
            notify,
            retention,
            runs,
            is_on_postgres: store.address()?.is_some(),
            shutdown,
        })
    }

    pub(crate) fn store(&self) -> &Arc<dyn Store> {
        self.engine.store()
    }

    /// From here on, a signal ends the running steps in good order and does not kill the process.
    pub(crate) fn catch_signals(self) -> Result<Self> {
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut caught, shutdown) =
                (signal(kind).map_err(Failure::broken)?, self.shutdown.clone());
            tokio::spawn(async move {
                caught.recv().await;
                shutdown.cancel();
            });
        }
        Ok(self)
    }

    /// How a command drives runs, unless it says otherwise.
    pub(crate) fn how(&self) -> Drive {
        Drive {
            patience: PATIENCE,
            follow: true,
            shutdown: self.shutdown.clone(),
            ..Drive::default()
        }
    }

    pub(crate) async fn drive(&self, run: &RunId, how: &Drive) -> Result<RunView> {
        self.see_through(self.engine.drive(run, how).await?, how).await
    }

    /// Drives a run that a person has just moved, unless a server will.
    pub(crate) async fn drive_on(&self, run: &RunId) -> Result<RunView> {
        match self.engine.server().await? {
            Some(server) => {
                self.ui.say(format!("The server ({server}) drives run {run} on."));
                Ok(self.engine.load(run).await?.view())
            }
            None => self.drive(run, &Drive { follow: false, ..self.how() }).await,
        }
    }

    /// Stays with a run that waits for a slot, for as long as other runs are being driven.
    pub(crate) async fn see_through(&self, mut driven: Driven, how: &Drive) -> Result<RunView> {
        let run = driven.run.id().clone();
        while how.follow
            && driven.run.summary().waiting_for.as_deref() == Some("slot")
            && self.await_turn(&run).await?
        {
            driven = self.engine.drive(&run, how).await?;
        }
        if driven.run.status() == RunStatus::Failed {
            trouble::report_failures(self).await?;
        }
        if let Some(holder) = driven.held_by {
            self.ui.say(format!("Run {run} is being driven by {holder}."));
        }
        Ok(driven.run.view())
    }

    async fn await_turn(&self, run: &RunId) -> Result<bool> {
        let mut was_busy = true;
        while !self.shutdown.is_cancelled() {
            let waits = self.store().read::<RunSummary>(Table::Runs, run.as_str()).await?;
            if self.engine.is_woken(run).await?
                || waits.is_none_or(|run| run.value.status != RunStatus::Waiting)
            {
                return Ok(true);
            }
            let mut is_busy = false;
            for other in self.engine.unfinished().await? {
                is_busy = is_busy || self.store().holder(&other.id).await?.is_some();
            }
            // A holder ends a moment before it wakes the next in line, so look twice.
            if !is_busy && !was_busy {
                break;
            }
            was_busy = is_busy;
            tokio::time::sleep(TURN_POLL).await;
        }
        Ok(false)
    }

    /// Prints where a run stands, and gives the exit code that says so.
    pub(crate) fn report(&self, run: &RunView) -> Result<Exit> {
        self.ui.result(run, || ui::run::standing(run))?;
        Ok(self.exit(run))
    }

    /// The same for several runs, which JSON has as an array.
    pub(crate) fn report_all(&self, runs: &[RunView]) -> Result<Exit> {
        self.ui.result(&runs, || match runs {
            [] => "There is nothing to do.".into(),
            _ => runs.iter().map(ui::run::standing).collect::<Vec<_>>().join("\n"),
        })?;
        Ok(Exit::worst(runs.iter().map(|run| self.exit(run))))
    }

    fn exit(&self, run: &RunView) -> Exit {
        match run.summary.status {
            status if status.is_finished() && run.good => Exit::Done,
            status if status.is_finished() => Exit::Failed,
            _ if self.shutdown.is_cancelled() => Exit::Interrupted,
            RunStatus::Waiting if run.waits.iter().any(|wait| wait.what != "merge") => {
                Exit::Waiting
            }
            _ => Exit::Done,
        }
    }

    /// Refuses text that holds a configured secret, because a run would store it.
    pub(crate) fn refuse_secret(&self, what: &str, text: &str) -> Result<()> {
        if self.project.redactor().holds_configured(text.as_bytes()) {
            let hint =
                "let the command read it from the environment, and list the variable in `repo.env`";
            return Err(Failure::input(
                format!("{what} holds a configured secret, and would be stored"),
                hint,
            ));
        }
        Ok(())
    }

    /// Who a decision is recorded as being by.
    pub(crate) fn person(&self) -> String {
        let name = ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        self.project.git_user().or(name).unwrap_or_else(|| "the project's owner".into())
    }
}
