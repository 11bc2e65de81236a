//! Gives an ended run a newer definition, so that a retry can take up a corrected file.

use std::sync::Arc;

use mendloop_state::Timestamp;
use serde_json::Value;

use super::{Index, Phase, Run, StepState};
use crate::{EngineError, Workflow};

impl Run {
    /// Its inputs under another definition: what it was given, and that one's defaults.
    pub(crate) fn inputs_under(&self, workflow: &Workflow) -> Result<Value, EngineError> {
        let mut given = self.inputs.as_object().cloned().unwrap_or_default();
        given.retain(|name, value| self.workflow.is_given(name, value) && workflow.has_input(name));
        workflow.resolve_inputs(given)
    }

    /// Each step keeps the state of the one that had its name. A new step counts as blocked, so a retry runs it.
    pub(crate) fn redefine(&mut self, workflow: Arc<Workflow>, at: Timestamp) {
        self.former_names.push((at, self.names()));
        // The request was refused unless this works, but a later release may be stricter.
        self.inputs = self.inputs_under(&workflow).unwrap_or_else(|_| self.inputs.clone());
        let old = std::mem::replace(&mut self.workflow, Arc::clone(&workflow));
        let mut states = std::mem::take(&mut self.steps);
        let mut items = Vec::new();
        for (step, (name, plan)) in workflow.steps.iter().enumerate() {
            let was = old.steps.get_full(name);
            let mut state =
                was.map(|(position, ..)| std::mem::take(&mut states[position])).unwrap_or_default();
            if was.is_none_or(|(.., was)| was.for_each.is_some() != plan.for_each.is_some()) {
                state.instance = Default::default();
                state.instance.phase = Phase::Skipped { blocked: true };
            }
            if let Some(fan) = &mut state.instance.fan {
                let first = workflow.steps.len() + items.len();
                items.extend(fan.all.clone().map(|item| std::mem::take(&mut states[item])));
                fan.all = first..workflow.steps.len() + items.len();
                let moved = items[first - workflow.steps.len()..]
                    .iter_mut()
                    .flat_map(|it: &mut StepState| &mut it.item);
                moved.for_each(|item| item.of = step);
            }
            self.steps.push(state);
        }
        self.steps.extend(items);
        self.index = Index { finished: self.steps.len(), ..Index::default() };
        for step in workflow.graph.order().chain(workflow.steps.len()..self.steps.len()) {
            let mut needs = workflow.graph.needs(self.planned(step));
            self.steps[step].instance.spoiled =
                self.spoils(step) || needs.any(|need| self.steps[need].instance.spoiled);
            self.list(step, true);
        }
        self.given.take();
        self.feedback = None;
        self.bound = None;
    }
}
