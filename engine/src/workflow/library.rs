//! Where an engine finds workflows by name: for child runs, schedules and signals.

use std::sync::Arc;

use crate::problem::suggest;
use crate::{EngineError, Workflow};

/// A set of workflows, which may change while the engine runs.
pub trait Library: Send + Sync + 'static {
    /// Every workflow that is usable now.
    fn all(&self) -> Vec<Arc<Workflow>>;

    /// The workflow of this name.
    fn find(&self, name: &str) -> Result<Arc<Workflow>, EngineError> {
        let all = self.all();
        all.iter().find(|workflow| workflow.name() == name).cloned().ok_or_else(|| {
            let hint = suggest(name, all.iter().map(|workflow| workflow.name()));
            EngineError::refused(format!("there is no workflow `{name}`"), hint)
        })
    }
}

impl Library for Vec<Arc<Workflow>> {
    fn all(&self) -> Vec<Arc<Workflow>> {
        self.clone()
    }
}
