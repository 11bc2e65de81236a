//! What a run taught. It outlives the run, and later events change it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Artifact, RunId, Timestamp};

/// What one run taught, whatever its outcome. Its key is its run's id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lesson {
    pub run: RunId,
    /// When it was first stored.
    pub at: Timestamp,
    pub workflow: String,
    pub fingerprint: String,
    pub failure: String,
    /// The lines of the output or the trace that say what went wrong.
    pub detail: Option<String>,
    /// The head and the tail of that output, by which it is found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The last of `history`.
    pub outcome: String,
    pub reason: Option<String>,
    pub pattern: Option<String>,
    pub cause: Option<String>,
    pub fix: Option<String>,
    pub risk: Option<String>,
    pub files: Vec<String>,
    /// The commit that failed, which `patch` applies to.
    pub base: Option<String>,
    pub commit: Option<String>,
    /// The commit of the target branch that brought the fix in.
    pub merged_as: Option<String>,
    pub patch: Option<Artifact>,
    pub proof: Option<String>,
    pub approver: Option<String>,
    /// What its agents cost, in US dollars, if they said.
    pub cost: Option<f64>,
    /// When its run was created.
    pub began: Timestamp,
    /// Statements that the run validated.
    pub findings: Vec<String>,
    /// What those rest on.
    pub sources: Vec<Artifact>,
    /// Each outcome that it has had, oldest first.
    pub history: Vec<OutcomeChange>,
}

/// One outcome in a lesson's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutcomeChange {
    pub at: Timestamp,
    pub outcome: String,
    pub reason: Option<String>,
}

impl Lesson {
    /// A lesson that says nothing yet.
    pub fn new(run: RunId, at: Timestamp) -> Self {
        Self {
            run,
            at,
            workflow: String::new(),
            fingerprint: String::new(),
            failure: String::new(),
            detail: None,
            text: None,
            outcome: String::new(),
            reason: None,
            pattern: None,
            cause: None,
            fix: None,
            risk: None,
            files: Vec::new(),
            base: None,
            commit: None,
            merged_as: None,
            patch: None,
            proof: None,
            approver: None,
            cost: None,
            began: at,
            findings: Vec::new(),
            sources: Vec::new(),
            history: Vec::new(),
        }
    }

    /// Records what happened next. Recording the same thing again changes nothing.
    pub fn turn(&mut self, at: Timestamp, outcome: &str, reason: Option<String>) {
        if self.outcome != outcome || self.reason != reason {
            self.history.push(OutcomeChange {
                at,
                outcome: outcome.to_owned(),
                reason: reason.clone(),
            });
            self.outcome = outcome.to_owned();
            self.reason = reason;
        }
    }

    /// When it first had `outcome`, if it ever did.
    pub fn reached(&self, outcome: &str) -> Option<Timestamp> {
        self.history.iter().find(|turn| turn.outcome == outcome).map(|turn| turn.at)
    }

    /// The artifacts that must be kept for as long as it is.
    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.patch.iter().chain(&self.sources)
    }
}
