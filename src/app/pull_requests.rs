//! A run's pull request: as the run recorded it, and as the local forge has it now.

use mendloop_adapters::forge::{self, Shelf, State};
use mendloop_engine::RunView;
use mendloop_state::RunId;
use mendloop_steps::StepEnv;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use crate::failure::{Failure, Fault, Result};

/// What a `pull_request` step gave.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Opened {
    pub number: u64,
    pub url: String,
    /// Its evidence is weaker than a proof.
    pub draft: bool,
    pub branch: String,
    into: String,
    commit: String,
}

impl Opened {
    pub(crate) fn by(run: &RunView) -> Option<Self> {
        run.steps.iter().rev().find_map(|step| Self::deserialize(&step.output).ok())
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct PullRequest {
    #[serde(flatten)]
    opened: Opened,
    title: String,
    /// open, closed or merged.
    #[schemars(with = "String")]
    state: State,
    /// Why it was closed.
    reason: Option<String>,
    /// Markdown.
    body: String,
}

impl App {
    /// A hosted forge has pages of its own, and is never called for a reader.
    pub(crate) async fn local_pull_request(&self, id: &RunId) -> Result<PullRequest> {
        let opened = Opened::by(&self.view(id).await?).ok_or_else(|| {
            let hint = format!("see how far it got with `mendloop show {id}`");
            Fault::Missing.because(format!("run {id} has no pull request"), hint)
        })?;
        if !forge::is_local(&self.project) || opened.url.contains("://") {
            let hint = format!("read it at {}", opened.url);
            return Err(Fault::Missing.because("the pull request is not on the local forge", hint));
        }
        let env = StepEnv::apart(&self.project, &self.shutdown, &|_| ());
        let forge = forge::open(&env).map_err(Failure::broken)?;
        let ticket = forge.read(Shelf::Pulls, opened.number).await.map_err(Failure::broken)?;
        // A person may have edited its file.
        let clean = |text: &str| self.project.redactor.redact(text).into_owned();
        Ok(PullRequest {
            opened,
            title: clean(&ticket.title),
            state: ticket.state,
            reason: ticket.reason.as_deref().map(clean),
            body: clean(&ticket.body),
        })
    }
}
