//! The same workload through `mendloop serve`: each lane posts a run, and asks until it has ended.

use std::time::Duration;

use serde_json::{Value, json};

use crate::fixture::{Folder, NO_OP, Result, STEPS, chain};

#[tokio::main(flavor = "current_thread")]
pub async fn steps(lanes: usize) -> Result<f64> {
    #[expect(deprecated, reason = "it is the provider that the program installs")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let folder = Folder::with(&chain(STEPS, NO_OP))?;
    let server = folder.serve()?;
    let token = std::fs::read_to_string(folder.path().join(".mendloop/token"))?.trim().to_owned();
    let client = reqwest::Client::builder().no_proxy().build()?;
    let url = format!("{}/api/runs", server.url);
    let once = move || {
        let client = client.clone();
        let url = url.clone();
        let token = token.clone();
        async move {
            let mut request = client.post(&url).json(&json!({"workflow": "w"}));
            loop {
                let run: Value =
                    request.bearer_auth(&token).send().await?.error_for_status()?.json().await?;
                if run["ended"].is_string() {
                    return (run["status"] == "succeeded")
                        .then_some(())
                        .ok_or("a run failed".into());
                }
                tokio::time::sleep(Duration::from_millis(2 + lanes as u64 / 2)).await;
                request = client.get(format!("{url}/{}", run["id"].as_str().unwrap_or_default()));
            }
        }
    };
    Ok(crate::throughput::rate(lanes, once).await? * STEPS as f64)
}
