//! Starting, reading and steering runs.

use std::time::Duration;

use axum::http::Uri;
use axum::{Extension, Json};
use mendloop_engine::{Period, Request};
use mendloop_state::{RunId, RunSummary, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::{Created, Fields, reshaped};
use super::paging::{Page, Paging};
use super::request::{Asked, Given, Key, TheRun};
use super::{Answer, Api, Failure, Refusal};
use crate::app::history::{Filter, Totals};
use crate::app::inbox::{self, Question};
use crate::app::loose_ends::LooseEnds;
use crate::app::moment;
use crate::app::pull_requests::PullRequest;
use crate::app::runs::ShownRun;
use crate::app::timeline::Moment;
use crate::app::tokens::Caller;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    /// The name of one of the project's workflows, or of a built-in one. It is never a path.
    workflow: String,
    #[serde(default)]
    inputs: Fields,
    /// The value of `tick`.
    #[serde(default, deserialize_with = "moment::read")]
    #[schemars(with = "Option<String>")]
    tick: Option<Timestamp>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Verdict")]
pub(super) struct Decision {
    /// Why. It is kept with the decision.
    note: Option<String>,
    /// The step to answer, if several wait.
    step: Option<String>,
    /// The wait's `subject`. With it, the decision is refused if what waits has changed.
    subject: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Again")]
pub(super) struct Retry {
    /// Void this step and all that follows it, approvals included.
    from: Option<String>,
    /// Guidance for the agent. Without `from`, the run goes back to its `guided_from`.
    note: Option<String>,
    /// Take up the workflow's file as it is now.
    #[serde(default)]
    latest: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Outside")]
pub(super) struct OutsideEvent {
    /// The name that a `wait` step waits for.
    event: String,
    #[serde(default)]
    data: Value,
}

/// A proof that was repeated.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Verification {
    holds: bool,
    proof: Option<String>,
    commit: String,
    receipt: Vec<Fields>,
    #[serde(flatten)]
    more: Fields,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Patience {
    /// Answer once the run has ended, is paused or asks a person, or after this long: up to "30s".
    wait: Option<Period>,
}

impl Patience {
    fn time(&self) -> Answer<Option<Duration>> {
        match self.wait {
            Some(wait) if wait.0 > LONGEST_WAIT => {
                Err(Refusal::bad("`wait` can be up to 30s; ask again for longer"))
            }
            wait => Ok(wait.map(|wait| wait.0)),
        }
    }
}

/// Within the time that any request gets, and that proxies allow by default.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

type Shown = Answer<Json<ShownRun>>;

pub(super) async fn list(
    server: Api,
    uri: Uri,
    Asked(filter): Asked<Filter>,
    Asked(paging): Asked<Paging>,
) -> Answer<Page<RunSummary>> {
    Ok(Page::new(&uri, filter.page(&server.app, paging.after.clone(), paging.limit()?).await?))
}

pub(super) async fn totals(server: Api, Asked(filter): Asked<Filter>) -> Answer<Json<Totals>> {
    Ok(Json(filter.totals(&server.app).await?))
}

pub(super) async fn loose_ends(server: Api) -> Answer<Json<LooseEnds>> {
    Ok(Json(server.app.loose_ends().await?))
}

pub(super) async fn pull_request(server: Api, TheRun(id): TheRun) -> Answer<Json<PullRequest>> {
    Ok(Json(server.app.local_pull_request(&id).await?))
}

/// Only the page's own runs are loaded, so a long inbox is as quick as a short one.
pub(super) async fn inbox(
    server: Api,
    uri: Uri,
    Asked(paging): Asked<Paging>,
) -> Answer<Page<Question>> {
    let (shown, next) = paging.part(inbox::asking(&server.app, paging.reach()?).await?)?;
    let mut page = Page::new(&uri, (inbox::questions(&server.app, &shown).await?, next));
    page.total = Some(server.app.census().await?.asking());
    Ok(page)
}

pub(super) async fn show(
    server: Api,
    TheRun(id): TheRun,
    Asked(patience): Asked<Patience>,
) -> Shown {
    Ok(Json(server.app.show(&server.app.rested(&id, patience.time()?).await?).await?))
}

pub(super) async fn timeline(
    server: Api,
    uri: Uri,
    TheRun(id): TheRun,
    Asked(paging): Asked<Paging>,
) -> Answer<Page<Moment>> {
    let run = server.app.engine.load(&id).await?;
    Ok(Page::new(
        &uri,
        server.app.timeline(&run, paging.position()? as u64, paging.limit()?).await?,
    ))
}

pub(super) async fn start(
    server: Api,
    Key(key): Key,
    Asked(patience): Asked<Patience>,
    Given(new): Given<NewRun>,
) -> Answer<Created<ShownRun>> {
    let patience = patience.time()?;
    let (id, is_new) = server.app.queue(&new.workflow, new.inputs, new.tick, key).await?;
    let run = server.app.rested(&id, patience).await?;
    Ok(Created {
        is_new,
        location: format!("/api/runs/{}", run.id()),
        value: server.app.show(&run).await?,
    })
}

pub(super) async fn decide<const APPROVED: bool>(
    server: Api,
    TheRun(id): TheRun,
    Extension(caller): Extension<Caller>,
    key: Key,
    Given(Decision { note, step, subject }): Given<Decision>,
) -> Shown {
    let request = Request::Decide { approved: APPROVED, by: caller.name, note, step, subject };
    steer(server, id, key, request).await
}

pub(super) async fn retry(
    server: Api,
    TheRun(id): TheRun,
    key: Key,
    Given(Retry { from, note, latest }): Given<Retry>,
) -> Shown {
    let request = Request::Retry { from, note };
    if !latest {
        return steer(server, id, key, request).await;
    }
    Ok(Json(server.app.show(&server.app.retry_latest(&id, request, key.0).await?).await?))
}

pub(super) async fn pause(server: Api, TheRun(id): TheRun, key: Key) -> Shown {
    steer(server, id, key, Request::Pause).await
}

pub(super) async fn resume(server: Api, TheRun(id): TheRun, key: Key) -> Shown {
    steer(server, id, key, Request::Resume).await
}

pub(super) async fn cancel(server: Api, TheRun(id): TheRun, key: Key) -> Shown {
    steer(server, id, key, Request::Cancel).await
}

pub(super) async fn send(
    server: Api,
    TheRun(id): TheRun,
    key: Key,
    Given(OutsideEvent { event, data }): Given<OutsideEvent>,
) -> Shown {
    steer(server, id, key, Request::Send { event, data }).await
}

async fn steer(server: Api, id: RunId, Key(key): Key, request: Request) -> Shown {
    Ok(Json(server.app.show(&server.app.steer(&id, request, key).await?).await?))
}

/// It stores nothing, so it is done while its caller waits.
pub(super) async fn verify(server: Api, TheRun(id): TheRun) -> Answer<Json<Verification>> {
    let recorded = server.app.receipt(&id).await?;
    let project = server.app.project.clone();
    let cancel = server.app.shutdown.child_token();
    let _on_hang_up = cancel.clone().drop_guard();
    let repeated =
        server.apart(async move { recorded.repeat(&project, &cancel, &|_| ()).await })?;
    reshaped(repeated.await.map_err(Failure::broken)?.map_err(Failure::broken)?)
}
