//! mendloop's durable workflow engine.
//!
//! A [`Workflow`] is a validated DAG of steps. A [`Run`] of it is a fold of its journal, moved on
//! by one pure transition. The [`Engine`] commits what that transition decides, and only then acts.
//! What a step does is up to its [`Step`] kind: the engine knows nothing of repairs.
//!
//! This run waits for a person, at no cost and through any restart, and goes on when they answer:
//!
//! ```
//! use std::sync::Arc;
//!
//! use mendloop_engine::{Conclusion, Context, Drive, Engine, Kinds, Request, Start, Step, StepError};
//! use mendloop_state::{Awaited, LocalStore, RunStatus};
//!
//! struct Ask;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Settings {
//!     question: String,
//! }
//!
//! #[async_trait::async_trait]
//! impl Step for Ask {
//!     type Settings = Settings;
//!     const NAME: &'static str = "ask";
//!
//!     async fn run(&self, with: Settings, context: &Context) -> Result<Conclusion, StepError> {
//!         let on = Awaited::Decision { subject: context.key() };
//!         match context.decision() {
//!             Some(decision) => Conclusion::done(decision),
//!             None => Ok(Conclusion::wait("answer", with.question, on)),
//!         }
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let mut kinds = Kinds::default();
//! kinds.add(Ask);
//! let store = Arc::new(LocalStore::open(&folder.path().join("store")).await?);
//! let engine = Engine::new(store, kinds, folder.path().join("spool"), Box::new(|_, _| ()));
//!
//! let text = "steps.ship = { uses = 'ask', with.question = 'Ship it?' }";
//! let workflow = Arc::new(engine.compile("release", text.into())?);
//! let run = engine.run(&workflow, Start::default(), &Drive::default()).await?.run;
//! assert_eq!(run.status(), RunStatus::Waiting);
//!
//! let by = "ops".to_owned();
//! let yes = Request::Decide { approved: true, by, note: None, step: None, subject: None };
//! engine.request(run.id(), &yes).await?;
//! let run = engine.drive(run.id(), &Drive::default()).await?.run;
//! assert_eq!(run.view().steps[0].output["by"], "ops");
//! # Ok(()) }
//! ```

#![warn(unreachable_pub)]

mod conclusion;
mod error;
mod executor;
mod one_or_many;
mod period;
mod problem;
mod run;
mod schedule;

mod template;
mod workflow;

pub use conclusion::{Conclusion, EXPIRED, StepError};
pub use error::EngineError;
pub use executor::{
    Context, Drive, Driven, Engine, Happening, Hold, Kinds, Log, Progress, Skipped, Start, Step,
    Ticks, Work,
};
pub use period::Period;
pub use problem::Problem;
pub use run::{Request, Run, RunView, StepStatus, StepView, WaitView};
pub use schedule::{After, Hook, Schedule, Triggers};
pub use workflow::{
    About, Answer, Definition, InputView, Library, Node, StepFacts, Vocabulary, Workflow,
};
