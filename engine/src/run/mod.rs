//! A run: the fold of its journal, and the pure functions that decide its next events.
//!
//! Nothing in this module does I/O, reads a clock or awaits.

mod conclude;
mod fold;
mod items;
mod outside_event;
mod redefine;
mod request;
mod scope;
mod transition;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use mendloop_state::{
    Artifact, Awaited, Decision, RunId, RunStatus, Stop, Timestamp, Wait, Watched,
};
use serde_json::Value;

use crate::Workflow;
use crate::template::Scope;
pub(crate) use conclude::check_size;
pub use request::Request;
pub(crate) use transition::{Command, Launch, Report, Started, wait_for_slot};
pub use view::{RunView, StepStatus, StepView, WaitView};

/// The outcome of a run that a person turned down.
const REJECTED: &str = "rejected";

/// A run's state at one point of its journal.
pub struct Run {
    id: RunId,
    pub(crate) workflow: Arc<Workflow>,
    inputs: Value,
    pub(crate) trigger: Arc<Value>,
    /// `inputs` and `trigger` as templates see them.
    given: OnceLock<Vec<(&'static str, Scope)>>,
    title: Option<String>,
    pub(crate) created: Timestamp,
    ended: Option<(RunStatus, Timestamp)>,
    paused: bool,
    /// It pauses once this step has finished, and until then starts only these.
    bound: Option<(usize, BTreeSet<usize>)>,
    /// The first cancel spares `always` steps. The second does not.
    pub(crate) cancels: u32,
    /// When its first step started, or the first since its last retry.
    pub(crate) began: Option<Timestamp>,
    /// When it passed its workflow's `timeout`, which counts as a cancel.
    timed_out: Option<Timestamp>,
    /// The names of the positions under each earlier definition, and when that was replaced.
    former_names: Vec<(Timestamp, Vec<String>)>,
    /// What a person said with their last `retry`.
    note: Option<String>,
    /// What the run had left open when it was last retried, if it ever was.
    retry: Option<Vec<String>>,
    /// The last output of each step that a redo or a retry has voided, by the step's name.
    earlier: BTreeMap<String, Scope>,
    /// Which step last sent the run back, and why.
    feedback: Option<(usize, Value)>,
    /// The concurrency limit that holds it back.
    queued: Option<Box<Wait>>,
    /// Outside events that no step has taken yet.
    unread: Vec<outside_event::OutsideEvent>,
    /// Children whose steps were given up since the last commit, which must cancel them.
    pub(crate) orphans: BTreeSet<RunId>,
    /// The workflow's steps, then every item that a `for_each` has had.
    pub(crate) steps: Vec<StepState>,
    index: Index,
}

/// The steps by phase, so that a transition costs what changes and not what exists.
#[derive(Debug, Default)]
struct Index {
    /// Pending, with every need finished.
    ready: BTreeSet<usize>,
    running: BTreeSet<usize>,
    /// Waiting for a person.
    asking: BTreeSet<usize>,
    timers: BTreeSet<(Timestamp, usize)>,
    polls: BTreeSet<(Timestamp, usize)>,
    /// Waiting for an outside event.
    listening: BTreeSet<usize>,
    failed: BTreeSet<usize>,
    /// Failed, with `continue_on_error`.
    tolerated: BTreeSet<usize>,
    /// In the order in which they stopped. The first names the outcome.
    stopped: Vec<usize>,
    finished: usize,
}

#[derive(Debug, Default)]
pub(crate) struct StepState {
    /// Everything that a new generation forgets.
    instance: Instance,
    generation: u32,
    /// Every start in every generation. It tells a late report from a current one.
    pub starts: u32,
    attempts: u32,
    redos: u32,
    open_needs: usize,
    item: Option<items::Item>,
    pub logs: Vec<(u32, Printed)>,
}

/// What one start of a step printed.
#[derive(Debug, Clone)]
pub(crate) enum Printed {
    File(Artifact),
    /// Little enough to be in the journal.
    Text(String),
}

#[derive(Debug, Default)]
struct Instance {
    phase: Phase,
    failures: u32,
    /// The next start goes on with the current attempt, after a wait or an interruption.
    mid_attempt: bool,
    interruptions: u32,
    checkpoint: Option<Value>,
    /// A wait that a person has answered, and their answer.
    answered: Option<(Awaited, Decision)>,
    /// The outside event that ended its last wait.
    received: Option<Value>,
    child: Option<RunId>,
    fan: Option<items::Fan>,
    output: Value,
    /// The output as templates see it, made once however many steps and items read it.
    seen: OnceLock<Scope>,
    error: Option<String>,
    /// It or something upstream did not pass, so only `always` steps may follow.
    spoiled: bool,
    started: Option<Timestamp>,
    /// When it entered its phase.
    since: Timestamp,
}

#[derive(Debug, Default, Clone, PartialEq)]
enum Phase {
    #[default]
    Pending,
    Running,
    Waiting(Box<Wait>),
    /// Its items are under way.
    Fanned,
    Succeeded,
    Failed,
    Stopped(Box<Stop>),
    Skipped {
        blocked: bool,
    },
    Cancelled,
}

impl Phase {
    fn is_finished(&self) -> bool {
        !matches!(self, Self::Pending | Self::Running | Self::Waiting(_) | Self::Fanned)
    }

    fn spoils(&self) -> bool {
        matches!(
            self,
            Self::Failed | Self::Stopped(_) | Self::Cancelled | Self::Skipped { blocked: true }
        )
    }
}

impl Run {
    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// The workflow as it was when the run started.
    pub fn workflow(&self) -> &Workflow {
        &self.workflow
    }

    /// The run that this one is a child of.
    pub fn parent(&self) -> Option<RunId> {
        RunId::parse(self.trigger["parent"]["run"].as_str()?)
    }

    /// What set it off: its [`Start::trigger`](crate::Start::trigger), with `parent` added for a child.
    pub fn trigger(&self) -> &Value {
        &self.trigger
    }

    /// A step's output: null until it has one.
    pub fn output(&self, step: &str) -> Option<&Value> {
        self.workflow.steps.get_index_of(step).map(|step| &self.steps[step].instance.output)
    }

    /// Where the run stands.
    pub fn status(&self) -> RunStatus {
        match self.ended {
            Some((status, _)) => status,
            None if !self.index.running.is_empty() => RunStatus::Running,
            None if self.paused => RunStatus::Paused,
            None if self.is_queued() => RunStatus::Waiting,
            None if self.index.ready.iter().any(|step| self.is_within_bound(*step)) => {
                RunStatus::Pending
            }
            None if self.cancels > 0 && self.waits().any(|(step, _)| self.halts(step)) => {
                RunStatus::Pending
            }
            None => RunStatus::Waiting,
        }
    }

    /// A run that went wrong before its `--until` step is not held back from ending.
    fn bound(&self) -> Option<&(usize, BTreeSet<usize>)> {
        self.bound.as_ref().filter(|(step, _)| {
            !self.steps[*step].instance.spoiled && self.cancels == 0 && self.stop().is_none()
        })
    }

    pub(crate) fn is_within_bound(&self, step: usize) -> bool {
        self.bound().is_none_or(|(_, allowed)| allowed.contains(&self.planned(step)))
    }

    /// The first of these times whose step may start.
    fn earliest(&self, times: &BTreeSet<(Timestamp, usize)>) -> Option<Timestamp> {
        times.iter().find(|(_, step)| self.is_within_bound(*step)).map(|(at, _)| *at)
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.queued.is_some() && self.cancels == 0
    }

    /// Whether all that it waits for is children that have no slot yet.
    pub(crate) fn lends_slot(&self) -> bool {
        let is_for_child = |(_, wait): (usize, &Wait)| wait.watched() == Some(Watched::QueuedChild);
        self.status() == RunStatus::Waiting
            && !self.is_queued()
            && self.waits().next().is_some()
            && self.waits().all(is_for_child)
    }

    /// The children of its unfinished steps.
    pub(crate) fn children(&self) -> Vec<RunId> {
        let steps = self.index.running.iter().copied().chain(self.waits().map(|(step, _)| step));
        steps.filter_map(|step| self.steps[step].instance.child.clone()).collect()
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.paused
    }

    /// Whether a step has ended in a way that holds back what needs it.
    fn spoils(&self, step: usize) -> bool {
        self.phase(step).spoils() && !self.is_tolerated(step)
    }

    fn is_tolerated(&self, step: usize) -> bool {
        *self.phase(step) == Phase::Failed && self.plan(step).continue_on_error
    }

    /// When it times out. Its `always` steps then get as long again, or a minute.
    fn deadline(&self) -> Option<Timestamp> {
        let limit = self.workflow.timeout.filter(|_| self.ended.is_none())?.0;
        match (self.timed_out, self.cancels) {
            (None, 0) => Some(self.began? + limit),
            (Some(at), 1) => Some(at + limit.max(std::time::Duration::from_secs(60))),
            _ => None,
        }
    }

    /// The name and size of the concurrency limit that the run needs a slot under, to start a step.
    pub(crate) fn limit(&self) -> Option<(String, usize)> {
        let concurrency = self.workflow.concurrency.as_ref()?;
        let only_asks = self.status() == RunStatus::Waiting
            && self.needs_person()
            && self.index.timers.is_empty()
            && self.index.polls.iter().all(|(_, step)| self.index.asking.contains(step))
            && !self.is_queued();
        if self.ended.is_some() || self.paused || self.cancels > 0 || only_asks || self.lends_slot()
        {
            return None;
        }
        // Runs whose key cannot be rendered share one limit, which errs on the safe side.
        let key = concurrency
            .key
            .as_ref()
            .map(|key| key.render_text(&self.scope(None, None)).unwrap_or_default());
        let key: String =
            key.iter().flat_map(|key| [" for ", &key[..key.floor_char_boundary(200)]]).collect();
        Some((format!("runs of {}{key}", self.workflow.name()), concurrency.limit))
    }

    fn phase(&self, step: usize) -> &Phase {
        &self.steps[step].instance.phase
    }

    fn stop(&self) -> Option<&Stop> {
        self.stop_at(*self.index.stopped.first()?)
    }

    fn stop_at(&self, step: usize) -> Option<&Stop> {
        match self.phase(step) {
            Phase::Stopped(stop) => Some(stop),
            _ => None,
        }
    }

    /// How the run would end if nothing else went wrong.
    fn status_if_ended(&self) -> RunStatus {
        if self.timed_out.is_some() || (self.cancels == 0 && !self.index.failed.is_empty()) {
            RunStatus::Failed
        } else if self.cancels > 0 || self.stop().is_some_and(|stop| stop.outcome == REJECTED) {
            RunStatus::Cancelled
        } else {
            RunStatus::Succeeded
        }
    }

    fn error(&self) -> Option<String> {
        if let Some(limit) = self.workflow.timeout.filter(|_| self.timed_out.is_some()) {
            return Some(format!("timed out after {limit}, the workflow's `timeout`"));
        }
        let Some(&step) = self.index.failed.first() else { return self.workflow.lost.clone() };
        Some(format!("{}: {}", self.name(step), self.steps[step].instance.error.as_ref()?))
    }

    /// The waiting steps: those that need a person first.
    fn waits(&self) -> impl Iterator<Item = (usize, &Wait)> {
        let timed = self.index.timers.iter().chain(&self.index.polls).map(|(_, step)| step);
        let timed = timed.filter(|step| {
            !self.index.asking.contains(step) && !self.index.listening.contains(step)
        });
        self.index.asking.iter().chain(&self.index.listening).chain(timed).filter_map(|step| {
            match self.phase(*step) {
                Phase::Waiting(wait) => Some((*step, wait.as_ref())),
                _ => None,
            }
        })
    }

    /// The wait that speaks for the whole run: its concurrency limit, or else the first of its steps'.
    pub(crate) fn foremost_wait(&self) -> Option<&Wait> {
        self.queued.as_deref().or_else(|| Some(self.waits().next()?.1))
    }

    pub(crate) fn needs_person(&self) -> bool {
        !self.index.asking.is_empty()
    }

    pub(crate) fn running(&self) -> impl Iterator<Item = Started> {
        self.index.running.iter().map(|step| self.latest(*step))
    }

    /// When the next sleep or backoff ends.
    pub(crate) fn next_timer(&self) -> Option<Timestamp> {
        self.earliest(&self.index.timers).filter(|_| !self.paused && !self.is_queued())
    }

    /// When the run next needs driving, with no help from a person.
    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        let due = match self.queued.as_ref().map(|wait| &wait.on) {
            Some(Awaited::Poll(at) | Awaited::Watch(_, at)) if self.is_queued() => Some(*at),
            _ => self.next_timer().into_iter().chain(self.earliest(&self.index.polls)).min(),
        };
        due.into_iter().chain(self.deadline()).min().filter(|_| !self.paused)
    }

    /// Its timer in the store. A run with work to do is due, so a worker takes it if nobody has it.
    pub(crate) fn alarm(&self) -> Option<Timestamp> {
        match self.status() {
            RunStatus::Pending | RunStatus::Running => Some(self.created),
            RunStatus::Waiting => self.next_due(),
            _ => None,
        }
    }

    /// Whether it waits for something that being woken would make it look at again.
    pub(crate) fn can_be_woken(&self) -> bool {
        !self.index.polls.is_empty() || self.queued.is_some()
    }
}
