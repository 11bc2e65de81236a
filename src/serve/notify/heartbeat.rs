//! Requests an address again and again while the server does its job, so that someone else notices when it does not.

use std::time::{Duration, Instant};

use reqwest::{Client, Response, Url};

use super::{cause_of, client};
use crate::app::App;
use crate::failure::Result;

/// The clock's rounds are not exactly a second apart.
const SLACK: Duration = Duration::from_millis(500);

pub(crate) struct Heartbeat {
    client: Client,
    url: Url,
    every: Duration,
    last: Option<Instant>,
}

impl Heartbeat {
    pub(crate) fn new(app: &App) -> Result<Option<Self>> {
        let Some((url, every)) = app.config.notify.heartbeat()? else { return Ok(None) };
        Ok(Some(Self { client: client()?, url, every, last: None }))
    }

    /// The request, if it is time for one.
    pub(crate) fn due(&mut self) -> Option<impl Future<Output = ()> + use<>> {
        if self.last.is_some_and(|last| last.elapsed() + SLACK < self.every) {
            return None;
        }
        self.last = Some(Instant::now());
        let request = self.client.get(self.url.clone());
        Some(async move {
            if let Err(error) = request.send().await.and_then(Response::error_for_status) {
                tracing::warn!(cause = cause_of(error), "the heartbeat failed");
            }
        })
    }
}
