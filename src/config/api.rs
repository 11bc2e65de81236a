//! `[api]`.

use std::num::NonZeroU16;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct ApiSettings {
    /// Where people reach the server, if that is not the address that it listens on.
    #[serde(deserialize_with = "site")]
    #[schemars(with = "Option<String>")]
    pub url: Option<Url>,
    /// More names that a request may have as its `Host`.
    pub hosts: Vec<String>,
    /// How many requests are in progress at once, for people and again for sources.
    pub max_requests: NonZeroU16,
}

impl Default for ApiSettings {
    fn default() -> Self {
        Self { url: None, hosts: Vec::new(), max_requests: const { NonZeroU16::new(64).unwrap() } }
    }
}

impl ApiSettings {
    /// `api.url`, without a slash at its end.
    pub(crate) fn url(&self) -> Option<String> {
        self.url.as_ref().map(|url| url.origin().ascii_serialization())
    }
}

/// Reads an HTTP address. The error does not quote it, since it may be a secret.
pub(super) fn web_address(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("it must be an address that starts with http:// or https://")
}

fn site<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Url>, D::Error> {
    match web_address(&String::deserialize(from)?).map_err(D::Error::custom)? {
        url if url.path() == "/" => Ok(Some(url)),
        _ => Err(D::Error::custom("it must have no path: mendloop is served at a site's root")),
    }
}
