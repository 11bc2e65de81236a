//! The parts of a request as handlers take them. Each refuses bad input in the API's own form.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::{StatusCode, header, request::Parts};
use futures_util::TryStreamExt;
use mendloop_signals::webhook::Sieve;
use mendloop_state::RunId;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{Answer, Refusal, Server};
use crate::app::tokens::Caller;

/// Before and after decompression.
pub(super) const MAX_BODY: usize = 4 << 20;
/// Sentry's own limit.
const MAX_ENVELOPE: usize = 200 << 20;
pub(super) const LONGEST_KEY: usize = 255;
const PATIENCE: Duration = Duration::from_secs(30);

/// The whole body, decompressed.
pub(super) struct Body(pub(super) Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let too_large =
            || Refusal::too_large(format!("the body is over the limit of {} MiB", MAX_BODY >> 20));
        let declared = request.headers().get(header::CONTENT_LENGTH);
        if declared.and_then(|length| length.to_str().ok()?.parse().ok()) > Some(MAX_BODY) {
            return Err(too_large());
        }
        match tokio::time::timeout(PATIENCE, Bytes::from_request(request, state)).await {
            Ok(Ok(bytes)) => Ok(Self(bytes)),
            Ok(Err(cause)) if cause.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
            Ok(Err(cause)) => Err(Refusal::bad(cause.body_text())),
            Err(_) => Err(too_slow()),
        }
    }
}

/// A Sentry envelope, less its attachments.
pub(super) struct Sieved(pub(super) Sieve);

impl<S: Send + Sync> FromRequest<S> for Sieved {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        let mut chunks = request.into_body().into_data_stream();
        let reading = async {
            let mut sieve = Sieve::default();
            let mut size = 0;
            while let Some(chunk) = chunks.try_next().await.map_err(Refusal::bad)? {
                sieve.push(&chunk);
                size += chunk.len();
                if sieve.kept() > MAX_BODY || size > MAX_ENVELOPE {
                    let limits = format!(
                        "{} MiB of events, or {} MiB in all",
                        MAX_BODY >> 20,
                        MAX_ENVELOPE >> 20
                    );
                    return Err(Refusal::too_large(format!(
                        "the envelope is over the limit of {limits}"
                    )));
                }
            }
            Ok(Self(sieve))
        };
        tokio::time::timeout(PATIENCE, reading).await.unwrap_or_else(|_| Err(too_slow()))
    }
}

fn too_slow() -> Refusal {
    let cause = format!("the body did not arrive within {} seconds", PATIENCE.as_secs());
    Refusal::new(StatusCode::REQUEST_TIMEOUT, cause, "send it again")
}

/// Sentry's Ruby SDK says with an empty `Content-Encoding` that there is none.
pub(super) async fn without_empty_encoding(mut request: Request) -> Request {
    if request.headers().get(header::CONTENT_ENCODING).is_some_and(|name| name.is_empty()) {
        request.headers_mut().remove(header::CONTENT_ENCODING);
    }
    request
}

/// A JSON body, whatever its `Content-Type`. An empty one is `{}`.
pub(super) struct Given<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Given<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let Body(bytes) = Body::from_request(request, state).await?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let read = axum::Json::from_bytes(if text.is_empty() { b"{}" } else { text });
        read.map(|axum::Json(value)| Self(value)).map_err(|cause| Refusal::bad(cause.body_text()))
    }
}

/// The query string.
pub(super) struct Asked<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Asked<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let read = Query::try_from_uri(&parts.uri);
        read.map(|Query(value)| Self(value)).map_err(|cause| Refusal::bad(cause.body_text()))
    }
}

/// The path's parameters.
pub(super) struct At<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for At<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let read = Path::from_request_parts(parts, state).await;
        read.map(|Path(value)| Self(value)).map_err(|cause| Refusal::bad(cause.body_text()))
    }
}

/// The run that the path's `{run}` names, in full or by a prefix.
pub(super) struct TheRun(pub(super) RunId);

impl FromRequestParts<Arc<Server>> for TheRun {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Answer<Self> {
        #[derive(Deserialize)]
        struct Named {
            run: String,
        }
        let At(Named { run }) = At::from_request_parts(parts, server).await?;
        Ok(Self(server.app.find_run(&run).await?))
    }
}

/// The request's `Idempotency-Key`, if it has one, made particular to its caller.
pub(super) struct Key(pub(super) Option<String>);

impl<S: Send + Sync> FromRequestParts<S> for Key {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let Some(key) = parts.headers.get("idempotency-key") else {
            return Ok(Self(None));
        };
        if key.is_empty() || key.len() > LONGEST_KEY {
            return Err(Refusal::bad(format!(
                "Idempotency-Key must have 1 to {LONGEST_KEY} bytes"
            )));
        }
        let caller = parts.extensions.get::<Caller>();
        Ok(Self(Some(
            blake3::hash(json!([caller, key.as_bytes()]).to_string().as_bytes()).to_string(),
        )))
    }
}
