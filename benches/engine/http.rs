//! The same workload through `mendloop serve`: each lane posts a run, and waits for its end.

use std::sync::Arc;
use std::time::Instant;

use reqwest::Method;
use serde_json::json;

use crate::fixture::{Folder, Result, STEPS, Server, chain};

#[derive(serde::Deserialize)]
struct Ended {
    status: String,
}

#[tokio::main(flavor = "current_thread")]
pub async fn steps(lanes: usize, step: &str) -> Result<f64> {
    let folder = Folder::with(&chain(STEPS, step))?;
    let server = folder.serve()?;
    let request =
        server.request(Method::POST, "/api/runs?wait=30s")?.json(&json!({"workflow": "w"}));
    let request = Arc::new(request);
    let once = move || {
        let request = request.try_clone();
        async move {
            let run: Ended =
                request.ok_or("no copy")?.send().await?.error_for_status()?.json().await?;
            (run.status == "succeeded").then_some(()).ok_or("a run failed".into())
        }
    };
    Ok(crate::throughput::rate(lanes, once).await? * STEPS as f64)
}

/// The median time of a request, in milliseconds.
#[tokio::main(flavor = "current_thread")]
pub async fn latency(server: &Server, path: &str) -> Result<f64> {
    let request = server.request(Method::GET, path)?;
    let mut times = Vec::new();
    for _ in 0..51 {
        let began = Instant::now();
        request.try_clone().ok_or("no copy")?.send().await?.error_for_status()?.bytes().await?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(1000.0 * times[25].as_secs_f64())
}
