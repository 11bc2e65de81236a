//! `for_each`. Each item is a step of its own, numbered after the workflow's, so it has its own
//! attempts, checkpoint, waits and log. Items are let go in order, as earlier ones finish.

use std::ops::Range;

use mendloop_state::{Json, StepEvent, Timestamp};
use serde_json::Value;

use super::transition::Transition;
use super::{Phase, Run, StepState};
use crate::EngineError;
use crate::workflow::StepPlan;

const MAX_ITEMS: usize = 100_000;

#[derive(Debug)]
pub(super) struct Item {
    /// The `for_each` step.
    pub of: usize,
    pub position: usize,
    pub value: Value,
}

/// A step's items in its current generation.
#[derive(Debug)]
pub(super) struct Fan {
    pub all: Range<usize>,
    /// Not yet let go.
    held: std::collections::VecDeque<usize>,
    /// Let go, and not yet finished.
    active: usize,
}

impl Fan {
    pub(super) fn is_done(&self) -> bool {
        self.held.is_empty() && self.active == 0
    }
}

impl Run {
    /// The workflow's step that `step` is, or is an item of.
    pub(crate) fn planned(&self, step: usize) -> usize {
        self.steps[step].item.as_ref().map_or(step, |item| item.of)
    }

    pub(crate) fn plan(&self, step: usize) -> &StepPlan {
        &self.workflow.steps[self.planned(step)]
    }

    /// `copy`, or `copy[3]` for an item.
    pub(crate) fn name(&self, step: usize) -> String {
        match &self.steps[step].item {
            Some(item) => format!("{}[{}]", self.workflow.step_name(item.of), item.position),
            None => self.workflow.step_name(step).to_owned(),
        }
    }

    /// The names of the positions under each definition that the run has had, and until when.
    pub fn former_names(&self) -> &[(Timestamp, Vec<String>)] {
        &self.former_names
    }

    /// The name of each position that the journal's events refer to.
    pub fn names(&self) -> Vec<String> {
        (0..self.steps.len()).map(|step| self.name(step)).collect()
    }

    /// The step or item that has this name.
    pub(crate) fn find(&self, name: &str) -> Result<usize, EngineError> {
        let Some((step, position)) = name.strip_suffix(']').and_then(|name| name.split_once('['))
        else {
            return self.workflow.find_step(name);
        };
        let mut items = self.items(self.workflow.find_step(step)?);
        let count = items.len();
        position.parse().ok().and_then(|position| items.nth(position)).ok_or_else(|| {
            EngineError::refused(
                format!("there is no item `{name}`"),
                format!("`{step}` has {count}, counted from 0"),
            )
        })
    }

    pub(super) fn items(&self, step: usize) -> Range<usize> {
        self.steps[step].instance.fan.as_ref().map_or(0..0, |fan| fan.all.clone())
    }

    /// Tells this instance from every other of the same name.
    pub(super) fn generation(&self, step: usize) -> u64 {
        let state = &self.steps[step];
        let above = state.item.as_ref().map_or(0, |item| self.steps[item.of].generation);
        (u64::from(above) << 32) | u64::from(state.generation)
    }

    /// There is none for an item that did not pass.
    pub(super) fn item_outputs(&self, step: usize) -> Value {
        let output = |item: usize| {
            (*self.phase(item) == Phase::Succeeded)
                .then(|| self.steps[item].instance.output.clone())
        };
        self.items(step).map(output).collect()
    }

    pub(super) fn expand(&mut self, step: usize, items: &Value, at: Timestamp) {
        let first = self.steps.len();
        self.steps.extend(items.as_array().into_iter().flatten().enumerate().map(
            |(position, value)| StepState {
                item: Some(Item { of: step, position, value: value.clone() }),
                open_needs: 1,
                ..StepState::default()
            },
        ));
        let all = first..self.steps.len();
        let state = &mut self.steps[step];
        state.attempts += 1;
        state.instance.started = Some(at);
        state.instance.fan = Some(Fan { held: all.clone().collect(), all, active: 0 });
        self.enter(step, Phase::Fanned, at);
        self.let_go(step);
    }

    /// Notes that an item has finished, or is unfinished again and so is back in line.
    pub(super) fn count_item(&mut self, item: usize, finished: bool) {
        let step = self.planned(item);
        let Some(fan) = &mut self.steps[step].instance.fan else { return };
        if finished {
            fan.active = fan.active.saturating_sub(1);
        } else {
            fan.held.push_back(item);
            self.steps[item].open_needs = 1;
            self.list(item, true);
        }
        self.let_go(step);
    }

    fn let_go(&mut self, step: usize) {
        let parallel = self.plan(step).for_each.as_ref().map_or(1, |each| each.parallel);
        while let Some(fan) =
            self.steps[step].instance.fan.as_mut().filter(|fan| fan.active < parallel)
            && let Some(item) = fan.held.pop_front()
        {
            fan.active += 1;
            self.steps[item].open_needs = 0;
            self.list(item, true);
        }
        if *self.phase(step) == Phase::Fanned {
            self.list(step, true);
        }
    }

    /// Starts a new generation of one item, and leaves the others as they are.
    pub(super) fn reopen(&mut self, item: usize, at: Timestamp) {
        let step = self.planned(item);
        self.steps[step].instance.error = None;
        self.enter(step, Phase::Fanned, at);
        self.renew(item, at);
    }

    /// Puts the items of a step that is void out of the way. Only their logs are still wanted.
    pub(super) fn retire_items(&mut self, step: usize, at: Timestamp) {
        for item in self.steps[step].instance.fan.take().into_iter().flat_map(|fan| fan.all) {
            self.renew(item, at);
            self.enter(item, Phase::Skipped { blocked: false }, at);
        }
    }
}

/// Each way to take one value from each list. The last list changes fastest.
fn combinations(lists: &Value) -> Result<Value, String> {
    let mut all = vec![serde_json::Map::new()];
    for (name, list) in lists.as_object().into_iter().flatten() {
        let list = list.as_array().ok_or_else(|| {
            format!("`for_each.{name}` is not a list, but {:.80}", list.to_string())
        })?;
        if all.len().saturating_mul(list.len()) > MAX_ITEMS {
            return Err(format!("`for_each` has more combinations than the limit of {MAX_ITEMS}"));
        }
        let with = |chosen: &serde_json::Map<_, _>, value: &Value| {
            chosen.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
        };
        all = all
            .iter()
            .flat_map(|chosen| list.iter().map(move |value| with(chosen, value)))
            .collect();
    }
    Ok(all.into())
}

impl Transition<'_> {
    pub(super) fn fan_out(&mut self, step: usize, items: Result<Value, String>) {
        let is_matrix = self.run.plan(step).for_each.as_ref().is_some_and(|each| each.is_matrix);
        let items =
            items.and_then(|items| if is_matrix { combinations(&items) } else { Ok(items) });
        let items = items.and_then(|items| match items.as_array().map(Vec::len) {
            None => Err(format!("`for_each` is not a list, but {:.80}", items.to_string())),
            Some(count) if count > MAX_ITEMS => {
                Err(format!("`for_each` has {count} items, and the limit is {MAX_ITEMS}"))
            }
            Some(_) => super::check_size(&items).map(|()| items),
        });
        self.record(
            step,
            match items {
                Ok(items) => StepEvent::Expanded(Json(items)),
                Err(error) => StepEvent::Failed { error, output: Json::default() },
            },
        );
    }

    /// Ends a step whose items have all finished.
    pub(super) fn gather(&mut self, step: usize) {
        let run = &*self.run;
        let failed: Vec<usize> =
            run.items(step).filter(|item| *run.phase(*item) == Phase::Failed).collect();
        if let Some(first) = failed.first() {
            let cause = run.steps[*first].instance.error.as_deref().unwrap_or_default();
            let error = format!(
                "{} of {} items failed; {}: {cause}",
                failed.len(),
                run.items(step).len(),
                run.name(*first)
            );
            if !self.redo(step, &error, &Value::Null) {
                self.record(step, StepEvent::Failed { error, output: Json::default() });
            }
        } else if run.items(step).any(|item| run.phase(item).spoils()) {
            self.record(step, StepEvent::Cancelled);
        } else {
            self.record(step, StepEvent::Gathered);
        }
    }
}
