//! A workflow with its outside effects held back, so that it can be run to judge a repair.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{Performer, Reads, Retry, Workflow};
use crate::template::Template;

impl Workflow {
    /// The steps that a rehearsal may run: those marked `rerun`, and those with no effects.
    pub fn rerunnable(&self) -> impl Iterator<Item = &str> {
        self.steps
            .iter()
            .filter(|(_, plan)| plan.rerun || plan.kind.is_pure)
            .map(|(name, _)| name.as_str())
    }

    /// The held-back steps whose outputs a rehearsal reads.
    pub fn rehearsal_reads(&self) -> BTreeSet<&str> {
        let runs: BTreeSet<&str> = self.rerunnable().collect();
        let readers = (0..self.steps.len()).filter(|step| runs.contains(self.step_name(*step)));
        readers
            .flat_map(|step| self.read_by(step))
            .map(|step| self.step_name(step))
            .filter(|name| !runs.contains(name))
            .collect()
    }

    /// Holds back every other step, which then gives its output in `recorded`. A step that reads
    /// an output that nobody can give is held back too. Also names the steps that are left to run.
    pub fn rehearsal(mut self, recorded: &Map<String, Value>) -> (Self, BTreeSet<String>) {
        let mut known = BTreeSet::new();
        let mut running = BTreeSet::new();
        for step in self.graph.order().collect::<Vec<_>>() {
            let can_read = self.read_by(step).is_subset(&known);
            let name = self.step_name(step).to_owned();
            let plan = &mut self.steps[step];
            plan.retry = Retry::default();
            plan.redo = None;
            if can_read && (plan.rerun || plan.kind.is_pure) {
                known.insert(step);
                running.insert(name);
                continue;
            }
            known.extend(recorded.contains_key(&name).then_some(step));
            let filters = plan.for_each.take().is_some_and(|each| each.filters);
            if filters || !can_read {
                plan.condition = None;
                plan.reads = Reads::default();
            }
            plan.settings = Template::Literal(recorded.get(&name).cloned().unwrap_or_default());
            plan.performer = Performer::HeldBack;
            plan.gate = None;
            plan.poll = None;
        }
        // Only steps that would have used a missing secret need fail for it.
        self.secrets.missing = None;
        (self, running)
    }

    /// The steps whose outputs `step` reads.
    pub(crate) fn read_by(&self, step: usize) -> BTreeSet<usize> {
        match &self.steps[step].reads {
            reads if reads.all => &self.graph.upstream(step) - &[step].into(),
            reads => reads.named.clone(),
        }
    }
}
