//! What a run printed and what it changed, always as plain text.

use std::io::SeekFrom;
use std::path::Path;

use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use mendloop_state::Artifact;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::codec::{BytesCodec, FramedRead};

use super::Api;
use super::refusal::{Answer, Refusal};
use super::request::{Asked, At, TheRun};
use crate::failure::Failure;

const TEXT: (header::HeaderName, &str) = (header::CONTENT_TYPE, "text/plain; charset=utf-8");
const MAX_DIFF: usize = 2 << 20;

#[derive(Deserialize)]
pub(super) struct Which {
    step: String,
    start: u32,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Part {
    /// The first byte to send. To follow a running step, ask again from where the last answer ended.
    #[serde(default)]
    offset: u64,
    /// At most this many bytes. The default is all.
    limit: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Change {
    #[serde(default)]
    of: Of,
}

/// `patch` is what was verified, `prepared` is what triage has ready, and `culprit` is the commit
/// that broke it.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Of {
    #[default]
    Patch,
    Prepared,
    Culprit,
}

/// How a step's output refers to a change.
#[derive(Deserialize)]
#[serde(untagged)]
enum Held {
    Patch(Artifact),
    Commit(String),
}

pub(super) async fn logs(server: Api, TheRun(id): TheRun) -> Answer<Json<Vec<Value>>> {
    let engine = &server.app.engine;
    let mut listed = Vec::new();
    for log in engine.logs(&engine.load(&id).await?, None).await? {
        // A step that has just ended has left the spool. The next listing has it again.
        if let Ok(file) = tokio::fs::metadata(&log.file).await {
            listed.push(json!({"step": log.step, "start": log.start, "size": file.len()}));
        }
    }
    Ok(Json(listed))
}

pub(super) async fn log(
    server: Api,
    TheRun(id): TheRun,
    At(Which { step, start }): At<Which>,
    Asked(part): Asked<Part>,
) -> Answer {
    let engine = &server.app.engine;
    let open = async || {
        let logs = engine.logs(&engine.load(&id).await?, None).await?;
        let log =
            logs.iter().find(|log| log.step == step && log.start == start).ok_or_else(|| {
                let cause = format!("start {start} of `{step}` has printed nothing");
                Refusal::new(
                    StatusCode::NOT_FOUND,
                    cause,
                    format!("/api/runs/{id}/logs lists what there is"),
                )
            })?;
        stream(&log.file, &part).await
    };
    // The step may end, and its log move to the store, between finding and opening.
    match open().await {
        Err(_) => open().await,
        opened => opened,
    }
}

async fn stream(path: &Path, part: &Part) -> Answer {
    let mut file = tokio::fs::File::open(path).await.map_err(Failure::at(path))?;
    let size = file.metadata().await.map_err(Failure::at(path))?.len();
    let offset =
        file.seek(SeekFrom::Start(part.offset.min(size))).await.map_err(Failure::at(path))?;
    let wanted = file.take(part.limit.unwrap_or(u64::MAX).min(size - offset));
    let body = Body::from_stream(FramedRead::new(wanted, BytesCodec::new()));
    Ok(([TEXT], [("x-total-count", size.to_string())], body).into_response())
}

pub(super) async fn diff(
    server: Api,
    TheRun(id): TheRun,
    Asked(Change { of }): Asked<Change>,
) -> Answer {
    let (app, run) = (&server.app, server.app.engine.load(&id).await?.view());
    let field = match of {
        Of::Patch => "/patch",
        Of::Prepared => "/prepared",
        Of::Culprit => "/bisection/culprit/commit",
    };
    let mut said = run.steps.iter().rev().filter_map(|step| step.output.pointer(field));
    let text = match said.find_map(|value| Held::deserialize(value).ok()) {
        Some(Held::Patch(patch)) => Some(start_of(&app.store().fetch(&patch).await?).await?),
        Some(Held::Commit(id)) => {
            app.project.show(&id, MAX_DIFF + 1).await.map_err(Failure::broken)?
        }
        None => None,
    };
    let mut text = text.ok_or_else(|| {
        let hint = format!("/api/runs/{id} shows how far it got");
        Refusal::new(StatusCode::NOT_FOUND, format!("run {id} has no such diff"), hint)
    })?;
    let is_cut = text.len() > MAX_DIFF;
    if is_cut {
        // Half a line could be half a secret, which the redactor would not know.
        text.truncate(text[..MAX_DIFF].iter().rposition(|byte| *byte == b'\n').unwrap_or(0));
    }
    let text = app.project.redactor().redact(&String::from_utf8_lossy(&text)).into_owned();
    Ok(([TEXT], [("x-truncated", is_cut.to_string())], text).into_response())
}

async fn start_of(path: &Path) -> Answer<Vec<u8>> {
    let (file, mut bytes) =
        (tokio::fs::File::open(path).await.map_err(Failure::at(path))?, Vec::new());
    file.take(MAX_DIFF as u64 + 1).read_to_end(&mut bytes).await.map_err(Failure::at(path))?;
    Ok(bytes)
}
