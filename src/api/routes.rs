//! Every operation, once. The router, the checks of tokens and the OpenAPI description all come
//! from this table, so none can be served without a role or a description.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_request};
use axum::routing::get;
use tower_http::decompression::RequestDecompressionLayer;

use super::access::Access::{Anyone, Decide, Operate, Read, Report};
use super::access::{self, Door, Sender};
use super::openapi::{self, Operation as Op};
use super::refusal::Refusal;
use super::request::MAX_BODY;
use super::{
    Server, console, events, guard, incidents, lessons, linger, logs, metrics, output, runs,
    session, signals, timeline, upkeep, workflows,
};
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
        Op::post("/api/runs/{run}/send", Operate, runs::send).named("sendEvent", "Deliver an event to a `wait` step").body::<runs::Outside>().keyed().gives("Run"),
        Op::post("/api/runs/{run}/verify", Operate, runs::verify).named("verifyRun", "Repeat its proof, and answer when that is done").slow().gives("Verification"),
        Op::get("/api/runs/{run}/timeline", Read, timeline::list).named("listTimeline", "What happened to it, in order").page_of("Moment"),
        Op::get("/api/runs/{run}/logs", Read, output::logs).named("listLogs", "Which starts of its steps printed something").list_of("Log"),
        Op::get("/api/runs/{run}/logs/{step}/{start}", Read, output::log).named("readLog", "What one of them printed, so far").query::<output::Part>().text("text/plain"),
        Op::get("/api/runs/{run}/diff", Read, output::diff).named("readDiff", "A repair's patch, or the commit that broke it").query::<output::Change>().text("text/plain"),
        Op::get("/api/events", Read, events::stream).named("streamEvents", "Server-sent events as runs change").text("text/event-stream"),

        Op::post("/api/signals", Report(Sender::Plain), signals::ours).named("submitSignals", "Store signals, and queue the runs that they deserve").takes("application/json", "A signal, an array of them, or JSON lines").keyed().gives("Submitted"),
        Op::post("/api/alertmanager", Report(Sender::Alertmanager), signals::alertmanager).named("submitAlerts", "The same, from Alertmanager").takes("application/json", "Alertmanager's webhook, version 4").gives("Submitted"),
        Op::post("/api/{project}/envelope/", Report(Sender::Sentry), signals::sentry).named("submitEnvelope", "The same, from a Sentry SDK").takes("application/x-sentry-envelope", "An envelope").gives("Object"),
        Op::post("/api/ingest", Report(Sender::Plain), logs::ingest).named("ingestLog", "The same, from a log").takes("text/plain", "A log").gives("Submitted"),
        Op::post("/api/scan", Operate, logs::scan).named("scanLog", "Group a log's failures, and store nothing").query::<logs::Reading>().takes("text/plain", "A log").gives("Object"),

        Op::get("/api/incidents", Read, incidents::list).named("listIncidents", "Incidents, with their counts over time").query::<incidents::Wanted>().page_of("Incident"),
        Op::get("/api/incidents/{incident}", Read, incidents::why).named("explainIncident", "Why it is one group, and what each gate said").gives("Why"),
        Op::post("/api/incidents/{incident}/mute", Operate, incidents::mute).named("muteIncident", "Go on counting it, and queue no run").body::<incidents::Quiet>().gives("Incident"),
        Op::post("/api/incidents/{incident}/unmute", Operate, incidents::unmute).named("unmuteIncident", "Let the gate look at it again").gives("Incident"),
        Op::post("/api/incidents/{incident}/merge", Operate, incidents::merge).named("mergeIncident", "Count it as part of another").body::<incidents::Merger>().gives("Incident"),
        Op::post("/api/incidents/{incident}/queue", Operate, incidents::queue).named("queueIncident", "Queue its run, whatever the gate says").gives("Incident"),

        Op::get("/api/workflows", Read, workflows::list).named("listWorkflows", "The project's workflows and the built-in ones").list_of("Workflow"),
        Op::get("/api/workflows/{workflow}", Read, workflows::show).named("showWorkflow", "A workflow's inputs, graph and next ticks").query::<workflows::Ticks>().gives("Workflow"),
        Op::get("/api/steps", Read, workflows::kinds).named("listKinds", "The kinds of step, each with the schema of its settings").list_of("Object"),
        Op::get("/api/check", Read, workflows::problems).named("listProblems", "What is wrong with the workflow files now").list_of("Problem"),
        Op::post("/api/check", Operate, workflows::check).named("checkWorkflow", "Validate a workflow, and store nothing").body::<workflows::Draft>().gives("Workflow"),

        Op::get("/api/memory", Read, lessons::search).named("searchMemory", "Lessons, the best match first").query::<lessons::Search>().page_of("Lesson"),
        Op::get("/api/memory/{run}", Read, lessons::show).named("showLesson", "What one run taught").gives("Lesson"),
        Op::delete("/api/memory/{run}", Operate, lessons::forget).named("forgetLesson", "Forget it"),
        Op::get("/api/stats", Read, lessons::stats).named("showStats", "The funnel from signals to merged fixes").query::<lessons::Since>().gives("Object"),

        Op::post("/api/doctor", Operate, upkeep::doctor).named("checkSetUp", "Check git, the forge, the agent and the sandbox").body::<upkeep::Examination>().slow().gives("Object"),
        Op::post("/api/reset", Operate, upkeep::reset).named("resetForge", "Close and delete what mendloop has published").body::<upkeep::Consent>().slow().gives("Object"),
        Op::post("/api/gc", Operate, upkeep::gc).named("collectGarbage", "Delete what is old and finished").body::<upkeep::Sweep>().slow().gives("Object"),
        Op::get("/api/export", Operate, upkeep::export).named("exportStore", "The whole store, as it stands at one moment").text("application/x-ndjson"),

        Op::post("/api/session", Anyone, session::open).named("signIn", "Spend a sign-in link on a token").body::<session::SignIn>().gives("Token"),
        Op::get("/api/session", Read, session::show).named("showSession", "Whose token this is").gives("Session"),
        Op::delete("/api/session", Read, session::close).named("signOut", "End a token that a link gave"),
        Op::get("/api/openapi.json", Read, openapi::document).named("describeApi", "This API in OpenAPI 3.1").gives("Object"),
        Op::get("/metrics", Read, metrics::metrics).named("readMetrics", "Metrics for Prometheus").text("text/plain"),
    ]
}

pub(super) fn router(server: Arc<Server>) -> Router {
    let add = |router: Router<Arc<Server>>, op: Op| {
        let door = Door {
            server: Arc::clone(&server),
            access: op.access,
            operation: op.name,
            is_slow: op.is_slow,
        };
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
        .layer(map_request(linger::linger))
        // A probe may come under any name, and learns nothing.
        .route("/healthz", get(metrics::health))
        .with_state(server)
}
