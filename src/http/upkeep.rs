//! `doctor`, `reset`, `gc` and `export`.

use std::io;

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};

use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::codec::{BytesCodec, FramedRead};

use super::answer::Object;
use super::request::Given;
use super::{Answer, Api};
use crate::app::retention::{self, Options};
use crate::app::{backup, doctor::diagnose, reset::Plan};

const BUFFER: usize = 64 << 10;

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
) -> Answer<Object> {
    let app = server.app.clone();
    server.at_length(async move { Ok(diagnose(&app, quick).await) }).await
}

pub(super) async fn reset(server: Api, Given(Consent { yes }): Given<Consent>) -> Answer<Object> {
    let app = server.app.clone();
    server
        .at_length(async move {
            let mut plan = Plan::new(&app).await?;
            if yes {
                plan.carry_out(&app).await?;
            }
            Ok(plan)
        })
        .await
}

pub(super) async fn gc(server: Api, Given(options): Given<Options>) -> Answer<Object> {
    let app = server.app.clone();
    server.at_length(async move { retention::collect(&app, &options).await }).await
}

pub(super) async fn export(server: Api) -> Answer {
    let app = server.app.clone();
    let (writer, reader) = tokio::io::duplex(BUFFER);
    let work = server.apart(async move { backup::export(&app, writer).await })?;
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
