//! The one function that moves a run on: state, time and reports in; events and commands out.
//!
//! The caller commits the events before it carries out a command. If the commit fails, it throws
//! the state away and folds the journal again.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Awaited, Decision, Event, Json, RunId, StepEvent, Timestamp, Wait, Watched};
use serde_json::Value;

use super::{Phase, Printed, Run};
use crate::{Conclusion, Period, StepError};

/// A slot that comes free wakes the next in line, so this poll is only a safety net.
pub(crate) fn wait_for_slot(summary: String, now: Timestamp) -> Wait {
    Wait {
        what: "slot".into(),
        summary,
        on: Awaited::Watch(Watched::Slot, now + Duration::from_secs(300)),
    }
}

/// One start of one step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Started {
    pub step: usize,
    pub start: u32,
}

/// News from outside the journal.
#[derive(Debug, Clone)]
pub(crate) enum Report {
    Saved(Started, Value),
    Spawned(Started, RunId),
    Logged(Started, Printed),
    Returned(Started, Box<Result<Conclusion, StepError>>),
    Interrupted(Started),
    /// The run is to pause after this step.
    Bounded(usize),
    /// Why the run has no slot under its workflow's concurrency limit, or `None` if it has one.
    Queued(Option<String>),
}

/// What a step needs to start.
#[derive(Debug)]
pub(crate) struct Launch {
    pub started: Started,
    pub generation: u64,
    pub attempt: u32,
    pub checkpoint: Option<Value>,
    pub decision: Option<Decision>,
    pub received: Option<Value>,
    pub child: Option<RunId>,
    pub timeout: Option<Period>,
    pub has_redo: bool,
}

/// Start a step with these settings. There is no command to end one: whatever is running, and
/// is no longer in [`Run::running`], must be ended before these start.
#[derive(Debug)]
pub(crate) struct Command {
    pub launch: Launch,
    pub settings: Value,
}

/// A transition in progress. Each event is applied as it is decided.
pub(super) struct Transition<'a> {
    pub run: &'a mut Run,
    pub now: Timestamp,
    events: Vec<Event>,
    commands: Vec<Command>,
}

impl Run {
    /// `stale` are starts that looked outside before the run was last woken. They poll again at once.
    /// While the process `is_stopping`, nothing starts.
    pub(crate) fn transition(
        &mut self,
        now: Timestamp,
        reports: &[Report],
        stale: &BTreeSet<Started>,
        is_stopping: bool,
    ) -> (Vec<Event>, Vec<Command>) {
        let mut transition =
            Transition { run: self, now, events: Vec::new(), commands: Vec::new() };
        for report in reports {
            match report {
                // A log is kept even if its start was voided: it is what that start printed.
                Report::Logged(Started { step, start }, log) => {
                    let start = *start;
                    transition.record(
                        *step,
                        match log.clone() {
                            Printed::File(log) => StepEvent::Logged { start, log },
                            Printed::Text(text) => StepEvent::Printed { start, text },
                        },
                    );
                }
                Report::Saved(started, checkpoint) if transition.run.is_running(*started) => {
                    transition.record(started.step, StepEvent::Saved(Json(checkpoint.clone())));
                }
                Report::Returned(started, result) if transition.run.is_running(*started) => {
                    transition.conclude(started.step, result.as_ref().clone());
                }
                Report::Interrupted(started) if transition.run.is_running(*started) => {
                    transition.interrupt(started.step)
                }
                Report::Spawned(started, child) if transition.run.is_running(*started) => {
                    transition.record(started.step, StepEvent::Spawned(child.clone()));
                }
                Report::Bounded(step) if transition.run.ended.is_none() => {
                    transition.emit(Event::Bounded(*step as u32));
                }
                Report::Queued(None) if transition.run.queued.is_none() => {}
                Report::Queued(why) => {
                    let wait = why.clone().map(|summary| Box::new(wait_for_slot(summary, now)));
                    transition.emit(Event::Queued(wait));
                }
                // The step was cancelled or voided meanwhile, or the run has ended.
                Report::Bounded(_)
                | Report::Saved(..)
                | Report::Spawned(..)
                | Report::Returned(..)
                | Report::Interrupted(_) => {}
            }
        }
        if transition.run.ended.is_none() {
            transition.advance(is_stopping, stale);
        }
        (transition.events, transition.commands)
    }

    /// The starts whose view of the outside could be out of date.
    pub(crate) fn lookers(&self) -> impl Iterator<Item = Started> {
        self.index.polls.iter().map(|(_, step)| self.latest(*step)).chain(self.running())
    }

    pub(super) fn latest(&self, step: usize) -> Started {
        Started { step, start: self.steps[step].starts }
    }

    /// Whether this very start is the one that runs. A report from any other is late, and is dropped.
    pub(crate) fn is_running(&self, started: Started) -> bool {
        self.steps[started.step].starts == started.start
            && *self.phase(started.step) == Phase::Running
    }

    /// Whether a cancel or a stop forbids `step` to start.
    pub(super) fn halts(&self, step: usize) -> bool {
        self.cancels > 1 || (!self.plan(step).always && (self.cancels > 0 || self.stop().is_some()))
    }
}

impl Transition<'_> {
    pub(super) fn emit(&mut self, event: Event) {
        // The same fold as in recovery, so a live run and a reloaded one cannot differ.
        self.run.apply(&event, self.now);
        self.events.push(event);
    }

    pub(super) fn record(&mut self, step: usize, event: StepEvent) {
        self.emit(Event::Step(step as u32, event));
    }

    fn advance(&mut self, is_stopping: bool, stale: &BTreeSet<Started>) {
        // Nothing may be recorded of steps that the run no longer knows.
        if self.run.workflow.lost.is_some() {
            return self.emit(Event::Ended(self.run.status_if_ended()));
        }
        let is_unfinished = self.run.index.finished < self.run.steps.len();
        if is_unfinished && !self.run.paused && self.run.deadline().is_some_and(|at| at <= self.now)
        {
            self.emit(Event::TimedOut);
        }
        while let Some(step) = self.next_to_start(is_stopping, stale) {
            self.begin(step);
        }
        let run = &*self.run;
        if run.index.finished == run.steps.len() {
            self.emit(Event::Ended(run.status_if_ended()));
        } else if run.bound().is_some_and(|(step, _)| run.phase(*step).is_finished()) && !run.paused
        {
            self.emit(Event::Paused);
        }
    }

    fn next_to_start(&mut self, is_stopping: bool, stale: &BTreeSet<Started>) -> Option<usize> {
        self.halt();
        let run = &*self.run;
        let index = &self.run.index;
        if is_stopping
            || run.paused
            || run.is_queued()
            || index.running.len() >= run.workflow.parallel
        {
            return None;
        }
        let timers = index.timers.iter().take_while(|(at, _)| *at <= self.now);
        let polls = index.polls.iter().take_while(|(at, _)| *at <= self.now || !stale.is_empty());
        let polls =
            polls.filter(|(at, step)| *at <= self.now || stale.contains(&run.latest(*step)));
        // Waits that are over come first, so that new steps cannot starve them of places.
        let mut due = timers.chain(polls).map(|(_, step)| *step).chain(index.ready.iter().copied());
        due.find(|step| run.is_within_bound(*step))
    }

    /// After a cancel, ends what runs or waits. After a stop, ends what waits and lets the rest finish.
    fn halt(&mut self) {
        let run = &*self.run;
        if run.cancels == 0 && run.stop().is_none() {
            return;
        }
        let running = run.index.running.iter().copied().filter(|_| run.cancels > 0);
        let halted: Vec<usize> = run
            .waits()
            .map(|(step, _)| step)
            .chain(running)
            .filter(|step| run.halts(*step))
            .collect();
        for step in halted {
            self.record(step, StepEvent::Cancelled);
        }
    }

    /// Starts a step that is due, or settles it without starting it.
    fn begin(&mut self, step: usize) {
        let workflow = Arc::clone(&self.run.workflow);
        let plan = &workflow.steps[self.run.planned(step)];
        let state = &self.run.steps[step];
        let instance = &state.instance;
        let is_item = state.item.is_some();
        if instance.phase == Phase::Fanned {
            return self.gather(step);
        }
        let is_new = instance.started.is_none();
        if self.run.halts(step) {
            return self.record(
                step,
                if is_new { StepEvent::Skipped { blocked: true } } else { StepEvent::Cancelled },
            );
        }
        let decision = match instance.answered.clone() {
            Some((Awaited::Decision { .. } | Awaited::Answer { .. }, decision)) => Some(decision),
            Some((_, decision)) if !decision.approved => return self.reject(step, &decision),
            Some((Awaited::Review { .. }, decision)) => return self.pass_review(step, &decision),
            _ => None,
        };
        if is_new && !plan.always && !is_item {
            let needs = || workflow.graph.needs(step).map(|need| &self.run.steps[need].instance);
            let blocked = needs().any(|need| need.spoiled);
            // One need that ran is enough, so that the branches of an `if` can join again.
            if blocked
                || (needs().next().is_some()
                    && needs().all(|need| matches!(need.phase, Phase::Skipped { .. })))
            {
                return self.record(step, StepEvent::Skipped { blocked });
            }
        }
        // A clean-up that names no secret must still run.
        let needs_secrets = plan.kind.takes_secrets
            && (plan.reads.secrets || !(plan.always || workflow.secrets.may_be_in_file));
        if let Some(name) = workflow.secrets.missing.as_ref().filter(|_| needs_secrets) {
            let error = format!(
                "the secret {name} is not set in the environment of the process that drives the run"
            );
            return self.record(step, StepEvent::Failed { error, output: Json::default() });
        }

        let scope = LazyCell::new(|| self.run.scope(Some(step), None));
        let is_asked = is_new && is_item == plan.for_each.as_ref().is_some_and(|each| each.filters);
        let wanted = plan
            .condition
            .as_ref()
            .filter(|_| is_asked)
            .map_or(Ok(true), |condition| condition.holds(&scope));
        let fans = plan.for_each.as_ref().filter(|_| !is_item);
        let template = fans.map_or(&plan.settings, |each| &each.items);
        let render = || template.literal().map_or_else(|| template.render(&scope), Ok);
        match wanted.and_then(|wanted| wanted.then(render).transpose()).transpose() {
            None => self.record(step, StepEvent::Skipped { blocked: false }),
            Some(items) if fans.is_some() => self.fan_out(step, items),
            Some(Err(error)) => {
                let error = workflow.secrets.hide(error);
                self.record(step, StepEvent::Failed { error, output: Json::default() })
            }
            Some(Ok(settings)) => self.launch(step, settings, decision),
        }
    }

    fn launch(&mut self, step: usize, settings: Value, decision: Option<Decision>) {
        self.record(step, StepEvent::Started);
        let state = &self.run.steps[step];
        let launch = Launch {
            started: Started { step, start: state.starts },
            generation: self.run.generation(step),
            attempt: state.instance.failures + 1,
            checkpoint: state.instance.checkpoint.clone(),
            decision,
            received: state.instance.received.clone(),
            child: state.instance.child.clone(),
            timeout: self.run.plan(step).timeout,
            has_redo: self.run.plan(step).redo.is_some_and(|redo| state.redos < redo.times),
        };
        self.commands.push(Command { launch, settings });
    }
}
