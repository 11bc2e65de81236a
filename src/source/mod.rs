//! Where signals are read from: files that are named on the command line, and live sources.
//!
//! A live source's place is stored in the same commit as its signals. So a crash loses and repeats
//! nothing, and of two servers that read the same part, only one stores it.

pub(crate) mod file;
mod poll;
mod tail;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mendloop_signals::Signal;
use mendloop_state::{Json, RunId, Table};
use mendloop_steps::intake::{self, Delivery, Feed, Intake, Offset, Origin, Source, Submitted};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::failure::{Failure, Result};

/// The same trouble is counted no more often than this.
const TROUBLE_EVERY: Duration = Duration::from_secs(60);

impl App {
    pub(crate) fn intake(&self) -> Intake<'_> {
        Intake::new(&self.engine, &self.project)
    }
}

/// Reads every source until `stop`. One that fails becomes a notice, and is tried again.
pub(crate) async fn watch(app: Arc<App>, stop: CancellationToken) -> Result<()> {
    let keep = async |source| {
        let mut watcher = Watcher::new(&app, source, &stop, false);
        while !stop.is_cancelled() {
            watcher.look().await;
            watcher.queued.clear();
            stop.run_until_cancelled(tokio::time::sleep(source.every)).await;
        }
    };
    say_unmatched(&app);
    join_all(sources(&app).map(keep)).await;
    stop.cancelled().await;
    Ok(())
}

/// What one look at every source came to.
#[derive(Default)]
pub(crate) struct Polled {
    pub(crate) queued: Vec<RunId>,
    /// Sources that could not be read in full.
    pub(crate) errors: usize,
}

/// Reads what every source has now.
pub(crate) async fn poll_once(app: &App) -> Polled {
    let once = async |source| {
        let mut watcher = Watcher::new(app, source, &app.shutdown, true);
        watcher.look().await;
        watcher
    };
    say_unmatched(app);
    let mut polled = Polled::default();
    for watcher in join_all(sources(app).map(once)).await {
        polled.errors += usize::from(!watcher.troubles.is_empty());
        polled.queued.extend(watcher.queued);
    }
    polled
}

/// The globs of log sources that match no file. That may be a typo, or a log that is yet to come.
pub(crate) fn unmatched(app: &App) -> impl Iterator<Item = &str> {
    sources(app).filter_map(|source| match &source.feed {
        Feed::Log { path, .. } if file::matching(&app.project, path).next().is_none() => {
            Some(&**path)
        }
        _ => None,
    })
}

fn say_unmatched(app: &App) {
    unmatched(app).for_each(|glob| app.ui.say(format!("No file matches the source {glob} yet.")));
}

fn sources(app: &App) -> impl Iterator<Item = &Source> {
    app.project.settings().sources.iter().filter(|source| !matches!(source.feed, Feed::Http))
}

/// One source that is being read.
struct Watcher<'a> {
    app: &'a App,
    source: &'a Source,
    stop: &'a CancellationToken,
    /// There will be no later look, so nothing is left for one.
    once: bool,
    queued: Vec<RunId>,
    /// What went wrong lately, and when it was last counted.
    troubles: Vec<(String, Instant)>,
    holding: tail::Holding,
}

/// A source's place, and the stored value that the next commit expects to replace.
struct Place<T> {
    value: Option<T>,
    stored: Option<Value>,
}

impl<'a> Watcher<'a> {
    fn new(app: &'a App, source: &'a Source, stop: &'a CancellationToken, once: bool) -> Self {
        let (queued, troubles, holding) = Default::default();
        Self { app, source, stop, once, queued, troubles, holding }
    }

    async fn look(&mut self) {
        let source = self.source;
        let looked = match &source.feed {
            Feed::Log { path, from_end } => self.tail(path, *from_end).await,
            Feed::Command { argv, timeout } => self.poll_command(argv, *timeout).await,
            Feed::Actions | Feed::Issues => self.poll_forge().await,
            _ => Ok(()),
        };
        if let Err(failure) = looked
            && !self.stop.is_cancelled()
        {
            self.trouble(&failure.cause).await;
        }
    }

    /// Counts a trouble as a notice, which intake tells once however often it comes.
    async fn trouble(&mut self, cause: &str) {
        self.troubles.retain(|(_, counted)| counted.elapsed() < TROUBLE_EVERY);
        let (first, rest) = cause.split_once('\n').unwrap_or((cause, ""));
        if self.troubles.iter().any(|(known, _)| known == first) {
            return;
        }
        self.troubles.push((first.to_owned(), Instant::now()));
        let name = &self.source.name;
        let notice = Signal {
            kind: Some(intake::NOTICE.into()),
            detail: (!rest.is_empty()).then(|| rest.to_owned()),
            // However its errors are worded, a source that is down is one thing to look at.
            fingerprint: Some(format!("source-{}", &blake3::hash(name.as_bytes()).to_hex()[..16])),
            ..Signal::new(format!("The source `{name}` cannot be read: {first}"))
        };
        let origin = Origin { reproduce: None, ..self.source.origin() };
        let delivery = Delivery { origin, ..Delivery::default() };
        match self.app.intake().submit(vec![notice], delivery).await {
            Ok(submitted) if self.once => {
                self.note(&submitted);
                let cause = self.app.project.redactor().redact(first);
                self.app.ui.say(format!("The source `{name}` was left out: {cause}"));
            }
            Ok(submitted) => self.note(&submitted),
            Err(cause) => tracing::warn!(source = name, %cause, "cannot store a source's trouble"),
        }
    }

    fn key(&self) -> String {
        let kind = if matches!(self.source.feed, Feed::Log { .. }) { "log" } else { "poll" };
        format!("{kind}/{}", blake3::hash(self.source.name.as_bytes()))
    }

    async fn place<T: DeserializeOwned>(&self) -> Result<Place<T>> {
        let stored = self.app.store().read::<Json>(Table::Offsets, &self.key()).await?;
        let stored = stored.map(|stored| stored.value.0);
        Ok(Place { value: stored.as_ref().map(T::deserialize).transpose()?, stored })
    }

    /// A delivery that moves the source's place from `stored` to `value`, which `stored` then is.
    fn moving(&self, stored: &mut Option<Value>, value: &impl Serialize) -> Result<Delivery> {
        let to = serde_json::to_value(value)?;
        let offset = Offset { name: self.key(), from: stored.replace(to.clone()), to };
        Ok(Delivery { origin: self.source.origin(), key: None, offset: Some(offset) })
    }

    fn note(&mut self, submitted: &Submitted) {
        for filed in &submitted.incidents {
            for run in &filed.queued {
                self.app.ui.say(format!("Queued run {run} for incident {}.", filed.id));
                self.queued.push(run.clone());
            }
        }
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::broken)
}
