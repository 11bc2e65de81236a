//! Lets a request through to its handler: with a token, whose role allows it, while there is room.
//!
//! There are no cookies, so a browser never sends a token unasked.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{Answer, Refusal, Server};
use crate::app::tokens::{Caller, Role};

/// A call to a store that is down waits for it to come back. A request does not.
const PATIENCE: Duration = Duration::from_secs(40);

/// What a route asks of its caller.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// The handler checks a secret of its own.
    Anyone,
    Read,
    Decide,
    Operate,
    Report(Sender),
}

/// Senders of signals differ in where they put a token, and in what they take to mean "later".
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sender {
    Plain,
    Alertmanager,
    Sentry,
    /// It may sign the body in place of a token.
    Hook,
}

impl Access {
    pub(super) fn roles(self) -> &'static [Role] {
        match self {
            Self::Anyone => &[],
            Self::Read => &[Role::Owner, Role::Approver, Role::Reader],
            Self::Decide => &[Role::Owner, Role::Approver],
            Self::Operate => &[Role::Owner],
            Self::Report(_) => &[Role::Owner, Role::Source],
        }
    }
}

/// One route's door.
#[derive(Clone)]
pub(super) struct Door {
    pub server: Arc<Server>,
    pub access: Access,
    pub operation: &'static str,
    /// The handler does long work while its caller waits.
    pub is_slow: bool,
}

pub(super) async fn admit(State(door): State<Door>, request: Request, next: Next) -> Response {
    let patience = if door.is_slow { Duration::MAX } else { PATIENCE };
    let response =
        tokio::time::timeout(patience, door.pass(request, next)).await.unwrap_or_else(|_| {
            let hint = "it may yet take effect, so send it again with the same Idempotency-Key";
            Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the store does not answer", hint))
        });
    let response = response.into_response();
    door.server.requests.count(door.operation, response.status());
    response
}

impl Door {
    async fn pass(&self, mut request: Request, next: Next) -> Answer {
        let token = match self.access {
            Access::Report(Sender::Sentry) => sentry_key(&request),
            _ => None,
        };
        let token = token.or_else(|| bearer(request.headers()).map(str::to_owned));
        let room = match (self.access, token) {
            (Access::Anyone, _) | (Access::Report(Sender::Sentry | Sender::Hook), None) => {
                &self.server.room_for_strangers
            }
            (access, token) => {
                let caller = authorize(&self.server, access, token.as_deref()).await?;
                request.extensions_mut().insert(caller);
                match access {
                    Access::Report(_) => &self.server.room_for_sources,
                    _ if request.uri().query().is_some_and(|query| query.contains("wait=")) => {
                        &self.server.room_for_waiting
                    }
                    _ => &self.server.room_for_people,
                }
            }
        };
        let _place = room.try_acquire().map_err(|_| match self.access {
            // It drops what gets a 429, and retries a 503.
            Access::Report(Sender::Alertmanager) => {
                Refusal::busy("requests").with_status(StatusCode::SERVICE_UNAVAILABLE)
            }
            _ => Refusal::busy("requests"),
        })?;
        Ok(next.run(request).await)
    }
}

pub(super) async fn authorize(
    server: &Server,
    access: Access,
    token: Option<&str>,
) -> Answer<Caller> {
    let hint = "send `Authorization: Bearer TOKEN`; the owner's is in .mendloop/token, and `mendloop token add` makes others";
    let unknown = |cause| Refusal::new(StatusCode::UNAUTHORIZED, cause, hint);
    let token = token.ok_or_else(|| unknown("the request has no token"))?;
    let caller =
        server.keys.caller(token).await?.ok_or_else(|| unknown("the token is not known"))?;
    if access.roles().contains(&caller.role) {
        return Ok(caller);
    }
    let roles: Vec<String> = access.roles().iter().map(Role::to_string).collect();
    Err(Refusal::new(
        StatusCode::FORBIDDEN,
        format!("a token with the role {} may not do this", caller.role),
        format!("it takes the role {}", roles.join(" or ")),
    ))
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// From `X-Sentry-Auth: Sentry sentry_key=KEY, …`, or from the query.
fn sentry_key(request: &Request) -> Option<String> {
    let header = request.headers().get("x-sentry-auth").and_then(|value| value.to_str().ok());
    let mut fields = header.unwrap_or_default().split([' ', ',']);
    fields.find_map(|field| field.strip_prefix("sentry_key=")).map(str::to_owned).or_else(|| {
        Query::<HashMap<String, String>>::try_from_uri(request.uri()).ok()?.0.remove("sentry_key")
    })
}
