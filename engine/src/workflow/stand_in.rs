//! A workflow whose steps have no effects, for trying its conditions, gates and templates.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::file::WorkflowFile;
use super::{Retry, Secrets, Workflow};
use crate::step::{Kind, erase};
use crate::template::Scope;
use crate::{Conclusion, Context, Kinds, Problem, Step, StepError};

/// Given a step's name, its kind's name and its rendered settings, says what it comes to.
/// With `None`, a step that has no effects runs as it is, and any other gives `{}`.
pub type Answer = dyn Fn(&str, &str, &Value) -> Option<Result<Conclusion, StepError>> + Send + Sync;

struct StandIn {
    real: Arc<dyn Kind>,
    answer: Arc<Answer>,
}

#[async_trait]
impl Step for StandIn {
    type Settings = Value;
    const NAME: &'static str = "stand-in";

    async fn run(&self, settings: Value, context: &Context) -> Result<Conclusion, StepError> {
        let checked = self.real.check(&settings);
        checked.map_err(|(path, cause)| {
            StepError::fatal(format!("`with.{path}` is wrong: {cause}"))
        })?;
        match (self.answer)(context.name(), self.real.name(), &settings) {
            Some(answer) => answer,
            None if self.real.is_pure() => self.real.run(settings, context).await,
            None => Ok(Conclusion::Done(serde_json::json!({}))),
        }
    }
}

impl Workflow {
    /// A copy in which `answer` stands in for each step. Settings are still checked and gates still
    /// judge. Nothing is retried, and a secret's value is its name.
    pub fn with_stand_ins(&self, kinds: &Kinds, answer: &Arc<Answer>) -> Result<Self, Problem> {
        let mut copy = Self::compile(self.definition.clone(), kinds)?;
        for plan in copy.steps.values_mut() {
            plan.kind = erase(StandIn { real: Arc::clone(&plan.kind), answer: Arc::clone(answer) });
            plan.retry = Retry::default();
        }
        let file: WorkflowFile = Problem::parse(&self.definition.file, &self.definition.text)?;
        let scope =
            Scope::from_pairs(file.secrets.iter().map(|name| (name.as_str(), name.as_str())));
        copy.secrets = Secrets { scope, ..Secrets::default() };
        Ok(copy)
    }
}
