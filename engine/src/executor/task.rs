//! One start of one step, from its launch to its reports.

use std::time::Duration;

use mendloop_state::StoreError;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::run::Report;

use crate::{Conclusion, Context, StepError};

/// How long a step that was told to stop gets for ending its processes, before it is dropped.
const GRACE: Duration = Duration::from_secs(8);
/// Before a step that met an outage of the store starts again.
const AFTER_OUTAGE: Duration = Duration::from_secs(2);

pub(super) async fn perform(settings: Value, context: Context) -> Result<Vec<Report>, StoreError> {
    let engine = context.engine.clone();
    let run = context.run.clone();
    let started = context.launch.started;
    let cancel = context.cancel.clone();
    let timeout = context.launch.timeout;
    let span =
        tracing::info_span!("step", %run, name = context.name, attempt = context.launch.attempt);
    // A task of its own, so that a panic fails the step and not the driver.
    let mut work = AbortOnDropHandle::new(tokio::spawn(
        async move { context.engine.0.kinds.run(settings, &context).await }.instrument(span),
    ));
    let limit = async {
        match timeout {
            Some(timeout) => tokio::time::sleep(timeout.0).await,
            None => std::future::pending().await,
        }
    };
    let returned = tokio::select! {
        biased;
        () = cancel.cancelled() => None,
        returned = &mut work => Some(returned),
        () = limit => None,
    };
    // Read before a timeout cancels it: a timeout fails the attempt, and a stop only interrupts it.
    let told_to_stop = cancel.is_cancelled();
    let result = match returned {
        Some(returned) => {
            Some(returned.unwrap_or_else(|panic| Err(StepError::fatal(panic.to_string()))))
        }
        None => {
            cancel.cancel();
            match (tokio::time::timeout(GRACE, &mut work).await, timeout) {
                // Work that got done all the same must not be done again.
                (Ok(Ok(Ok(done @ Conclusion::Done(_)))), _) => Some(Ok(done)),
                (late, Some(timeout)) if !told_to_stop => {
                    let output =
                        late.ok().and_then(|late| late.ok()?.err()).map(|error| error.output);
                    Some(Err(StepError::new(format!("timed out after {timeout}"))
                        .with_output(output.unwrap_or_default())))
                }
                _ => None,
            }
        }
    };
    // Before the log is stored, so that the step writes no more to it.
    drop(work);
    let ending = match result {
        Some(Err(outage)) if outage.is_outage => {
            engine.say(&run, &format!("The store failed: {outage}."));
            cancel.run_until_cancelled(tokio::time::sleep(AFTER_OUTAGE)).await;
            Report::Interrupted(started)
        }
        Some(result) => Report::Returned(started, Box::new(result)),
        None => Report::Interrupted(started),
    };
    Ok(engine.shelve_log(&run, started).await?.into_iter().chain([ending]).collect())
}
