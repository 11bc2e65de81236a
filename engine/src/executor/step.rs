//! What a kind of step is.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{Conclusion, Context, StepError};

/// A kind of step, which workflows name in `uses`.
///
/// `run` may be called again for the same instance: after a crash, a failed attempt or a wait. It
/// must be safe to repeat, and should return soon after [`Context::cancellation`] fires.
#[async_trait]
pub trait Step: Send + Sync + 'static {
    /// The step's `with` table, after its templates are rendered.
    type Settings: DeserializeOwned + JsonSchema + Send;

    /// The name in `uses`.
    const NAME: &'static str;

    /// Whether the step takes `with.rules`, which the engine checks against its output, `this`.
    const GATE: bool = false;
    /// Whether its output follows from its settings alone, so that a rehearsal may run it.
    const PURE: bool = false;
    /// Whether its settings may use `secrets`. It must then keep [`Context::secrets`] out of its output and log.
    const SECRETS: bool = false;
    /// For a step that only waits, which `timeout` cannot end: the setting that limits its wait.
    const TIME_LIMIT: Option<&'static str> = None;

    /// Does the work.
    async fn run(
        &self,
        settings: Self::Settings,
        context: &Context,
    ) -> Result<Conclusion, StepError>;
}
