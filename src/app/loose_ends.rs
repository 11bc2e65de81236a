//! What the inbox holds besides questions: pull requests to merge, and runs that stopped short.

use mendloop_engine::{EngineError, RunView};
use mendloop_state::{RunSummary, StoreError};
use schemars::JsonSchema;
use serde::Serialize;

use super::pull_requests::Opened;
use super::{App, brief, inbox};
use crate::failure::Result;

#[derive(Serialize, JsonSchema)]
pub(crate) struct LooseEnds {
    /// Oldest first.
    pull_requests: Vec<ToMerge>,
    /// Those of the last week that no later run has replaced, newest first.
    stopped: Vec<Stopped>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ToMerge {
    #[serde(flatten)]
    run: RunSummary,
    pub pull_request: Option<Opened>,
}

#[derive(Serialize, JsonSchema)]
struct Stopped {
    #[serde(flatten)]
    run: RunSummary,
    reason: Option<String>,
}

impl App {
    pub(crate) async fn loose_ends(&self) -> Result<LooseEnds> {
        let mut stopped = Vec::new();
        for run in inbox::stuck(self).await? {
            let view = self.view_unless_damaged(&run).await?;
            let reason = view.and_then(|view| view.error.or(view.unmet.into_iter().next()));
            stopped.push(Stopped { run, reason: reason.as_deref().map(brief) });
        }
        let pull_requests = self.awaiting_merge(&self.engine.unfinished().await?).await?;
        Ok(LooseEnds { pull_requests, stopped })
    }

    /// Those of these runs whose pull request is open.
    pub(crate) async fn awaiting_merge(&self, runs: &[RunSummary]) -> Result<Vec<ToMerge>> {
        let mut open = Vec::new();
        for run in runs.iter().filter(|run| inbox::awaits_merge(run)) {
            let pull_request = self.view_unless_damaged(run).await?.as_ref().and_then(Opened::by);
            open.push(ToMerge { run: run.clone(), pull_request });
        }
        Ok(open)
    }

    /// A damaged run is still listed, and opening it says what is wrong.
    async fn view_unless_damaged(&self, run: &RunSummary) -> Result<Option<RunView>> {
        match self.engine.load(&run.id).await {
            Err(EngineError::Store(StoreError::Damaged(_))) => Ok(None),
            loaded => Ok(Some(loaded?.view())),
        }
    }
}
