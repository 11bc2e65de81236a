//! A workflow: TOML turned into a checked DAG. A `Workflow` value cannot be invalid.

mod compile;
mod definition;
mod draw;
mod file;
mod gate;
mod graph;
mod inputs;
mod settings;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::problem::suggest;
use crate::step::Kind;
use crate::template::{Expression, Template};
use crate::{EngineError, Period};
pub use definition::Definition;
pub use file::Triggers;
pub(crate) use file::{Interrupted, Retry};

/// A validated workflow.
pub struct Workflow {
    name: String,
    triggers: Triggers,
    inputs: IndexMap<String, inputs::Input>,
    pub(crate) definition: Definition,
    pub(crate) title: Option<Template>,
    pub(crate) parallel: usize,
    pub(crate) good_outcomes: Option<Vec<String>>,
    /// In the file's order, which is how the journal numbers them.
    pub(crate) steps: IndexMap<String, StepPlan>,
    pub(crate) graph: graph::Graph,
}

/// What a workflow says about one step.
pub(crate) struct StepPlan {
    pub(crate) kind: Arc<dyn Kind>,
    pub(crate) settings: Template,
    pub(crate) gate: Option<gate::Gate>,
    pub(crate) condition: Option<Expression>,
    pub(crate) reads: Reads,
    pub(crate) always: bool,
    pub(crate) retry: Retry,
    pub(crate) timeout: Option<Period>,
    pub(crate) redo: Option<Redo>,
    pub(crate) interrupted: Interrupted,
}

/// Whose outputs a step's templates read. Only those are put in its scope.
#[derive(Debug, Default)]
pub(crate) struct Reads {
    pub(crate) named: BTreeSet<usize>,
    /// It uses `steps` as a whole.
    pub(crate) all: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Redo {
    pub(crate) from: usize,
    pub(crate) times: u32,
}

impl Workflow {
    /// The workflow's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its `on` table.
    pub fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    /// The names of its steps, in the file's order.
    pub fn step_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.steps.keys().map(String::as_str)
    }

    /// A step's position, or a refusal that suggests the nearest name.
    pub fn find_step(&self, name: &str) -> Result<usize, EngineError> {
        self.steps.get_index_of(name).ok_or_else(|| {
            EngineError::refused(
                format!("`{}` has no step `{name}`", self.name),
                suggest(name, self.step_names()),
            )
        })
    }

    pub(crate) fn step_name(&self, step: usize) -> &str {
        self.steps.get_index(step).map_or("", |(name, _)| name)
    }
}
