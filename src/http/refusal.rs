//! A request that was not carried out. Its body is always `{error, hint}`.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use crate::failure::{Failure, Fault};

const RETRY_AFTER_SECONDS: u16 = 2;

pub(super) type Answer<T = Response> = Result<T, Refusal>;

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    #[serde(rename = "error")]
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

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl<E: Into<Failure>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let Failure { fault, cause, hint } = error.into();
        let status = match fault {
            Fault::Machine => StatusCode::INTERNAL_SERVER_ERROR,
            Fault::Input => StatusCode::BAD_REQUEST,
            Fault::Missing => StatusCode::NOT_FOUND,
            Fault::Conflict => StatusCode::CONFLICT,
            Fault::Unusable => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self { status, cause, hint }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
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
