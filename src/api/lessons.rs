//! Memory, and the figures that come from it.

use axum::Json;
use axum::http::{StatusCode, Uri};
use mendloop_state::{Lesson, Timestamp};
use mendloop_steps::memory::{self, Stats};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Api;
use super::paging::{Paging, page};
use super::refusal::{Answer, Refusal};
use super::request::{Asked, At};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// Words, or an error's text. Without it, the newest come first.
    #[serde(default)]
    query: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Since {
    /// A time in RFC 3339, in UTC. The default is the beginning.
    #[schemars(with = "Option<String>")]
    since: Option<Timestamp>,
}

pub(super) async fn search(
    server: Api,
    uri: Uri,
    Asked(search): Asked<Search>,
    Asked(paging): Asked<Paging>,
) -> Answer {
    let found = memory::search(server.app.store(), &search.query, paging.reach()?).await?;
    let (shown, next) = paging.part(&found)?;
    Ok(page(&uri, shown, next))
}

pub(super) async fn show(server: Api, At(run): At<String>) -> Answer<Json<Lesson>> {
    match <[Lesson; 1]>::try_from(memory::lesson(server.app.store(), &run).await?) {
        Ok([only]) => Ok(Json(only)),
        Err(_) => {
            let cause = format!("`{run}` does not name one lesson");
            Err(Refusal::new(StatusCode::NOT_FOUND, cause, "give the whole id of its run"))
        }
    }
}

pub(super) async fn forget(server: Api, run: At<String>) -> Answer<StatusCode> {
    let Json(lesson) = show(server.clone(), run).await?;
    memory::forget(server.app.store(), &lesson.run).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn stats(
    server: Api,
    Asked(Since { since }): Asked<Since>,
) -> Answer<Json<Stats>> {
    Ok(Json(memory::stats(&server.app.engine, since).await?))
}
