//! The workflow of a run that has begun. It was valid then, so today's rules have no say: what can no
//! longer be done fails only the step that needs it.

use std::sync::{Arc, LazyLock};

use serde::de::DeserializeOwned;
use serde_json::json;

use super::file::{StepFile, WorkflowFile};
use super::{Definition, ForEach, Kind, Performer, StepPlan, Workflow};
use crate::template::Template;
use crate::{Problem, Vocabulary};

impl Workflow {
    pub(crate) fn recall(definition: Definition, kinds: &Vocabulary) -> Result<Self, Problem> {
        let file = Problem::parse(&definition.file, &definition.text)
            .or_else(|problem| readable_part(&definition.text).ok_or(problem))?;
        Self::build(Definition { is_stored: true, ..definition }, file, kinds)
    }

    /// Stands in for a definition that is gone.
    pub(crate) fn lost(name: &str, cause: String) -> Self {
        let text = "steps.unknown.uses = 'unknown'".into();
        let definition = Definition {
            file: "lost.toml".into(),
            text,
            includes: Default::default(),
            origin: None,
            is_stored: true,
        };
        let workflow =
            Self::recall(definition, &Vocabulary::default()).expect("a stored step always builds");
        Self {
            name: name.into(),
            lost: Some(format!("the run's copy of its workflow cannot be read: {cause}")),
            ..workflow
        }
    }
}

/// A file without the keys that today's types refuse.
fn readable_part(text: &str) -> Option<WorkflowFile> {
    let mut whole: toml::Table = text.parse().ok()?;
    let steps: toml::Table = whole.remove("steps")?.try_into().ok()?;
    let mut file: WorkflowFile = readable(whole)?.0;
    for (name, step) in steps {
        let (mut step, cause) = readable::<StepFile>(step.try_into().ok()?)?;
        step.unreadable = cause;
        file.steps.insert(name, step);
    }
    Some(file)
}

/// Also says why a key was left out, unless that is only because the key no longer exists.
fn readable<T: DeserializeOwned>(mut table: toml::Table) -> Option<(T, Option<String>)> {
    let mut cause = None;
    table.retain(|key, value| {
        let Err(error) = toml::Table::from_iter([(key.to_owned(), value.clone())]).try_into::<T>()
        else {
            return true;
        };
        if !error.message().starts_with(&format!("unknown field `{key}`")) {
            cause = Some(format!("in `{key}`: {}", error.message()));
        }
        false
    });
    Some((table.try_into().ok()?, cause))
}

impl StepPlan {
    /// It keeps the step's place and its items' places, by which the journal names them.
    pub(super) fn broken(step: &StepFile, why: String) -> Self {
        let kind = Kind {
            name: "unknown",
            is_gate: false,
            is_pure: false,
            takes_secrets: false,
            time_limit: None,
            schema: LazyLock::new(|| json!({})),
            check: |_| Ok(()),
        };
        let one_item = || ForEach {
            items: Template::Literal(json!([null])),
            parallel: 1,
            filters: false,
            is_matrix: false,
        };
        Self {
            kind: Arc::new(kind),
            performer: Performer::Broken(why),
            settings: Template::Literal(json!({})),
            gate: None,
            condition: None,
            reads: Default::default(),
            always: false,
            continue_on_error: step.continue_on_error,
            poll: None,
            retry: Default::default(),
            timeout: None,
            redo: None,
            interrupted: Default::default(),
            for_each: step.for_each.is_some().then(one_item),
            rerun: false,
            program: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_rule_strands_a_run_and_only_a_step_that_cannot_be_read_is_broken() {
        let mut kinds = Vocabulary::default();
        let any = StepPlan::broken(&toml::from_str("").unwrap(), String::new()).kind;
        kinds.kinds.insert("any", any);
        let text = "retired = 1
            on.cron = 'never'
            steps.'a b' = { uses = 'any', retry.attempts = 0, parallel = 2, retired = 1, with.x = '{{ inputs.no }}' }
            steps.gone = { uses = 'gone', needs = ['a b'], for_each = [1] }
            steps.odd = { uses = 'any', timeout = true }";
        let definition = Definition::new("w.toml", text.into(), |_| unreachable!()).unwrap();
        assert!(Workflow::compile(definition.clone(), &kinds).is_err());
        let workflow = Workflow::recall(definition, &kinds).unwrap();
        let broken =
            workflow.steps.values().map(|step| matches!(step.performer, Performer::Broken(_)));
        assert_eq!(Vec::from_iter(broken), [false, true, true]);
        assert!(workflow.steps[1].for_each.is_some() && workflow.graph.needs(1).eq([0]));
    }
}
