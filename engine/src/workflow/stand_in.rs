//! A workflow whose steps have no effects, for trying its conditions, gates and templates.

use std::sync::Arc;

use serde_json::Value;

use super::file::WorkflowFile;
use super::{Performer, Retry, Secrets, Vocabulary, Workflow};

use crate::template::Scope;
use crate::{Conclusion, Problem, StepError};

/// Given a step's name, its kind's name and its rendered settings, says what it comes to.
/// With `None`, a step that has no effects runs as it is, and any other gives `{}`.
pub type Answer = dyn Fn(&str, &str, &Value) -> Option<Result<Conclusion, StepError>> + Send + Sync;

impl Workflow {
    /// A copy in which `answer` stands in for each step. Settings are still checked and gates still
    /// judge. Nothing is retried or polled twice, and a secret's value is its name.
    pub fn with_stand_ins(
        &self,
        kinds: &Vocabulary,
        answer: &Arc<Answer>,
    ) -> Result<Self, Problem> {
        let mut copy = Self::compile(self.definition.clone(), kinds)?;
        for plan in copy.steps.values_mut() {
            plan.performer = Performer::StandIn(Arc::clone(answer));
            plan.retry = Retry::default();
            plan.poll.iter_mut().for_each(|poll| poll.deadline.0 = Default::default());
        }
        let file: WorkflowFile = Problem::parse(&self.definition.file, &self.definition.text)?;
        let scope =
            Scope::from_pairs(file.secrets.iter().map(|name| (name.as_str(), name.as_str())));
        copy.secrets = Secrets { scope, ..Secrets::default() };
        Ok(copy)
    }
}
