//! What a run printed and what it changed, always as plain text.

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::codec::{BytesCodec, FramedRead};

use super::request::{Asked, At, TheRun};
use super::{Answer, Api};
use crate::app::output::{Diff, open_part};
use crate::failure::Fault;

const TEXT: (header::HeaderName, &str) = (header::CONTENT_TYPE, "text/plain; charset=utf-8");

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
    of: Diff,
    /// The patch's hash or the commit, as the run gave it. If the run has another by now, there is none.
    hash: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Log {
    step: String,
    /// Counts attempts, restarts and wake-ups alike, from 1.
    start: u32,
    size: u64,
}

pub(super) async fn logs(server: Api, TheRun(id): TheRun) -> Answer<Json<Vec<Log>>> {
    let engine = &server.app.engine;
    let mut listed = Vec::new();
    for log in engine.logs(&engine.load(&id).await?, None).await? {
        // A step that has just ended has left the spool. The next listing has it again.
        if let Ok(file) = tokio::fs::metadata(&log.file).await {
            listed.push(Log { step: log.step, start: log.start, size: file.len() });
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
                Fault::Missing.because(cause, format!("/api/runs/{id}/logs lists what there is"))
            })?;
        open_part(&log.file, |_| part.offset, part.limit.unwrap_or(u64::MAX)).await
    };
    // The step may end, and its log move to the store, between finding and opening.
    let (wanted, size) = match open().await {
        Err(_) => open().await?,
        Ok(opened) => opened,
    };
    let body = Body::from_stream(FramedRead::new(wanted, BytesCodec::new()));
    Ok(([TEXT], [("x-total-count", size)], body).into_response())
}

pub(super) async fn diff(
    server: Api,
    TheRun(id): TheRun,
    Asked(Change { of, hash }): Asked<Change>,
) -> Answer {
    let (text, is_cut) = server.app.diff(&server.app.view(&id).await?, of, hash.as_deref()).await?;
    Ok(([TEXT], [("x-truncated", is_cut.to_string())], text).into_response())
}
