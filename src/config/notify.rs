//! `[notify]`.

use std::fmt;
use std::time::Duration;

use mendloop_engine::Period;
use mendloop_steps::Mistake;
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::web_address;
use crate::failure::{Failure, Result};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct NotifySettings {
    /// The address to post to, if it is no secret.
    webhook: Option<String>,
    /// The environment variable that holds the address.
    webhook_env: Option<String>,
    /// The body's form. The default follows from the address, and is otherwise Slack's.
    format: Option<Format>,
    /// What it is told. The default is everything.
    events: Option<Vec<Event>>,
    /// More addresses, each with those four keys.
    targets: Vec<Target>,
    /// An address that a healthy server requests again and again.
    heartbeat: Option<String>,
    /// The environment variable that holds that address.
    heartbeat_env: Option<String>,
    /// How often. The default is every minute.
    heartbeat_every: Option<Period>,
}

/// One place that is told.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Target {
    /// As above.
    webhook: Option<String>,
    /// As above.
    webhook_env: Option<String>,
    /// As above.
    pub format: Option<Format>,
    /// As above.
    events: Option<Vec<Event>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Slack,
    Discord,
    Teams,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    Failed,
    Recovered,
    Skipped,
    Broken,
    Expired,
    /// A decision, an open pull request, or an end that calls for a `retry`.
    Question,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl NotifySettings {
    pub(crate) fn targets(&self) -> Vec<Target> {
        let Self { webhook, webhook_env, format, events, targets, .. } = self.clone();
        let first = Target { webhook, webhook_env, format, events };
        Vec::from_iter(Some(first).filter(Target::has_address).into_iter().chain(targets))
    }

    /// The addresses are secrets.
    pub(super) fn variables(&self) -> Vec<String> {
        let posted = self.targets().into_iter().filter_map(|target| target.webhook_env);
        posted.chain(self.heartbeat_env.clone()).collect()
    }

    pub(super) fn mistake(&self) -> Option<Mistake> {
        let is_for_nobody = self.webhook.is_none()
            && self.webhook_env.is_none()
            && (self.format.is_some() || self.events.is_some());
        if is_for_nobody || !self.targets.iter().all(Target::has_address) {
            let key = if !is_for_nobody {
                "targets"
            } else if self.format.is_some() {
                "format"
            } else {
                "events"
            };
            return Some((
                ["notify", key],
                "there is no address to post to".into(),
                "add `webhook_env` or `webhook`",
            ));
        }
        self.heartbeat_every.filter(|every| every.0 < Duration::from_secs(1)).map(|_| {
            (
                ["notify", "heartbeat_every"],
                "`heartbeat_every` must be at least 1s".into(),
                "give a period such as \"1m\"",
            )
        })
    }

    pub(crate) fn heartbeat(&self) -> Result<Option<(Url, Duration)>> {
        let every = self.heartbeat_every.map_or(Duration::from_secs(60), |every| every.0);
        let is_set = self.heartbeat.is_some() || self.heartbeat_env.is_some();
        is_set
            .then(|| Ok((address("heartbeat", &self.heartbeat, &self.heartbeat_env)?, every)))
            .transpose()
    }
}

impl Target {
    fn has_address(&self) -> bool {
        self.webhook.is_some() || self.webhook_env.is_some()
    }

    /// Names its queue. A command that lacks the variable comes to the same.
    pub(crate) fn id(&self) -> String {
        let written = serde_json::json!([self.webhook, self.webhook_env, self.format]);
        blake3::hash(written.to_string().as_bytes()).to_hex()[..8].to_owned()
    }

    pub(crate) fn takes(&self, event: Event) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&event))
    }

    pub(crate) fn address(&self) -> Result<Url> {
        address("webhook", &self.webhook, &self.webhook_env)
    }
}

/// It is a secret, so no error has it.
fn address(key: &str, written: &Option<String>, variable: &Option<String>) -> Result<Url> {
    let (text, place) = match (written, variable) {
        (Some(_), Some(_)) => {
            return Err(Failure::input(
                format!("[notify] has both `{key}` and `{key}_env`"),
                "remove one",
            ));
        }
        (_, Some(name)) => {
            (std::env::var(name).unwrap_or_default(), format!("the variable {name}"))
        }
        (written, None) => (written.clone().unwrap_or_default(), format!("`notify.{key}`")),
    };
    web_address(&text).map_err(|hint| Failure::input(format!("{place} holds no {key}"), hint))
}
