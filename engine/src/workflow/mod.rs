//! A workflow: TOML turned into a checked DAG. A `Workflow` value cannot be invalid.

mod command;
mod compile;
mod definition;
mod draw;
mod file;
#[cfg(test)]
mod fuzz;
mod gate;
mod graph;
mod handlers;
mod inputs;
mod library;
mod rehearsal;
mod schema;
mod secrets;
mod settings;
mod shape;
mod stand_in;
mod stored;
mod vocabulary;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::problem::suggest;

use crate::template::{Expression, Template};
use crate::{EngineError, Period, Problem, Schedule, Triggers};
pub use definition::Definition;
pub use draw::Node;
pub(crate) use file::{Interrupted, Retry};
pub use inputs::InputView;
pub use library::Library;
pub use schema::About;
pub(crate) use secrets::Secrets;
pub use stand_in::Answer;
pub(crate) use vocabulary::Kind;
pub use vocabulary::Vocabulary;

/// A validated workflow.
pub struct Workflow {
    name: String,
    /// For a run whose definition is gone, why. It can only be shown and cancelled.
    pub(crate) lost: Option<String>,
    description: Option<String>,
    warnings: Vec<Problem>,
    triggers: Triggers,
    schedule: Option<Schedule>,
    inputs: IndexMap<String, inputs::Input>,
    pub(crate) definition: Definition,
    pub(crate) title: Option<Template>,
    pub(crate) parallel: usize,
    /// The fields of a run's trigger that its templates see.
    pub(crate) variables: Vec<&'static str>,
    pub(crate) concurrency: Option<Concurrency>,
    pub(crate) timeout: Option<Period>,
    /// Where each run has a folder of its own, by its id.
    pub(crate) folders: Option<std::path::PathBuf>,
    pub(crate) secrets: Secrets,
    pub(crate) good_outcomes: Option<Vec<String>>,
    /// In the file's order, which is how the journal numbers them.
    pub(crate) steps: IndexMap<String, StepPlan>,
    pub(crate) graph: graph::Graph,
}

/// What a workflow says about one step.
pub(crate) struct StepPlan {
    pub kind: Arc<Kind>,
    pub performer: Performer,
    pub settings: Template,
    pub gate: Option<gate::Gate>,
    pub condition: Option<Expression>,
    pub reads: Reads,
    pub always: bool,
    pub continue_on_error: bool,
    pub poll: Option<Poll>,
    pub retry: Retry,
    pub timeout: Option<Period>,
    pub redo: Option<Redo>,
    pub interrupted: Interrupted,
    pub for_each: Option<ForEach>,
    /// It is safe to run during a rehearsal.
    pub rerun: bool,
    program: Option<String>,
}

/// Who does a step's work.
pub(crate) enum Performer {
    Itself,
    /// Nobody. Its settings are its output.
    HeldBack,
    StandIn(Arc<Answer>),
    /// Nobody can any more, for this reason. It fails if the run gets there.
    Broken(String),
}

/// A step that runs once for each item of a list.
pub(crate) struct ForEach {
    pub items: Template,
    /// How many items may be begun and not yet finished.
    pub parallel: usize,
    /// The step's `if` reads `item`, so it is asked of each item and not of the step.
    pub filters: bool,
    /// `items` is a table of lists, and each combination is an item.
    pub is_matrix: bool,
}

/// A step that is run until its output is as wanted.
pub(crate) struct Poll {
    pub until: Option<Expression>,
    pub every: std::time::Duration,
    pub deadline: Period,
}

/// How many runs of the workflow may be active at once, in all or for each key.
pub(crate) struct Concurrency {
    pub limit: usize,
    pub key: Option<Template>,
    pub tenure: Tenure,
}

/// For how long a run keeps its place under that limit.
#[derive(Clone, Copy)]
pub(crate) enum Tenure {
    Throughout,
    WhileActive,
    /// The limit of one that `on.overlap` implies.
    WhileBusy,
}

/// Whose outputs a step's templates read. Only those are put in its scope.
#[derive(Debug, Default)]
pub(crate) struct Reads {
    pub named: BTreeSet<usize>,
    /// It uses `steps` as a whole.
    pub all: bool,
    pub item: bool,
    pub secrets: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Redo {
    pub from: usize,
    pub times: u32,
}

/// What a report of a step's failure can say of the step.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct StepFacts {
    pub kind: &'static str,
    /// How many attempts its `retry` allows.
    pub attempts: u32,
    /// The program that a `run` step begins with.
    pub program: Option<String>,
}

impl Workflow {
    /// What the workflow says of a step, which is nothing if it has no such step.
    pub fn step_facts(&self, name: &str) -> StepFacts {
        let facts = |plan: &StepPlan| StepFacts {
            kind: plan.kind.name,
            attempts: plan.retry.attempts,
            program: plan.program.clone(),
        };
        self.steps.get(name).map(facts).unwrap_or_default()
    }

    /// The workflow's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for, in its author's words.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The same, with its runs' folders in another place.
    #[must_use]
    pub fn with_run_folders_in(self, folder: std::path::PathBuf) -> Self {
        Self { folders: Some(folder), ..self }
    }

    /// Its file, if that is in the project: see [`Definition::with_origin`].
    pub fn origin(&self) -> Option<&str> {
        self.definition.origin.as_deref()
    }

    /// For the workflow of a run whose definition is gone, why it is.
    pub fn loss(&self) -> Option<&str> {
        self.lost.as_deref()
    }

    /// What is valid, but probably not what its author meant.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// When it runs by itself.
    pub fn schedule(&self) -> Option<&Schedule> {
        self.schedule.as_ref()
    }

    /// Its `on` table.
    pub fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    /// The other workflows that it names outright, each with the key that does.
    pub fn relatives(&self) -> Vec<(String, String)> {
        let children = self.steps.iter().filter(|(_, plan)| plan.kind.name == "workflow");
        let named = children.filter(|(_, plan)| plan.settings.field("text").is_none()).filter_map(
            |(step, plan)| {
                let name = plan.settings.field("name")?.literal()?.as_str()?.to_owned();
                Some((name, format!("steps.{step}.with.name")))
            },
        );
        named
            .chain(
                self.triggers
                    .workflow
                    .iter()
                    .map(|after| (after.name.clone(), "on.workflow".into())),
            )
            .collect()
    }

    /// What it was compiled from.
    pub fn definition(&self) -> &Definition {
        &self.definition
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
