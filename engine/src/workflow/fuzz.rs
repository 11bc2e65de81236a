//! Seeded mutation fuzzing of workflow files, with their templates, durations and crontab lines.
//! Whatever comes in, the answer is a workflow that works or a problem with a hint.

use async_trait::async_trait;
use mendloop_state::{Artifact, Created, Json, RunId, Timestamp};
use serde_json::{Map, Value};

use crate::run::Report;
use crate::{Conclusion, Context, Definition, Kinds, Run, Step, StepError, Workflow};

const SOUND: &str = r#"name = "w"
title = "{{ inputs.a }}"
on = { cron = "*/5 2-4 1,15 jan-dec mon-fri", timezone = "Europe/Berlin", missed = "all" }
concurrency = { limit = 2, key = "{{ inputs.a | upper }}" }
inputs.a = { default = "é" }
[steps.one]
uses = "any"
with.rules = [{ that = "this.n > 0", else = "{{ this | code }}" }]
with.n = 1
retry = { attempts = 3, backoff = "2s" }
timeout = "1h 30m"
[steps.two]
uses = "any"
needs = ["one"]
for_each = "[1, steps['one'].n]"
if = "item != 2"
with.rules = []
with.text = "{% for c in inputs.a %}{{ c | prose }}{% endfor %}"
redo = { from = "one", times = 1 }
"#;
const PIECES: [&str; 24] = [
    "{{",
    "}}",
    "{%",
    "%}",
    "[",
    "]",
    "\"",
    "'",
    "\n",
    ".",
    ",",
    "-",
    "/",
    "*",
    "0",
    "7",
    "99999999999999999999",
    "4294967295",
    "y",
    "steps",
    "two",
    "\u{feff}",
    "é",
    "\0",
];

struct Any;

#[async_trait]
impl Step for Any {
    type Settings = Map<String, Value>;
    const NAME: &'static str = "any";
    const GATE: bool = true;

    async fn run(&self, settings: Self::Settings, _: &Context) -> Result<Conclusion, StepError> {
        Ok(Conclusion::Done(settings.into()))
    }
}

/// Takes a run to its end, with each step giving its settings as its output.
fn exercise(workflow: Workflow) {
    let now = Timestamp::from_millis(1_800_000_000_000);
    assert!(
        workflow
            .schedule()
            .iter()
            .flat_map(|schedule| schedule.times(now).take(3))
            .all(|tick| tick > now)
    );
    assert!(workflow.to_mermaid().starts_with("flowchart"));
    let Ok(inputs) = workflow.resolve_inputs(Map::new()) else { return };
    let created = Created {
        definition: Artifact { hash: String::new(), size: 0 },
        inputs: Json(inputs),
        trigger: Json::default(),
    };
    let mut run = Run::new(RunId::random(), workflow.into(), &created, now);
    let mut reports = Vec::new();
    for _ in 0..100 {
        let (_, commands) = run.transition(now, &reports, &Default::default(), false);
        let done = |command: crate::run::Command| {
            Report::Returned(
                command.launch.started,
                Box::new(Ok(Conclusion::Done(command.settings))),
            )
        };
        reports = commands.into_iter().map(done).collect();
    }
    assert!(run.view().summary.status.is_finished() || !reports.is_empty());
}

#[test]
fn no_workflow_file_makes_the_engine_panic() {
    let rounds = std::env::var("MENDLOOP_FUZZ").map_or(3000, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let mut kinds = Kinds::default();
    let mut accepted = 0;
    kinds.add(Any);
    for _ in 0..rounds {
        let mut text = SOUND.to_owned();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..text.len()));
            let end = text.ceil_char_boundary(start + random.usize(..4));
            text.replace_range(
                start..end,
                if random.bool() { PIECES[random.usize(..PIECES.len())] } else { "" },
            );
        }
        let unread =
            |name: &str| Err(crate::Problem::in_file(name, "there is no such file", "remove it"));
        match Definition::new("w.toml", text.clone(), unread)
            .and_then(|definition| Workflow::compile(definition, &kinds))
        {
            Ok(workflow) => {
                accepted += 1;
                exercise(workflow);
            }
            Err(problem) => {
                assert!(!problem.cause.is_empty() && !problem.hint.is_empty(), "{text}")
            }
        }
    }
    assert!(accepted > rounds / 50, "only {accepted} got past the parser");
}
