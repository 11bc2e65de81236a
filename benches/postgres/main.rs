//! The engine on PostgreSQL. `run.py` starts a database, and sets this beside DBOS.
//!
//! `steps URL LANES SECONDS` runs nine checkpointed no-op steps back to back in each lane.
//! `workers URL WORKERS RUNS` times worker processes on a queue of runs whose steps wait.

use std::error::Error;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use mendloop_engine::{
    Conclusion, Context, Definition, Drive, Engine, Kinds, Start, Step, StepError, Work, Workflow,
};
use mendloop_state::{PostgresAddress, PostgresOptions, PostgresStore, RunStatus};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const STEPS: usize = 9;
const SLOTS: usize = 32;
const WAIT_MS: u64 = 100;

/// Adds one to its input, and holds its worker's slot meanwhile as a call to a service would.
struct Count;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Settings {
    n: usize,
    wait_ms: u64,
}

#[async_trait]
impl Step for Count {
    type Settings = Settings;
    const NAME: &'static str = "count";

    async fn run(&self, with: Settings, _: &Context) -> std::result::Result<Conclusion, StepError> {
        if with.wait_ms > 0 {
            tokio::time::sleep(Duration::from_millis(with.wait_ms)).await;
        }
        Ok(Conclusion::Done(json!({"n": with.n + 1})))
    }
}

fn kinds() -> Kinds {
    let mut kinds = Kinds::default();
    kinds.add(Count);
    kinds
}

fn chain(wait_ms: u64) -> Result<Arc<Workflow>> {
    let step = |n: usize| {
        let input = match n.checked_sub(1) {
            Some(last) => format!("needs = ['s{last}']\nwith.n = '{{{{ steps.s{last}.n }}}}'"),
            None => "with.n = 0".into(),
        };
        format!("[steps.s{n}]\nuses = 'count'\nwith.wait_ms = {wait_ms}\n{input}\n")
    };
    let text = (0..STEPS).map(step).collect();
    let definition = Definition::new("chain.toml", text, |_| Ok(String::new()))?;
    Ok(Arc::new(Workflow::compile(definition, &kinds())?))
}

/// Gives each run's time, and the time of them all.
async fn load(
    engine: &Engine,
    lanes: usize,
    length: Duration,
) -> Result<(Vec<Duration>, Duration)> {
    let workflow = chain(0)?;
    let began = Instant::now();
    let lane = |_| {
        let engine = engine.clone();
        let workflow = Arc::clone(&workflow);
        tokio::spawn(async move {
            let mut times = Vec::new();
            while times.is_empty() || began.elapsed() < length {
                let started = Instant::now();
                let driven = engine.run(&workflow, Start::default(), &Drive::default()).await?;
                assert_eq!(driven.run.view().steps[STEPS - 1].output["n"], STEPS);
                times.push(started.elapsed());
            }
            Result::Ok(times)
        })
    };
    let times = try_join_all((0..lanes).map(lane)).await?;
    Ok((times.into_iter().collect::<Result<Vec<_>>>()?.concat(), began.elapsed()))
}

async fn steps(engine: &Engine, lanes: usize, seconds: u64) -> Result<Value> {
    let (warm_up, _) = load(engine, 1, Duration::from_secs(1)).await?;
    let (mut times, took) = load(engine, lanes, Duration::from_secs(seconds)).await?;
    times.sort();
    Ok(json!({
        "steps": (warm_up.len() + times.len()) * STEPS,
        "steps_per_s": (times.len() * STEPS) as f64 / took.as_secs_f64(),
        "p50_ms": times[times.len() / 2].as_secs_f64() * 1000.0,
    }))
}

async fn workers(engine: &Engine, url: &str, workers: usize, runs: usize) -> Result<Value> {
    let workflow = chain(WAIT_MS)?;
    try_join_all((0..runs).map(|_| engine.start(&workflow, Start::default()))).await?;
    let began = Instant::now();
    let mut worker = tokio::process::Command::new(std::env::current_exe()?);
    worker.args(["worker", url]).stdout(Stdio::null());
    let ended = try_join_all((0..workers).map(|_| worker.status())).await?;
    let took = began.elapsed();
    assert!(ended.iter().all(|status| status.success()));
    let history = engine.history(usize::MAX).await?;
    assert_eq!(history.iter().filter(|run| run.status == RunStatus::Succeeded).count(), runs);
    let steps = runs * STEPS;
    Ok(json!({"steps": steps, "steps_per_s": steps as f64 / took.as_secs_f64()}))
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let [mode, url, numbers @ ..] = &arguments[..] else {
        eprintln!("Left out: this benchmark needs a database. Run benches/postgres/run.py.");
        return Ok(());
    };
    let folder = tempfile::tempdir()?;
    let address = PostgresAddress::parse(url, None)?;
    let store = PostgresStore::open(address, folder.path(), PostgresOptions::default()).await?;
    let engine = Engine::new(Arc::new(store), kinds(), folder.path().into(), Box::new(|_, _| {}));
    let result = match (mode.as_str(), numbers) {
        ("steps", [lanes, seconds]) => steps(&engine, lanes.parse()?, seconds.parse()?).await?,
        ("workers", [count, runs]) => workers(&engine, url, count.parse()?, runs.parse()?).await?,
        ("worker", []) => {
            let work = Work { slots: SLOTS, until_idle: true, how: Drive::default() };
            json!({"errors": engine.work(&work).await})
        }
        _ => return Err("give `steps URL LANES SECONDS` or `workers URL WORKERS RUNS`".into()),
    };
    println!("{result}");
    Ok(())
}
