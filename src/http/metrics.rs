//! Health, and metrics in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use mendloop_state::{RunStatus, Timestamp};

use serde_json::json;

use super::{Answer, Api, Refusal};
use crate::app::schedules::ShownWorkflow;

const HEALTH_PATIENCE: Duration = Duration::from_secs(5);
const UNFINISHED: [RunStatus; 4] =
    [RunStatus::Pending, RunStatus::Running, RunStatus::Waiting, RunStatus::Paused];

/// How many requests this process has answered, by operation and status.
#[derive(Default)]
pub(super) struct Requests(Mutex<BTreeMap<(&'static str, u16), u64>>);

impl Requests {
    pub(super) fn count(&self, operation: &'static str, status: StatusCode) {
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *counts.entry((operation, status.as_u16())).or_default() += 1;
    }
}

/// Healthy means that the store answers. It takes no token, so it tells nothing more.
pub(super) async fn health(server: Api) -> Answer {
    match tokio::time::timeout(HEALTH_PATIENCE, server.app.is_store_up()).await {
        Ok(true) => Ok(Json(json!({"status": "ok"})).into_response()),
        _ => Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the store does not answer",
            "run `mendloop doctor`",
        )),
    }
}

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn family(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, impl Display)>,
    ) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.0 += &format!("# HELP mendloop_{name} {help}\n# TYPE mendloop_{name} {kind}\n");
        self.0.extend(
            samples.into_iter().map(|(labels, value)| format!("mendloop_{name}{labels} {value}\n")),
        );
    }

    fn one(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, help, [(String::new(), value)]);
    }
}

fn labels(pairs: &[(&str, &dyn Display)]) -> String {
    let pair = |(name, value): &(&str, &dyn Display)| {
        let value =
            value.to_string().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        format!("{name}=\"{value}\"")
    };
    format!("{{{}}}", pairs.iter().map(pair).collect::<Vec<_>>().join(","))
}

pub(super) async fn metrics(server: Api) -> Answer {
    let census = server.app.census().await?;
    let mut text = Exposition::default();
    text.family(
        "build_info",
        "The version.",
        [(labels(&[("version", &env!("CARGO_PKG_VERSION"))]), 1)],
    );
    let having = |status: RunStatus| (labels(&[("status", &status)]), census.having(status));
    text.family("runs", "Unfinished runs.", UNFINISHED.map(having));
    text.one("runs_needing_person", "Runs that wait for a decision.", census.asking());
    let oldest = server.app.oldest_pending().await?;
    let age = oldest.map(|run| Timestamp::now().since(run.created)).unwrap_or_default();
    text.one(
        "oldest_pending_seconds",
        "The age of the oldest run that has not begun.",
        age.as_secs(),
    );

    let workflows = server.app.workflows(0).await?;
    let mut each = |name: &str, help: &str, value: fn(&ShownWorkflow) -> Option<f64>| {
        let samples =
            workflows.iter().filter_map(|it| Some((labels(&[("workflow", &it.name)]), value(it)?)));
        text.family(&format!("workflow_{name}"), help, samples);
    };
    each("last_success_timestamp_seconds", "When a run last succeeded.", |it| {
        Some(it.record.last_success?.millis() as f64 / 1000.0)
    });
    each("failures_total", "Runs that have failed.", |it| Some(it.record.failures as f64));
    each("duration_seconds", "How long the last run took.", |it| Some(it.last.as_ref()?.seconds));
    each("skipped_ticks_total", "Ticks that started no run.", |it| {
        Some(it.record.skipped_ticks as f64)
    });
    let today = server.app.spent_today().await?;
    text.one("agent_dollars_today", "What agents have spent since midnight UTC.", today);
    text.one(
        "signals_total",
        "Signals that this process has counted over HTTP.",
        server.signals.load(Ordering::Relaxed),
    );
    let requests = server.requests.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let answered = requests.iter().map(|((operation, status), count)| {
        (labels(&[("operation", operation), ("status", status)]), count)
    });
    text.family("http_requests_total", "Requests that this process has answered.", answered);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.0)
        .into_response())
}
