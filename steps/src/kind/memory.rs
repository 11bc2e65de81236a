//! `memory`: stores the run's lesson, in place of any that it stored before.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::{Artifact, Commit, Lesson, Table, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Project;
use crate::error::Result;

pub(super) struct Memory(pub(super) Arc<Project>);

/// A lesson as a workflow writes it. Whatever the run never got to is left out.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Learned {
    fingerprint: String,
    failure: String,
    outcome: String,
    reason: Option<String>,
    pattern: Option<String>,
    cause: Option<String>,
    fix: Option<String>,
    files: Option<Vec<String>>,
    commit: Option<String>,
    #[schemars(with = "Option<serde_json::Value>")]
    patch: Option<Artifact>,
    proof: Option<String>,
    approver: Option<String>,
}

impl Learned {
    pub(super) async fn store(self, project: &Project, context: &Context) -> Result<Lesson> {
        let clean = |text: Option<String>| {
            text.filter(|text| !text.is_empty())
                .map(|text| project.redactor.redact(&text).into_owned())
        };
        let lesson = Lesson {
            run: context.run().clone(),
            at: Timestamp::now(),
            fingerprint: self.fingerprint,
            failure: clean(Some(self.failure)).unwrap_or_default(),
            outcome: self.outcome,
            reason: clean(self.reason),
            pattern: clean(self.pattern),
            cause: clean(self.cause),
            fix: clean(self.fix),
            files: self.files.unwrap_or_default(),
            commit: self.commit,
            patch: self.patch,
            proof: self.proof,
            approver: self.approver,
        };
        let mut commit = Commit::default();
        commit.put(Table::Lessons, context.run().as_str(), &lesson)?;
        context.store().commit(commit).await?;
        Ok(lesson)
    }
}

#[async_trait]
impl Step for Memory {
    type Settings = Learned;
    const NAME: &'static str = "memory";

    async fn run(&self, learned: Learned, context: &Context) -> Result<Conclusion> {
        Conclusion::done(&learned.store(&self.0, context).await?)
    }
}
