//! Deliveries to a workflow's `on.webhook`.

use mendloop_engine::Start;
use mendloop_state::RunId;
use ring::hmac;
use serde_json::{Value, json};

use super::App;
use crate::failure::{Fault, Result};

impl App {
    /// Whether `signature` is the HMAC-SHA256 of `body` under the workflow's secret, in hex.
    pub(crate) fn is_signed(&self, name: &str, body: &[u8], signature: &str) -> bool {
        let workflow = self.workflow(name).ok();
        let secret =
            workflow.and_then(|it| std::env::var(it.triggers().webhook.secret_env()?).ok());
        let key = secret
            .filter(|it| !it.is_empty())
            .map(|it| hmac::Key::new(hmac::HMAC_SHA256, it.as_bytes()));
        key.zip(hex::decode(signature).ok())
            .is_some_and(|(key, tag)| hmac::verify(&key, body, &tag).is_ok())
    }

    /// Queues a run that sees `event`, unless this delivery has had one. Also says whether it is new.
    pub(crate) async fn deliver(
        &self,
        name: &str,
        mut event: Value,
        delivery: Option<String>,
    ) -> Result<(RunId, bool)> {
        let workflow = self.workflow(name)?;
        if workflow.triggers().webhook.secret_env().is_none() {
            return Err(Fault::Missing
                .because(format!("`{name}` takes no deliveries"), "give it `on.webhook = true`"));
        }
        if self.engine.is_schedule_paused(name).await? {
            return Err(Fault::Conflict.because(
                format!("`{name}` is paused"),
                "send it again after `mendloop workflows resume`",
            ));
        }
        self.project.hiding(&[]).redactor.redact_json(&mut event);
        let key = delivery.map(|id| format!("delivery {}", blake3::hash(id.as_bytes())));
        let attempt = async |mut commit| {
            let start =
                Start { trigger: json!({"event": event}), key: key.clone(), ..Start::default() };
            let staged = self.engine.stage_keyed(&mut commit, &workflow, start).await?;
            Ok((commit, staged))
        };
        self.store().transact(attempt).await
    }
}
