//! Test cases for workflows. The real engine runs each in a throwaway store, and every step that
//! could have an effect is replaced by a stand-in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use mendloop_engine::{Answer, Conclusion, Problem, RunView, Start, StepError, Workflow};
use mendloop_signals::Signal;
use mendloop_state::{Decision, RunStatus, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::catalog::{BUILT_IN, Catalog};
use super::rerun::Scratch;
use super::{Failure, Result};
use crate::config::workflows::{is_toml, toml_files};

type BySteps<T> = BTreeMap<String, T>;

/// A file of cases.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    /// A name, or a path from the file's folder. The default is the file's own name.
    workflow: Option<String>,
    /// What every case starts from.
    #[serde(default)]
    outputs: BySteps<Value>,
    #[serde(rename = "case")]
    cases: Vec<Case>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    #[serde(default)]
    inputs: Map<String, Value>,
    signal: Option<Signal>,
    incident: Option<Value>,
    tick: Option<String>,
    event: Option<Value>,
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

#[derive(Serialize)]
pub(crate) struct CaseResult {
    pub workflow: String,
    pub case: String,
    pub passed: bool,
    pub faults: Vec<String>,
}

/// Tries files of cases, or the cases of named workflows, or else all of the project's.
pub(crate) async fn test(catalog: &Catalog, mut files: Vec<String>) -> Result<Vec<CaseResult>> {
    let folder = catalog.folder.join("tests");
    if files.is_empty() {
        files.extend(toml_files(&folder).iter().map(|path| path.display().to_string()));
    }
    let scratch = Scratch::open(catalog).await?;

    let mut results = Vec::new();
    for wanted in &files {
        let (path, text) = read(&folder, wanted)?;
        let file = path.display().to_string();
        let Cases { workflow, cases, .. } = Cases::parse(&file, &text)?;
        let name = workflow
            .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
        let workflow = if is_toml(Path::new(&name)) {
            catalog.load(&path.with_file_name("").join(name))?
        } else {
            catalog.find(&name)?
        };
        for case in cases {
            let place = |failure: Failure| Failure {
                cause: format!("{file}: in the case `{}`: {}", case.name, failure.cause),
                ..failure
            };
            case.check(&workflow).map_err(place)?;
            let faults = case.run(&workflow, &scratch).await.map_err(place)?;
            results.push(CaseResult {
                workflow: workflow.name().into(),
                case: case.name,
                passed: faults.is_empty(),
                faults,
            });
        }
    }
    if results.is_empty() {
        return Err(Failure::input(
            "there are no test cases",
            "`mendloop new NAME` writes a workflow and its cases",
        ));
    }
    Ok(results)
}

/// The file that an argument means, and its text. A project's cases replace the built-in ones.
fn read(folder: &Path, wanted: &str) -> Result<(PathBuf, String)> {
    let mut path = PathBuf::from(wanted);
    // `workflows/NAME.toml` is the workflow itself, as `check` and `run` take it.
    let parent = path.canonicalize().ok().and_then(|real| Some(real.parent()?.to_owned()));
    if let Some(name) = path.file_stem().filter(|_| parent.as_deref() == folder.parent()) {
        return read(folder, &name.to_string_lossy());
    }
    if !is_toml(&path) {
        path = folder.join(format!("{wanted}.toml"));
        let built_in = BUILT_IN.get_file(format!("tests/{wanted}.toml"));
        match built_in.and_then(|file| file.contents_utf8()) {
            _ if path.exists() => {}
            Some(text) => return Ok((path, text.to_owned())),
            None => {
                let hint = format!("write them in {}", path.display());
                return Err(Failure::input(format!("`{wanted}` has no test cases"), hint));
            }
        }
    }
    let text = Problem::read(&path)?;
    Ok((path, text))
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
    fn parse(file: &str, text: &str) -> Result<Self, Problem> {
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
    fn check(&self, workflow: &Workflow) -> Result<()> {
        let expect = &self.expect;
        let named = (self.outputs.keys().chain(self.fails.keys()).chain(&self.rejects)).chain(
            expect.path.iter().flatten().chain(expect.with.keys()).chain(expect.outputs.keys()),
        );
        for step in named {
            workflow.find_step(planned(step))?;
        }
        Ok(())
    }

    fn answer(
        &self,
        step: &str,
        kind: &str,
        settings: &Value,
    ) -> Option<Result<Conclusion, StepError>> {
        if let Some(error) = self.fails.get(step).or(self.fails.get(planned(step))) {
            return Some(Err(StepError::new(error)));
        }
        let approved = !self.rejects.iter().any(|name| name == step || name == planned(step));
        let by = "the test".to_owned();
        let at = Timestamp::now();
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
        let is_among = |list: &str| {
            settings["exit_codes"][list].as_array().map(|it| it.contains(&output["code"]))
        };
        // Only with `exit_codes` does a case's `code` decide, as `fails` does otherwise.
        Some(match (is_among("ok"), is_among("skip")) {
            (_, Some(true)) => Ok(Conclusion::Skip),
            (Some(false), _) => {
                Err(StepError::new(format!("exit code {}", output["code"])).with_output(output))
            }
            _ => Ok(Conclusion::Done(output)),
        })
    }

    /// What intake would give a run for the case's signal, or why it would start none.
    fn trigger(&self, workflow: &Workflow) -> Result<Value, String> {
        let Some(signal) = &self.signal else {
            return Ok(json!({"tick": self.tick, "event": self.event, "incident": self.incident}));
        };
        let kind = signal.kind();
        let now = Timestamp::now();
        if !workflow.triggers().takes(kind) {
            let kinds = &workflow.triggers().signal;
            return Err(format!(
                "a signal of kind `{kind}` does not start it: `on.signal` is {kinds:?}"
            ));
        }
        let fingerprint = signal.fingerprint.as_deref().unwrap_or("test");
        let signal = Signal { kind: Some(kind.to_owned()), ..signal.clone() };
        let mut incident = json!({
            "id": fingerprint, "fingerprint": fingerprint, "kind": kind, "title": signal.reason,
            "count": 1, "sample": signal.sample(), "first_seen": now, "last_seen": now,
            "source": signal.source, "requesters": Vec::from_iter(signal.extra.get("requester")),
            "releases": Vec::from_iter(&signal.release), "reproduce": null, "cause": null,
            "depth": 0, "regression": false, "links": [], "recent": [signal],
        });
        self.incident.iter().for_each(|given| merge(&mut incident, given));
        Ok(json!({"signal": signal, "incident": incident}))
    }

    /// Runs the case, and gives each way in which it did not go as expected.
    async fn run(&self, workflow: &Workflow, scratch: &Scratch<'_>) -> Result<Vec<String>> {
        let trigger = match self.trigger(workflow) {
            Ok(trigger) => trigger,
            Err(why) => return Ok(vec![why]),
        };
        let given = Arc::new(Mutex::new(BySteps::new()));
        let case = self.clone();
        let seen = Arc::clone(&given);
        let answer: Arc<Answer> = Arc::new(move |step, kind, settings| {
            seen.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(step.to_owned(), settings.clone());
            case.answer(step, kind, settings)
        });
        let workflow = workflow.with_stand_ins(&scratch.catalog.kinds, &answer)?;
        let start = Start { inputs: self.inputs.clone(), trigger, key: None };
        let run = scratch.run(workflow, start).await?;
        let given = given.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(self.expect.judge(&run, &given))
    }
}

impl Expect {
    fn judge(&self, run: &RunView, given: &BySteps<Value>) -> Vec<String> {
        let mut faults = Vec::new();
        let status = run.summary.status;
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
