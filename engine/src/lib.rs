//! mendloop's durable workflow engine.
//!
//! A [`Workflow`] is a validated DAG of steps. A [`Run`] of it is a fold of its journal, moved on
//! by one pure transition. The [`Engine`] commits what that transition decides, and only then acts.
//! What a step does is up to its [`Step`] kind: the engine knows nothing of repairs.

#![warn(unreachable_pub)]

mod error;
mod executor;
mod period;
mod problem;
mod run;
mod schedule;
mod step;
mod template;
mod workflow;

pub use error::EngineError;
pub use executor::{Drive, Driven, Engine, Log, Progress, Skipped, Start, Ticks, Work};
pub use period::Period;
pub use problem::Problem;
pub use run::{Request, Run, RunView, StepStatus, StepView, WaitView};
pub use schedule::{Missed, Overlap, Schedule};
pub use step::{Conclusion, Context, Hold, Kinds, Step, StepError};
pub use workflow::{About, Answer, Definition, Library, StepFacts, Triggers, Workflow};
