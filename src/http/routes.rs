//! Every operation, once. The router, the checks of tokens and the OpenAPI description all come
//! from this table, so none can be served without a role or a description.
//!
//! Generated clients are named after operations and schemas, so those keep their published names.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{Method, StatusCode};
use axum::middleware::{from_fn_with_state, map_request};
use axum::routing::get;
use tower_http::decompression::RequestDecompressionLayer;

use super::access::Access::{Anyone, Decide, Operate, Read, Report};
use super::access::{self, Door, Sender};
use super::answer::{Object, reshaped};
use super::openapi::{self, Operation, operation};
use super::request::{MAX_BODY, without_empty_encoding};
use super::{
    Answer, Refusal, Server, console, events, guard, hooks, incidents, lessons, linger, logs,
    metrics, otlp, output, runs, session, signals, upkeep, workflows,
};

const GET: Method = Method::GET;
const POST: Method = Method::POST;
const DELETE: Method = Method::DELETE;

#[rustfmt::skip]
fn operations() -> Vec<Operation> {
    vec![
        operation(GET, "/api/inbox", Read, runs::inbox, "listInbox", "What waits for a person, oldest first"),
        operation(GET, "/api/inbox/loose-ends", Read, runs::loose_ends, "listLooseEnds", "Pull requests to merge, and runs that stopped short"),

        operation(GET, "/api/runs", Read, runs::list, "listRuns", "Runs, newest first"),
        operation(GET, "/api/runs/totals", Read, runs::totals, "countRuns", "How many runs a filter finds, and their outcomes"),
        operation(POST, "/api/runs", Operate, runs::start, "startRun", "Start a run"),
        operation(GET, "/api/runs/{run}", Read, runs::show, "showRun", "A run, with its steps' outputs"),
        operation(POST, "/api/runs/{run}/approve", Decide, runs::decide::<true>, "approveRun", "Approve what it waits for"),
        operation(POST, "/api/runs/{run}/reject", Decide, runs::decide::<false>, "rejectRun", "Reject what it waits for"),
        operation(POST, "/api/runs/{run}/retry", Operate, runs::retry, "retryRun", "Run again what did not pass, or from a step on"),
        operation(POST, "/api/runs/{run}/pause", Operate, runs::pause, "pauseRun", "Start no more steps"),
        operation(POST, "/api/runs/{run}/resume", Operate, runs::resume, "resumeRun", "Go on after a pause"),
        operation(POST, "/api/runs/{run}/cancel", Operate, runs::cancel, "cancelRun", "End it and its processes"),
        operation(POST, "/api/runs/{run}/send", Operate, runs::send, "sendEvent", "Deliver an event to a `wait` step"),
        operation(POST, "/api/runs/{run}/verify", Operate, runs::verify, "verifyRun", "Repeat its proof, and answer when that is done").slow(),
        operation(GET, "/api/runs/{run}/timeline", Read, runs::timeline, "listTimeline", "What happened to it, in order"),
        operation(GET, "/api/runs/{run}/logs", Read, output::logs, "listLogs", "Which starts of its steps printed something"),
        operation(GET, "/api/runs/{run}/logs/{step}/{start}", Read, output::log, "readLog", "What one of them printed, so far").gives("text/plain"),
        operation(GET, "/api/runs/{run}/diff", Read, output::diff, "readDiff", "A repair's patch, or the commit that broke it").gives("text/plain"),
        operation(GET, "/api/runs/{run}/pull-request", Read, runs::pull_request, "showPullRequest", "Its pull request on the local forge"),
        operation(GET, "/api/events", Read, events::stream, "streamEvents", "Server-sent events as runs change").gives("text/event-stream"),

        operation(POST, "/api/signals", Report(Sender::Plain), signals::ours, "submitSignals", "Store signals, and queue the runs that they deserve").takes("application/json", "A signal, an array of them, or JSON lines"),
        operation(POST, "/api/alertmanager", Report(Sender::Alertmanager), signals::alertmanager, "submitAlerts", "The same, from Alertmanager").takes("application/json", "Alertmanager's webhook, version 4"),
        operation(POST, "/api/{project}/envelope/", Report(Sender::Sentry), signals::sentry, "submitEnvelope", "The same, from a Sentry SDK").takes("application/x-sentry-envelope", "An envelope"),
        operation(POST, "/v1/logs", Report(Sender::Plain), otlp::logs, "submitLogs", "The same, from OpenTelemetry's log records").takes(otlp::PROTOBUF, "An OTLP export of logs, which may also be JSON").gives("application/json"),
        operation(POST, "/v1/traces", Report(Sender::Plain), otlp::traces, "submitTraces", "The same, from the exceptions of its spans").takes(otlp::PROTOBUF, "An OTLP export of traces, which may also be JSON").gives("application/json"),
        operation(POST, "/api/ingest", Report(Sender::Plain), logs::ingest, "ingestLog", "The same, from a log").takes("text/plain", "A log"),
        operation(POST, "/api/scan", Operate, logs::scan, "scanLog", "Group a log's failures, and store nothing").takes("text/plain", "A log").gives("application/json"),

        operation(GET, "/api/incidents", Read, incidents::list, "listIncidents", "Incidents, with their counts over time"),
        operation(GET, "/api/incidents/{incident}", Read, incidents::why, "explainIncident", "Why it is one group, and what each gate said"),
        operation(POST, "/api/incidents/{incident}/mute", Operate, incidents::mute, "muteIncident", "Go on counting it, and queue no run"),
        operation(POST, "/api/incidents/{incident}/unmute", Operate, incidents::unmute, "unmuteIncident", "Let the gate look at it again"),
        operation(POST, "/api/incidents/{incident}/merge", Operate, incidents::merge, "mergeIncident", "Count it as part of another"),
        operation(POST, "/api/incidents/{incident}/queue", Operate, incidents::queue, "queueIncident", "Queue its run, whatever the gate says"),

        operation(GET, "/api/workflows", Read, workflows::list, "listWorkflows", "The project's workflows and the built-in ones"),
        operation(GET, "/api/workflows/{workflow}", Read, workflows::show, "showWorkflow", "A workflow's inputs, graph and next ticks"),
        operation(POST, "/api/workflows/{workflow}/pause", Operate, workflows::pause::<true>, "pauseWorkflow", "Let no tick, delivery or other run start it"),
        operation(POST, "/api/workflows/{workflow}/resume", Operate, workflows::pause::<false>, "resumeWorkflow", "Let them again"),
        operation(POST, "/api/workflows/{workflow}/backfill", Operate, workflows::backfill, "backfillWorkflow", "Run its past ticks, in order"),
        operation(POST, "/api/hooks/{workflow}", Report(Sender::Hook), hooks::deliver, "deliverHook", "Start a run of a workflow with `on.webhook`").takes("application/json", "Any JSON, which the run sees as `event.body`"),
        operation(GET, "/api/steps", Read, workflows::kinds, "listKinds", "The kinds of step, each with the schema of its settings"),
        operation(GET, "/api/check", Read, workflows::problems, "listProblems", "What is wrong with the workflow files now"),
        operation(POST, "/api/check", Operate, workflows::check, "checkWorkflow", "Validate a workflow, and store nothing"),

        operation(GET, "/api/memory", Read, lessons::search, "searchMemory", "Lessons, the best match first"),
        operation(GET, "/api/memory/{run}", Read, lessons::show, "showLesson", "What one run taught"),
        operation(DELETE, "/api/memory/{run}", Operate, lessons::forget, "forgetLesson", "Forget it"),
        operation(GET, "/api/stats", Read, lessons::stats, "showStats", "The funnel from signals to merged fixes"),

        operation(POST, "/api/doctor", Operate, upkeep::doctor, "checkSetUp", "Check git, the forge, the agent and the sandbox").slow(),
        operation(POST, "/api/reset", Operate, upkeep::reset, "resetForge", "Close and delete what mendloop has published").slow(),
        operation(POST, "/api/gc", Operate, upkeep::gc, "collectGarbage", "Delete what is old and finished").slow(),
        operation(GET, "/api/export", Operate, upkeep::export, "exportStore", "The whole store, as it stands at one moment").gives("application/x-ndjson"),

        operation(POST, "/api/session", Anyone, session::open, "signIn", "Spend a sign-in link on a token"),
        operation(GET, "/api/session", Read, session::show, "showSession", "Whose token this is"),
        operation(DELETE, "/api/session", Read, session::close, "signOut", "End a token that a link gave"),
        operation(GET, "/api/openapi.json", Read, describe, "describeApi", "This API in OpenAPI 3.1"),
        operation(GET, "/metrics", Read, metrics::metrics, "readMetrics", "Metrics for Prometheus").gives("text/plain"),
    ]
}

async fn describe() -> Answer<Object> {
    reshaped(openapi::document(operations()))
}

pub(super) fn router(server: Arc<Server>) -> Router {
    let add = |router: Router<Arc<Server>>, op: Operation| {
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
        .layer(map_request(without_empty_encoding))
        .layer(from_fn_with_state(Arc::clone(&server), guard::guard))
        .layer(map_request(linger::linger))
        // A probe may come under any name, and learns nothing.
        .route("/healthz", get(metrics::health))
        .with_state(server)
}
