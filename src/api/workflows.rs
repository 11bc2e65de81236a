//! The project's workflows. They are named, so a request cannot point at a file.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use mendloop_engine::Workflow;
use serde_json::Value;

use super::Api;
use super::refusal::{Answer, Refusal};
use super::request::At;
use crate::app::App;

pub(super) fn named(app: &App, name: &str) -> Answer<Arc<Workflow>> {
    if name.contains(['/', '.']) {
        let cause = format!("there is no workflow `{name}`");
        return Err(Refusal::new(StatusCode::NOT_FOUND, cause, "/api/workflows lists their names"));
    }
    app.catalog.find(name).map_err(Refusal::mistake(StatusCode::NOT_FOUND))
}

pub(super) async fn show(server: Api, At(name): At<String>) -> Answer<Json<Value>> {
    Ok(Json(named(&server.app, &name)?.to_json()))
}
