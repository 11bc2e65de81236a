//! What a run's proofs remember from one try to the next, since a redo voids the steps' outputs.

use mendloop_engine::Context;
use mendloop_state::{Commit, Decision, Json, Table};
use mendloop_steps::error::Result;
use serde::{Deserialize, Serialize};

/// Only the holder of the run's claim reads or writes them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notes {
    /// The files of the last proposal.
    pub(crate) proposed: Option<Vec<String>>,
    /// The last commit that the agent wrote itself.
    pub(crate) by_agent: Option<String>,
    /// Why the agent's last edits were not committed, if they held a secret.
    pub(crate) withheld: Option<String>,
    /// The key of the step instance that sent a patch back for its doubts.
    pub(crate) doubted_by: Option<String>,
    pub(crate) reviewed: Vec<Reviewed>,
}

/// Changes to the judge that a person let through.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reviewed {
    pub(crate) changes: Vec<String>,
    pub(crate) decision: Decision,
}

fn key(context: &Context) -> String {
    format!("proof/{}", context.run())
}

impl Notes {
    pub(crate) async fn load(context: &Context) -> Result<Self> {
        match context.store().read::<Json>(Table::Notes, &key(context)).await? {
            Some(stored) => Ok(serde_json::from_value(stored.value.0)?),
            None => Ok(Self::default()),
        }
    }

    pub(crate) async fn save(&self, context: &Context) -> Result<()> {
        let mut commit = Commit::default();
        commit.put(Table::Notes, &key(context), &Json(serde_json::to_value(self)?))?;
        Ok(context.store().commit(commit).await?)
    }

    pub(crate) async fn propose(context: &Context, files: &[String]) -> Result<()> {
        Self { proposed: Some(files.to_vec()), ..Self::load(context).await? }.save(context).await
    }

    /// The decision that has let all of these changes through already.
    pub(crate) fn approval_of(&self, changes: &[String]) -> Option<&Decision> {
        let covers =
            |reviewed: &&Reviewed| changes.iter().all(|change| reviewed.changes.contains(change));
        self.reviewed
            .iter()
            .find(covers)
            .filter(|_| !changes.is_empty())
            .map(|reviewed| &reviewed.decision)
    }
}
