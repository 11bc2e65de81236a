//! Where steps' raw output is: in the spool while a step runs, and an artifact afterwards.
//!
//! A spool file is removed only after the journal refers to its artifact, so a crash loses none.

use std::path::PathBuf;

use mendloop_state::{RunId, StoreError};

use crate::run::{Printed, Report, Started};
use crate::{Engine, EngineError, Run};

/// A log up to this size goes in the commit with its step's result, and gets a file when it is read.
const SMALL_BYTES: u64 = 1024;

/// The raw output of one start of a step.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Log {
    pub step: String,
    /// Counts attempts, restarts and wake-ups alike, from 1.
    pub start: u32,
    pub file: PathBuf,
}

impl Engine {
    /// The logs of one step, or of every step, with those still being written.
    pub async fn logs(&self, run: &Run, step: Option<&str>) -> Result<Vec<Log>, EngineError> {
        let only = step.map(|name| run.find(name)).transpose()?;
        let mut logs = Vec::new();
        for (step, state) in
            run.steps.iter().enumerate().filter(|(step, _)| {
                only.is_none_or(|only| only == *step || only == run.planned(*step))
            })
        {
            let log = |start, file| Log { step: run.name(step), start, file };
            for (start, printed) in &state.logs {
                let artifact = match printed {
                    Printed::File(artifact) => artifact.clone(),
                    Printed::Text(text) => self.store().put_bytes(text.clone().into()).await?,
                };
                logs.push(log(*start, self.store().fetch(&artifact).await?));
            }
            let spooled = self.spool_file(run.id(), Started { step, start: state.starts });
            if state.logs.iter().all(|(start, _)| *start != state.starts) && spooled.exists() {
                logs.push(log(state.starts, spooled));
            }
        }
        Ok(logs)
    }

    pub(super) fn spool_file(&self, run: &RunId, started: Started) -> PathBuf {
        self.0.spool.join(format!("{run}-{}-{}.log", started.step, started.start))
    }

    /// Stores what a start wrote, if it wrote anything.
    pub(super) async fn shelve_log(
        &self,
        run: &RunId,
        started: Started,
    ) -> Result<Option<Report>, StoreError> {
        let file = self.spool_file(run, started);
        let Ok(about) = file.metadata() else { return Ok(None) };
        let printed = match (about.len() <= SMALL_BYTES).then(|| std::fs::read_to_string(&file)) {
            Some(Ok(text)) => Printed::Text(text),
            _ => Printed::File(self.store().put_file(&file).await?),
        };
        Ok(Some(Report::Logged(started, printed)))
    }

    pub(super) fn clear_spool(&self, run: &RunId, started: Started) {
        if let Err(cause) = std::fs::remove_file(self.spool_file(run, started)) {
            tracing::warn!(%run, %cause, "cannot remove a stored log from the spool");
        }
    }
}
