//! Test cases for workflows. The real engine runs each in a throwaway store, and every step that
//! could have an effect is replaced by a stand-in.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use mendloop_engine::{
    Answer, Conclusion, Drive, Engine, Kinds, Problem, RunView, Start, StepError, Workflow,
};
use mendloop_signals::Signal;
use mendloop_state::{Decision, RunStatus, Store, Timestamp};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::failure::Result;

type BySteps<T> = BTreeMap<String, T>;

/// A file of cases.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cases {
    /// A name, or a path from the file's folder. The default is the file's own name.
    pub(crate) workflow: Option<String>,
    /// What every case starts from.
    #[serde(default)]
    outputs: BySteps<Value>,
    #[serde(rename = "case")]
    pub(crate) cases: Vec<Case>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    pub(crate) name: String,
    #[serde(default)]
    inputs: Map<String, Value>,
    signal: Option<Signal>,
    incident: Option<Value>,
    tick: Option<String>,
    #[serde(default)]
    outputs: BySteps<Value>,
    #[serde(default)]
    fails: BySteps<String>,
    #[serde(default)]
    rejects: Vec<String>,
    expect: Expect,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Expect {
    path: Option<Vec<String>>,
    outcome: Option<String>,
    status: Option<RunStatus>,
    #[serde(default)]
    with: BySteps<Value>,
    #[serde(default)]
    outputs: BySteps<Value>,
}

/// A step's name without the position of its item.
fn planned(step: &str) -> &str {
    step.split('[').next().unwrap_or(step)
}

/// Lays `over` on `under`, table by table.
fn merge(under: &mut Value, over: &Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            over.iter()
                .for_each(|(key, value)| merge(under.entry(key).or_insert(Value::Null), value));
        }
        (under, over) => *under = over.clone(),
    }
}

/// Where `found` falls short: a table may have more keys, and a text more text.
fn differences(place: &str, wanted: &Value, found: &Value) -> Vec<String> {
    match (wanted, found) {
        (Value::Object(wanted), Value::Object(_)) => (wanted.iter())
            .flat_map(|(key, value)| differences(&format!("{place}.{key}"), value, &found[key]))
            .collect(),
        (Value::Array(wanted), Value::Array(found)) if wanted.len() == found.len() => {
            let pairs = wanted.iter().zip(found).enumerate();
            pairs
                .flat_map(|(n, (one, other))| differences(&format!("{place}[{n}]"), one, other))
                .collect()
        }
        (Value::String(part), Value::String(text)) if !part.is_empty() && text.contains(part) => {
            Vec::new()
        }
        _ if wanted == found => Vec::new(),
        _ => vec![format!("{place} is {found}, and the case expects {wanted}")],
    }
}

impl Cases {
    pub(crate) fn parse(file: &str, text: &str) -> std::result::Result<Self, Problem> {
        let mut all: Self = Problem::parse(file, text)?;
        for (position, case) in all.cases.iter_mut().enumerate() {
            let Expect { path, outcome, status, with, outputs } = &case.expect;
            if path.is_none()
                && outcome.is_none()
                && status.is_none()
                && with.len() + outputs.len() == 0
            {
                let problem = Problem::in_file(
                    file,
                    "the case expects nothing",
                    "add `expect.path` or `expect.outcome`",
                );
                return Err(problem.at_key(text, &["case", &position.to_string(), "expect"]));
            }
            for (step, shared) in &all.outputs {
                let mut output = shared.clone();
                case.outputs.get(step).into_iter().for_each(|own| merge(&mut output, own));
                case.outputs.insert(step.clone(), output);
            }
        }
        Ok(all)
    }
}

impl Case {
    /// Refuses a step that the workflow lacks, which would otherwise pass unnoticed.
    pub(crate) fn check(&self, workflow: &Workflow) -> Result<()> {
        let expect = &self.expect;
        let named = (self.outputs.keys().chain(self.fails.keys()).chain(&self.rejects)).chain(
            expect.path.iter().flatten().chain(expect.with.keys()).chain(expect.outputs.keys()),
        );
        for step in named {
            workflow.find_step(planned(step))?;
        }
        Ok(())
    }

    fn answer(&self, step: &str, kind: &str) -> Option<std::result::Result<Conclusion, StepError>> {
        if let Some(error) = self.fails.get(step).or(self.fails.get(planned(step))) {
            return Some(Err(StepError::new(error)));
        }
        let approved = !self.rejects.iter().any(|name| name == step || name == planned(step));
        let (by, at) = ("the test".to_owned(), Timestamp::now());
        let decision = Decision { approved, by, at, note: None, subject: String::new() };
        if !approved {
            let stop = Conclusion::rejection(&decision);
            return Some(Ok(Conclusion::Stop { stop, output: json!(decision), redo: false }));
        }
        let given = self.outputs.get(step).or(self.outputs.get(planned(step)));
        let mut output = match kind {
            "approval" => json!(decision),
            "run" => {
                json!({"code": 0, "stdout": "", "stderr": "", "json": null, "truncated": false})
            }
            "recall" => {
                json!({"text": "", "same": [], "similar": [], "refused": [], "flaky": null, "remembered": null})
            }
            _ => given?.clone(),
        };
        given.into_iter().for_each(|given| merge(&mut output, given));
        if kind == "run" && output["json"].is_null() {
            let printed = output["stdout"].as_str().and_then(|text| text.parse().ok());
            output["json"] = printed.unwrap_or_default();
        }
        Some(Ok(Conclusion::Done(output)))
    }

    /// What intake would give a run for the case's signal, or why it would start none.
    fn trigger(&self, workflow: &Workflow) -> std::result::Result<Value, String> {
        let Some(signal) = &self.signal else {
            return Ok(json!({"tick": self.tick, "incident": self.incident}));
        };
        let (kind, now) = (signal.kind(), Timestamp::now());
        if !workflow.triggers().takes(kind) {
            let kinds = &workflow.triggers().signal;
            return Err(format!(
                "a signal of kind `{kind}` does not start it: `on.signal` is {kinds:?}"
            ));
        }
        let fingerprint = signal.fingerprint.as_deref().unwrap_or("test");
        let mut incident = json!({
            "id": fingerprint, "fingerprint": fingerprint, "kind": kind, "title": signal.reason,
            "count": 1, "sample": signal.sample(), "first_seen": now, "last_seen": now,
            "source": signal.source, "requesters": Vec::from_iter(signal.extra.get("requester")),
            "releases": Vec::from_iter(&signal.release), "reproduce": null, "cause": null,
            "depth": 0, "regression": false,
        });
        self.incident.iter().for_each(|given| merge(&mut incident, given));
        let signal = Signal { kind: Some(kind.to_owned()), ..signal.clone() };
        Ok(json!({"signal": signal, "incident": incident}))
    }

    /// Runs the case, and gives each way in which it did not go as expected.
    pub(crate) async fn run(
        &self,
        workflow: &Workflow,
        kinds: &Kinds,
        store: &Arc<dyn Store>,
        spool: &Path,
    ) -> Result<Vec<String>> {
        let trigger = match self.trigger(workflow) {
            Ok(trigger) => trigger,
            Err(why) => return Ok(vec![why]),
        };
        let given = Arc::new(Mutex::new(BySteps::new()));
        let (case, seen) = (self.clone(), Arc::clone(&given));
        let answer: Arc<Answer> = Arc::new(move |step, kind, settings| {
            seen.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(step.to_owned(), settings.clone());
            case.answer(step, kind)
        });
        let workflow = Arc::new(workflow.with_stand_ins(kinds, &answer)?);
        // An engine runs the very workflow that it is given, so each case has its own.
        let engine =
            Engine::new(Arc::clone(store), kinds.clone(), spool.to_owned(), Box::new(|_, _| ()));
        let start = Start { inputs: self.inputs.clone(), trigger, key: None };
        let run = engine.run(&workflow, start, &Drive::default()).await?.run.view();
        let given = given.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(self.expect.judge(&run, &given))
    }
}

impl Expect {
    fn judge(&self, run: &RunView, given: &BySteps<Value>) -> Vec<String> {
        let (mut faults, status) = (Vec::new(), run.summary.status);
        if self.status.map_or(status == RunStatus::Failed, |wanted| wanted != status) {
            let error = run.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            faults.push(format!("the run's status is {status}{error}"));
        }
        let outcome = run.summary.outcome.as_deref().unwrap_or("none");
        if let Some(wanted) = self.outcome.as_ref().filter(|wanted| *wanted != outcome) {
            faults.push(format!("the outcome is {outcome}, and the case expects {wanted}"));
        }
        let ran = run.steps.iter().filter(|step| step.started.is_some());
        let path: Vec<&str> = ran.map(|step| step.name.as_str()).collect();
        if let Some(wanted) = self.path.as_ref().filter(|wanted| **wanted != path) {
            faults.push(format!("the path is {path:?}, and the case expects {wanted:?}"));
        }
        for (step, wanted) in &self.with {
            match given.get(step) {
                Some(found) => faults.extend(differences(&format!("with.{step}"), wanted, found)),
                None => faults.push(format!("`{step}` did not run")),
            }
        }
        for (step, wanted) in &self.outputs {
            let found = run.steps.iter().find(|view| view.name == *step).map(|view| &view.output);
            faults.extend(differences(
                &format!("outputs.{step}"),
                wanted,
                found.unwrap_or(&Value::Null),
            ));
        }
        if !faults.is_empty() {
            faults.extend(run.unmet.iter().map(|rule| format!("unmet: {rule}")));
        }
        faults
    }
}
