//! The project's workflows. They are named, so a request cannot point at a file.

use axum::Json;
use mendloop_engine::{About, Problem};
use mendloop_state::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::request::{Asked, At, Given};
use super::{Answer, Api};
use crate::app::schedules::{Backfill, ShownWorkflow};
use crate::app::{blocking, moment};
use crate::failure::Fault;

const TICKS: u8 = 5;

#[derive(Deserialize, JsonSchema)]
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    /// The first time that counts.
    #[serde(deserialize_with = "moment::read")]
    #[schemars(with = "String")]
    from: Timestamp,
    /// The first that does not.
    #[serde(deserialize_with = "moment::read")]
    #[schemars(with = "String")]
    to: Timestamp,
}

pub(super) async fn list(server: Api) -> Answer<Json<Vec<ShownWorkflow>>> {
    Ok(Json(server.app.list_workflows(TICKS.into()).await?))
}

pub(super) async fn show(
    server: Api,
    At(name): At<String>,
    Asked(ticks): Asked<Ticks>,
) -> Answer<Json<ShownWorkflow>> {
    let workflow = server.app.workflow(&name)?;
    server.app.settle().await?;
    let from = ticks.from.unwrap_or_else(Timestamp::now);
    let mut shown =
        server.app.describe(&workflow, from, ticks.count.unwrap_or(TICKS).into()).await?;
    shown.mermaid = Some(workflow.to_mermaid());
    Ok(Json(shown))
}

pub(super) async fn pause<const IS_PAUSED: bool>(
    server: Api,
    At(name): At<String>,
) -> Answer<Json<ShownWorkflow>> {
    Ok(Json(server.app.pause_workflow(&name, IS_PAUSED, TICKS.into()).await?))
}

pub(super) async fn backfill(
    server: Api,
    At(name): At<String>,
    Given(Range { from, to }): Given<Range>,
) -> Answer<Json<Backfill>> {
    Ok(Json(server.app.backfill(&name, from, to).await?))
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
    Ok(Json(ShownWorkflow::new(&workflow, Timestamp::now(), TICKS.into())))
}
