//! Memory, and the figures that come from it.

use axum::Json;
use axum::http::Uri;
use axum::response::NoContent;
use mendloop_repair::memory::Found;
use mendloop_state::{Lesson, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Object, reshaped};
use super::paging::{Page, Paging};
use super::request::{Asked, At};
use super::{Answer, Api};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// Words, or an error's text. Without it, the newest come first.
    #[serde(default)]
    query: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Since {
    /// A time in RFC 3339, in UTC. The default is the beginning.
    since: Option<Timestamp>,
}

pub(super) async fn search(
    server: Api,
    uri: Uri,
    Asked(search): Asked<Search>,
    Asked(paging): Asked<Paging>,
) -> Answer<Page<Found>> {
    let found = server.app.search_memory(&search.query, paging.reach()?).await?;
    Ok(Page::new(&uri, paging.part(found)?))
}

pub(super) async fn show(server: Api, At(run): At<String>) -> Answer<Json<Lesson>> {
    Ok(Json(server.app.lesson(&run).await?))
}

pub(super) async fn forget(server: Api, At(run): At<String>) -> Answer<NoContent> {
    server.app.forget(&run).await?;
    Ok(NoContent)
}

pub(super) async fn stats(server: Api, Asked(Since { since }): Asked<Since>) -> Answer<Object> {
    reshaped(server.app.stats(since).await?)
}
