//! The live stream: a `run` event with a run's summary whenever its journal grows.
//!
//! It says what to read again, and is no record. A client that reconnects reads what it shows anew.

use std::sync::Arc;

use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};

use super::access::{Access, authorize, bearer};
use super::{Answer, Api, Refusal, Server};
use crate::failure::Failure;

pub(super) async fn stream(server: Api, headers: HeaderMap) -> Answer {
    let place = Arc::clone(&server.room_for_streams).try_acquire_owned();
    let place = place.map_err(|_| Refusal::busy("streams"))?;
    let token = bearer(&headers).unwrap_or_default().to_owned();
    let cursor = server.app.changes(None).await?.1;
    let stop = server.app.shutdown.clone();
    // An error ends the stream, and the client learns its cause when it connects again.
    let changes = stream::unfold(
        (server.0, token, cursor, place),
        |(server, token, cursor, place)| async move {
            let (events, cursor) = next(&server, &token, cursor).await.ok()?;
            Some((stream::iter(events), (server, token, cursor, place)))
        },
    );
    let ready = stream::iter([Event::default().event("ready").data("{}")]);
    let events = ready.chain(changes.flatten()).take_until(stop.cancelled_owned());
    let events =
        Sse::new(events.map(Ok::<_, std::convert::Infallible>)).keep_alive(KeepAlive::default());
    Ok(([("x-accel-buffering", "no")], events).into_response())
}

async fn next(server: &Server, token: &str, cursor: u64) -> Answer<(Vec<Event>, u64)> {
    let (runs, cursor) = server.app.changes(Some(cursor)).await?;
    // A token that has been removed hears no more.
    authorize(server, Access::Read, Some(token)).await?;
    let events = runs.iter().map(|run| Event::default().event("run").json_data(run));
    Ok((events.collect::<Result<_, _>>().map_err(Failure::broken)?, cursor))
}
