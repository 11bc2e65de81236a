//! A log as a request's body, for `scan` and `ingest`.

use std::sync::atomic::Ordering;

use axum::http::header;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use mendloop_repair::intake::Origin;

use super::request::{Asked, Body};
use super::signals::{Counts, origin, told};
use super::{Answer, Api, Failure, Refusal};
use crate::app::blocking;
use crate::app::ingest::Ingested;
use crate::app::input::Input;
use crate::app::scan::{Reading, Scanned};
use crate::app::tokens::Caller;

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
) -> Answer<Json<Counts>> {
    let mut ingested = Ingested::default();
    let input = input(&caller.name, body)?;
    if ingested.read(&server.app, input, origin(&server, &caller)).await?.is_err() {
        return Err(Refusal::bad("no line of the body could be read"));
    }
    server.signals.fetch_add(ingested.counted, Ordering::Relaxed);
    told(&caller, ingested)
}

pub(super) async fn scan(server: Api, Asked(reading): Asked<Reading>, body: Body) -> Answer {
    let input = input("the body", body)?;
    let project = server.app.project.clone();
    let scan = move || {
        let mut scanned = Scanned::read(&project, &[input], Origin::default(), reading);
        let mut json = Vec::new();
        scanned.write_json(&mut json, usize::MAX).map_err(Failure::broken)?;
        scanned.breaks.pop().map_or(Ok(json), Err)
    };
    let json = blocking(scan).await??;
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}
