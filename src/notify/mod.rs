//! Tells a webhook when a run needs a person.
//!
//! Each question has a row. A worker leases the row, posts, and marks it sent, so a question is
//! told once across restarts and workers. Only a crash between the post and the mark repeats it.

mod webhook;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use mendloop_state::{Commit, RunId, Scan, StoreError, Table, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::api::tokens::Keys;
use crate::app::App;
use crate::failure::Result;
use crate::inbox::{self, Item};

pub(crate) use webhook::NotifySettings;
use webhook::Webhook;

const PREFIX: &str = "notices/";
/// The store's news is only a hint, so every unfinished run is looked at this often.
const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// Longer than a post may take.
const LEASE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
const AFTER_TROUBLE: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
struct Notice {
    sent: bool,
    attempts: u32,
    /// The end of a worker's lease, or of the pause after a failure.
    not_before: Timestamp,
}

struct Notifier {
    app: Arc<App>,
    webhook: Webhook,
    /// Runs that may have a question that is not told yet.
    open: BTreeSet<RunId>,
    swept: Option<Instant>,
    /// A webhook that is down is down for every question, so one failure holds them all back.
    quiet_until: Timestamp,
}

/// Sends notifications until `stop`. Without `[notify]` it only waits.
pub(crate) async fn watch(app: Arc<App>, stop: CancellationToken) -> Result<()> {
    let Some(mut notifier) = Notifier::new(app)? else {
        stop.cancelled().await;
        return Ok(());
    };
    let mut cursor = None;
    loop {
        let Some(news) = stop.run_until_cancelled(notifier.app.store().news(cursor)).await else {
            return Ok(());
        };
        // A post that has begun is not cut short, or its mark would be lost.
        let told = async {
            let news = news?;
            cursor = Some(news.cursor);
            notifier.open.extend(news.runs);
            notifier.catch_up(&stop).await
        };
        if let Err(cause) = told.await {
            tracing::warn!(%cause, "cannot look for notifications to send");
            stop.run_until_cancelled(tokio::time::sleep(AFTER_TROUBLE)).await;
        }
    }
}

/// Sends what is due now, for a server that does not stay.
pub(crate) async fn once(app: Arc<App>, driven: &[RunId], stop: CancellationToken) -> Result<()> {
    match Notifier::new(app)? {
        Some(mut notifier) => {
            notifier.open.extend(driven.iter().cloned());
            notifier.catch_up(&stop).await
        }
        None => Ok(()),
    }
}

impl Notifier {
    fn new(app: Arc<App>) -> Result<Option<Self>> {
        let (open, quiet_until) = Default::default();
        Ok(app.notify.webhook()?.map(|webhook| Self {
            app,
            webhook,
            open,
            swept: None,
            quiet_until,
        }))
    }

    async fn catch_up(&mut self, stop: &CancellationToken) -> Result<()> {
        if self.swept.is_none_or(|swept| swept.elapsed() > SWEEP_EVERY) {
            self.sweep().await?;
            self.swept = Some(Instant::now());
        }
        for id in std::mem::take(&mut self.open) {
            if stop.is_cancelled() {
                break;
            }
            // One run's trouble must not silence the others. The next sweep comes back to it.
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
        for item in inbox::news_of(&self.app.engine.load(id).await?.view()) {
            told &= self.tell(&item).await?;
        }
        Ok(told)
    }

    async fn tell(&mut self, item: &Item) -> Result<bool> {
        let (store, id, now) = (self.app.store(), identity(item), Timestamp::now());
        let key = format!("{PREFIX}{}/{id}", item.run.id);
        let (stored, mut lease) =
            (store.read::<Notice>(Table::Notes, &key).await?, Commit::default());
        lease.expect(Table::Notes, &key, stored.as_ref().map(|stored| &stored.row));
        let notice = stored.map(|stored| stored.value).unwrap_or_default();
        if notice.sent || now < notice.not_before {
            return Ok(notice.sent);
        }
        let (attempts, console) = (notice.attempts + 1, Keys::url(store).await?);
        lease.put(
            Table::Notes,
            &key,
            &Notice { sent: false, attempts, not_before: now + LEASE },
        )?;
        match store.commit(lease).await {
            Err(StoreError::Conflict(_)) => return Ok(false),
            result => result?,
        }

        let posted = self.webhook.post(&id, &webhook::message(&self.app, item, console)).await;
        let mut not_before = Timestamp::now();
        if let Err(trouble) = &posted {
            let backoff = Duration::from_secs(2u64.saturating_pow(attempts));
            let pause = trouble.retry_after.unwrap_or(backoff).min(LONGEST_PAUSE);
            tracing::warn!(run = %item.run.id, cause = trouble.cause, ?pause, "a notification failed, and will be sent again");
            not_before = not_before + pause;
            if !trouble.is_about_message {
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
fn identity(item: &Item) -> String {
    // Whether to repeat an interrupted step has no subject, and may be asked many times.
    let since = item.subject.is_empty().then_some(item.since);
    let parts = json!([item.run.id, item.step, item.generation, item.subject, since]);
    blake3::hash(parts.to_string().as_bytes()).to_hex()[..32].to_owned()
}
