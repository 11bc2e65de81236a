//! Runs a polled source's command.

use std::time::Duration;

use mendloop_engine::StepError;
use mendloop_state::Timestamp;
use mendloop_steps::process::Process;
use mendloop_steps::{Project, StepEnv};
use tokio_util::sync::CancellationToken;

const OUTPUT_BYTES: usize = 16 << 20;

/// Its stdout. It starts in the project's folder, and `MENDLOOP_SINCE` says what to print.
pub async fn ask(
    project: &Project,
    argv: &[String],
    since: Timestamp,
    timeout: Duration,
    cancel: &CancellationToken,
) -> Result<Vec<u8>, StepError> {
    let mut process = Process::new(argv, &project.root);
    (process.timeout, process.is_data) = (Some(timeout), true);
    process.command.env("MENDLOOP_SINCE", since.to_string());
    let finished = process.run(&StepEnv::apart(project, cancel, &|_| ())).await?;
    if !finished.exit.passed() {
        let ended =
            || format!("its command ended with {}\n{}", finished.exit, finished.stderr.text());
        return Err(StepError::new(finished.unstarted.clone().unwrap_or_else(ended)));
    }
    let output = finished.stdout.whole().filter(|output| output.len() <= OUTPUT_BYTES);
    output.map(<[u8]>::to_vec).ok_or_else(|| {
        StepError::new("its command printed over 16 MiB; print less, or write a log and watch that")
    })
}
