//! The project's workflows. They are named, so a request cannot point at a file.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use mendloop_engine::{Problem, Workflow};
use mendloop_state::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Api;
use super::refusal::{Answer, Refusal};
use super::request::{Asked, At, Given};
use crate::app::App;
use crate::failure::Failure;

const TICKS: u8 = 5;

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Ticks {
    /// List the ticks after this time, in RFC 3339 and UTC. The default is now.
    #[schemars(with = "Option<String>")]
    from: Option<Timestamp>,
    /// How many. The default is 5.
    count: Option<u8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Draft {
    /// A workflow's TOML. What it includes is read from the project's workflows/.
    text: String,
}

pub(super) fn named(app: &App, name: &str) -> Answer<Arc<Workflow>> {
    app.engine.library().find(name).map_err(Refusal::mistake(StatusCode::NOT_FOUND))
}

fn describe(workflow: &Workflow, ticks: &Ticks) -> Value {
    let (from, count) = (ticks.from.unwrap_or_else(Timestamp::now), ticks.count.unwrap_or(TICKS));
    let times = workflow.schedule().into_iter().flat_map(|schedule| schedule.times(from));
    let on = workflow.triggers();
    json!({
        "name": workflow.name(),
        "description": workflow.description(),
        "file": workflow.origin(),
        "on": {
            "cron": on.cron, "timezone": on.timezone, "signal": on.signal,
            "every": on.every.map(|every| every.to_string()),
        },
        "ticks": times.take(count.into()).collect::<Vec<_>>(),
        "inputs": workflow.inputs(),
        "steps": workflow.to_json()["steps"],
    })
}

pub(super) async fn list(server: Api) -> Json<Value> {
    let mut all = server.app.engine.library().all();
    all.sort_by(|one, other| one.name().cmp(other.name()));
    Json(all.iter().map(|workflow| describe(workflow, &Ticks::default())).collect())
}

pub(super) async fn show(
    server: Api,
    At(name): At<String>,
    Asked(ticks): Asked<Ticks>,
) -> Answer<Json<Value>> {
    let workflow = named(&server.app, &name)?;
    let mut described = describe(&workflow, &ticks);
    described["mermaid"] = workflow.to_mermaid().into();
    Ok(Json(described))
}

pub(super) async fn kinds(server: Api) -> Json<Value> {
    Json(json!(mendloop_steps::kinds(&server.app.project).about()))
}

pub(super) async fn problems(server: Api) -> Json<Vec<Problem>> {
    Json(server.app.catalog.problems())
}

pub(super) async fn check(server: Api, Given(Draft { text }): Given<Draft>) -> Answer<Json<Value>> {
    let compiled = tokio::task::spawn_blocking(move || server.app.catalog.draft(&text));
    let workflow = compiled.await.map_err(Failure::broken)?;
    let workflow = workflow.map_err(Refusal::mistake(StatusCode::UNPROCESSABLE_ENTITY))?;
    Ok(Json(describe(&workflow, &Ticks::default())))
}
