//! `fetch`: saves the text of cited sources as artifacts. A URL is data, so it is kept to public
//! addresses unless the configuration names its host.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_state::Artifact;
use mendloop_steps::Project;
use mendloop_steps::error::{Blame, Result};
use mendloop_steps::web::{self, Reach, Redirects};
use reqwest::{Method, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::citation::{address, html_text, passages};
use crate::settings::FetchSettings;

const MAX_SOURCES: usize = 50;
const MAX_BYTES: usize = 4 << 20;
const SHOWN_CHARS: usize = 20_000;
const AT_ONCE: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Fetch(pub(super) Arc<Project>);

/// Fetches up to 50 sources of up to 4 MiB, and saves their text. The output is `{sources}`, each
/// with `url`, `artifact`, `text` (the first 20,000 characters), `age_days` (if the server says)
/// and `error`. A source that cannot be read does not fail the step. Private addresses are refused
/// unless `fetch.private_hosts` in `mendloop.toml` names the host.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Settings {
    /// Markdown whose links are fetched.
    text: String,
    /// More to fetch.
    urls: Vec<String>,
    /// The folder that relative links are read from, and cannot leave. Without it they are refused.
    folder: Option<String>,
}

#[derive(Default, Serialize)]
struct Source {
    url: String,
    artifact: Option<Artifact>,
    text: String,
    age_days: Option<u64>,
    error: Option<String>,
}

/// A source's text, whether they are HTML, and when it last changed.
type Raw = (String, bool, Option<SystemTime>);

impl Fetch {
    async fn download(&self, url: &url::Url) -> Result<Raw> {
        let allowed = &self.0.settings::<FetchSettings>().private_hosts;
        let (reach, redirects) =
            match allowed.iter().any(|host| url.host_str() == Some(&host.to_lowercase())) {
                true => (Reach::Any, Redirects::SameOrigin),
                false => (Reach::Public, Redirects::Anywhere),
            };
        let request = web::request(Method::GET, url.as_str(), reach, redirects)?.timeout(TIMEOUT);
        let response = request.send().await.map_err(web::failure)?;
        if !response.status().is_success() {
            return Err(StepError::fatal(format!("the server answered {}", response.status())));
        }
        let said = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let kind = said(header::CONTENT_TYPE).unwrap_or("text/plain").to_lowercase();
        if !["text/", "json", "+xml", "/xml"].iter().any(|textual| kind.contains(textual)) {
            return Err(StepError::fatal(format!("it is {kind}, not text or HTML")));
        }
        let changed = said(header::LAST_MODIFIED).and_then(|at| httpdate::parse_http_date(at).ok());
        Ok((web::text(response, MAX_BYTES).await?, kind.contains("html"), changed))
    }

    async fn open(&self, link: &str, folder: Option<&str>) -> Result<Raw> {
        let folder = folder.ok_or_else(|| StepError::fatal("it is not an http or https URL"))?;
        let folder = self.0.root.join(folder);
        let folder = tokio::fs::canonicalize(&folder).await.at(&folder)?;
        let file = folder.join(link.replace("%20", " "));
        let file = tokio::fs::canonicalize(&file).await.at(Path::new(link))?;
        let is_hidden = |rest: &Path| rest.iter().any(|name| name.as_encoded_bytes()[0] == b'.');
        if file.strip_prefix(&folder).map_or(true, is_hidden) {
            return Err(StepError::fatal(
                "it is hidden, or outside the folder of the text that cites it",
            ));
        }
        let about = tokio::fs::metadata(&file).await.at(&file)?;
        if !about.is_file() || about.len() > MAX_BYTES as u64 {
            return Err(StepError::fatal("it is not a file of up to 4 MiB"));
        }
        let is_html = file.extension().is_some_and(|end| end == "html" || end == "htm");
        Ok((tokio::fs::read_to_string(&file).await.at(Path::new(link))?, is_html, None))
    }

    async fn source(&self, url: String, folder: Option<&str>, context: &Context) -> Result<Source> {
        let raw = match url::Url::parse(&url) {
            Ok(parsed) => self.download(&parsed).await,
            Err(_) => self.open(&url, folder).await,
        };
        let unread =
            |why: String| Source { url: url.clone(), error: Some(why), ..Source::default() };
        let (text, is_html, changed) = match raw {
            Ok(raw) => raw,
            Err(error) if error.to_string().contains("private address") => {
                return Ok(unread(format!("{error}, which `fetch.private_hosts` does not allow")));
            }
            Err(error) => return Ok(unread(error.to_string())),
        };
        let text = if is_html { html_text(&text, [" "; 2]) } else { text };
        let text = self.0.redactor.redact(&text).into_owned();
        Ok(Source {
            url,
            text: text.chars().take(SHOWN_CHARS).collect(),
            artifact: Some(context.store().put_bytes(text.into_bytes()).await?),
            age_days: changed.and_then(|at| at.elapsed().ok()).map(|age| age.as_secs() / 86_400),
            error: None,
        })
    }
}

#[async_trait]
impl Step for Fetch {
    type Settings = Settings;
    const NAME: &'static str = "fetch";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let mut urls: Vec<String> = (passages(&settings.text).into_iter())
            .flat_map(|passage| passage.cites)
            .chain(settings.urls.iter().map(|url| address(url).to_owned()))
            .collect();
        let mut seen = HashSet::new();
        urls.retain(|url| seen.insert(url.clone()));
        if urls.len() > MAX_SOURCES {
            let count = urls.len();
            return Err(StepError::fatal(format!(
                "{count} sources are over the limit of {MAX_SOURCES}"
            )));
        }
        let folder = settings.folder.as_deref();
        let fetches: Vec<_> =
            urls.into_iter().map(|url| self.source(url, folder, context)).collect();
        let all =
            futures_util::stream::iter(fetches).buffered(AT_ONCE).try_collect::<Vec<Source>>();
        let sources = context.cancellation().run_until_cancelled(all).await;
        let sources = sources.ok_or_else(|| StepError::fatal("the step was ended early"))??;
        Ok(Conclusion::Done(json!({"sources": sources})))
    }
}
