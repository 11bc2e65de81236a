//! Sends the outbox's messages, and the heartbeat.

mod body;
mod heartbeat;
mod questions;
mod sender;

use std::time::Duration;

use futures_util::future::join_all;
use reqwest::{Client, redirect};

use crate::app::App;
use crate::failure::{Failure, Result};
pub(super) use heartbeat::Heartbeat;
use questions::Questions;
use sender::Sender;

const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);
const AFTER_ERROR: Duration = Duration::from_secs(5);

fn client() -> Result<Client> {
    // A redirect would turn a post into a GET that succeeds and tells nobody.
    Client::builder()
        .timeout(PATIENCE)
        .redirect(redirect::Policy::none())
        .build()
        .map_err(Failure::broken)
}

/// An address is a secret, so this leaves it out.
fn cause_of(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

fn senders(app: &App) -> Result<Vec<Sender<'_>>> {
    app.config.notify.targets().iter().map(|target| Sender::new(app, target)).collect()
}

/// Goes on until the server stops. Each target has its own turn, so one that is down holds up no other.
pub(super) async fn watch(app: &App) -> Result<()> {
    let stop = &app.shutdown;
    let senders = senders(app)?;
    let rest = async |done: Result<()>, pause: Duration| {
        let pause = done
            .inspect_err(|cause| tracing::warn!(%cause, "cannot notify"))
            .map_or(AFTER_ERROR, |()| pause);
        stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_some()
    };
    // A post that has begun is not cut short, or its mark would be lost.
    let sending =
        senders.iter().map(async |sender| while rest(sender.send_all().await, POLL).await {});
    let asking = async {
        rest(sender::drop_stale(app).await, Duration::ZERO).await;
        let mut questions = Questions::new(app);
        while !senders.is_empty()
            && let Some(found) = stop.run_until_cancelled(questions.next()).await
        {
            rest(found, Duration::ZERO).await;
        }
    };
    tokio::join!(join_all(sending), asking, stop.cancelled());
    Ok(())
}

/// Sends what is due now, for a server that does not stay.
pub(super) async fn once(app: &App) -> Result<()> {
    let senders = senders(app)?;
    sender::drop_stale(app).await?;
    if !senders.is_empty() {
        Questions::new(app).sweep().await?;
    }
    join_all(senders.iter().map(Sender::send_all)).await.into_iter().collect()
}
