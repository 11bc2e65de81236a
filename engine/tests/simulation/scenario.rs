//! One seed's story: some seconds of commands, workers and crashes, then calm in which every run
//! must say what it waits for, and then answers until every run has ended.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use mendloop_engine::{
    Definition, Drive, Driven, Engine, EngineError, Request, Start, Work, Workflow,
};
use mendloop_state::{Commit, RunId, RunStatus, RunSummary, Table};
use serde_json::{Map, Value};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::kinds::{KINDS, PROCESSES};
use crate::oracle::Oracle;
use crate::world::{Crashes, Process, Tally, World};

const STORM: Duration = Duration::from_secs(6);
/// Longer than any nap or backoff, and far shorter than the polls that would hide a lost wake-up.
const QUIET: Duration = Duration::from_secs(4);

#[derive(Clone)]
struct Stage {
    world: Arc<World>,
    /// `main`, then `child`, and for some seeds a later version of `main`.
    workflows: Vec<Arc<Workflow>>,
}

pub async fn play(seed: u64, crashes: Crashes) -> Result<Tally, String> {
    let mut random = Rng::with_seed(seed);
    let is_rich = seed.is_multiple_of(5);
    let mut oracle = Oracle::default();
    oracle.shapes =
        ["main", "child"].map(|name| crate::generate::shape(&mut random, name, is_rich)).into();
    oracle.history =
        (std::env::var("MENDLOOP_SEEDS") == Ok(format!("{seed}..{}", seed + 1))).then(Vec::new);
    let compile = |text: &String| {
        Workflow::compile(
            Definition::new("w.toml", text.clone(), |_| unreachable!()).unwrap(),
            &KINDS,
        )
        .unwrap()
    };
    let edited = is_rich.then(|| format!("{}# Edited.", oracle.shapes[0].text));
    let texts = oracle.shapes.iter().map(|shape| &shape.text).chain(&edited);
    let workflows = texts.map(|text| Arc::new(compile(text))).collect();
    let stage = Stage { world: World::new(random, crashes, oracle), workflows };
    PROCESSES.with_borrow_mut(Vec::clear);

    let mut workers = JoinSet::new();
    let mut others = JoinSet::new();
    for _ in 0..1 + stage.world.roll(2) {
        workers.spawn(stage.clone().keep_working());
    }
    let clocks = [(); 2].map(|()| tokio::spawn(stage.clone().keep_ticking()));
    for first in [true].into_iter().chain(vec![false; stage.world.roll(10) as usize]) {
        others.spawn(stage.clone().command(first));
    }
    sleep(STORM).await;
    stage.world.state().crashes = Crashes::Never;
    others.join_all().await;
    for clock in clocks {
        clock.await.unwrap();
    }
    stage.wind_up().await;

    let oracle = std::mem::take(&mut stage.world.state().oracle);
    let texts: Vec<&str> = oracle.shapes.iter().map(|shape| shape.text.as_str()).collect();
    match oracle.broken.first() {
        None => Ok(oracle.tally),
        Some(rule) => Err(format!(
            "{rule}\n{}\n{}",
            texts.join("\n"),
            oracle.history.unwrap_or_default().join("\n")
        )),
    }
}

impl Stage {
    /// Runs `work` in a new process, until it returns or the process dies.
    async fn process<F: Future<Output = Result<(), EngineError>>>(
        &self,
        work: impl FnOnce(Engine, u64) -> F,
    ) {
        let process = Arc::new(Process::start(&self.world));
        PROCESSES.with_borrow_mut(|all| all.push(Arc::clone(&process)));
        let engine =
            Engine::new(process.clone(), KINDS.clone(), std::env::temp_dir(), Box::new(|_, _| ()));
        let engine = engine.with_library(Arc::new(self.workflows.clone()));
        for workflow in &self.workflows {
            engine.stage(&mut Commit::default(), workflow, Map::new(), Value::Null).await.unwrap();
        }
        let result = process.death.run_until_cancelled(work(engine, process.id)).await;
        if let Some(Err(error)) = result {
            self.world.state().oracle.require(
                matches!(error, EngineError::Refused { .. }),
                format_args!("the engine failed: {error}"),
            );
        }
        process.die();
    }

    async fn keep_working(self) {
        loop {
            let how = Drive {
                patience: Duration::from_millis(self.world.roll(2) * 1000),
                ..Drive::default()
            };
            let work = Work { slots: 1 + self.world.roll(4) as usize, until_idle: false, how };
            self.process(|engine, _| async move {
                Err(EngineError::Host(format!("{} drives failed", engine.work(&work).await)))
            })
            .await;
            self.world.pause(1000).await;
        }
    }

    async fn keep_ticking(self) {
        let end = self.world.now() + STORM;
        while self.workflows[0].schedule().is_some() && self.world.now() < end {
            let workflow = &self.workflows[0];
            let now = self.world.now();
            self.process(|engine, _| async move { engine.tick(workflow, now).await.map(drop) })
                .await;
            self.world.pause(3000).await;
        }
    }

    fn runs(&self) -> Vec<RunId> {
        self.world.state().disk.journals.keys().cloned().collect()
    }

    /// What a person might type, at some moment of the storm.
    async fn command(self, is_first: bool) {
        let world = &self.world;
        let main = &self.workflows[0];
        if !is_first {
            world.pause(STORM.as_millis() as u64).await;
        }
        let runs = self.runs();
        let how = Drive { until: (world.roll(8) == 0).then(|| "s0".into()), ..Drive::default() };
        let request = match world.roll(14) {
            0..=2 => None,
            3..=5 => Some(decide(true)),
            6 => Some(decide(false)),
            7 => Some(Request::Cancel),
            8 => Some(Request::Pause),
            9 => Some(Request::Resume),
            10 => Some(Request::Retry { from: Some("s0".into()), note: None }),
            11 | 12 => Some(Request::Retry { from: None, note: None }),
            _ => Some(send()),
        };
        let stage = &self;
        self.process(|engine, process| async move {
            let driven = match request.filter(|_| !runs.is_empty()) {
                None => {
                    let key = (world.roll(2) == 0).then(|| "key".into());
                    engine.run(main, Start { key, ..Start::default() }, &how).await?
                }
                Some(request) => {
                    let run = &runs[world.roll(runs.len() as u64) as usize];
                    let latest = stage
                        .workflows
                        .get(2)
                        .filter(|_| matches!(request, Request::Retry { .. }) && world.roll(2) == 0);
                    engine.request_with(run, &request, latest, |_| Ok(())).await?;
                    if world.roll(2) == 0 {
                        return Ok(());
                    }
                    engine.drive(run, &how).await?
                }
            };
            stage.compare_with_replay(&engine, process, driven).await
        })
        .await;
    }

    async fn compare_with_replay(
        &self,
        engine: &Engine,
        process: u64,
        Driven { run, .. }: Driven,
    ) -> Result<(), EngineError> {
        let replayed = engine.load(run.id()).await?;
        let mut state = self.world.state();
        if state.disk.left.get(&(process, run.id().clone()))
            == Some(&state.disk.journals[run.id()].len())
        {
            state.oracle.count("replay");
            state.oracle.require(
                replayed.view() == run.view(),
                format_args!("a replay of {} differs from its live state", run.id()),
            );
        }
        Ok(())
    }

    async fn wind_up(&self) {
        self.process(|engine, _| async move {
            for _ in 0..500 {
                while tokio::time::timeout(QUIET, self.world.changed.notified()).await.is_ok() {}
                if !self.answer_everything(&engine).await? {
                    break;
                }
            }
            let unfinished = engine.unfinished().await?;
            self.world
                .state()
                .oracle
                .require(unfinished.is_empty(), format_args!("runs never end: {unfinished:?}"));
            Ok(())
        })
        .await;
    }

    /// Checks each run at rest, and gives it what it waits for. Says whether any wanted something.
    async fn answer_everything(&self, engine: &Engine) -> Result<bool, EngineError> {
        let mut requests = BTreeMap::new();
        for id in self.runs() {
            let indexed: RunSummary =
                engine.store().read(Table::Runs, id.as_str()).await?.unwrap().value;
            let run = engine.load(&id).await?.view();
            let has_reason = match run.summary.status {
                RunStatus::Waiting => {
                    !run.waits.is_empty() && run.waits.iter().all(|wait| !wait.summary.is_empty())
                }
                RunStatus::Pending | RunStatus::Running => false,
                _ => true,
            };
            let oracle = &mut self.world.state().oracle;
            oracle.require(
                indexed == run.summary,
                format_args!("a replay of {id} differs from its index row"),
            );
            oracle.require(
                has_reason,
                format_args!("{id} is {} at rest, for no stated reason", run.summary.status),
            );
            if run.summary.status == RunStatus::Paused {
                requests.insert(id, Request::Resume);
            } else if run.waits.iter().any(|wait| wait.subject.is_some()) {
                requests.insert(id, decide(true));
            } else if run.waits.iter().any(|wait| wait.what == "event") {
                requests.insert(id, send());
            }
        }
        for (run, request) in &requests {
            match engine.request(run, request).await {
                // An earlier answer may have ended it meanwhile.
                Ok(_) | Err(EngineError::Refused { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(!requests.is_empty())
    }
}

fn decide(approved: bool) -> Request {
    Request::Decide { approved, by: "someone".into(), note: None, step: None, subject: None }
}

fn send() -> Request {
    Request::Send { event: "go".into(), data: Value::Null }
}
