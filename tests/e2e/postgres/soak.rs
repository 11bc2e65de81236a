//! Three workers finish every run while they are killed and frozen and the database crashes.
//!
//! `MENDLOOP_TEST_SOAK_RUNS` sets how many runs there are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use mendloop_engine::{Definition, Engine, Start, Workflow};
use mendloop_state::{
    Entry, Event, PostgresAddress, PostgresOptions, PostgresStore, RunId, RunStatus, StepEvent,
};
use nix::sys::signal::Signal;

use super::cluster::Cluster;
use crate::project::{Project, wait_for};
use crate::serving::serve;

const TICKS: &str =
    "on.every = '1s'\non.missed = 'all'\non.overlap = 'allow'\nsteps.a.uses = 'set'";
/// The first and the last step leave a line each time that they really run.
const WORK: &str = "
    steps.first.run = 'echo $MENDLOOP_RUN 0 >> ledger'
    steps.middle = { uses = 'set', needs = ['first'] }
    steps.last = { run = 'echo $MENDLOOP_RUN 2 >> ledger', needs = ['middle'] }";

/// Starts the runs as a client would, and gives those that were acknowledged.
async fn submit(
    url: String,
    folder: std::path::PathBuf,
    runs: std::ops::Range<usize>,
) -> Vec<RunId> {
    let address = PostgresAddress::parse(&url, None);
    let mut options = PostgresOptions::default();
    options.wait_to_open = true;
    let store = PostgresStore::open(address.unwrap(), &folder, options).await.unwrap();
    let project =
        mendloop_steps::Project::new(folder.clone(), Default::default(), Default::default());
    let kinds = mendloop_steps::kinds(&Arc::new(project));
    let definition = Definition::new("work.toml", WORK.into(), |_| unreachable!()).unwrap();
    let workflow = Arc::new(Workflow::compile(definition, &kinds).unwrap());
    let engine = Engine::new(Arc::new(store), kinds, folder, Box::new(|_, _| {}));
    let start = |n: usize| Start { key: Some(n.to_string()), ..Start::default() };
    let started = stream::iter(runs).map(|n| engine.start(&workflow, start(n)));
    started.buffer_unordered(4).try_collect().await.unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_run_is_lost_no_finished_step_is_repeated_and_each_tick_starts_once() {
    let cluster = Cluster::started();
    let total = std::env::var("MENDLOOP_TEST_SOAK_RUNS").map_or(240, |runs| runs.parse().unwrap());
    let machines = [(); 3].map(|()| cluster.machine("3s", &[("ticks", TICKS)]));
    let start = |n: usize| serve(&machines[n], "--slots 8 --grace 60s");
    let mut workers = [0, 1, 2].map(start);
    let ledger = || machines.each_ref().map(|machine| machine.read("ledger")).concat();
    let runtime = tokio::runtime::Runtime::new().unwrap();

    // Each round brings more runs, and a fault once the workers are well into them.
    let rounds = (total / 200).max(6);
    let mut random = fastrand::Rng::with_seed(8);
    let mut submissions = Vec::new();
    for round in 0..rounds {
        let runs = total * round / rounds..total * (round + 1) / rounds;
        let under_way = 2 * runs.start + runs.len() / 2;
        submissions.push(runtime.spawn(submit(cluster.url(), machines[0].home.clone(), runs)));
        await_progress(|| ledger().lines().count().min(under_way), under_way);
        let victim = random.usize(..3);
        match round % 3 {
            0 => workers[victim] = start(victim),
            1 => {
                workers[victim].signal(Signal::SIGSTOP);
                let name = format!("process {} %", workers[victim].0.id());
                let live = format!("select id from mendloop.live_holders where name like '{name}'");
                wait_for("its lease's end", || cluster.sql(&live).is_empty());
                workers[victim].signal(Signal::SIGCONT);
            }
            _ => {
                cluster.crash();
                cluster.start();
            }
        }
    }
    let acknowledged = runtime.block_on(futures_util::future::try_join_all(submissions));
    let acknowledged: BTreeSet<RunId> = acknowledged.unwrap().into_iter().flatten().collect();
    assert_eq!(acknowledged.len(), total);
    let finished = || {
        let runs = machines[0].json("runs", 0);
        let runs = runs.as_array().unwrap().iter();
        runs.filter(|run| run["workflow"] == "work" && !run["ended"].is_null()).count()
    };
    await_progress(finished, total);
    for mut worker in workers {
        assert_eq!(worker.0.try_wait().unwrap(), None, "a worker exited by itself");
    }

    let mut journals = journals(&machines[1]);
    let interrupted = check_work(&mut journals, &acknowledged, &ledger());
    let ticks = check_ticks(&journals);
    println!("{total} runs, {rounds} faults, {interrupted} steps interrupted, {ticks} ticks");
    assert!(interrupted > 0, "no fault hit a step");
}

/// Waits for as long as the count keeps rising.
fn await_progress(mut count: impl FnMut() -> usize, goal: usize) {
    let mut best = 0;
    let mut rose = Instant::now();
    while best < goal {
        std::thread::sleep(Duration::from_millis(50));
        let now = count();
        if now > best {
            best = now;
            rose = Instant::now();
        }
        assert!(rose.elapsed() < Duration::from_secs(90), "stuck at {best} of {goal}");
    }
}

fn journals(machine: &Project) -> BTreeMap<RunId, Vec<Event>> {
    let mut journals = BTreeMap::<_, Vec<_>>::new();
    for line in machine.mendloop("export").exits(0).stdout.lines() {
        if let Some(line) = serde_json::from_str::<serde_json::Value>(line).unwrap().get("entry") {
            let entry: Entry = serde_json::from_value(line["entry"].clone()).unwrap();
            let run = serde_json::from_value(line["run"].clone()).unwrap();
            journals.entry(run).or_default().extend(entry.events);
        }
    }
    journals
}

/// Takes the runs out of `journals`, and gives how many of their steps were interrupted.
fn check_work(
    journals: &mut BTreeMap<RunId, Vec<Event>>,
    runs: &BTreeSet<RunId>,
    ledger: &str,
) -> usize {
    let mut effects = BTreeMap::<&str, usize>::new();
    let mut interrupted = 0;
    ledger.lines().for_each(|line| *effects.entry(line).or_default() += 1);
    for run in runs {
        let events = journals.remove(run).unwrap_or_else(|| panic!("run {run} is lost"));
        assert_eq!(events.last(), Some(&Event::Ended(RunStatus::Succeeded)), "{events:?}");
        for step in 0..3 {
            let own = events.iter().filter_map(|event| match event {
                Event::Step(of, event) if *of == step => Some(event),
                _ => None,
            });
            let own: Vec<_> = own.collect();
            let success = own.iter().position(|event| matches!(event, StepEvent::Succeeded { .. }));
            assert_eq!(success, Some(own.len() - 1), "run {run}: {own:?}");
            let count = |wanted| own.iter().filter(|event| ***event == wanted).count();
            let starts = count(StepEvent::Started);
            assert_eq!(starts, 1 + count(StepEvent::Interrupted), "run {run}: {own:?}");
            let ran = effects.get(&format!("{run} {step}")[..]).copied().unwrap_or(0);
            assert!(step == 1 || (1..=starts).contains(&ran), "run {run} ran {ran} times: {own:?}");
            interrupted += starts - 1;
        }
    }
    interrupted
}

/// Every other run is a tick's, and they follow each other with no gap and no twin.
fn check_ticks(journals: &BTreeMap<RunId, Vec<Event>>) -> usize {
    let tick = |events: &Vec<Event>| match &events[0] {
        Event::Created(run) => humantime::parse_rfc3339(run.trigger.0["tick"].as_str().unwrap()),
        other => panic!("{other:?}"),
    };
    let mut ticks: Vec<_> = journals.values().map(tick).collect::<Result<_, _>>().unwrap();
    ticks.sort();
    assert!(ticks.len() > 3);
    for pair in ticks.windows(2) {
        assert_eq!(pair[1], pair[0] + Duration::from_secs(1));
    }
    ticks.len()
}
