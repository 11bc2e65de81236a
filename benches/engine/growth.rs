//! How time and memory grow with a workflow's size, with history, and with waiting runs.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use mendloop_engine::{Drive, Start};
use mendloop_state::{LocalStore, RunId};

use crate::fixture::{
    Folder, NO_OP, Result, STEPS, Target, chain, medians, peak_memory, row, time,
};

const MANY: usize = 100_000;

pub fn scale() -> Result<()> {
    let fan_out = |count: usize| {
        format!(
            "[steps.each]\n{NO_OP}\nfor_each = 'range({count}) | list'\nwith.n = '{{{{ item }}}}'"
        )
    };
    let shapes: [(&str, &dyn Fn(usize) -> String); 2] =
        [("step chain", &|count| chain(count, NO_OP)), ("item fan-out", &fan_out)];
    for (name, shape) in shapes {
        let run = |count: usize| {
            Result::Ok(1000.0 * time(&mut Folder::with(&shape(count))?.mendloop(&["run", "w"]))?)
        };
        let [small, large] = medians(5, || Ok([run(1_000)?, run(10_000)?]))?;
        row(&format!("A 10,000-{name}, ms"), large, ("1,000", small), Target::AtMost(12.0));
    }
    Ok(())
}

/// Drives `count` runs as far as they go, and gives one of them.
#[tokio::main]
async fn fill(folder: &Folder, count: usize) -> Result<RunId> {
    let (engine, workflow) = folder.engine().await?;
    let run = |_| {
        let engine = engine.clone();
        let workflow = workflow.clone();
        tokio::spawn(async move {
            Result::Ok(
                engine.run(&workflow, Start::default(), &Drive::default()).await?.run.id().clone(),
            )
        })
    };
    let runs: Vec<_> = stream::iter(0..count).map(run).buffer_unordered(128).try_collect().await?;
    Ok(runs.into_iter().collect::<Result<Vec<_>>>()?.swap_remove(count / 2))
}

/// How long the store takes to open and close, with nothing read.
#[tokio::main]
async fn open(folder: &Folder) -> Result<f64> {
    let began = Instant::now();
    LocalStore::open(&folder.path().join(".mendloop/store")).await?;
    Ok(began.elapsed().as_secs_f64())
}

pub fn history() -> Result<()> {
    let few = Folder::with(&chain(STEPS, NO_OP))?;
    let many = Folder::with(&chain(STEPS, NO_OP))?;
    let folders = [(&few, fill(&few, 1_000)?), (&many, fill(&many, MANY)?)];
    for command in ["serve --once", "runs", "show"] {
        let measure = |(folder, run): &(&Folder, RunId)| {
            let words: Vec<&str> =
                command.split(' ').chain((command == "show").then_some(run.as_str())).collect();
            // While a server holds the store, a command does not open sled.
            let _server = folder.serve()?;
            medians(11, || Ok([1000.0 * time(&mut folder.mendloop(&words))?]))
        };
        let [small] = measure(&folders[0])?;
        let [large] = measure(&folders[1])?;
        row(
            &format!("`{command}` with 100,000 finished runs and the store open, ms"),
            large,
            ("1,000", small),
            Target::AtMost(2.0),
        );
    }
    let [small, large] = medians(5, || Ok([1000.0 * open(&few)?, 1000.0 * open(&many)?]))?;
    row("Opening the store with 100,000 finished runs, ms", large, ("1,000", small), Target::None);
    Ok(())
}

/// Seconds that a process has run on any core.
fn busy(process: u32) -> Result<f64> {
    let mut nanoseconds = 0;
    for task in std::fs::read_dir(format!("/proc/{process}/task"))? {
        let figures = std::fs::read_to_string(task?.path().join("schedstat"))?;
        nanoseconds += figures.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanoseconds).as_secs_f64())
}

pub fn waiting() -> Result<()> {
    const IDLE: Duration = Duration::from_secs(20);
    const WAITING: &str =
        "[steps.ask]\nuses = 'approval'\n[steps.nap]\nuses = 'sleep'\nwith.duration = '30d'";
    let few = Folder::with(WAITING)?;
    fill(&few, 1_000)?;
    let folder = Folder::with(WAITING)?;
    fill(&folder, MANY)?;
    let server = folder.serve()?;
    let process = server.process.id();
    std::thread::sleep(IDLE);
    let before = busy(process)?;
    std::thread::sleep(IDLE);
    let share = 100.0 * (busy(process)? - before) / IDLE.as_secs_f64();
    row(
        "A server with 100,000 waiting runs, peak MiB",
        peak_memory(process)?,
        ("limit", 200.0),
        Target::AtMost(1.0),
    );
    row("The same when idle, % of a core", share, ("limit", 1.0), Target::AtMost(1.0));
    let small = few.serve()?;
    for path in ["/metrics", "/api/inbox"] {
        let beside = ("1,000", crate::http::latency(&small, path)?);
        row(
            &format!("`{path}` with those, ms"),
            crate::http::latency(&server, path)?,
            beside,
            Target::AtMost(2.0),
        );
    }
    Ok(())
}
