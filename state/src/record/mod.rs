//! Every type that is stored. The codec's rules bind them all: add variants at the end only.

mod event;
mod lesson;
mod repair;
mod run;
mod value;

pub use event::{Awaited, Created, Decision, Entry, Event, StepEvent, Stop, Wait};
pub use lesson::{Lesson, Turn};
pub use repair::Incident;
pub use run::{RunStatus, RunSummary};
pub use value::{Json, RunId, Timestamp};
