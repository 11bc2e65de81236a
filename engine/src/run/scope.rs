//! What a step's templates can see.

use mendloop_state::RunStatus;
use serde_json::{Value, json};

use super::Run;
use crate::template::{Scope, scope};

impl Run {
    /// The scope of `step`, or of the run's title. `this` is the output that a gate judges.
    pub(super) fn scope(&self, step: Option<usize>, this: Option<&Value>) -> Scope {
        let read = step.map(|step| match &self.workflow.steps[step].reads {
            reads if reads.all => &self.workflow.graph.upstream(step) - &[step].into(),
            reads => reads.named.clone(),
        });
        let output =
            |step: usize| (self.workflow.step_name(step), scope(&self.steps[step].instance.output));
        let status = match self.verdict() {
            RunStatus::Succeeded => RunStatus::Running,
            status => status,
        };
        let run = json!({
            "id": self.id,
            "workflow": self.workflow.name(),
            "created": self.created,
            "status": status,
            "outcome": self.stop().map(|stop| &stop.outcome),
            "unmet": self.stop().map_or(&[][..], |stop| &stop.unmet),
            "error": self.error(),
            "note": self.note,
            "redo": self.feedback.as_ref().map(|(_, feedback)| feedback),
        });
        let own = [
            ("inputs", scope(&self.inputs)),
            ("steps", Scope::from_pairs(read.into_iter().flatten().map(output))),
            ("run", scope(&run)),
        ];
        let trigger =
            ["signal", "incident", "tick", "item"].map(|name| (name, scope(&self.trigger[name])));
        Scope::from_pairs(
            own.into_iter().chain(trigger).chain(this.map(|this| ("this", scope(this)))),
        )
    }
}
