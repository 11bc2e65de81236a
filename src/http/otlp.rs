//! OpenTelemetry's logs and traces over HTTP. An answer of 200 means that their failures are on disk.

use std::sync::atomic::Ordering;

use axum::Extension;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use mendloop_signals::otlp::Export;

use super::request::Body;
use super::signals::origin;
use super::{Answer, Api, Refusal};
use crate::app::tokens::Caller;
use crate::app::{blocking, ingest};

const JSON: &str = "application/json";
pub(super) const PROTOBUF: &str = "application/x-protobuf";

pub(super) async fn logs(
    server: Api,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    take(Export::Logs, server, caller, headers, body).await
}

pub(super) async fn traces(
    server: Api,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    take(Export::Traces, server, caller, headers, body).await
}

async fn take(
    export: Export,
    server: Api,
    caller: Caller,
    headers: HeaderMap,
    Body(bytes): Body,
) -> Answer {
    let declared = headers.get(header::CONTENT_TYPE);
    let is_json = declared.is_some_and(|kind| kind.as_bytes().starts_with(JSON.as_bytes()));
    let decode = if is_json { Export::read_json } else { Export::read_protobuf };
    let records = blocking(move || decode(export, &bytes)).await?.map_err(Refusal::bad)?;
    let counted = ingest::timed_records(&server.app, records, origin(&server, &caller)).await?;
    server.signals.fetch_add(counted, Ordering::Relaxed);
    // Success is an empty message, in the request's own encoding.
    let (kind, empty) = if is_json { (JSON, "{}") } else { (PROTOBUF, "") };
    Ok(([(header::CONTENT_TYPE, kind)], empty).into_response())
}
