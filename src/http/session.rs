//! Signing in to the console, and out.

use axum::http::{HeaderMap, StatusCode};
use axum::response::NoContent;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::bearer;
use super::request::Given;
use super::{Answer, Api, Refusal};
use crate::app::tokens::Caller;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SignIn {
    /// From the link that `serve` or `mendloop token link` printed.
    ticket: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Token {
    token: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Session {
    #[serde(flatten)]
    caller: Caller,
    project: String,
    version: &'static str,
}

pub(super) async fn open(server: Api, Given(given): Given<SignIn>) -> Answer<Json<Token>> {
    let token = server.keys.sign_in(&given.ticket).await?.ok_or_else(|| {
        let cause = "this link has been used, or is more than an hour old";
        Refusal::new(StatusCode::UNAUTHORIZED, cause, "`mendloop token link` prints a new one")
    })?;
    Ok(Json(Token { token }))
}

pub(super) async fn show(server: Api, Extension(caller): Extension<Caller>) -> Json<Session> {
    let project = server.app.project.root.file_name().unwrap_or_default().to_string_lossy();
    Json(Session { caller, project: project.into(), version: env!("CARGO_PKG_VERSION") })
}

pub(super) async fn close(server: Api, headers: HeaderMap) -> Answer<NoContent> {
    server.keys.sign_out(bearer(&headers).unwrap_or_default()).await?;
    Ok(NoContent)
}
