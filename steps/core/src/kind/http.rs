//! `http`: makes one request. It is at-least-once: after a crash it is sent again, with the same
//! `Idempotency-Key`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER, SET_COOKIE};
use reqwest::{Method, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Project;
use crate::error::Result;
use crate::web::{self, Reach, Redirects};

const MAX_BODY_BYTES: usize = 4 << 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub(super) struct Http(pub(super) Arc<Project>);

/// Makes one HTTP request. The output is `{status, headers, body, json}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// An http or https URL. Put values in `query`, where they are escaped.
    url: String,
    /// The default is GET, or POST if there is a body.
    method: Option<String>,
    /// Parameters to add to the URL. A list repeats its name, and none leaves it out.
    #[serde(default)]
    query: BTreeMap<String, Value>,
    /// Request headers, which may use `secrets`.
    #[serde(default)]
    headers: BTreeMap<String, Value>,
    /// A body to send as JSON.
    json: Option<Value>,
    /// A body to send as it is.
    body: Option<String>,
    /// The statuses that count as success. The default is 200 to 299.
    #[serde(default)]
    expect: Vec<u16>,
    /// Refuses private addresses: for a URL that came from a signal or a model.
    #[serde(default)]
    public_only: bool,
}

/// Names and their values as text. A list repeats its name, and none leaves it out.
fn pairs(table: &BTreeMap<String, Value>) -> impl Iterator<Item = (&String, String)> {
    table.iter().flat_map(|(name, value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        values.iter().filter(|value| !value.is_null()).map(move |value| {
            (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        })
    })
}

/// The pause that a server asks for, if it gives it in seconds.
fn pause(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_PAUSE))
}

impl Settings {
    fn request(&self, key: &str) -> Result<reqwest::RequestBuilder> {
        let default = if self.json.is_some() || self.body.is_some() { "POST" } else { "GET" };
        let method = self.method.as_deref().unwrap_or(default).to_uppercase();
        let method: Method = method
            .parse()
            .map_err(|_| StepError::fatal(format!("`{method}` is not an HTTP method")))?;
        let mut url = url::Url::parse(&self.url)
            .map_err(|cause| StepError::fatal(format!("`with.url` is not a URL: {cause}")))?;
        for (name, value) in pairs(&self.query) {
            url.query_pairs_mut().append_pair(name, &value);
        }
        let reach = if self.public_only { Reach::Public } else { Reach::Any };
        let is_bare = self.headers.is_empty() && default == "GET";
        let redirects = match (self.expect.iter().any(|status| status / 100 == 3), is_bare) {
            (true, _) => Redirects::Nowhere,
            (false, true) => Redirects::Anywhere,
            (false, false) => Redirects::SameOrigin,
        };
        let mut request = web::request(method, url.as_str(), reach, redirects)?;
        if !self.headers.keys().any(|name| name.eq_ignore_ascii_case("idempotency-key")) {
            request = request.header("Idempotency-Key", key);
        }
        for (name, value) in pairs(&self.headers) {
            request = request.header(name, value);
        }
        match (&self.json, &self.body) {
            (Some(_), Some(_)) => {
                Err(StepError::fatal("the step has both `with.json` and `with.body`; keep one"))
            }
            (Some(json), None) => Ok(request.json(json)),
            (None, Some(body)) => Ok(request.body(body.clone())),
            (None, None) => Ok(request),
        }
    }
}

#[async_trait]
impl Step for Http {
    type Settings = Settings;
    const NAME: &'static str = "http";
    const SECRETS: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let project = self.0.hiding(context.secrets());
        let exchange = async {
            let response = settings.request(&context.key())?.send().await.map_err(web::failure)?;
            let status = response.status();
            let headers = response.headers().clone();
            Ok::<_, StepError>((status, headers, web::text(response, MAX_BODY_BYTES).await?))
        };
        let answered = context.cancellation().run_until_cancelled(exchange).await;
        let (status, headers, body) =
            answered.ok_or_else(|| StepError::fatal("the request was ended early"))??;

        // Later steps consume these, so they lose configured secrets and nothing else.
        let text = |text: &str| project.redactor.redact_configured(text).into_owned();
        let pause = pause(&headers).unwrap_or_default();
        let joined = |name: &HeaderName| {
            let values = Vec::from_iter(headers.get_all(name).iter().map(HeaderValue::as_bytes));
            text(&String::from_utf8_lossy(&values.join(&b", "[..])))
        };
        let names = headers.keys().filter(|name| *name != SET_COOKIE);
        let headers = BTreeMap::from_iter(names.map(|name| (name.as_str(), joined(name))));
        let body = text(&body);
        let json = crate::text::json(&body).ok();
        let output =
            json!({"status": status.as_u16(), "headers": headers, "body": body, "json": json});
        if settings.expect.contains(&status.as_u16())
            || (settings.expect.is_empty() && status.is_success())
        {
            return Ok(Conclusion::Done(output));
        }
        let message = format!("the server answered {status}");
        let may_pass = status.is_server_error()
            || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        Err(if may_pass {
            StepError::new(message).not_before(pause)
        } else {
            StepError::fatal(message)
        }
        .with_output(output))
    }
}
