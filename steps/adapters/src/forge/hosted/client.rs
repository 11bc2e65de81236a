//! Requests to a hosted forge: which may be repeated, what a refusal means, and paging.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::{HeaderMap, Method, StatusCode, header};
use mendloop_engine::StepError;
use mendloop_state::Timestamp;
use mendloop_steps::error::Result;
use mendloop_steps::{Project, web};
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::forge::Sent;
use crate::hosting::address::{Address, unavailable};
use crate::hosting::settings::ForgeKind;

pub(super) const DEADLINE: Duration = Duration::from_secs(60);
const TRIES: u32 = 4;
const MOST_PAGES: usize = 1000;
const LONGEST_LIMIT: Duration = Duration::from_secs(2 * 3600);

/// When the last rate limit ends, in milliseconds. GitHub bans those who go on asking.
static LIMITED_UNTIL: AtomicU64 = AtomicU64::new(0);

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
        let accept = match address.kind {
            ForgeKind::Gitea => "application/json",
            _ => "application/vnd.github+json",
        };
        // Octocrab's own `retry` feature is off, because it would send a POST again.
        let unreachable = |cause: &(dyn std::error::Error + 'static)| {
            StepError::fatal(format!("cannot reach {}: {}", address.api, root(cause)))
        };
        // A redirect could lead the token to another host.
        let client = web::client().redirect(reqwest::redirect::Policy::none()).build();
        let client = client.map_err(|cause| unreachable(&cause))?;
        let crab = Octocrab::builder()
            .personal_token(address.token()?)
            .add_header(header::ACCEPT, accept.into())
            .add_header(header::USER_AGENT, web::USER_AGENT.into())
            .base_uri(address.api.as_str())
            .and_then(|builder| builder.build_with_reqwest(client))
            .map_err(|cause| unreachable(&cause))?;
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
        let path = match path {
            "" => format!("/repos/{repo}"),
            _ if path.starts_with('/') => path.to_owned(),
            _ => format!("/repos/{repo}/{path}"),
        };
        let request = format!("{method} {}", path.split('?').next().unwrap_or_default());
        tracing::debug!(request, "calling the forge");
        let exchange = async {
            let builder = http::Request::builder().method(method).uri(format!("{api}{path}"));
            let response = self.crab.execute(self.crab.build_request(builder, body)?).await?;
            let status = response.status();
            let headers = response.headers().clone();
            let body = self.crab.body_to_string(response).await?;
            Ok::<_, octocrab::Error>(Reply { status, body, headers, request: request.clone() })
        };
        let reply = match tokio::time::timeout(DEADLINE, exchange).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(cause)) => {
                return Ok(Err(format!("{api} did not answer {request}: {}", root(&cause))));
            }
            Err(_) => return Ok(Err(format!("{api} did not answer {request} within a minute"))),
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
        Listing { path, query, field, down_to }: Listing<'_>,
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
            let is_past =
                matches!(ends, [Some(first), Some(last)] if first > last && last < down_to);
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
}

impl<'a> Listing<'a> {
    pub(super) fn of(path: &'a str, query: &'a [(&'a str, &'a str)]) -> Self {
        Self { path, query, ..Self::default() }
    }

    pub(super) fn under(self, field: &'a str) -> Self {
        Self { field: Some(field), ..self }
    }
}

/// An error's first cause, without octocrab's backtrace.
pub(super) fn root(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    cause.to_string().lines().next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, headers: &[(&'static str, &str)], body: &str) -> Reply {
        let header = |(name, value): &(&'static str, &str)| {
            (header::HeaderName::from_static(name), value.parse().unwrap())
        };
        let status = status.try_into().unwrap();
        let headers = headers.iter().map(header).collect();
        Reply { status, headers, body: body.into(), request: String::new() }
    }

    #[test]
    fn a_rate_limit_is_told_from_a_refusal_and_its_end_is_read() {
        let now = Timestamp::from_millis(1_000_000);
        let pause = |reply: Reply| reply.limit(now).map(|until| until.since(now).as_secs());
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1300")];
        assert_eq!(pause(reply(403, &spent, "")), Some(301));
        assert_eq!(pause(reply(429, &[spent[0], spent[1], ("retry-after", "7")], "")), Some(7));
        assert_eq!(pause(reply(403, &[], "a secondary rate limit")), Some(60));
        assert_eq!(pause(reply(403, &[("x-ratelimit-remaining", "9"), spent[1]], "no")), None);
        assert_eq!(pause(reply(200, &spent, "")), None);
    }

    #[test]
    fn only_the_query_of_the_next_link_is_taken() {
        let link = "<https://a.example/x?page=1>; rel=\"prev\", <https://a.example/x?labels=a,b&page=3>; rel=\"next\"";
        assert_eq!(reply(200, &[("link", link)], "").next_query(), Some("labels=a,b&page=3"));
    }
}
