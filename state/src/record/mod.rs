//! Every type that is stored. The codec's rules bind them all.

mod event;
mod incident;
mod lesson;
mod run;
mod value;

pub use event::{Awaited, Created, Decision, Entry, Event, StepEvent, Stop, Wait, Watched};
pub use incident::{Admission, Check, Fix, History, Incident, IntakeDecision, Mute, Origin, Seen};
pub use lesson::{Lesson, OutcomeChange};
pub use run::{RunStatus, RunSummary};
pub use value::{Artifact, Json, RunId, Timestamp};
