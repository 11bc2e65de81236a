//! Steps that react to how the run has gone. One that names no `needs` waits for all the others.

use std::collections::BTreeSet;

use serde_json::json;

use super::file::{StepFile, WorkflowFile};
use super::graph::Graph;
use crate::template::{Expression, scope};

const FAILED: &str = "run.status == 'failed'";

impl StepFile {
    pub(super) fn is_always(&self) -> bool {
        self.always || self.on_failure
    }

    /// Its `if`, with what `on_failure` adds.
    pub(super) fn whole_condition(&self) -> Option<String> {
        match (&self.condition, self.on_failure) {
            (Some(own), true) => Some(format!("{FAILED} and ({own})")),
            (None, true) => Some(FAILED.into()),
            (own, false) => own.clone(),
        }
    }

    /// Whether its `if` is false for as long as nothing has gone wrong.
    pub(super) fn awaits_trouble(&self) -> bool {
        let healthy = json!({"run": {"status": "running", "error": null, "outcome": null, "unmet": [], "failed": []}});
        let holds = |source: String| {
            let mut names = BTreeSet::new();
            let condition = Expression::compile(&source, &mut names).ok()?;
            names
                .iter()
                .any(|name| name.starts_with("run."))
                .then(|| condition.holds(&scope(&healthy)).ok())?
        };
        self.whole_condition().filter(|source| source.contains("run.")).and_then(holds)
            == Some(false)
    }

    fn is_last(&self) -> bool {
        let asks_how = |source: String| {
            ["status", "error", "outcome", "unmet", "failed"]
                .iter()
                .any(|it| source.contains(&format!("run.{it}")))
        };
        self.is_always() && self.needs.is_empty() && self.whole_condition().is_some_and(asks_how)
    }
}

/// Has each such step need the last steps of the rest.
pub(super) fn add_needs(file: &WorkflowFile, needs: &mut [BTreeSet<usize>]) {
    let handlers = Vec::from_iter((0..needs.len()).filter(|step| file.steps[*step].is_last()));
    let Some(graph) = (!handlers.is_empty()).then(|| Graph::new(needs).ok()).flatten() else {
        return;
    };
    let after = graph.downstream(handlers.clone());
    let is_last = |step: &usize| {
        !after.contains(step) && graph.dependents(*step).all(|it| after.contains(&it))
    };
    let last = BTreeSet::from_iter((0..needs.len()).filter(is_last));
    for handler in handlers {
        needs[handler].clone_from(&last);
    }
}
