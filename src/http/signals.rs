//! Signals over HTTP: ours, Alertmanager's and Sentry's. An answer of 200 means that they are on disk.

use std::sync::atomic::Ordering;

use axum::{Extension, Json};
use mendloop_repair::intake::{Delivery, Feed, Origin, Source, Submitted};
use mendloop_signals::{Signal, webhook};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::access::{Access, Sender, authorize};
use super::answer::{Fields, Object, reshaped};
use super::request::{Body, Key, Sieved};
use super::{Answer, Api, Refusal, Server};
use crate::app::blocking;
use crate::app::tokens::{Caller, Role};

/// One request is one commit, which must stay of a size that the store takes quickly.
const MAX_SIGNALS: usize = 10_000;

pub(super) async fn ours(
    server: Api,
    Extension(caller): Extension<Caller>,
    Key(key): Key,
    body: Body,
) -> Answer<Json<Counts>> {
    // With the body in it, a key that is used again by mistake loses no signal.
    let key = key.map(|key| format!("{key}/{}", blake3::hash(&body.0)));
    let mut signals = parse(body, webhook::signals).await?;
    // An id is unique only to its sender.
    for signal in &mut signals {
        signal.source.get_or_insert_with(|| caller.name.clone());
    }
    told(&caller, submit(&server, &caller, signals, key).await?)
}

pub(super) async fn alertmanager(
    server: Api,
    Extension(caller): Extension<Caller>,
    body: Body,
) -> Answer<Json<Counts>> {
    let signals = parse(body, webhook::alertmanager).await?;
    told(&caller, submit(&server, &caller, signals, None).await?)
}

pub(super) async fn sentry(
    server: Api,
    caller: Option<Extension<Caller>>,
    Sieved(sieve): Sieved,
) -> Answer<Object> {
    let envelope = blocking(move || sieve.finish()).await?.map_err(Refusal::bad);
    let caller = match caller {
        Some(Extension(caller)) => caller,
        None => {
            let key = envelope.as_ref().ok().and_then(|envelope| envelope.key.as_deref());
            authorize(&server, Access::Report(Sender::Sentry), key).await?
        }
    };
    let envelope = envelope?;
    submit(&server, &caller, envelope.signals, None).await?;
    reshaped(json!({"id": envelope.event_id}))
}

async fn parse<T: Send + 'static>(
    Body(bytes): Body,
    read: fn(&[u8]) -> Result<T, webhook::Malformed>,
) -> Answer<T> {
    blocking(move || read(&bytes)).await?.map_err(Refusal::bad)
}

async fn submit(
    server: &Server,
    caller: &Caller,
    signals: Vec<Signal>,
    key: Option<String>,
) -> Answer<Submitted> {
    if signals.len() > MAX_SIGNALS {
        return Err(Refusal::too_large(format!("the body has more than {MAX_SIGNALS} signals")));
    }
    let delivery = Delivery { origin: origin(server, caller), key, offset: None };
    let submitted = server.app.intake().submit(signals, delivery).await?;
    server.signals.fetch_add(submitted.counted, Ordering::Relaxed);
    Ok(submitted)
}

/// Where signals are from follows from their token, and never from what they say.
pub(super) fn origin(server: &Server, caller: &Caller) -> Origin {
    let mut sources = server.app.project.settings::<Vec<Source>>().iter();
    match sources.find(|source| matches!(source.feed, Feed::Http) && source.name == caller.name) {
        Some(source) if caller.role == Role::Source => source.origin(),
        _ => Origin { source: Some(caller.name.clone()), ..Origin::default() },
    }
}

/// What became of a request's signals.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Submitted")]
pub(super) struct Counts {
    counted: u64,
    /// Signals that had been counted before.
    repeated: u64,
    ignored: u64,
    incidents: Vec<Filed>,
    #[serde(flatten)]
    more: Fields,
}

/// An incident that grew. A source's token is told only the id.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Filed {
    id: String,
    #[serde(flatten)]
    more: Fields,
}

/// A source may not read, so it is told only the counts and the incidents' ids.
pub(super) fn told(caller: &Caller, submitted: impl Serialize) -> Answer<Json<Counts>> {
    let mut told = reshaped::<Counts>(submitted)?;
    if caller.role == Role::Source {
        told.more.clear();
        told.incidents.iter_mut().for_each(|filed| filed.more.clear());
    }
    Ok(told)
}
