//! A log as a request's body, for `scan` and `ingest`.

use std::sync::atomic::Ordering;

use axum::http::header;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use mendloop_signals::{Options, Scan};
use mendloop_steps::intake::{self, Origin};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Api;
use super::refusal::{Answer, Refusal};
use super::request::{Asked, Body};
use super::signals::{origin, told};
use super::tokens::Caller;
use crate::commands::{ingest::Ingested, scan::write_json};
use crate::failure::{Exit, Failure};
use crate::source::file::Input;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Reading {
    /// Count every record as a failure.
    all: bool,
    /// Give the first line number of each record.
    lines: bool,
}

fn input(name: &str, Body(bytes): Body) -> Answer<Input> {
    // The reader would unpack it, past the limit on a body's size.
    if mendloop_signals::is_gzip(&bytes).map_err(Refusal::bad)? {
        return Err(Refusal::bad("the body is gzip, and needs `Content-Encoding: gzip`"));
    }
    Ok(Input::of_body(name.to_owned(), bytes))
}

pub(super) async fn ingest(
    server: Api,
    Extension(caller): Extension<Caller>,
    body: Body,
) -> Answer<Json<Value>> {
    let (mut ingested, input) = (Ingested::default(), input(&caller.name, body)?);
    if ingested.read(&server.app, input, origin(&server, &caller)).await? != Exit::Done {
        return Err(Refusal::bad("no line of the body could be read"));
    }
    server.signals.fetch_add(ingested.counted, Ordering::Relaxed);
    Ok(told(&caller, json!(ingested)))
}

pub(super) async fn scan(
    server: Api,
    Asked(Reading { all, lines }): Asked<Reading>,
    body: Body,
) -> Answer {
    let (input, project) = (input("the body", body)?, server.app.project.clone());
    let scanned = tokio::task::spawn_blocking(move || {
        let (mut scan, mut json) = (Scan::new(lines), Vec::new());
        scan.read(&input.name, input.open()?, &Options { all, ..intake::options(&project) })?;
        let (report, mut gate) = (scan.finish(), intake::preview(&project.settings().intake));
        let judged = report.groups.iter().map(|group| (group, gate(group, &Origin::default())));
        write_json(&mut json, &report, judged).map(|()| json)
    });
    let json = scanned.await.map_err(Failure::broken)?.map_err(Refusal::bad)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}
