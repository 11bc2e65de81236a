//! `doctor`, `reset`, `gc` and `export`.

use std::io;

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use mendloop_engine::Period;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::codec::{BytesCodec, FramedRead};

use super::Api;
use super::refusal::Answer;
use super::request::Given;
use crate::commands::doctor::{Diagnosis, diagnose};
use crate::commands::reset::Plan;
use crate::failure::Failure;
use crate::retention::{self, Collected, Options};

const BUFFER: usize = 64 << 10;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Sweep {
    /// In place of `retention.runs`.
    older_than: Option<Period>,
    /// Only say what would be deleted.
    dry_run: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Examination {
    /// Do not run `repo.check`.
    quick: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Consent {
    /// Without it, nothing is changed.
    yes: bool,
}

pub(super) async fn doctor(
    server: Api,
    Given(Examination { quick }): Given<Examination>,
) -> Answer<Json<Diagnosis>> {
    let app = server.app.clone();
    let work = server.apart(async move { diagnose(&app, quick).await })?;
    Ok(Json(work.await.map_err(Failure::broken)?))
}

pub(super) async fn reset(
    server: Api,
    Given(Consent { yes }): Given<Consent>,
) -> Answer<Json<Plan>> {
    let app = server.app.clone();
    let work = server.apart(async move {
        let mut plan = Plan::new(&app).await?;
        if yes {
            plan.carry_out(&app).await?;
        }
        Ok::<_, Failure>(plan)
    })?;
    Ok(Json(work.await.map_err(Failure::broken)??))
}

pub(super) async fn gc(
    server: Api,
    Given(Sweep { older_than, dry_run }): Given<Sweep>,
) -> Answer<Json<Collected>> {
    let app = server.app.clone();
    let work = server
        .apart(async move { retention::collect(&app, &Options { older_than, dry_run }).await })?;
    Ok(Json(work.await.map_err(Failure::broken)??))
}

pub(super) async fn export(server: Api) -> Answer {
    let (app, (writer, reader)) = (server.app.clone(), tokio::io::duplex(BUFFER));
    let work = server.apart(async move {
        mendloop_state::export(app.store(), &app.project.data(), writer).await
    })?;
    // The status has been sent by then, so a failure can only show as a connection that breaks off.
    let failure = stream::once(work).filter_map(async |ended| {
        let cause = ended.map_or_else(
            |cause| Some(cause.to_string()),
            |result| Some(result.err()?.to_string()),
        )?;
        tracing::warn!(cause, "an export broke off");
        Some(Err(io::Error::other(cause)))
    });
    let body = Body::from_stream(FramedRead::new(reader, BytesCodec::new()).chain(failure));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], body).into_response())
}
