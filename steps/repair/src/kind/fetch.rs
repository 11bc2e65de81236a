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
use mendloop_steps::error::{Blame, Result, blocking};
use mendloop_steps::web::{self, Reach, Redirects};
use reqwest::{Method, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::citation::{address, html_text, passages, pdf_text};
use crate::settings::FetchSettings;

const MAX_SOURCES: usize = 50;
const MAX_BYTES: usize = 4 << 20;
const MAX_PDF_BYTES: usize = 32 << 20;
const SHOWN_CHARS: usize = 20_000;
const AT_ONCE: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Fetch(pub(super) Arc<Project>);

/// Fetches up to 50 sources (text or HTML of 4 MiB, PDF of 32), and saves their text. The output is
/// `{sources}`, each with `url`, `artifact`, `file` (its name in an `agent` step's folder), `text` (the
/// first 20,000 characters, and a mark if there are more), `age_days` (if the server says)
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
    file: Option<String>,
    text: String,
    age_days: Option<u64>,
    error: Option<String>,
}

enum Body {
    Text(String),
    Html(String),
    Pdf(Vec<u8>),
}

/// A source, and when it last changed.
type Raw = (Body, Option<SystemTime>);

pub(super) fn file_name(artifact: &Artifact) -> String {
    format!("source-{:.12}.txt", artifact.hash)
}

impl Body {
    fn of(text: String, is_html: bool) -> Self {
        if is_html { Self::Html(text) } else { Self::Text(text) }
    }

    fn text(self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Html(html) => Ok(html_text(&html, [" "; 2])),
            Self::Pdf(bytes) => pdf_text(&bytes).map_err(StepError::fatal),
        }
    }
}

fn shown(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!(
            "{}\n[… {} more characters are left out …]",
            &text[..end],
            text[end..].chars().count()
        ),
        None => text.to_owned(),
    }
}

impl Fetch {
    async fn download(&self, url: &url::Url) -> Result<Raw> {
        let allowed = &self.0.settings::<FetchSettings>().private_hosts;
        let (reach, redirects) =
            match allowed.iter().any(|host| url.host_str() == Some(&host.to_lowercase())) {
                true => (Reach::Any, Redirects::SameOrigin),
                false => (Reach::Public, Redirects::Anywhere),
            };
        let request = web::request(Method::GET, url.as_str(), reach, redirects)?.timeout(TIMEOUT);
        let mut response = request.send().await.map_err(web::failure)?;
        if !response.status().is_success() {
            return Err(StepError::fatal(format!("the server answered {}", response.status())));
        }
        let said = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let kind = said(header::CONTENT_TYPE).unwrap_or("text/plain").to_lowercase();
        let changed = said(header::LAST_MODIFIED).and_then(|at| httpdate::parse_http_date(at).ok());
        if kind.contains("/pdf") || (kind.contains("octet-stream") && url.path().ends_with(".pdf"))
        {
            return Ok((Body::Pdf(web::bytes(&mut response, MAX_PDF_BYTES).await?), changed));
        }
        if !["text/", "json", "+xml", "/xml"].iter().any(|textual| kind.contains(textual)) {
            return Err(StepError::fatal(format!("it is {kind}, not text, HTML or PDF")));
        }
        Ok((Body::of(web::text(response, MAX_BYTES).await?, kind.contains("html")), changed))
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
        let ends_in = |end: &str| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(end));
        let limit = if ends_in("pdf") { MAX_PDF_BYTES } else { MAX_BYTES };
        if !about.is_file() || about.len() > limit as u64 {
            return Err(StepError::fatal(format!("it is not a file of up to {} MiB", limit >> 20)));
        }
        if ends_in("pdf") {
            return Ok((Body::Pdf(tokio::fs::read(&file).await.at(Path::new(link))?), None));
        }
        let text = tokio::fs::read_to_string(&file).await.at(Path::new(link))?;
        Ok((Body::of(text, ends_in("html") || ends_in("htm")), None))
    }

    async fn source(&self, url: String, folder: Option<&str>, context: &Context) -> Result<Source> {
        let raw = match url::Url::parse(&url) {
            Ok(parsed) => self.download(&parsed).await,
            Err(_) => self.open(&url, folder).await,
        };
        let unread =
            |why: String| Source { url: url.clone(), error: Some(why), ..Source::default() };
        let read = match raw {
            Ok((body, changed)) => blocking(|| body.text()).await.map(|text| (text, changed)),
            Err(error) => Err(error),
        };
        let (text, changed) = match read {
            Ok(read) => read,
            Err(error) if error.to_string().contains("private address") => {
                return Ok(unread(format!("{error}, which `fetch.private_hosts` does not allow")));
            }
            Err(error) => return Ok(unread(error.to_string())),
        };
        let text = self.0.redactor.redact(&text).into_owned();
        let shown = shown(&text);
        let artifact = context.store().put_bytes(text.into_bytes()).await?;
        Ok(Source {
            url,
            text: shown,
            file: Some(file_name(&artifact)),
            artifact: Some(artifact),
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
