//! The project's workflows. They are named, so a request cannot point at a file.

use axum::Json;
use mendloop_engine::{About, InputView, Node, Problem, Workflow};
use mendloop_state::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::request::{Asked, At, Given};
use super::{Answer, Api};
use crate::app::blocking;
use crate::failure::Fault;

const TICKS: u8 = 5;

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Ticks {
    /// List the ticks after this time, in RFC 3339 and UTC. The default is now.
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

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Workflow")]
pub(super) struct ShownWorkflow {
    name: String,
    description: Option<String>,
    file: Option<String>,
    on: On,
    ticks: Vec<Timestamp>,
    inputs: Vec<InputView>,
    steps: Vec<Node>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mermaid: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct On {
    cron: Option<String>,
    timezone: Option<String>,
    signal: Vec<String>,
    every: Option<String>,
}

fn describe(workflow: &Workflow, ticks: &Ticks) -> ShownWorkflow {
    let from = ticks.from.unwrap_or_else(Timestamp::now);
    let count = ticks.count.unwrap_or(TICKS);
    let times = workflow.schedule().into_iter().flat_map(|schedule| schedule.times(from));
    let on = workflow.triggers().clone();
    ShownWorkflow {
        name: workflow.name().into(),
        description: workflow.description().map(String::from),
        file: workflow.origin().map(String::from),
        on: On {
            cron: on.cron,
            timezone: on.timezone,
            signal: on.signal,
            every: on.every.map(|every| every.to_string()),
        },
        ticks: times.take(count.into()).collect(),
        inputs: workflow.inputs(),
        steps: workflow.nodes(),
        mermaid: None,
    }
}

pub(super) async fn list(server: Api) -> Json<Vec<ShownWorkflow>> {
    let mut all = server.app.engine.library().all();
    all.sort_by(|one, other| one.name().cmp(other.name()));
    Json(all.iter().map(|workflow| describe(workflow, &Ticks::default())).collect())
}

pub(super) async fn show(
    server: Api,
    At(name): At<String>,
    Asked(ticks): Asked<Ticks>,
) -> Answer<Json<ShownWorkflow>> {
    let workflow = server.app.workflow(&name)?;
    Ok(Json(ShownWorkflow { mermaid: Some(workflow.to_mermaid()), ..describe(&workflow, &ticks) }))
}

pub(super) async fn kinds(server: Api) -> Json<Vec<About>> {
    Json(server.app.catalog.kinds.about())
}

pub(super) async fn problems(server: Api) -> Json<Vec<Problem>> {
    Json(server.app.catalog.problems())
}

pub(super) async fn check(
    server: Api,
    Given(Draft { text }): Given<Draft>,
) -> Answer<Json<ShownWorkflow>> {
    let compiled = blocking(move || server.app.catalog.draft(&text)).await?;
    let workflow = compiled.map_err(|problem| Fault::Unusable.of(problem))?;
    Ok(Json(describe(&workflow, &Ticks::default())))
}
