//! Records what a person asks of a run. Whoever drives the run acts on it.

use std::sync::Arc;

use mendloop_state::{Commit, Event, RunId, StoreError};

use super::journal::Journal;
use crate::{Engine, EngineError, Request, Run, Workflow};

impl Engine {
    /// Records a person's request, and returns once it is on disk.
    pub async fn request(&self, run: &RunId, request: &Request) -> Result<Run, EngineError> {
        self.request_with(run, request, None, |_| Ok(())).await
    }

    /// The same, with rows of the caller's own that land if and only if the request does. With `latest`, an
    /// ended run first takes that as its workflow.
    pub async fn request_with(
        &self,
        run: &RunId,
        request: &Request,
        latest: Option<&Arc<Workflow>>,
        add_rows: impl Fn(&mut Commit) -> Result<(), StoreError>,
    ) -> Result<Run, EngineError> {
        loop {
            // A driver may add events meanwhile, so the request is judged afresh on each try.
            let mut journal = Journal::load(self, run).await?;
            let now = self.store().now();
            let mut events = Vec::new();
            if let Some(workflow) =
                latest.filter(|it| !it.definition.is_same(&journal.run.workflow.definition))
            {
                admit_newer(&journal.run, workflow)?;
                events.push(Event::Redefined(self.keep(workflow).await?));
                journal.run.redefine(Arc::clone(workflow), now);
            }
            let Some(event) = journal.run.consider(request, now)? else { return Ok(journal.run) };
            // Children go on first and are paused last, so a crash in between leaves none paused unseen.
            if event == Event::Resumed {
                self.relay_to_children(&journal.run, request).await?;
            }
            journal.run.apply(&event, now);
            let is_pause = event == Event::Paused;
            events.push(event);
            let mut commit = Commit::default();
            add_rows(&mut commit)?;
            if journal.commit(commit, now, events).await? {
                if is_pause {
                    self.relay_to_children(&journal.run, request).await?;
                }
                return Ok(journal.run);
            }
        }
    }

    async fn relay_to_children(&self, run: &Run, request: &Request) -> Result<(), EngineError> {
        for child in run.children() {
            self.relay(&child, request).await?;
        }
        Ok(())
    }

    /// Passes a request on to a child, unless that has ended or does not exist yet.
    pub(super) fn relay<'a>(
        &'a self,
        child: &'a RunId,
        request: &'a Request,
    ) -> futures_util::future::BoxFuture<'a, Result<(), EngineError>> {
        Box::pin(async move {
            if self.summary(child).await?.is_none() {
                return Ok(());
            }
            match self.request(child, request).await {
                Ok(_) | Err(EngineError::Refused { .. }) => Ok(()),
                Err(error) => Err(error),
            }
        })
    }
}

fn admit_newer(run: &Run, workflow: &Workflow) -> Result<(), EngineError> {
    let id = run.id();
    let (cause, hint) = if !run.status().is_finished() {
        (
            format!("run {id} has not ended, so it keeps its workflow"),
            format!("end it first with `mendloop cancel {id}`"),
        )
    } else if run.workflow.lost.is_some() || run.workflow.name() != workflow.name() {
        (format!("`{}` is not the workflow of run {id}", workflow.name()), "start a new run".into())
    } else {
        return run.inputs_under(workflow).map(drop);
    };
    Err(EngineError::refused(cause, hint))
}
