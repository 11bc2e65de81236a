//! Where steps' raw output is: in the spool while a step runs, and an artifact afterwards.
//!
//! A spool file is removed only after the journal refers to its artifact, so a crash loses none.

use std::path::PathBuf;

use mendloop_state::{RunId, StoreError};

use crate::run::{Report, Started};
use crate::{Engine, EngineError, Run};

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
            for (start, artifact) in &state.logs {
                logs.push(log(*start, self.store().fetch(artifact).await?));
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
        if !file.exists() {
            return Ok(None);
        }
        Ok(Some(Report::Logged(started, self.store().put_file(&file).await?)))
    }

    pub(super) async fn clear_spool(&self, run: &RunId, started: Started) {
        if let Err(cause) = tokio::fs::remove_file(self.spool_file(run, started)).await {
            tracing::warn!(%run, %cause, "cannot remove a stored log from the spool");
        }
    }
}
