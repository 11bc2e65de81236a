//! Signing in to the console, and out.

use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Api;
use super::access::bearer;
use super::refusal::{Answer, Refusal};
use super::request::Given;
use super::tokens::Caller;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SignIn {
    /// From the link that `serve` or `mendloop token link` printed.
    ticket: String,
}

pub(super) async fn open(server: Api, Given(given): Given<SignIn>) -> Answer<Json<Value>> {
    let token = server.keys.sign_in(&given.ticket).await?.ok_or_else(|| {
        let cause = "this link has been used, or is more than an hour old";
        Refusal::new(StatusCode::UNAUTHORIZED, cause, "`mendloop token link` prints a new one")
    })?;
    Ok(Json(json!({"token": token})))
}

pub(super) async fn show(server: Api, Extension(caller): Extension<Caller>) -> Json<Value> {
    let project = server.app.project.root().file_name().unwrap_or_default().to_string_lossy();
    let version = env!("CARGO_PKG_VERSION");
    Json(json!({"name": caller.name, "role": caller.role, "project": project, "version": version}))
}

pub(super) async fn close(server: Api, headers: HeaderMap) -> Answer<StatusCode> {
    server.keys.sign_out(bearer(&headers).unwrap_or_default()).await?;
    Ok(StatusCode::NO_CONTENT)
}
