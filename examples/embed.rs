//! Embeds the engine in a program of your own, with a kind of step of your own:
//! `cargo run --example embed`.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Drive, Engine, Kinds, RunView, Start, Step, StepError};
use mendloop_state::LocalStore;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const WORKFLOW: &str = r#"
inputs.text = {}

[steps.count]
uses = "words"
with.text = "{{ inputs.text }}"
with.outcome = "empty"
with.rules = [{ that = "this.words > 0", else = "there is nothing to count" }]
"#;

struct Words;

/// The step's `with` table. A workflow that does not fit it is refused before it runs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    text: String,
}

#[async_trait]
impl Step for Words {
    type Settings = Settings;
    const NAME: &'static str = "words";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion, StepError> {
        context.say("Counting.");
        Conclusion::done(&json!({"words": settings.text.split_whitespace().count()}))
    }
}

/// The key makes this one run, however often it is called and wherever a crash falls.
async fn count(folder: &Path, key: &str, text: &str) -> Result<RunView, Box<dyn Error>> {
    let mut kinds = Kinds::default();
    kinds.add(Words);
    let store = Arc::new(LocalStore::open(&folder.join("store")).await?);
    let progress = Box::new(|run: &_, sentence: &str| eprintln!("{run}: {sentence}"));
    let engine = Engine::new(store, kinds, folder.join("spool"), progress);

    let workflow = Arc::new(engine.compile("count", WORKFLOW.to_owned())?);
    let inputs = [("text".to_owned(), text.into())].into_iter().collect();
    let start = Start { inputs, key: Some(key.to_owned()), ..Start::default() };
    Ok(engine.run(&workflow, start, &Drive::default()).await?.run.view())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let run = count(folder.path(), "first", "commit, then act").await?;
    println!("{} words", run.steps[0].output["words"]);
    Ok(())
}

#[tokio::test]
async fn the_step_runs_once_for_a_key_and_its_gate_judges_it() {
    let folder = tempfile::tempdir().unwrap();
    let run = count(folder.path(), "a", "one two").await.unwrap();
    assert_eq!(run.steps[0].output["words"], 2);
    assert_eq!(count(folder.path(), "a", "one two").await.unwrap(), run);
    let empty = count(folder.path(), "b", " ").await.unwrap();
    assert_eq!(empty.summary.outcome.as_deref(), Some("empty"));
}
