//! Reading incidents, and what a person can do to one.

use std::cmp::Reverse;

use axum::http::Uri;
use axum::{Extension, Json};
use mendloop_engine::{EngineError, Period};
use mendloop_repair::intake::{Filter, IncidentView, Status, Why};
use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{Page, Paging};
use super::request::{Asked, At, Given};
use super::{Answer, Api};
use crate::app::incidents::Search;
use crate::app::tokens::Caller;
use crate::failure::Fault;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Wanted {
    /// Such as `failure` or `task`.
    kind: Option<String>,
    /// observed, open, fixed, regressed, declined, unresolved, handled, muted or merged.
    #[schemars(with = "Option<String>")]
    status: Option<Status>,
    #[serde(default)]
    sort: Order,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Order {
    #[default]
    Frequent,
    Recent,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Quiet")]
pub(super) struct Mute {
    /// The default is for ever.
    #[serde(rename = "for")]
    period: Option<Period>,
    note: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Merger {
    /// The incident that is to count this one.
    into: String,
}

pub(super) async fn list(
    server: Api,
    uri: Uri,
    Asked(wanted): Asked<Wanted>,
    Asked(search): Asked<Search>,
    Asked(paging): Asked<Paging>,
) -> Answer<Page<IncidentView>> {
    let Wanted { kind, status, sort } = wanted;
    let mut all = server.app.incidents(Filter { kind, status, limit: None }, &search).await?;
    if sort == Order::Recent {
        all.sort_by_key(|incident| Reverse(incident.last_seen));
    }
    let total = all.len();
    let mut page = Page::new(&uri, paging.part(all)?);
    page.total = Some(total);
    Ok(page)
}

pub(super) async fn why(server: Api, At(id): At<String>) -> Answer<Json<Why>> {
    Ok(Json(server.app.why(&id).await?))
}

type Changed = Answer<Json<IncidentView>>;

fn changed(result: Result<IncidentView, EngineError>) -> Changed {
    Ok(Json(result.map_err(|error| Fault::Conflict.of(error))?))
}

pub(super) async fn mute(
    server: Api,
    At(id): At<String>,
    Extension(caller): Extension<Caller>,
    Given(Mute { period, note }): Given<Mute>,
) -> Changed {
    Ok(Json(server.app.mute(&id, caller.name, period, note).await?))
}

pub(super) async fn unmute(server: Api, At(id): At<String>) -> Changed {
    changed(server.app.intake().unmute(&server.app.find_incident(&id).await?).await)
}

pub(super) async fn merge(server: Api, At(id): At<String>, Given(given): Given<Merger>) -> Changed {
    let intake = server.app.intake();
    changed(
        intake.merge(&server.app.find_incident(&id).await?, &intake.find(&given.into).await?).await,
    )
}

pub(super) async fn queue(
    server: Api,
    At(id): At<String>,
    Extension(caller): Extension<Caller>,
) -> Changed {
    changed(server.app.intake().queue(&server.app.find_incident(&id).await?, &caller.name).await)
}
