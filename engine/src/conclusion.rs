//! What running a step can come to.

use std::time::Duration;

use mendloop_state::{Awaited, Stop, StoreError, Timestamp, Wait};
use serde::Serialize;
use serde_json::Value;

/// The outcome of a run that got no answer in time. Whatever waits for its success does not go on.
pub const EXPIRED: &str = "expired";

/// How a step came back, when nothing went wrong.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Conclusion {
    Done(Value),
    /// It found nothing to do, and counts as a step whose `if` was false.
    Skip,
    /// The answer is no. With `redo`, the step's own `redo` gets its chance before the run ends.
    Stop {
        stop: Stop,
        output: Value,
        redo: bool,
    },
    /// The step will be run again when the wait is over. `output` is shown meanwhile.
    Wait {
        wait: Wait,
        output: Value,
    },
}

impl Conclusion {
    /// Finishes with an output.
    pub fn done(output: &impl Serialize) -> Result<Self, StepError> {
        Ok(Self::Done(serde_json::to_value(output)?))
    }

    /// Waits, with nothing to show but a summary.
    pub fn wait(what: &str, summary: String, on: Awaited) -> Self {
        Self::Wait { wait: Wait { what: what.to_owned(), summary, on }, output: Value::Null }
    }
}

/// A failed attempt.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct StepError {
    pub(crate) message: Box<str>,
    pub(crate) output: Value,
    pub(crate) retryable: bool,
    /// The store failed for now, which is no fault of the step's. It starts again as after a crash.
    pub(crate) is_outage: bool,
    /// The shortest pause before the next attempt.
    pub(crate) pause: Duration,
    /// Set if this is no failure, but a way out of the step from deep inside it.
    pub(crate) early: Option<Box<Conclusion>>,
}

impl StepError {
    /// A failure that the step's `retry` or `redo` may cure.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into().into(),
            output: Value::Null,
            retryable: true,
            is_outage: false,
            pause: Duration::ZERO,
            early: None,
        }
    }

    /// A failure that neither `retry` nor `redo` can cure.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self { retryable: false, ..Self::new(message) }
    }

    /// Not a failure: the step runs again at `until`, within the same attempt.
    pub fn park(what: &str, summary: impl Into<String>, until: Timestamp) -> Self {
        let summary = summary.into();
        Self::concluding(summary.clone(), Conclusion::wait(what, summary, Awaited::Time(until)))
    }

    /// The same as [`Self::park`], but the step also runs again at each `resume` before then.
    pub fn poll(what: &str, summary: impl Into<String>, until: Timestamp) -> Self {
        let summary = summary.into();
        Self::concluding(summary.clone(), Conclusion::wait(what, summary, Awaited::Poll(until)))
    }

    /// Whether it ends the run with an outcome, as [`Self::stop`] does.
    pub fn is_stop(&self) -> bool {
        matches!(self.early.as_deref(), Some(Conclusion::Stop { .. }))
    }

    /// Not a failure: the run ends with `outcome`, because of `unmet`. `next` is the way out.
    pub fn stop(outcome: &str, unmet: impl Into<String>, next: impl Into<String>) -> Self {
        let unmet = unmet.into();
        let stop =
            Stop { outcome: outcome.into(), unmet: vec![unmet.clone()], next: Some(next.into()) };
        Self::concluding(unmet, Conclusion::Stop { stop, output: Value::Null, redo: false })
    }

    pub(crate) fn concluding(message: String, conclusion: Conclusion) -> Self {
        Self { early: Some(Box::new(conclusion)), ..Self::new(message) }
    }

    /// Holds the next attempt back for at least `pause`, whatever the step's backoff.
    pub fn not_before(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    /// Keeps what the step had produced, for `show` and for `always` steps.
    pub fn with_output(self, output: Value) -> Self {
        Self { output, ..self }
    }
}

impl From<StoreError> for StepError {
    fn from(error: StoreError) -> Self {
        Self { is_outage: error.may_pass(), ..Self::fatal(error.to_string()) }
    }
}

impl From<crate::EngineError> for StepError {
    fn from(error: crate::EngineError) -> Self {
        match error {
            crate::EngineError::Refused { cause, hint } => Self::fatal(format!("{cause}; {hint}")),
            crate::EngineError::Store(error) => error.into(),
            other => Self::fatal(other.to_string()),
        }
    }
}

impl From<serde_json::Error> for StepError {
    fn from(error: serde_json::Error) -> Self {
        Self::fatal(error.to_string())
    }
}
