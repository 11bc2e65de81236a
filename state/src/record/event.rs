//! A run's journal: the events whose fold is the run's state.

use serde::{Deserialize, Serialize};

use crate::{Artifact, Json, RunId, RunStatus, Timestamp};

/// The events that one commit added to a journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub events: Vec<Event>,
}

/// Something that happened to a run. A step is named by its position in the run's definition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// Always the first event.
    Created(Box<Created>),
    Step(u32, StepEvent),
    /// Step `by` did not pass, and sent the run back to `from`.
    Redone {
        from: u32,
        by: u32,
        feedback: Json,
    },
    /// A person sent the run back to these steps.
    Retried {
        from: Vec<u32>,
        note: Option<String>,
    },
    Paused,
    Resumed,
    CancelRequested,
    Ended(RunStatus),
    /// An outside event, which is kept until a step waits for it.
    Received {
        name: String,
        data: Json,
    },
    /// The workflow's concurrency limit holds the run back, or with `None` no longer does.
    Queued(Option<Box<Wait>>),
    /// The run is to pause after this step, whoever drives it there.
    Bounded(u32),
    /// It has passed its workflow's `timeout`. That ends it as a cancel does, but as failed.
    TimedOut,
    /// A person gave the ended run a newer definition. Steps are matched by name, and later events go by
    /// the new positions.
    Redefined(Artifact),
}

/// What a run starts with, and keeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Created {
    /// The workflow file and every file that it includes.
    pub definition: Artifact,
    pub inputs: Json,
    /// What set the run off: `signal`, `incident`, `tick` or `parent`.
    pub trigger: Json,
}

/// Something that happened to one step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StepEvent {
    Started,
    /// The step's own checkpoint.
    Saved(Json),
    /// What the step printed during its `start`th start.
    Logged {
        start: u32,
        log: Artifact,
    },
    Interrupted,
    Waiting {
        wait: Box<Wait>,
        output: Json,
    },
    Decided(Box<Decision>),
    /// The attempt failed, and the next one is due `at`.
    Retrying {
        error: String,
        at: Timestamp,
    },
    Succeeded {
        output: Json,
    },
    Failed {
        error: String,
        output: Json,
    },
    /// The step said no, which ends the run without failing it.
    Stopped {
        stop: Box<Stop>,
        output: Json,
    },
    /// `blocked` tells a failure or a stop upstream from a condition that was false.
    Skipped {
        blocked: bool,
    },
    Cancelled,
    /// A `for_each` step has these items. Each takes the next free position after the run's steps.
    Expanded(Json),
    /// Every item passed, and their outputs in order are the step's.
    Gathered,
    /// The attempt's child run has this id. It is recorded before that run is created.
    Spawned(RunId),
    /// [`Self::Logged`] for so little that a file of its own is not worth two syncs.
    Printed {
        start: u32,
        text: String,
    },
}

/// Why a step waits. It is a record, and holds no task or process.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// One word for people, such as `approval` or `timer`. The engine goes by `on` alone.
    pub what: String,
    pub summary: String,
    pub on: Awaited,
}

impl Wait {
    /// What it watches, if that is something that the engine treats apart.
    pub fn watched(&self) -> Option<Watched> {
        if let Awaited::Watch(watched, _) = self.on { Some(watched) } else { None }
    }
}

/// What a poll can be for, where that changes how its run is treated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Watched {
    /// A place under a concurrency limit. The run keeps its place in line while it asks a person.
    Slot,
    /// A child run, which holds up the next tick if and when that child would.
    Child,
    /// Something that a person does elsewhere. That may take days, so it holds up no tick.
    Person,
    /// A child run that waits for a slot. The run lends its own meanwhile, or the two could wait for each other.
    QueuedChild,
}

/// What ends a wait.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Awaited {
    /// The step runs again at this time.
    Time(Timestamp),
    /// The step looks outside again at this time, or sooner if someone asks.
    Poll(Timestamp),
    /// The step runs again with a person's decision on `subject`, the hash of what they are shown.
    Decision { subject: String },
    /// A gate's rules were unmet. Approval lets the step's output through.
    Review { subject: String },
    /// A step that is unsafe to repeat was interrupted. Approval repeats it.
    Repeat,
    /// The step runs again with a person's decision on `subject`, or without one at `wake`.
    /// A decision after `deadline` is refused.
    Answer { subject: String, wake: Timestamp, deadline: Option<Timestamp> },
    /// The step runs again with the outside event `name`, or without it at `deadline`.
    Event { name: String, deadline: Option<Timestamp> },
    /// A [`Self::Poll`] that says what it is for.
    Watch(Watched, Timestamp),
}

/// A person's or a policy's answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub approved: bool,
    pub by: String,
    pub at: Timestamp,
    pub note: Option<String>,
    /// The hash of what they saw.
    pub subject: String,
}

/// Why a step ended its run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub outcome: String,
    /// Every rule that was unmet.
    pub unmet: Vec<String>,
    /// What a person can do about it.
    pub next: Option<String>,
}
