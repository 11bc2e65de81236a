//! Several servers on one database, each in a folder of its own.

use nix::sys::signal::Signal;

use super::cluster::Cluster;
use crate::project::{Project, is_alive, step, wait_for};
use crate::serving::serve;

fn count(project: &Project, status: &str) -> usize {
    let runs = project.json("runs", 0);
    runs.as_array().unwrap().iter().filter(|run| run["status"] == status).count()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_frozen_past_its_lease_ends_its_step_and_takes_a_new_lease() {
    let cluster = Cluster::started();
    let job = "on.every = '1s'\nsteps.a.run = 'echo $$ >> pids; sleep 300'";
    let project = cluster.machine("3s", &[("job", job)]);
    let server = serve(&project, "");
    let first = project.await_file("pids");
    server.signal(Signal::SIGSTOP);
    wait_for("the lease's end", || {
        cluster.sql("select count(*) from mendloop.live_holders") == "0"
    });
    assert!(is_alive(&first));
    server.signal(Signal::SIGCONT);
    wait_for("the step's end", || !is_alive(&first));
    wait_for("the step's next start", || project.read("pids").lines().count() > 1);
    let held = "select count(*) from mendloop.runs join mendloop.live_holders h on holder = h.id";
    wait_for("it to stand as the server again", || cluster.sql(held) == "2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_that_is_told_to_stop_hands_everything_back_without_waiting_for_its_lease() {
    let cluster = Cluster::started();
    let job = "on.every = '1s'\nsteps.a.run = 'echo > began; sleep 300'";
    let [first, second] = [(); 2].map(|()| cluster.machine("1h", &[("job", job)]));
    let server = serve(&first, "--grace 0s");
    first.await_file("began");
    server.signal(Signal::SIGTERM);
    assert_eq!(server.code(), Some(0));
    assert_eq!(cluster.sql("select count(holder) from mendloop.runs"), "0");
    let _server = serve(&second, "");
    second.await_file("began");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_workers_result_is_refused_once_another_has_its_run() {
    let cluster = Cluster::started();
    let job = "[steps.a]\nrun = 'echo $MENDLOOP_STEP_KEY > key; until [ -e go ]; do sleep 0.05; done; \
               cat go; echo > ended'\n[steps.b]\nneeds = ['a']\nrun = 'echo > b'";
    let [frozen, other] = [(); 2].map(|()| cluster.machine("3s", &[("job", job)]));
    let driver = frozen.spawn("run job");
    let key = frozen.await_file("key");
    driver.signal(Signal::SIGSTOP);
    frozen.write("go", "late");
    frozen.await_file("ended");

    other.write("go", "in time");
    other.mendloop(&format!("resume {}", other.id())).exits(0);
    driver.signal(Signal::SIGCONT);
    assert_eq!(driver.code(), Some(1));
    assert_eq!((other.read("key"), frozen.read("b")), (key, String::new()));
    let run = frozen.latest();
    assert_eq!(step(&run, "a")["output"]["stdout"], "in time");
    frozen.mendloop(&format!("logs {} a", frozen.id())).says("in time");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_limit_and_a_cancel_reach_across_workers() {
    let cluster = Cluster::started();
    let shared = Project::plain();
    let job = format!(
        "on.every = '1s'\non.overlap = 'allow'\nconcurrency = 1\n\
         steps.a.run = 'cd {}; mkdir alone && sleep 1.2 && rmdir alone'",
        shared.root.display()
    );
    let workflows = [("job", &job[..]), ("long", "steps.a.run = 'echo $$ > pid; sleep 300'")];
    let machines = [(); 3].map(|()| cluster.machine("30s", &workflows));
    let _servers = machines.each_ref().map(|machine| serve(machine, "--slots 1"));
    wait_for("five runs", || count(&machines[0], "succeeded") >= 5);
    assert_eq!(count(&machines[0], "failed"), 0);

    let mut driver = machines[0].spawn("run long");
    let said = driver.until("of long").unwrap();
    let run = said.split(' ').rfind(|word| word.len() == 12).unwrap();
    let pid = machines[0].await_file("pid");
    machines[1].mendloop(&format!("cancel {run}")).exits(0);
    wait_for("the step's end", || !is_alive(&pid));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn signals_sent_to_every_machine_count_once_and_share_the_days_allowance() {
    let cluster = Cluster::started();
    let job = "on.signal = 'note'\nsteps.a.uses = 'set'";
    let machines = [(); 3].map(|()| cluster.machine("30s", &[("job", job)]));
    let signal = |id: &str| {
        format!(
            "{}\n",
            serde_json::json!({"id": id, "fingerprint": id, "kind": "note", "reason": id})
        )
    };
    for (n, machine) in machines.iter().enumerate() {
        let config = machine.read("mendloop.toml");
        machine.write("mendloop.toml", &format!("{config}\n[intake.kind.note]\nper_day = 4"));
        let ids = ["all".to_owned(), format!("one-{n}"), format!("two-{n}")];
        machine.write("in.jsonl", &ids.map(|id| signal(&id)).concat());
    }
    for ingest in machines.each_ref().map(|machine| machine.spawn("ingest in.jsonl")) {
        assert_eq!(ingest.code(), Some(0));
    }
    let incidents = machines[0].json("incidents", 0);
    let counts: Vec<_> = incidents.as_array().unwrap().iter().map(|one| &one["count"]).collect();
    assert_eq!(counts, [1; 7]);
    assert_eq!(count(&machines[1], "pending"), 4);
}
