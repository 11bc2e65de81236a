//! `[notify]`.

use reqwest::Url;
use serde::Deserialize;

use super::api::web_address;
use crate::failure::{Failure, Result};

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct NotifySettings {
    /// The address, if it is no secret.
    webhook: Option<String>,
    /// The environment variable that holds the address.
    pub webhook_env: Option<String>,
}

impl NotifySettings {
    /// Where to post, if anywhere. It is a secret, so no error has it.
    pub(crate) fn address(&self) -> Result<Option<Url>> {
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
        web_address(&text)
            .map(Some)
            .map_err(|hint| Failure::input(format!("{place} holds no webhook"), hint))
    }
}
