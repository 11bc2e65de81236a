//! Posts one target's messages, in order.
//!
//! A server leases a message, posts it, and deletes it. So each is told once across restarts and servers, and only
//! a crash between the post and the deletion repeats one.

use std::time::Duration;

use mendloop_state::{Commit, Json, Row, RunStatus, Scan, Table, Timestamp};
use reqwest::{Client, StatusCode, Url, header};

use super::{body, cause_of, client};
use crate::app::outbox::{Message, PREFIX, Queued};
use crate::app::tokens::Keys;
use crate::app::{App, inbox};
use crate::config::{Format, Target};
use crate::failure::Result;

/// Longer than a post may take.
const LEASE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
/// A message that could not be sent for so long is dropped.
const LIFE: Duration = Duration::from_hours(7 * 24);
const AT_ONCE: usize = 100;

pub(super) struct Sender<'a> {
    app: &'a App,
    queue: String,
    client: Client,
    url: Url,
    format: Format,
}

struct Undelivered {
    cause: String,
    retry_after: Option<Duration>,
    /// The webhook is up, and may well take another message.
    is_about_message: bool,
}

fn read(row: &Row) -> Result<Queued> {
    Ok(serde_json::from_value(row.decode::<Json>()?.0)?)
}

/// Drops what has waited too long for a target that is no longer configured.
pub(super) async fn drop_stale(app: &App) -> Result<()> {
    let mut commit = Commit::default();
    for (key, row) in app.store().scan(Scan::prefix(Table::Notes, PREFIX)).await? {
        if !read(&row).is_ok_and(|queued| Timestamp::now().since(queued.message.at) < LIFE) {
            commit.delete(Table::Notes, &key);
        }
    }
    if !commit.is_empty() {
        app.store().commit(commit).await?;
    }
    Ok(())
}

impl<'a> Sender<'a> {
    pub(super) fn new(app: &'a App, target: &Target) -> Result<Self> {
        let url = target.address()?;
        let format = target.format.unwrap_or_else(|| body::usual_format(&url));
        Ok(Self { app, queue: format!("{PREFIX}{}/", target.id()), client: client()?, url, format })
    }

    /// Returns when the queue is empty, or its first message has to wait.
    pub(super) async fn send_all(&self) -> Result<()> {
        let mut after = None;
        loop {
            let scan = Scan {
                after: after.take(),
                limit: AT_ONCE,
                ..Scan::prefix(Table::Notes, &self.queue)
            };
            for (key, row) in self.app.store().scan(scan).await? {
                if self.app.shutdown.is_cancelled() || !self.send(&key, &row).await? {
                    return Ok(());
                }
                after = Some(key);
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Whether the next message may go.
    async fn send(&self, key: &str, row: &Row) -> Result<bool> {
        let store = self.app.store();
        let mut queued = read(row)?;
        if Timestamp::now() < queued.not_before {
            return Ok(queued.is_refused);
        }
        queued.attempts += 1;
        queued.not_before = Timestamp::now() + LEASE;
        let mut lease = Commit::default();
        lease.expect(Table::Notes, key, Some(row));
        queued.write(&mut lease, key)?;
        let Some(is_wanted) = self.is_wanted(&queued.message).await? else { return Ok(true) };
        let console = Keys::url(store).await?;
        if !store.try_commit(lease).await? {
            return Ok(false);
        }
        let posted = if is_wanted { self.post(&queued.message, console).await } else { Ok(()) };
        let mut commit = Commit::default();
        match &posted {
            Ok(()) => commit.delete(Table::Notes, key),
            Err(failure) => {
                let backoff = Duration::from_secs(2u64.saturating_pow(queued.attempts));
                let pause = failure.retry_after.unwrap_or(backoff).min(LONGEST_PAUSE);
                tracing::warn!(
                    workflow = queued.message.workflow,
                    cause = failure.cause,
                    ?pause,
                    "a notification failed, and will be sent again"
                );
                queued.not_before = Timestamp::now() + pause;
                queued.is_refused = failure.is_about_message;
                queued.write(&mut commit, key)?;
            }
        }
        store.commit(commit).await?;
        Ok(posted.is_ok() || queued.is_refused)
    }

    /// A question that has been answered meanwhile is not. There is no telling yet for a pull request whose run is
    /// going: it may only be looking at it, and then waits as before.
    async fn is_wanted(&self, message: &Message) -> Result<Option<bool>> {
        let Some(run) = message.run.as_ref().filter(|_| message.waiting_for.is_some()) else {
            return Ok(Some(Timestamp::now().since(message.at) < LIFE));
        };
        Ok(match self.app.engine.summary(run).await? {
            Some(summary) if inbox::is_worth_telling(&summary) => {
                let questions = inbox::news_of(&self.app.view(run).await?);
                let is_asked = questions.iter().any(|it| it.identity() == message.id);
                // It may have been taken up between the two reads.
                (!questions.is_empty()).then_some(is_asked)
            }
            Some(summary)
                if summary.status == RunStatus::Running
                    && message.waiting_for.as_deref() == Some("merge") =>
            {
                None
            }
            _ => Some(false),
        })
    }

    async fn post(&self, message: &Message, console: Option<String>) -> Result<(), Undelivered> {
        let request = self.client.post(self.url.clone()).header("idempotency-key", &message.id);
        let response = request.json(&body::of(message, self.format, console)).send().await;
        let response = response.map_err(|error| Undelivered {
            cause: cause_of(error),
            retry_after: None,
            is_about_message: false,
        })?;
        let status = response.status();
        let wait = response.headers().get(header::RETRY_AFTER);
        status.is_success().then_some(()).ok_or_else(|| Undelivered {
            cause: format!("the webhook answered {status}"),
            retry_after: wait.and_then(|wait| {
                Duration::try_from_secs_f64(wait.to_str().ok()?.parse().ok()?).ok()
            }),
            is_about_message: matches!(
                status,
                StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE
            ),
        })
    }
}
