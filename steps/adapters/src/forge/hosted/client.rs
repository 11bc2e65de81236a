//! Requests to a hosted forge: which may be repeated, what a refusal means, and paging.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::{HeaderMap, Method, StatusCode, header};
use mendloop_engine::StepError;
use mendloop_state::Timestamp;
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cache::{Cached, Entry};
use crate::forge::Sent;
use crate::hosting::address::{Address, unavailable};
use crate::hosting::settings::ForgeKind;
use crate::hosting::token::{DEADLINE, root};

const TRIES: u32 = 4;
const MOST_PAGES: usize = 1000;
const LONGEST_LIMIT: Duration = Duration::from_secs(2 * 3600);

/// When the last rate limit ends, in milliseconds. GitHub bans those who go on asking.
static LIMITED_UNTIL: AtomicU64 = AtomicU64::new(0);

/// Where the API has the repository, once it has said that it was renamed.
static MOVED: OnceLock<String> = OnceLock::new();

pub(super) struct Client<'a> {
    pub(super) project: &'a Project,
    pub(super) address: Address,
    crab: Octocrab,
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    pub(super) body: String,
    headers: HeaderMap,
    /// The method and the path, for errors.
    request: String,
}

impl Reply {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether the token cannot see the thing, or the forge has no such call.
    pub(super) fn is_hidden(&self) -> bool {
        matches!(self.status.as_u16(), 403 | 404)
    }

    /// When to ask again, if this is a rate limit.
    fn limit(&self, now: Timestamp) -> Option<Timestamp> {
        let number = |name| self.header(name)?.trim().parse::<u64>().ok();
        let is_spent = number("x-ratelimit-remaining") == Some(0);
        let reset = number("x-ratelimit-reset").filter(|_| is_spent).map(|seconds| {
            // With a clock that runs ahead of the forge's, the reset seems to be over.
            Timestamp::from_millis(seconds.saturating_mul(1000)).since(now) + Duration::from_secs(1)
        });
        let is_said = || is_spent || self.body.to_lowercase().contains("rate limit");
        let pause = match (
            self.status.as_u16(),
            number("retry-after").map(Duration::from_secs).or(reset),
        ) {
            (403 | 429, Some(pause)) => pause,
            (429, None) => Duration::from_secs(60),
            (403, None) if is_said() => Duration::from_secs(60),
            _ => return None,
        };
        Some(now + pause.clamp(Duration::from_secs(1), LONGEST_LIMIT))
    }

    /// The query of the next page. Its host is never followed.
    fn next_query(&self) -> Option<&str> {
        let next = self.header("link")?.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(next.split_once('>')?.0.split_once('?')?.1)
    }
}

impl<'a> Client<'a> {
    pub(super) fn new(project: &'a Project) -> Result<Self> {
        let address = Address::of(project)?;
        let crab = address
            .client(Octocrab::builder())
            .map_err(|cause| StepError::fatal(format!("cannot reach {}: {cause}", address.api)))?;
        Ok(Self { project, address, crab })
    }

    pub(super) fn is_gitea(&self) -> bool {
        self.address.kind == ForgeKind::Gitea
    }

    /// Sends a request once. A `path` with no first slash is under the repository.
    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Sent<Reply>> {
        self.respect(Timestamp::from_millis(LIMITED_UNTIL.load(Ordering::Relaxed)))?;
        let Address { api, repo, .. } = &self.address;
        let mut url = match path {
            _ if path.starts_with('/') => format!("{api}{path}"),
            _ => format!(
                "{}/{path}",
                MOVED.get().cloned().unwrap_or_else(|| format!("{api}/repos/{repo}"))
            )
            .trim_end_matches('/')
            .into(),
        };
        let mut detours = 0;
        // Neither a redirect nor a refused token has had any effect, so even a write may follow them.
        let reply = loop {
            let reply = match self.exchange(&method, &url, body).await? {
                Ok(reply) => reply,
                Err(why) => return Ok(Err(why)),
            };
            detours += 1;
            let next = reply
                .header("location")
                .and_then(|next| url::Url::parse(&url).ok()?.join(next).ok());
            match (reply.status.as_u16(), next) {
                _ if detours > 2 => break reply,
                (301 | 307 | 308, Some(next)) if next.as_str().starts_with(&format!("{api}/")) => {
                    // An issue that was moved to another repository leads there too.
                    let stays = !path.starts_with("issues/");
                    if let Some(place) = next.as_str().strip_suffix(path).filter(|_| stays) {
                        MOVED.get_or_init(|| place.trim_end_matches('/').into());
                    }
                    url = next.into();
                }
                (401, _) if self.address.renew().await => {}
                _ => break reply,
            }
        };
        if let Some(until) = reply.limit(Timestamp::now()) {
            LIMITED_UNTIL.fetch_max(until.millis(), Ordering::Relaxed);
            self.respect(until)?;
        }
        Ok(match reply.status.as_u16() {
            408 | 500.. => Err(self.describe(&reply)),
            _ => Ok(reply),
        })
    }

    pub(super) fn has_moved(&self) -> bool {
        MOVED.get().is_some()
    }

    async fn exchange(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Sent<Reply>> {
        let api = &self.address.api;
        let request =
            format!("{method} {}", url[api.len()..].split('?').next().unwrap_or_default());
        tracing::debug!(request, "calling the forge");
        let token = self.address.token(self.project).await?;
        let entry = (method == Method::GET).then(|| Entry::of(self.project, url));
        let known = if let Some(entry) = &entry { entry.read().await } else { None };
        let exchange = async {
            let builder = http::Request::builder()
                .method(method)
                .uri(url)
                .header(header::AUTHORIZATION, format!("Bearer {token}"));
            let builder = known
                .iter()
                .fold(builder, |it, known| it.header(header::IF_NONE_MATCH, &known.etag));
            let response = self.crab.execute(self.crab.build_request(builder, body)?).await?;
            let status = response.status();
            let headers = response.headers().clone();
            let body = self.crab.body_to_string(response).await?;
            Ok::<_, octocrab::Error>(Reply { status, body, headers, request: request.clone() })
        };
        let mut reply = match tokio::time::timeout(DEADLINE, exchange).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(cause)) => {
                return Ok(Err(format!("{api} did not answer {request}: {}", root(&cause))));
            }
            Err(_) => return Ok(Err(format!("{api} did not answer {request} within a minute"))),
        };
        if let Some(known) = known.filter(|_| reply.status == StatusCode::NOT_MODIFIED) {
            reply.status = StatusCode::OK;
            reply.body = known.body;
            reply
                .headers
                .extend(known.link.and_then(|link| Some((header::LINK, link.parse().ok()?))));
        } else if let Some((entry, etag)) =
            entry.zip(reply.header("etag")).filter(|_| reply.status == StatusCode::OK)
        {
            let link = reply.header("link").map(String::from);
            entry
                .write(self.project, &Cached { etag: etag.into(), link, body: reply.body.clone() })
                .await;
        }
        Ok(Ok(reply))
    }

    fn respect(&self, until: Timestamp) -> Result<()> {
        if until <= Timestamp::now() {
            return Ok(());
        }
        let summary = format!("{}'s rate limit is reached", self.address.name());
        Err(StepError::park("rate-limit", summary, until))
    }

    /// Sends a request that is safe to repeat, until it is answered.
    pub(super) async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.send(method.clone(), path, body).await? {
                Ok(reply) => return Ok(reply),
                Err(why) if tries == TRIES => return Err(unavailable(why)),
                Err(_) => tokio::time::sleep(Duration::from_millis(100 << tries)).await,
            }
        }
    }

    pub(super) async fn get(&self, path: &str) -> Result<Reply> {
        self.call(Method::GET, path, None).await
    }

    pub(super) fn describe(&self, reply: &Reply) -> String {
        let body: Value = serde_json::from_str(&reply.body).unwrap_or_default();
        let errors = body["errors"].as_array().into_iter().flatten();
        let details =
            errors.map(|error| error["message"].as_str().map_or(error.to_string(), str::to_owned));
        let said: Vec<String> =
            body["message"].as_str().map(str::to_owned).into_iter().chain(details).collect();
        let said: String =
            self.project.redactor.redact(&said.join("; ")).chars().take(500).collect();
        let said = if said.is_empty() { said } else { format!(" ({said})") };
        format!("{} answered {} with {}{said}", self.address.name(), reply.request, reply.status)
    }

    /// The reply, if it is a success. A token's trouble makes the step wait for another token.
    pub(super) fn accept(&self, reply: Reply) -> Result<Reply> {
        let said = || self.describe(&reply);
        let token = self.address.variable();
        Err(match reply.status.as_u16() {
            200..=299 => return Ok(reply),
            300..=399 => StepError::fatal(format!(
                "{}; if the repository has moved, correct `origin` or `forge.repo`",
                said()
            )),
            403 if reply.body.contains("not permitted to create") => StepError::fatal(format!(
                "{}; allow that under Settings, Actions, General, or give mendloop another token",
                said()
            )),
            401 => unavailable(format!("{}; {token} is wrong or has expired", said())),
            403 => unavailable(format!(
                "{}; give {token} the access that `mendloop doctor` names",
                said()
            )),
            404 => {
                StepError::fatal(format!("{}; it does not exist, or {token} cannot see it", said()))
            }
            _ => StepError::fatal(said()),
        })
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, reply: Reply) -> Result<T> {
        let reply = self.accept(reply)?;
        serde_json::from_str(&reply.body).map_err(|cause| self.unreadable(&reply.request, cause))
    }

    fn unreadable(&self, request: &str, cause: impl std::fmt::Display) -> StepError {
        let name = self.address.name();
        let why = format!("the answer to {request} is not {name}'s ({cause}); check `forge.api`");
        unavailable(self.project.redactor.redact(&why))
    }

    pub(super) async fn list<T: DeserializeOwned>(&self, listing: Listing<'_>) -> Result<Vec<T>> {
        Ok(self.list_if_seen(listing, false).await?.unwrap_or_default())
    }

    /// Every page of a list. With `optional`, a list that is hidden from the token is `None`.
    pub(super) async fn list_if_seen<T: DeserializeOwned>(
        &self,
        Listing { path, query, field, down_to, pages }: Listing<'_>,
        optional: bool,
    ) -> Result<Option<Vec<T>>> {
        let size = if self.is_gitea() { ("limit", "50") } else { ("per_page", "100") };
        let first = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query.iter().chain([&size]))
            .finish();
        let mut items = Vec::new();
        let mut seen = HashSet::new();
        let mut next = first.clone();
        for page in 1..=MOST_PAGES {
            let reply = self.get(&format!("{path}?{next}")).await?;
            if optional && page == 1 && reply.is_hidden() {
                return Ok(None);
            }
            let linked = reply.next_query().map(str::to_owned);
            let request = reply.request.clone();
            let mut body: Value = self.parse(reply)?;
            let found =
                field.map_or(Some(body.clone()), |field| body.get_mut(field).map(Value::take));
            // Gitea writes an empty list as null.
            let found: Option<Vec<Value>> = serde_json::from_value(found.unwrap_or(body))
                .map_err(|cause| self.unreadable(&request, cause))?;
            let found = found.unwrap_or_default();
            let known = seen.len();
            let ends = [found.first(), found.last()].map(|item| item?.get("number")?.as_u64());
            let is_past = pages == Some(page)
                || matches!(ends, [Some(first), Some(last)] if first > last && last < down_to);
            // An item that is made meanwhile pushes another onto the next page too.
            let fresh =
                found.into_iter().filter(|item| !item.is_null() && seen.insert(item.to_string()));
            items.extend(fresh);
            next = match linked {
                Some(query) if !is_past => query,
                // Some of Gitea's lists have pages and no links, and others ignore `page`.
                None if !is_past && self.is_gitea() && seen.len() > known => {
                    format!("{first}&page={}", page + 1)
                }
                _ => {
                    let items = serde_json::from_value(Value::Array(items));
                    return items.map_err(|cause| self.unreadable(&request, cause));
                }
            };
        }
        Err(StepError::fatal(format!("the list of {path} goes on past {MOST_PAGES} pages")))
    }
}

/// A list to read.
#[derive(Clone, Copy, Default)]
pub(super) struct Listing<'a> {
    pub(super) path: &'a str,
    pub(super) query: &'a [(&'a str, &'a str)],
    /// Where the items are, if the reply is an object.
    pub(super) field: Option<&'a str>,
    /// Once falling numbers have passed this one, the rest is not needed.
    pub(super) down_to: u64,
    /// Nor is it after so many pages.
    pub(super) pages: Option<usize>,
}

impl<'a> Listing<'a> {
    pub(super) fn of(path: &'a str, query: &'a [(&'a str, &'a str)]) -> Self {
        Self { path, query, ..Self::default() }
    }

    pub(super) fn under(self, field: &'a str) -> Self {
        Self { field: Some(field), ..self }
    }
}
