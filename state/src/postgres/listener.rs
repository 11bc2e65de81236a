//! Hears which runs other processes have changed, by `LISTEN`. It only hints: its users also poll.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Notify;
use tokio_postgres::AsyncMessage;
use tokio_postgres::error::SqlState;
use tokio_util::task::AbortOnDropHandle;

use super::{PostgresAddress, describe};
use crate::RunId;
use crate::changes::ChangeFeed;

const RECONNECT: Duration = Duration::from_millis(500);
/// A notification holds 8,000 bytes.
const RUNS_IN_A_NOTIFICATION: usize = 500;

pub(super) struct Listener {
    pub changes: Arc<ChangeFeed>,
    /// Fires each time that listening begins, because news from before then was missed.
    pub began: Arc<Notify>,
    address: PostgresAddress,
    /// Starts this process's own notifications, which it has no need to hear.
    signature: String,
    task: OnceLock<AbortOnDropHandle<()>>,
}

impl Listener {
    pub(super) fn new(address: PostgresAddress) -> Self {
        Self {
            changes: Default::default(),
            began: Default::default(),
            task: Default::default(),
            address,
            signature: RunId::random().to_string(),
        }
    }

    /// The notifications that tell others of these runs.
    pub(super) fn compose(&self, runs: BTreeSet<RunId>) -> Vec<String> {
        let runs: Vec<&str> = runs.iter().map(RunId::as_str).collect();
        let signed = |runs: &[&str]| format!("{} {}", self.signature, runs.join(" "));
        runs.chunks(RUNS_IN_A_NOTIFICATION).map(signed).collect()
    }

    /// Starts to listen, unless it has. A command that never waits is spared the connection.
    pub(super) fn start(&self) {
        self.task.get_or_init(|| {
            let address = self.address.clone();
            let signature = self.signature.clone();
            let changes = Arc::clone(&self.changes);
            let began = Arc::clone(&self.began);
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    match listen(&address, &signature, &changes, &began).await {
                        Ok(Session::Own) => {}
                        Err(cause) if cause.code() != Some(&SqlState::PROTOCOL_VIOLATION) => {
                            tracing::debug!(
                                cause = describe(&cause),
                                "not listening to the database"
                            );
                        }
                        _ => return tracing::debug!("behind a pooler, so polling alone"),
                    }
                    tokio::time::sleep(RECONNECT).await;
                }
            }))
        });
    }
}

enum Session {
    Own,
    /// A pooler lends it to others, who would then be the ones to listen.
    Shared,
}

async fn listen(
    address: &PostgresAddress,
    signature: &str,
    changes: &ChangeFeed,
    began: &Notify,
) -> Result<Session, tokio_postgres::Error> {
    // A pooler refuses this option, or drops it.
    let mut config = address.config.clone();
    config.options(format!(
        "{} -c mendloop.listener=on",
        address.config.get_options().unwrap_or_default()
    ));
    let (client, mut connection) = config.connect(address.tls.clone()).await?;
    let subscribe = async {
        let has_option = "select where current_setting('mendloop.listener', true) = 'on'";
        if client.query_typed(has_option, &[]).await?.is_empty() {
            return Ok(Session::Shared);
        }
        client.batch_execute("listen mendloop").await?;
        began.notify_waiters();
        std::future::pending().await
    };
    let hear = async {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(notification) = message?
                && let Some((from, runs)) = notification.payload().split_once(' ')
                && from != signature
            {
                runs.split(' ').filter_map(RunId::parse).for_each(|run| changes.announce(&run));
            }
        }
        Ok(Session::Own)
    };
    tokio::select! {
        ended = subscribe => ended,
        ended = hear => ended,
    }
}
