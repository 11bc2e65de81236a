//! The message: Slack's incoming webhook, which Mattermost and others also take.
//!
//! The address is a secret, so no error or log has it.

use std::time::Duration;

use reqwest::{Client, StatusCode, Url, header, redirect};

use serde_json::{Value, json};

use crate::app::App;
use crate::app::inbox::Question;
use crate::failure::{Failure, Result};

const PATIENCE: Duration = Duration::from_secs(10);
const SHOWN_CHARS: usize = 1500;

pub(super) struct Webhook {
    client: Client,
    url: Url,
}

pub(super) struct Undelivered {
    pub cause: String,
    pub retry_after: Option<Duration>,
    /// The webhook is up, and may well take another message.
    pub is_about_message: bool,
}

impl Webhook {
    pub(super) fn new(url: Url) -> Result<Self> {
        // A redirect would turn the post into a GET that succeeds and tells nobody.
        let client = Client::builder().timeout(PATIENCE).redirect(redirect::Policy::none());
        Ok(Self { client: client.build().map_err(Failure::broken)?, url })
    }

    pub(super) async fn post(&self, id: &str, message: &Value) -> Result<(), Undelivered> {
        let request =
            self.client.post(self.url.clone()).header("idempotency-key", id).json(message);
        let response = request.send().await.map_err(|error| {
            let error = error.without_url();
            let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
                error.source()
            });
            let cause = chain.map(ToString::to_string).collect::<Vec<_>>().join(": ");
            Undelivered { cause, retry_after: None, is_about_message: false }
        })?;
        let status = response.status();
        let wait = response.headers().get(header::RETRY_AFTER);
        status.is_success().then_some(()).ok_or_else(|| Undelivered {
            cause: format!("the webhook answered {status}"),
            retry_after: wait
                .and_then(|wait| wait.to_str().ok()?.parse().ok())
                .map(Duration::from_secs),
            is_about_message: matches!(
                status,
                StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE
            ),
        })
    }
}

pub(super) fn message(app: &App, item: &Question, console: Option<String>) -> Value {
    let run = &item.run;
    let what = item.run.waiting_for.as_deref().unwrap_or("a decision");
    let url = console.map(|console| format!("{console}/#/runs/{}", run.id));
    let told = [run.title.as_deref(), Some(item.reason.trim())].into_iter().flatten();
    let told = app.project.redactor.redact(&told.collect::<Vec<_>>().join("\n\n")).into_owned();
    let standing = match run.outcome.as_ref().filter(|_| run.status.is_finished()) {
        Some(outcome) => format!("ended as {}", inert(outcome)),
        None => format!("waits for {} at `{}`", inert(what), inert(&item.step)),
    };
    let text = format!(
        "`{}` run {} {standing}.\n```\n{}\n```\n{}`{}`",
        inert(&run.workflow),
        run.id,
        inert(&told),
        url.as_ref().map(|url| format!("Open {url} or run ")).unwrap_or_default(),
        inert(&item.next),
    );
    json!({
        "text": text,
        "unfurl_links": false,
        "mendloop": {
            "run": run.id, "workflow": run.workflow, "step": item.step, "waiting_for": run.waiting_for,
            "outcome": run.outcome,
            "subject": item.subject, "url": url,
        },
    })
}

/// Text from logs and models can neither leave its code block nor mention or link to anyone.
fn inert(text: &str) -> String {
    let shown: String =
        text.chars().take(SHOWN_CHARS).chain(text.chars().nth(SHOWN_CHARS).map(|_| '…')).collect();
    shown.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('`', "'")
}
