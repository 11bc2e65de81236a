//! Steps a second, memory and cold start on the peers' workload: nine no-op steps in a row.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use mendloop_engine::{Drive, Start};
use mendloop_state::{Commit, Entry, Event, Json, RunId, RunStatus, StepEvent, Timestamp};
use serde::Deserialize;

use crate::fixture::{
    Folder, NO_OP, Result, STEPS, Target, chain, medians, peak_memory, row, time,
};

const WARM_UP: Duration = Duration::from_secs(1);
const MEASURED: Duration = Duration::from_secs(5);
const ROUNDS: usize = 3;

#[derive(Deserialize)]
struct Peer {
    peer: String,
    concurrency: usize,
    steps_per_s: f64,
    rss_mib: f64,
    cold_ms: f64,
}

/// Has each lane do `work` back to back, and gives how many were done a second after the warm-up.
pub async fn rate<F>(lanes: usize, work: impl Fn() -> F + Clone + Send + 'static) -> Result<f64>
where
    F: Future<Output = Result<()>> + Send,
{
    let mut rate = 0.0;
    for period in [WARM_UP, MEASURED] {
        let began = Instant::now();
        let lane = |_| {
            let work = work.clone();
            tokio::spawn(async move {
                let mut done = 0;
                while began.elapsed() < period {
                    work().await?;
                    done += 1;
                }
                Result::Ok(done)
            })
        };
        let done: Result<u32> = try_join_all((0..lanes).map(lane)).await?.into_iter().sum();
        rate = f64::from(done?) / began.elapsed().as_secs_f64();
    }
    Ok(rate)
}

/// In a process of its own, so that the peak is this measurement's. No lanes means the bare store.
#[tokio::main]
pub async fn print_lanes(lanes: usize) -> Result<()> {
    let folder = Folder::with(&chain(STEPS, NO_OP))?;
    let (engine, workflow) = folder.engine().await?;
    let once = move || {
        let engine = engine.clone();
        let workflow = workflow.clone();
        async move {
            if lanes > 0 {
                let status =
                    engine.run(&workflow, Start::default(), &Drive::default()).await?.run.status();
                return (status == RunStatus::Succeeded).then_some(()).ok_or("a run failed".into());
            }
            let run = RunId::random();
            for step in 0..STEPS as u32 {
                let mut commit = Commit::default();
                let done = StepEvent::Succeeded { output: Json::default() };
                commit.append(
                    &run,
                    step.into(),
                    &Entry { at: Timestamp::now(), events: vec![Event::Step(step, done)] },
                )?;
                engine.store().commit(commit).await?;
            }
            Ok(())
        }
    };
    let steps = rate(lanes.max(1), once).await? * STEPS as f64;
    println!("[{steps}, {}]", peak_memory(std::process::id())?);
    Ok(())
}

fn lanes(count: usize) -> Result<[f64; 2]> {
    let output = Command::new(std::env::current_exe()?)
        .args(["lanes", &count.to_string()])
        .stderr(Stdio::inherit())
        .output()?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn peers() -> Result<Vec<Peer>> {
    let Ok(command) = std::env::var("MENDLOOP_PEERS") else { return Ok(Vec::new()) };
    let output = Command::new("sh").args(["-c", &command]).stderr(Stdio::inherit()).output()?;
    eprintln!("{}", String::from_utf8_lossy(&output.stdout));
    Ok(serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .collect::<serde_json::Result<_>>()?)
}

pub fn compare() -> Result<()> {
    let (disk, peers): (Vec<Peer>, Vec<Peer>) =
        peers()?.into_iter().partition(|peer| peer.peer == "disk");
    let [bare, one, many, memory] = medians(ROUNDS, || {
        let [bare, _] = lanes(0)?;
        let [one, _] = lanes(1)?;
        let [many, memory] = lanes(64)?;
        Ok([bare, one, many, memory])
    })?;
    let [cold] = medians(21, || {
        Ok([1000.0 * time(&mut Folder::with(&chain(STEPS, NO_OP))?.mendloop(&["run", "w"]))?])
    })?;
    let http_one = crate::http::steps(1, NO_OP)?;
    let http_many = crate::http::steps(64, NO_OP)?;
    let http_large =
        crate::http::steps(64, &format!("{NO_OP}\nwith.text = '{}'", "x".repeat(16 << 10)))?;

    let best = |lanes: usize, sign: f64, figure: fn(&Peer) -> f64| {
        let peers = peers.iter().filter(|peer| lanes == 0 || peer.concurrency == lanes);
        peers
            .max_by(|a, b| (sign * figure(a)).total_cmp(&(sign * figure(b))))
            .map_or(("no peers", f64::NAN), |peer| (peer.peer.as_str(), figure(peer)))
    };
    let fastest = |lanes: usize| best(lanes, 1.0, |peer| peer.steps_per_s);
    row("Steps a second, one run at a time", one, fastest(1), Target::AtLeast(5.0));
    row("The same, beside synced commits", one, ("the bare store", bare), Target::AtLeast(0.7));
    let appends = disk.first().map_or(f64::NAN, |disk| disk.steps_per_s);
    row(
        "The bare store's synced commits a second",
        bare,
        ("appends to a file", appends),
        Target::None,
    );
    row("Steps a second, 64 runs at a time", many, fastest(64), Target::AtLeast(10.0));
    row("Through the HTTP API, one at a time", http_one, fastest(1), Target::AtLeast(3.0));
    row("Through the HTTP API, 64 at a time", http_many, fastest(64), Target::AtLeast(7.0));
    row(
        "The same with 16 KiB from each step",
        http_large,
        ("small outputs", http_many),
        Target::AtLeast(0.4),
    );
    row("Peak memory at 64, MiB", memory, best(0, -1.0, |peer| peer.rss_mib), Target::AtMost(1.0));
    row(
        "Cold start to the first finished run, ms",
        cold,
        best(0, -1.0, |peer| peer.cold_ms),
        Target::AtMost(0.1),
    );

    let panel = |lanes: usize, ours: f64, over_http: f64| {
        let others = peers
            .iter()
            .filter(|peer| peer.concurrency == lanes)
            .map(|peer| (peer.peer.as_str(), peer.steps_per_s));
        [("mendloop", ours), ("mendloop, HTTP", over_http)].into_iter().chain(others).collect()
    };
    let chart = crate::chart::bars([
        ("Steps a second, one run at a time", panel(1, one, http_one)),
        ("Steps a second, 64 runs at a time", panel(64, many, http_many)),
    ]);
    Ok(std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/performance.svg"), chart)?)
}

/// Steps that start a process, beside a shell loop over the same commands.
pub fn processes() -> Result<()> {
    const COUNT: usize = 500;
    let commit = 1000.0 / lanes(0)?[0];
    for (command, step) in [
        ("/bin/true", "run = ['/bin/true']"),
        ("sh -c /bin/true", "run = '/bin/true'"),
        ("git --version", "run = ['git', '--version']"),
    ] {
        let script = format!("i=0; while [ $i -lt {COUNT} ]; do {command}; i=$((i + 1)); done");
        let [ours, shell] = medians(5, || {
            Ok([
                time(&mut Folder::with(&chain(COUNT, step))?.mendloop(&["run", "w"]))?,
                time(Command::new("bash").args(["-c", &script]))?,
            ])
        })?;
        let each = |total: f64| 1000.0 * total / COUNT as f64;
        row(
            &format!("A step that starts `{command}`, ms"),
            each(ours),
            ("a bash loop", each(shell)),
            Target::AtMost(1.5),
        );
        row(
            "The same",
            each(ours),
            ("the loop and a bare commit", each(shell) + commit),
            Target::None,
        );
    }
    Ok(())
}

/// An agent that does nothing, called in the sandbox and without it.
pub fn sandbox() -> Result<()> {
    const COUNT: usize = 100;
    let each = |setting: &str| -> Result<f64> {
        let folder = Folder::with(&chain(
            COUNT,
            "uses = 'agent'\nwith = { prompt = 'Go.', checkout = false }",
        ))?;
        let config = format!(
            "sandbox.{setting}\nagent = {{ kind = 'command', command = ['echo', 'Done.'] }}"
        );
        std::fs::write(folder.path().join("mendloop.toml"), config)?;
        let mut command = folder.mendloop(&["run", "w"]);
        let state = tempfile::tempdir()?;
        Ok(1000.0 * time(command.env("XDG_STATE_HOME", state.path()))? / COUNT as f64)
    };
    let [off, namespaces, landlock] = medians(3, || {
        Ok([each("mode = 'off'")?, each("mode = 'required'")?, each("namespace = false")?])
    })?;
    for (way, on) in [("with namespaces", namespaces), ("without", landlock)] {
        row(
            &format!("What the sandbox adds to a command {way}, ms"),
            on - off,
            ("limit", 15.0),
            Target::AtMost(1.0),
        );
    }
    Ok(())
}
