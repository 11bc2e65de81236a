//! `signal`: hands a signal to intake, once however often the step is started.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_state::RunId;
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::intake::{Delivery, Intake, Origin};

pub(super) struct Signal(pub(super) Arc<Project>);

/// Emits a signal, once however often the step starts. `with` takes any field of a signal, such as
/// `kind`, `detail` or `fingerprint`. The output is `{incident, fingerprint, count, open_run, unmet}`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Settings {
    /// What happened, in a line.
    reason: String,
    /// Any other field of a signal, such as `kind`, `detail` or `fingerprint`.
    #[serde(flatten)]
    fields: Map<String, Value>,
}

#[derive(Default, Serialize)]
struct Output {
    /// The incident's id. There is none if an ignore rule matched.
    incident: Option<String>,
    fingerprint: Option<String>,
    count: u64,
    /// The incident's unfinished run, whether new or old.
    open_run: Option<RunId>,
    /// Why the intake gate queued no run.
    unmet: Vec<String>,
}

#[async_trait]
impl Step for Signal {
    type Settings = Settings;
    const NAME: &'static str = "signal";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let Settings { reason, mut fields } = settings;
        fields.insert("reason".into(), reason.into());
        fields.entry("run_id").or_insert(context.run().as_str().into());
        let signal = mendloop_signals::Signal::try_from(Value::Object(fields))
            .map_err(|cause| StepError::fatal(cause.to_string()))?;
        let source = Some(format!("step {}", context.name()));
        let origin = Origin { source, reproduce: None, run: Some(context.run().clone()) };
        let delivery = Delivery { origin, key: Some(context.key()), offset: None };
        let submitted = Intake::new(context.engine(), &self.0).submit(vec![signal], delivery).await;
        let filed = submitted?.incidents.pop();
        Conclusion::done(&filed.map_or_else(Output::default, |filed| Output {
            incident: Some(filed.id),
            fingerprint: Some(filed.fingerprint),
            count: filed.count,
            open_run: filed.open_run,
            unmet: filed.unmet,
        }))
    }
}
