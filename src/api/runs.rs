//! Starting, reading and steering runs.

use crate::app::App;
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use mendloop_engine::Request;
use mendloop_state::{Commit, RunId};

use mendloop_steps::agent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::idempotency::Key;
use super::paging::{Paging, page};
use super::refusal::{Answer, Refusal};
use super::request::{Asked, Given, TheRun};
use super::tokens::Caller;
use super::{Api, Server, workflows};
use crate::failure::Failure;
use crate::history::Filter;
use crate::inbox;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    /// The name of one of the project's workflows, or of a built-in one. It is never a path.
    workflow: String,
    #[serde(default)]
    inputs: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Verdict {
    /// Why. It is kept with the decision.
    note: Option<String>,
    /// The step to answer, if several wait.
    step: Option<String>,
    /// The wait's `subject`. With it, the decision is refused if what waits has changed.
    subject: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Again {
    /// Void this step and all that follows it, approvals included.
    from: Option<String>,
    /// Guidance for the agent.
    note: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Outside {
    /// The name that a `wait` step waits for.
    event: String,
    #[serde(default)]
    data: Value,
}

pub(super) async fn list(
    server: Api,
    uri: Uri,
    Asked(filter): Asked<Filter>,
    Asked(paging): Asked<Paging>,
) -> Answer {
    let (runs, next) = filter.page(&server.app, paging.after.clone(), paging.limit()?).await?;
    Ok(page(&uri, &runs, next))
}

/// Only the page's own runs are loaded, so a long inbox is as quick as a short one.
pub(super) async fn inbox(server: Api, uri: Uri, Asked(paging): Asked<Paging>) -> Answer {
    let mut runs = server.app.engine.unfinished().await?;
    runs.retain(|run| run.needs_person);
    let (shown, next) = paging.part(&runs)?;
    let items = inbox::questions(&server.app, shown).await?;
    Ok(([("x-total-count", runs.len().to_string())], page(&uri, &items, next)).into_response())
}

pub(super) async fn show(server: Api, TheRun(id): TheRun) -> Answer<Json<Value>> {
    describe(&server.app, &id).await
}

/// The run as `mendloop show` has it, with its graph, its cost and the incident that it is about.
async fn describe(app: &App, id: &RunId) -> Answer<Json<Value>> {
    let run = app.engine.load(id).await?;
    let mut view = json!(run.view());
    view["graph"] = run.workflow().to_json()["steps"].take();

    view["usage"] = json!(agent::usage(app.store(), id).await?);
    view["incident"] = run.trigger()["incident"].clone();
    Ok(Json(view))
}

pub(super) async fn start(server: Api, key: Key, Given(new): Given<NewRun>) -> Answer {
    let (app, once) = (&server.app, key.of(json!(["start", new])));
    let effect = async {
        let workflow = workflows::named(app, &new.workflow)?;
        for (name, value) in &new.inputs {
            app.refuse_secret_in(&format!("the input `{name}`"), value)?;
        }
        let mut commit = Commit::default();
        let id = app.engine.stage(&mut commit, &workflow, new.inputs.clone(), Value::Null).await?;
        once.record(&mut commit, &id)?;
        app.store().commit(commit).await?;
        Ok(id)
    };
    let (id, is_new) = once.perform(app.store(), effect).await?;
    let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
    let location = [(header::LOCATION, format!("/api/runs/{id}"))];
    Ok((status, location, describe(app, &id).await?).into_response())
}

pub(super) async fn decide<const APPROVED: bool>(
    server: Api,
    TheRun(id): TheRun,
    Extension(caller): Extension<Caller>,
    key: Key,
    Given(Verdict { note, step, subject }): Given<Verdict>,
) -> Answer {
    let note = server.app.note(note);
    steer(
        &server,
        id,
        key,
        Request::Decide { approved: APPROVED, by: caller.name, note, step, subject },
    )
    .await
}

pub(super) async fn retry(
    server: Api,
    TheRun(id): TheRun,
    key: Key,
    Given(again): Given<Again>,
) -> Answer {
    let note = server.app.note(again.note);
    steer(&server, id, key, Request::Retry { from: again.from, note }).await
}

pub(super) async fn pause(server: Api, TheRun(id): TheRun, key: Key) -> Answer {
    steer(&server, id, key, Request::Pause).await
}

pub(super) async fn resume(server: Api, TheRun(id): TheRun, key: Key) -> Answer {
    steer(&server, id, key, Request::Resume).await
}

pub(super) async fn cancel(server: Api, TheRun(id): TheRun, key: Key) -> Answer {
    steer(&server, id, key, Request::Cancel).await
}

pub(super) async fn send(
    server: Api,
    TheRun(id): TheRun,
    key: Key,
    Given(Outside { event, data }): Given<Outside>,
) -> Answer {
    server.app.refuse_secret_in("the event", &json!([event, data]))?;
    steer(&server, id, key, Request::Send { event, data }).await
}

async fn steer(server: &Server, id: RunId, key: Key, request: Request) -> Answer {
    let (app, once) = (&server.app, key.of(json!([id, format!("{request:?}")])));
    let effect = async {
        let recorded = app.engine.request_with(&id, &request, |commit| once.record(commit, &id));
        recorded.await.map_err(Refusal::mistake(StatusCode::CONFLICT))?;
        Ok(id.clone())
    };
    once.perform(app.store(), effect).await?;
    Ok(describe(app, &id).await?.into_response())
}

/// It stores nothing, so it is done while its caller waits.
pub(super) async fn verify(server: Api, TheRun(id): TheRun) -> Answer {
    let recorded = server.app.receipt(&id).await.map_err(Refusal::mistake(StatusCode::CONFLICT))?;
    let (project, cancel) = (server.app.project.clone(), server.stop.child_token());
    let _on_hang_up = cancel.clone().drop_guard();
    let repeated =
        server.apart(async move { recorded.repeat(&project, &cancel, &|_| ()).await })?;
    let repeated = repeated.await.map_err(Failure::broken)?.map_err(Failure::broken)?;
    Ok(Json(repeated).into_response())
}
