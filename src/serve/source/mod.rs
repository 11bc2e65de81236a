//! Live sources of signals: logs that are followed, and commands and forges that are polled.
//!
//! A live source's place is stored in the same commit as its signals. So a crash loses and repeats
//! nothing, and of two servers that read the same part, only one stores it.

mod poll;
mod tail;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mendloop_repair::intake::{self, Delivery, Feed, Offset, Origin, Source, Submitted};
use mendloop_signals::Signal;
use mendloop_state::{Json, RunId, Table};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::app::input::unmatched;
use crate::app::{App, blocking};
use crate::failure::Result;

/// The same error is counted no more often than this.
const ERROR_EVERY: Duration = Duration::from_secs(60);

/// Reads every source until the server stops. One that fails becomes a notice, and is tried again.
pub(super) async fn watch(app: &App) -> Result<()> {
    let stop = &app.shutdown;
    let keep = async |source| {
        let mut watcher = Watcher::new(app, source, false);
        while !stop.is_cancelled() {
            watcher.look().await;
            watcher.queued.clear();
            stop.run_until_cancelled(tokio::time::sleep(source.every)).await;
        }
    };
    say_unmatched(app);
    join_all(sources(app).map(keep)).await;
    stop.cancelled().await;
    Ok(())
}

/// What one look at every source came to.
#[derive(Default)]
pub(super) struct Polled {
    pub queued: Vec<RunId>,
    /// Sources that could not be read in full.
    pub errors: usize,
}

/// Reads what every source has now.
pub(super) async fn poll_once(app: &App) -> Polled {
    let once = async |source| {
        let mut watcher = Watcher::new(app, source, true);
        watcher.look().await;
        watcher
    };
    say_unmatched(app);
    let mut polled = Polled::default();
    for watcher in join_all(sources(app).map(once)).await {
        polled.errors += usize::from(!watcher.errors.is_empty());
        polled.queued.extend(watcher.queued);
    }
    polled
}

fn say_unmatched(app: &App) {
    unmatched(&app.project)
        .for_each(|glob| app.say(format!("No file matches the source {glob} yet.")));
}

fn sources(app: &App) -> impl Iterator<Item = &Source> {
    app.project.settings::<Vec<Source>>().iter().filter(|source| !matches!(source.feed, Feed::Http))
}

/// One source that is being read.
struct Watcher<'a> {
    app: &'a App,
    source: &'a Source,
    /// There will be no later look, so nothing is left for one.
    once: bool,
    queued: Vec<RunId>,
    /// What went wrong lately, and when it was last counted.
    errors: Vec<(String, Instant)>,
    holding: tail::Holding,
}

/// A source's place, and the stored value that the next commit expects to replace.
struct Place<T> {
    value: Option<T>,
    stored: Option<Value>,
}

impl<'a> Watcher<'a> {
    fn new(app: &'a App, source: &'a Source, once: bool) -> Self {
        Self {
            app,
            source,
            once,
            queued: Vec::new(),
            errors: Vec::new(),
            holding: tail::Holding::default(),
        }
    }

    async fn look(&mut self) {
        let source = self.source;
        let looked = match &source.feed {
            Feed::Log { path, from_end } => self.tail(path, *from_end).await,
            Feed::Command { argv, timeout } => self.poll_command(argv, *timeout).await,
            Feed::Actions | Feed::Issues => self.poll_forge().await,
            Feed::Pulls { commands, .. } => self.poll_pulls(commands).await,
            _ => Ok(()),
        };
        if let Err(failure) = looked
            && !self.app.shutdown.is_cancelled()
        {
            self.report_error(&failure.cause).await;
        }
    }

    /// Counts an error as a notice, which intake tells once however often it comes.
    async fn report_error(&mut self, cause: &str) {
        self.errors.retain(|(_, counted)| counted.elapsed() < ERROR_EVERY);
        let (first, rest) = cause.split_once('\n').unwrap_or((cause, ""));
        if self.errors.iter().any(|(known, _)| known == first) {
            return;
        }
        self.errors.push((first.to_owned(), Instant::now()));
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
                let cause = self.app.project.redactor.redact(first);
                self.app.say(format!("The source `{name}` was left out: {cause}"));
            }
            Ok(submitted) => self.note(&submitted),
            Err(cause) => tracing::warn!(source = name, %cause, "cannot store a source's error"),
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
                self.app.say(format!("Queued run {run} for incident {}.", filed.id));
                self.queued.push(run.clone());
            }
        }
    }
}
