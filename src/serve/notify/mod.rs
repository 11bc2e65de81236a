//! Tells a webhook when a run needs a person.
//!
//! Each question has a row. A worker leases the row, posts, and marks it sent, so a question is
//! told once across restarts and workers. Only a crash between the post and the mark repeats it.

mod webhook;

use std::collections::{BTreeSet, HashSet};

use std::time::{Duration, Instant};

use mendloop_state::{Commit, RunId, Scan, Table, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::app::App;
use crate::app::inbox::{self, Question};
use crate::app::tokens::Keys;
use crate::failure::Result;

use webhook::Webhook;

const PREFIX: &str = "notices/";
/// The store's news is only a hint, so every unfinished run is looked at this often.
const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// Longer than a post may take.
const LEASE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
const AFTER_ERROR: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
struct Notice {
    sent: bool,
    attempts: u32,
    /// The end of a worker's lease, or of the pause after a failure.
    not_before: Timestamp,
}

struct Notifier<'a> {
    app: &'a App,
    webhook: Webhook,
    /// Runs that may have a question that is not told yet.
    open: BTreeSet<RunId>,
    swept: Option<Instant>,
    /// A webhook that is down is down for every question, so one failure holds them all back.
    quiet_until: Timestamp,
}

/// Sends notifications until the server stops. Without `[notify]` it only waits.
pub(super) async fn watch(app: &App) -> Result<()> {
    let stop = &app.shutdown;
    let Some(mut notifier) = Notifier::new(app)? else {
        stop.cancelled().await;
        return Ok(());
    };
    let mut cursor = None;
    loop {
        let Some(news) = stop.run_until_cancelled(app.store().news(cursor)).await else {
            return Ok(());
        };
        // A post that has begun is not cut short, or its mark would be lost.
        let told = async {
            let news = news?;
            cursor = Some(news.cursor);
            notifier.open.extend(news.runs);
            notifier.catch_up().await
        };
        if let Err(cause) = told.await {
            tracing::warn!(%cause, "cannot look for notifications to send");
            stop.run_until_cancelled(tokio::time::sleep(AFTER_ERROR)).await;
        }
    }
}

/// Sends what is due now, for a server that does not stay.
pub(super) async fn once(app: &App, driven: &[RunId]) -> Result<()> {
    match Notifier::new(app)? {
        Some(mut notifier) => {
            notifier.open.extend(driven.iter().cloned());
            notifier.catch_up().await
        }
        None => Ok(()),
    }
}

impl<'a> Notifier<'a> {
    fn new(app: &'a App) -> Result<Option<Self>> {
        let Some(url) = app.config.notify.address()? else { return Ok(None) };
        let webhook = Webhook::new(url)?;
        Ok(Some(Self {
            app,
            webhook,
            open: BTreeSet::new(),
            swept: None,
            quiet_until: Timestamp::default(),
        }))
    }

    async fn catch_up(&mut self) -> Result<()> {
        if self.swept.is_none_or(|swept| swept.elapsed() > SWEEP_EVERY) {
            self.sweep().await?;
            self.swept = Some(Instant::now());
        }
        for id in std::mem::take(&mut self.open) {
            if self.app.shutdown.is_cancelled() {
                break;
            }
            // One run's failure must not silence the others. The next sweep comes back to it.
            match self.tell_all(&id).await {
                Ok(true) => {}
                Ok(false) => drop(self.open.insert(id)),
                Err(cause) => tracing::warn!(run = %id, %cause, "cannot notify"),
            }
        }
        Ok(())
    }

    /// Finds what the news missed, and drops the rows of runs that have ended.
    async fn sweep(&mut self) -> Result<()> {
        // Rows first: a run that starts between the two reads then has none to lose.
        let rows = self.app.store().scan(Scan::prefix(Table::Notes, PREFIX)).await?;
        let unfinished = self.app.engine.unfinished().await?;
        let live: HashSet<&str> = unfinished.iter().map(|run| run.id.as_str()).collect();
        let mut commit = Commit::default();
        for (key, _) in &rows {
            if !key.split('/').nth(1).is_some_and(|run| live.contains(run)) {
                commit.delete(Table::Notes, key);
            }
        }
        if !commit.is_empty() {
            self.app.store().commit(commit).await?;
        }
        self.open.extend(
            unfinished.iter().filter(|run| inbox::is_worth_telling(run)).map(|run| run.id.clone()),
        );
        Ok(())
    }

    /// Whether each of the run's questions has now been told.
    async fn tell_all(&mut self, id: &RunId) -> Result<bool> {
        if !self.app.engine.summary(id).await?.is_some_and(|run| inbox::is_worth_telling(&run)) {
            return Ok(true);
        }
        if Timestamp::now() < self.quiet_until {
            return Ok(false);
        }
        let mut told = true;
        for item in inbox::news_of(&self.app.view(id).await?) {
            told &= self.tell(&item).await?;
        }
        Ok(told)
    }

    async fn tell(&mut self, item: &Question) -> Result<bool> {
        let store = self.app.store();
        let id = identity(item);
        let now = Timestamp::now();
        let key = format!("{PREFIX}{}/{id}", item.run.id);
        let mut lease = Commit::default();
        let notice: Notice =
            store.read_for(&mut lease, Table::Notes, &key).await?.unwrap_or_default();
        if notice.sent || now < notice.not_before {
            return Ok(notice.sent);
        }
        let attempts = notice.attempts + 1;
        let console = Keys::url(store).await?;
        lease.put(
            Table::Notes,
            &key,
            &Notice { sent: false, attempts, not_before: now + LEASE },
        )?;
        if !store.try_commit(lease).await? {
            return Ok(false);
        }

        let posted = self.webhook.post(&id, &webhook::message(self.app, item, console)).await;
        let mut not_before = Timestamp::now();
        if let Err(failure) = &posted {
            let backoff = Duration::from_secs(2u64.saturating_pow(attempts));
            let pause = failure.retry_after.unwrap_or(backoff).min(LONGEST_PAUSE);
            tracing::warn!(run = %item.run.id, cause = failure.cause, ?pause, "a notification failed, and will be sent again");
            not_before = not_before + pause;
            if !failure.is_about_message {
                self.quiet_until = not_before;
            }
        }
        let mark = |notice: &mut Notice| {
            *notice = Notice { sent: notice.sent || posted.is_ok(), attempts, not_before };
        };
        Ok(store.update(Table::Notes, &key, mark).await?.sent)
    }
}

/// What makes a question a new one. A step that wakes and asks the same again is not.
fn identity(item: &Question) -> String {
    // Whether to repeat an interrupted step has no subject, and may be asked many times.
    let since = item.subject.is_empty().then_some(item.since);
    let parts = json!([item.run.id, item.step, item.generation, item.subject, since]);
    blake3::hash(parts.to_string().as_bytes()).to_hex()[..32].to_owned()
}
