//! `[notify]`, and the message: Slack's incoming webhook, which Mattermost and others also take.
//!
//! The address is a secret, so no error or log has it.

use std::time::Duration;

use reqwest::{Client, StatusCode, Url, header, redirect};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::web_address;
use crate::app::App;
use crate::failure::{Failure, Result};
use crate::inbox::Item;

const PATIENCE: Duration = Duration::from_secs(10);
const SHOWN_CHARS: usize = 1500;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct NotifySettings {
    /// The address, if it is no secret.
    webhook: Option<String>,
    /// The environment variable that holds the address.
    pub(crate) webhook_env: Option<String>,
}

pub(super) struct Webhook {
    client: Client,
    url: Url,
}

pub(super) struct Trouble {
    pub(super) cause: String,
    pub(super) retry_after: Option<Duration>,
    /// The webhook is up, and may well take another message.
    pub(super) is_about_message: bool,
}

impl NotifySettings {
    pub(super) fn webhook(&self) -> Result<Option<Webhook>> {
        let (text, place) = match (&self.webhook, &self.webhook_env) {
            (None, None) => return Ok(None),
            (Some(url), None) => (url.clone(), "`notify.webhook`".to_owned()),
            (None, Some(name)) => {
                (std::env::var(name).unwrap_or_default(), format!("the variable {name}"))
            }
            (Some(_), Some(_)) => {
                return Err(Failure::input(
                    "[notify] has both `webhook` and `webhook_env`",
                    "remove one",
                ));
            }
        };
        let url = web_address(&text)
            .map_err(|hint| Failure::input(format!("{place} holds no webhook"), hint))?;
        // A redirect would turn the post into a GET that succeeds and tells nobody.
        let client = Client::builder().timeout(PATIENCE).redirect(redirect::Policy::none());
        Ok(Some(Webhook { client: client.build().map_err(Failure::broken)?, url }))
    }
}

impl Webhook {
    pub(super) async fn post(&self, id: &str, message: &Value) -> std::result::Result<(), Trouble> {
        let request =
            self.client.post(self.url.clone()).header("idempotency-key", id).json(message);
        let response = request.send().await.map_err(|error| {
            let error = error.without_url();
            let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
                error.source()
            });
            let cause = chain.map(ToString::to_string).collect::<Vec<_>>().join(": ");
            Trouble { cause, retry_after: None, is_about_message: false }
        })?;
        let (status, wait) = (response.status(), response.headers().get(header::RETRY_AFTER));
        status.is_success().then_some(()).ok_or_else(|| Trouble {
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

pub(super) fn message(app: &App, item: &Item, console: Option<String>) -> Value {
    let (run, what) = (&item.run, item.run.waiting_for.as_deref().unwrap_or("a decision"));
    let url = console.map(|console| format!("{console}/#/runs/{}", run.id));
    let told = [run.title.as_deref(), Some(item.reason.trim())].into_iter().flatten();
    let told = app.project.redactor().redact(&told.collect::<Vec<_>>().join("\n\n")).into_owned();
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
