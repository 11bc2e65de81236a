//! What a step's templates can see.

use mendloop_state::RunStatus;
use serde_json::{Value, json};

use super::Run;
use crate::template::{Scope, no_tick, scope};

/// Each item of a large `for_each` would otherwise list all that failed before it.
const MAX_NAMED: usize = 100;

impl Run {
    /// The scope of `step`, or of the run's title. `this` is the output that a gate judges.
    pub(super) fn scope(&self, step: Option<usize>, this: Option<&Value>) -> Scope {
        let read = step.map(|step| self.workflow.read_by(self.planned(step)));
        let output = |step: usize| {
            let instance = &self.steps[step].instance;
            (
                self.workflow.step_name(step),
                instance.seen.get_or_init(|| scope(&instance.output)).clone(),
            )
        };
        let status = match self.status_if_ended() {
            RunStatus::Succeeded => RunStatus::Running,
            status => status,
        };
        let failed = self.index.failed.union(&self.index.tolerated).take(MAX_NAMED);
        let run = json!({
            "id": self.id,
            "workflow": self.workflow.name(),
            "created": self.created,
            "status": status,
            "dir": self.workflow.folders.as_ref().map(|all| all.join(self.id.as_str()).to_string_lossy().into_owned()),
            "failed": Vec::from_iter(failed.map(|step| self.name(*step))),
            "outcome": self.stop().map(|stop| &stop.outcome),
            "unmet": self.stop().map_or(&[][..], |stop| &stop.unmet),
            "error": self.error(),
            "note": self.note,
            "retry": self.retry.as_ref().map(|open| json!({"open": open})),
            "redo": self.feedback.as_ref().map(|(_, feedback)| feedback),
        });
        // Outputs can be large, so these are shared and not converted again for each step.
        let earlier = ("earlier", Scope::from_pairs(self.earlier.clone()));
        let run = run.as_object().into_iter().flatten().map(|(key, value)| (&**key, scope(value)));
        let item = step
            .and_then(|step| self.steps[step].item.as_ref())
            .map(|item| ("item", scope(&item.value)));
        let own = [
            ("steps", Scope::from_pairs(read.into_iter().flatten().map(output))),
            ("run", Scope::from_pairs(run.chain([earlier]))),
            ("secrets", self.workflow.secrets.scope.clone()),
        ];
        let given = self.given.get_or_init(|| {
            let names = self.workflow.variables.iter();
            let trigger = names.map(|name| match &self.trigger[name] {
                Value::Null if *name == "tick" => (*name, no_tick()),
                value => (*name, scope(value)),
            });
            trigger.chain([("inputs", scope(&self.inputs))]).collect()
        });
        Scope::from_pairs(
            own.into_iter()
                .chain(given.iter().cloned())
                .chain(item)
                .chain(this.map(|this| ("this", scope(this)))),
        )
    }
}
