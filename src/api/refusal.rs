//! A request that was not carried out. Its body is always `{error, hint}`.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use mendloop_engine::EngineError;
use mendloop_state::StoreError;
use serde_json::json;

use crate::failure::{Exit, Failure};

const RETRY_AFTER_SECONDS: u16 = 2;

pub(super) type Answer<T = Response> = Result<T, Refusal>;

#[derive(Debug)]
pub(super) struct Refusal {
    status: StatusCode,
    cause: String,
    hint: Option<String>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, cause: impl ToString, hint: impl ToString) -> Self {
        Self { status, cause: cause.to_string(), hint: Some(hint.to_string()) }
    }

    pub(super) fn bad(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause, "/api/openapi.json describes each request")
    }

    pub(super) fn too_large(cause: String) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, cause, "nothing was stored; send it in parts")
    }

    pub(super) fn busy(what: &str) -> Self {
        let hint = "nothing was stored; send it again after Retry-After seconds";
        Self::new(StatusCode::TOO_MANY_REQUESTS, format!("too many {what} are in progress"), hint)
    }

    /// For `map_err`: the caller's mistake gets `status`, and the machine's stays what it is.
    pub(super) fn mistake<E: Into<Failure>>(status: StatusCode) -> impl Fn(E) -> Self {
        move |error| {
            let Failure { exit, cause, hint } = error.into();
            let status =
                if exit == Exit::BadInput { status } else { StatusCode::INTERNAL_SERVER_ERROR };
            Self { status, cause, hint }
        }
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::mistake(StatusCode::BAD_REQUEST)(failure)
    }
}

impl From<EngineError> for Refusal {
    fn from(error: EngineError) -> Self {
        Failure::from(error).into()
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Failure::from(error).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = Json(json!({"error": self.cause, "hint": self.hint}));
        let mut response = (self.status, body).into_response();
        let headers = response.headers_mut();
        match self.status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                headers.insert(header::RETRY_AFTER, RETRY_AFTER_SECONDS.into());
            }
            StatusCode::INTERNAL_SERVER_ERROR => {
                tracing::warn!(cause = self.cause, "a request failed")
            }
            _ => {}
        }
        response
    }
}
