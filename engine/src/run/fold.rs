//! Applies events to a run. Live execution and recovery change a run's state only through here.

use std::collections::BTreeSet;
use std::sync::Arc;

use mendloop_state::{Awaited, Created, Event, RunId, StepEvent, Timestamp, Wait};

use super::{Index, Instance, Phase, Printed, Run, StepState};
use crate::Workflow;
use crate::template::scope;

const UNKNOWN: &str = "the engine and its records are released together, and this one is new";

impl Run {
    pub(crate) fn new(
        id: RunId,
        workflow: Arc<Workflow>,
        created: &Created,
        at: Timestamp,
    ) -> Self {
        let open_needs = |step| StepState {
            open_needs: workflow.graph.needs(step).count(),
            ..StepState::default()
        };
        let steps: Vec<StepState> = (0..workflow.steps.len()).map(open_needs).collect();
        let ready = (0..steps.len()).filter(|step| steps[*step].open_needs == 0).collect();
        let mut run = Self {
            id,
            workflow,
            inputs: created.inputs.0.clone(),
            trigger: Arc::new(created.trigger.0.clone()),
            given: Default::default(),
            title: None,
            created: at,
            ended: None,
            paused: false,
            bound: None,
            cancels: 0,
            began: None,
            timed_out: None,
            former_names: Vec::new(),
            note: None,
            retry: None,
            earlier: Default::default(),
            feedback: None,
            queued: None,
            unread: Vec::new(),
            orphans: BTreeSet::new(),
            steps,
            index: Index { ready, ..Index::default() },
        };
        // A title that cannot be rendered shows why, and does not stop the run.
        let title =
            run.workflow.title.as_ref().map(|title| title.render_text(&run.scope(None, None)));
        run.title =
            title.map(|title| title.unwrap_or_else(|error| error).chars().take(200).collect());
        run
    }

    /// Whether every step that `event` names exists, which a damaged journal can break.
    pub(crate) fn admits(&self, event: &Event) -> bool {
        let exists = |step: &u32| (*step as usize) < self.steps.len();
        match event {
            _ if self.workflow.lost.is_some() => true,
            Event::Step(step, StepEvent::Expanded(_)) => self
                .workflow
                .steps
                .get_index(*step as usize)
                .is_some_and(|(_, plan)| plan.for_each.is_some()),
            Event::Step(step, _) => exists(step),
            Event::Bounded(step) => (*step as usize) < self.workflow.steps.len(),
            Event::Redone { from, by, .. } => exists(from) && exists(by),
            Event::Retried { from, .. } => from.iter().all(exists),
            _ => true,
        }
    }

    pub(crate) fn apply(&mut self, event: &Event, at: Timestamp) {
        match event {
            // Whoever folds has the definitions, and has called `new` or `redefine`.
            Event::Created(_) | Event::Redefined(_) => {}
            Event::TimedOut => {
                self.timed_out.get_or_insert(at);
                self.cancels += 1;
            }
            Event::Step(..) | Event::Redone { .. } | Event::Bounded(_)
                if self.workflow.lost.is_some() => {}
            Event::Retried { .. } if self.workflow.lost.is_some() => {
                (self.ended, self.cancels) = (None, 0)
            }
            Event::Step(step, event) => self.apply_to_step(*step as usize, event, at),
            Event::Redone { from, by, feedback } => {
                self.void([*from as usize], at);
                self.steps[*by as usize].redos += 1;
                self.feedback = Some((*by as usize, feedback.0.clone()));
            }
            Event::Retried { from, note } => {
                let unmet = self.stop().into_iter().flat_map(|stop| stop.unmet.clone());
                let asked = self.waits().filter(|(step, _)| self.index.asking.contains(step));
                let asked = asked.map(|(_, wait)| wait.summary.clone());
                self.retry = Some(unmet.chain(self.error()).chain(asked).collect());
                for step in self.void(from.iter().map(|step| *step as usize), at) {
                    self.steps[step].redos = 0;
                }
                self.ended = None;
                self.paused = false;
                self.cancels = 0;
                self.began = None;
                self.timed_out = None;
                self.feedback = None;
                self.note = note.clone();
                self.bound = None;
            }
            Event::Paused => self.paused = true,
            Event::Resumed => {
                self.paused = false;
                self.bound.take_if(|(step, _)| self.steps[*step].instance.phase.is_finished());
            }
            Event::Bounded(step) => {
                self.bound = Some((*step as usize, self.workflow.graph.upstream(*step as usize)));
            }
            Event::CancelRequested => {
                // It has nothing to clean up, and what its `always` steps touch is another run's.
                let is_unstarted =
                    self.is_queued() && self.steps.iter().all(|step| step.starts == 0);
                self.cancels = self.cancels + 1 + u32::from(is_unstarted);
                self.paused = false;
            }
            Event::Ended(status) => (self.ended, self.queued) = (Some((*status, at)), None),
            Event::Received { name, data } => self.receive(name, &data.0, at),
            Event::Queued(wait) => self.queued.clone_from(wait),
            other => unreachable!("{UNKNOWN}: {other:?}"),
        }
    }

    fn apply_to_step(&mut self, step: usize, event: &StepEvent, at: Timestamp) {
        let state = &mut self.steps[step];
        let instance = &mut state.instance;
        let phase = match event {
            StepEvent::Saved(checkpoint) => {
                return instance.checkpoint = Some(checkpoint.0.clone());
            }
            StepEvent::Logged { start, log } => {
                return state.logs.push((*start, Printed::File(log.clone())));
            }
            StepEvent::Printed { start, text } => {
                return state.logs.push((*start, Printed::Text(text.clone())));
            }
            StepEvent::Spawned(child) => return instance.child = Some(child.clone()),
            StepEvent::Expanded(items) => return self.expand(step, &items.0, at),
            StepEvent::Gathered => {
                self.steps[step].instance.output = self.item_outputs(step);
                self.feedback.take_if(|(by, _)| *by == step);
                Phase::Succeeded
            }
            StepEvent::Started => {
                state.starts += 1;
                state.attempts += u32::from(!instance.mid_attempt);
                instance.mid_attempt = true;
                instance.started.get_or_insert(at);
                self.began.get_or_insert(at);
                Phase::Running
            }
            StepEvent::Interrupted => {
                instance.interruptions += 1;
                Phase::Pending
            }
            StepEvent::Waiting { wait, output } => {
                if wait.on != Awaited::Repeat {
                    instance.interruptions = 0;
                }
                instance.answered = None;
                instance.received = None;
                instance.output = output.0.clone();
                Phase::Waiting(wait.clone())
            }
            StepEvent::Decided(decision) => {
                if let Phase::Waiting(wait) = &instance.phase {
                    instance.answered = Some((wait.on.clone(), decision.as_ref().clone()));
                }
                Phase::Pending
            }
            StepEvent::Retrying { error, at } => {
                instance.failures += 1;
                self.orphans.extend(instance.child.take());
                instance.mid_attempt = false;
                instance.interruptions = 0;
                instance.error = Some(error.clone());
                let summary = format!("attempt {} failed: {error}", instance.failures);
                Phase::Waiting(Box::new(Wait {
                    what: "retry".into(),
                    summary,
                    on: Awaited::Time(*at),
                }))
            }
            StepEvent::Succeeded { output } => {
                instance.output = output.0.clone();
                instance.error = None;
                self.feedback.take_if(|(by, _)| *by == step);
                Phase::Succeeded
            }
            StepEvent::Failed { error, output } => {
                instance.output = output.0.clone();
                instance.error = Some(error.clone());
                if instance.fan.is_some() {
                    self.steps[step].instance.output = self.item_outputs(step);
                }
                Phase::Failed
            }
            StepEvent::Stopped { stop, output } => {
                instance.output = output.0.clone();
                instance.error = None;
                Phase::Stopped(stop.clone())
            }
            StepEvent::Skipped { blocked } => {
                instance.output = serde_json::Value::Null;
                Phase::Skipped { blocked: *blocked }
            }
            StepEvent::Cancelled => Phase::Cancelled,
            other => unreachable!("{UNKNOWN}: {other:?}"),
        };
        if matches!(phase, Phase::Failed | Phase::Cancelled) {
            self.orphans.extend(self.steps[step].instance.child.clone());
        }
        self.enter(step, phase, at);
        self.deliver(step, at);
    }

    /// Starts a new generation of these steps and of all that follows them.
    fn void(&mut self, from: impl IntoIterator<Item = usize>, at: Timestamp) -> BTreeSet<usize> {
        let (items, steps): (Vec<usize>, Vec<usize>) =
            from.into_iter().partition(|step| self.steps[*step].item.is_some());
        // An item goes again by itself. Its step stays as it is, and only what follows that is void.
        let after =
            items.iter().flat_map(|item| self.workflow.graph.dependents(self.planned(*item)));
        let voided = self.workflow.graph.downstream(steps.into_iter().chain(after));
        for step in &voided {
            let output = std::mem::take(&mut self.steps[*step].instance.output);
            if !output.is_null() {
                self.earlier.insert(self.workflow.step_name(*step).to_owned(), scope(&output));
            }
            self.retire_items(*step, at);
            self.renew(*step, at);
        }
        for item in items {
            if !voided.contains(&self.planned(item)) {
                self.reopen(item, at);
            }
        }
        voided
    }

    /// Starts a new generation of one step or item.
    pub(super) fn renew(&mut self, step: usize, at: Timestamp) {
        self.enter(step, Phase::Pending, at);
        let state = &mut self.steps[step];
        self.orphans.extend(state.instance.child.take());
        state.instance = Instance { since: at, ..Instance::default() };
        state.generation += 1;
    }

    /// Moves a step to a phase, and keeps the index and its dependents' counts true.
    pub(super) fn enter(&mut self, step: usize, phase: Phase, at: Timestamp) {
        let workflow = Arc::clone(&self.workflow);
        let was_finished = self.phase(step).is_finished();
        let finished = phase.is_finished();
        let is_tolerated = phase == Phase::Failed && self.plan(step).continue_on_error;
        let spoiled = finished
            && ((phase.spoils() && !is_tolerated)
                || workflow
                    .graph
                    .needs(self.planned(step))
                    .any(|need| self.steps[need].instance.spoiled));
        self.list(step, false);
        let instance = &mut self.steps[step].instance;
        instance.phase = phase;
        instance.since = at;
        instance.spoiled = spoiled;
        instance.seen.take();
        self.list(step, true);
        if finished == was_finished {
            return;
        }
        self.index.finished =
            self.index.finished + usize::from(finished) - usize::from(was_finished);
        if self.steps[step].item.is_some() {
            return self.count_item(step, finished);
        }
        for dependent in workflow.graph.dependents(step) {
            let state = &mut self.steps[dependent];
            state.open_needs = state.open_needs + usize::from(was_finished) - usize::from(finished);
            let ready = state.open_needs == 0 && state.instance.phase == Phase::Pending;
            mark(&mut self.index.ready, dependent, ready);
        }
    }

    /// Adds a step to the index under its phase, or takes it out.
    pub(super) fn list(&mut self, step: usize, listed: bool) {
        let is_tolerated = self.is_tolerated(step);
        let state = &self.steps[step];
        let index = &mut self.index;
        match &state.instance.phase {
            Phase::Pending => mark(&mut index.ready, step, listed && state.open_needs == 0),
            Phase::Running => mark(&mut index.running, step, listed),
            Phase::Fanned => {
                let done = state.instance.fan.as_ref().is_none_or(|fan| fan.is_done());
                mark(&mut index.ready, step, listed && done);
            }
            Phase::Waiting(wait) => match wait.on {
                Awaited::Time(at) => mark(&mut index.timers, (at, step), listed),
                Awaited::Poll(at) | Awaited::Watch(_, at) => {
                    mark(&mut index.polls, (at, step), listed)
                }
                Awaited::Answer { wake, .. } => {
                    mark(&mut index.polls, (wake, step), listed);
                    mark(&mut index.asking, step, listed);
                }
                Awaited::Event { deadline, .. } => {
                    mark(&mut index.listening, step, listed);
                    if let Some(deadline) = deadline {
                        mark(&mut index.polls, (deadline, step), listed);
                    }
                }
                _ => mark(&mut index.asking, step, listed),
            },
            Phase::Failed if is_tolerated => mark(&mut index.tolerated, step, listed),
            Phase::Failed => mark(&mut index.failed, step, listed),
            Phase::Stopped(_) if listed => index.stopped.push(step),
            Phase::Stopped(_) => index.stopped.retain(|other| *other != step),
            Phase::Succeeded | Phase::Skipped { .. } | Phase::Cancelled => {}
        }
    }
}

fn mark<T: Ord>(set: &mut BTreeSet<T>, member: T, present: bool) {
    if present {
        set.insert(member);
    } else {
        set.remove(&member);
    }
}
