//! Every operation, once. The router, the checks of tokens and the OpenAPI description all come
//! from this table, so none can be served without a role or a description.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use tower_http::decompression::RequestDecompressionLayer;

use super::access::Access::{Anyone, Decide, Operate, Read};
use super::access::{self, Door};
use super::openapi::{self, Operation as Op};
use super::refusal::Refusal;
use super::request::MAX_BODY;
use super::{Server, console, events, guard, metrics, output, runs, session, timeline, workflows};
use crate::history::Filter;

#[rustfmt::skip]
pub(super) fn operations() -> Vec<Op> {
    vec![
        Op::get("/api/inbox", Read, runs::inbox).named("listInbox", "What waits for a person, oldest first").page_of("Question"),

        Op::get("/api/runs", Read, runs::list).named("listRuns", "Runs, newest first").query::<Filter>().page_of("RunSummary"),
        Op::post("/api/runs", Operate, runs::start).named("startRun", "Start a run").body::<runs::NewRun>().keyed().creates("Run"),
        Op::get("/api/runs/{run}", Read, runs::show).named("showRun", "A run, with its steps' outputs").gives("Run"),
        Op::post("/api/runs/{run}/approve", Decide, runs::decide::<true>).named("approveRun", "Approve what it waits for").body::<runs::Verdict>().keyed().gives("Run"),
        Op::post("/api/runs/{run}/reject", Decide, runs::decide::<false>).named("rejectRun", "Reject what it waits for").body::<runs::Verdict>().keyed().gives("Run"),
        Op::post("/api/runs/{run}/retry", Operate, runs::retry).named("retryRun", "Run again what did not pass, or from a step on").body::<runs::Again>().keyed().gives("Run"),
        Op::post("/api/runs/{run}/pause", Operate, runs::pause).named("pauseRun", "Start no more steps").keyed().gives("Run"),
        Op::post("/api/runs/{run}/resume", Operate, runs::resume).named("resumeRun", "Go on after a pause").keyed().gives("Run"),
        Op::post("/api/runs/{run}/cancel", Operate, runs::cancel).named("cancelRun", "End it and its processes").keyed().gives("Run"),
        Op::post("/api/runs/{run}/verify", Operate, runs::verify).named("verifyRun", "Repeat its proof, and answer when that is done").gives("Verification"),
        Op::get("/api/runs/{run}/timeline", Read, timeline::list).named("listTimeline", "What happened to it, in order").page_of("Moment"),
        Op::get("/api/runs/{run}/logs", Read, output::logs).named("listLogs", "Which starts of its steps printed something").list_of("Log"),
        Op::get("/api/runs/{run}/logs/{step}/{start}", Read, output::log).named("readLog", "What one of them printed, so far").query::<output::Part>().text("text/plain"),
        Op::get("/api/runs/{run}/diff", Read, output::diff).named("readDiff", "A repair's patch, or the commit that broke it").query::<output::Change>().text("text/plain"),
        Op::get("/api/events", Read, events::stream).named("streamEvents", "Server-sent events as runs change").text("text/event-stream"),

        Op::get("/api/workflows/{workflow}", Read, workflows::show).named("showWorkflow", "A workflow's inputs, graph and next ticks").gives("Workflow"),

        Op::post("/api/session", Anyone, session::open).named("signIn", "Spend a sign-in link on a token").body::<session::SignIn>().gives("Token"),
        Op::get("/api/session", Read, session::show).named("showSession", "Whose token this is").gives("Session"),
        Op::delete("/api/session", Read, session::close).named("signOut", "End a token that a link gave"),
        Op::get("/api/openapi.json", Read, openapi::document).named("describeApi", "This API in OpenAPI 3.1").gives("Object"),
        Op::get("/metrics", Read, metrics::metrics).named("readMetrics", "Metrics for Prometheus").text("text/plain"),
    ]
}

pub(super) fn router(server: Arc<Server>) -> Router {
    let add = |router: Router<Arc<Server>>, op: Op| {
        let door = Door { server: Arc::clone(&server), access: op.access, operation: op.name };
        router.route(op.path, op.handler.route_layer(from_fn_with_state(door, access::admit)))
    };
    (operations().into_iter().fold(Router::new(), add))
        .method_not_allowed_fallback(async || {
            Refusal::bad("this path does not take that method")
                .with_status(StatusCode::METHOD_NOT_ALLOWED)
        })
        .fallback(console::file)
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(RequestDecompressionLayer::new())
        .layer(from_fn_with_state(Arc::clone(&server), guard::guard))
        // A probe may come under any name, and learns nothing.
        .route("/healthz", get(metrics::health))
        .with_state(server)
}
