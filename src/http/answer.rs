//! Answers whose types say more than `Json` does.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::Answer;

/// Fields that the API's description leaves open.
pub(super) type Fields = Map<String, Value>;

pub(super) type Object = Json<Fields>;

/// `value` as the type that describes what the API promises of it.
pub(super) fn reshaped<T: DeserializeOwned>(value: impl Serialize) -> Answer<Json<T>> {
    Ok(Json(serde_json::from_value(serde_json::to_value(value)?)?))
}

/// What a request stored, or what its twin had stored before.
pub(super) struct Created<T> {
    pub is_new: bool,
    pub location: String,
    pub value: T,
}

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        let status = if self.is_new { StatusCode::CREATED } else { StatusCode::OK };
        (status, [(header::LOCATION, self.location)], Json(self.value)).into_response()
    }
}
