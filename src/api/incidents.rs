//! Reading incidents, and what a person can do to one.

use std::cmp::Reverse;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::{StatusCode, Uri, request::Parts};
use axum::{Extension, Json};
use mendloop_engine::{EngineError, Period};
use mendloop_state::Timestamp;
use mendloop_steps::intake::{Filter, IncidentView, Mute, Status, Why};
use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{Paging, page};
use super::refusal::{Answer, Refusal};
use super::request::{Asked, At, Given};
use super::tokens::Caller;
use super::{Api, Server};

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
pub(super) struct Quiet {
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

/// The fingerprint that the path's `{incident}` means.
pub(super) struct TheIncident(String);

impl FromRequestParts<Arc<Server>> for TheIncident {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Answer<Self> {
        let At(wanted) = At::<String>::from_request_parts(parts, server).await?;
        server
            .app
            .intake()
            .find(&wanted)
            .await
            .map(Self)
            .map_err(Refusal::mistake(StatusCode::NOT_FOUND))
    }
}

pub(super) async fn list(
    server: Api,
    uri: Uri,
    Asked(wanted): Asked<Wanted>,
    Asked(paging): Asked<Paging>,
) -> Answer {
    let Wanted { kind, status, sort } = wanted;
    let limit = Some(paging.reach()?).filter(|_| sort == Order::Frequent);
    let mut all = server.app.intake().incidents(&Filter { kind, status, limit }).await?;
    if sort == Order::Recent {
        all.sort_by_key(|incident| Reverse(incident.last_seen));
    }
    let (shown, next) = paging.part(&all)?;
    Ok(page(&uri, shown, next))
}

pub(super) async fn why(server: Api, TheIncident(fingerprint): TheIncident) -> Answer<Json<Why>> {
    Ok(Json(server.app.intake().why(&fingerprint).await?))
}

type Changed = Answer<Json<IncidentView>>;

fn changed(result: Result<IncidentView, EngineError>) -> Changed {
    result.map(Json).map_err(Refusal::mistake(StatusCode::CONFLICT))
}

pub(super) async fn mute(
    server: Api,
    TheIncident(fingerprint): TheIncident,
    Extension(caller): Extension<Caller>,
    Given(Quiet { period, note }): Given<Quiet>,
) -> Changed {
    let (at, note) = (Timestamp::now(), server.app.note(note));
    let mute = Mute { by: caller.name, at, until: period.map(|period| at + period.0), note };
    changed(server.app.intake().mute(&fingerprint, mute).await)
}

pub(super) async fn unmute(server: Api, TheIncident(fingerprint): TheIncident) -> Changed {
    changed(server.app.intake().unmute(&fingerprint).await)
}

pub(super) async fn merge(
    server: Api,
    TheIncident(fingerprint): TheIncident,
    Given(given): Given<Merger>,
) -> Changed {
    let intake = server.app.intake();
    changed(intake.merge(&fingerprint, &intake.find(&given.into).await?).await)
}

pub(super) async fn queue(
    server: Api,
    TheIncident(fingerprint): TheIncident,
    Extension(caller): Extension<Caller>,
) -> Changed {
    changed(server.app.intake().queue(&fingerprint, &caller.name).await)
}
