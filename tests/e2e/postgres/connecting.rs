//! Choosing a database, reaching it, and moving into it and out again.

use nix::sys::signal::Signal;

use super::cluster::Cluster;
use crate::project::{Project, output, text, wait_for};
use crate::serving::serve;

const STORE: &str = "MENDLOOP_STORE";

#[test]
fn a_bad_store_setting_is_refused_with_its_cause() {
    let mut project = Project::plain();
    project.write("mendloop.toml", "[store]\nlease = '10ms'");
    project.mendloop("runs").exits(2).says("mendloop.toml:2").says("between 1s and 1h");
    project.write("mendloop.toml", "[store]\nurl = 'mysql://ann:hunter2@127.0.0.1/x'");
    let refused = project.mendloop("runs").exits(2).says("`store.url`").says("postgres://");
    assert!(!refused.stderr.contains("hunter2"));
    project.set(STORE, "sled");
    project.mendloop("runs").exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn waiting_runs_move_from_sled_to_postgresql_and_back() {
    let cluster = Cluster::started();
    let mut project = Project::with_workflow(
        "[steps.a]\nrun = 'echo a >> done; seq 300000'\n\
         [steps.ask]\nuses = 'approval'\nneeds = ['a']\n\
         [steps.b]\nrun = 'echo b >> done; echo from-b'\nneeds = ['ask']\n\
         [steps.go]\nuses = 'wait'\nwith.event = 'go'\nneeds = ['b']\n\
         [steps.c]\nrun = 'echo c >> done'\nneeds = ['go']",
    );
    let run = text(&project.json("run w.toml --key k", 3)["id"]).to_owned();
    let log = project.mendloop(&format!("logs {run} a")).exits(0).stdout;
    let server = serve(&project, "");
    project.mendloop("export ../out.jsonl").exits(0).says("runs: 1,");
    drop(server);

    project.sh("rm -r .mendloop");
    project.set(STORE, cluster.url());
    project.mendloop("import ../out.jsonl").exits(0);
    assert_eq!(project.json("run w.toml --key k", 3)["id"], run[..]);
    assert!(project.mendloop(&format!("logs {run} a")).exits(0).stdout == log);
    let approved = project.mendloop(&format!("--json approve {run}")).json();
    assert_eq!(output(&approved, "b")["stdout"].as_str().map(str::trim), Some("from-b"));

    let mendloop = crate::project::MENDLOOP;
    project.sh(&format!("{mendloop} export | {STORE}=sled {mendloop} import"));
    cluster.crash();
    project.set(STORE, "sled");
    project.mendloop(&format!("send {run} go")).exits(0);
    assert_eq!(project.latest()["status"], "succeeded");
    assert_eq!(project.read("done"), "a\nb\nc\n");
    project.mendloop(&format!("logs {run} b")).says("from-b");
    project.mendloop("import ../out.jsonl").exits(2).says("already holds runs");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_and_passwords_are_checked_as_the_url_asks() {
    let cluster = Cluster::create();
    let mut project = Project::with_workflow("steps.a.run = 'env'");
    project.sh(
        "new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -keyout $1.key -out $1.crt -subj /CN=$1 $2 2>/dev/null; }
         new ca; new other
         leaf='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'
         new server \"$leaf -addext subjectAltName=IP:127.0.0.1\"; new bea \"$leaf\"",
    );
    for file in ["server.crt", "server.key", "ca.crt"] {
        cluster.put(file, &project.read(file));
    }
    cluster.put("postgresql.conf", "ssl = on\nssl_ca_file = 'ca.crt'");
    cluster.put(
        "pg_hba.conf",
        "host all postgres all trust\nhostssl all ann all scram-sha-256\nhostssl all bea all cert",
    );
    cluster.start();
    cluster.sql("create user ann password 'w0nder@land'; create user bea in role ann");
    cluster.sql("create database work owner ann");

    let ann = "ann:w0nder%40land";
    let port = cluster.port;
    let ours = format!("127.0.0.1:{port}/work?");
    let misnamed = format!("localhost:{port}/work?");
    for (user, place, query, code, says) in [
        (ann, &ours, "", 0, "succeeded"),
        (ann, &ours, "sslmode=verify-full&sslrootcert=ca.crt", 0, "succeeded"),
        (ann, &misnamed, "hostaddr=127.0.0.1&sslmode=verify-ca&sslrootcert=ca.crt", 0, "succeeded"),
        (ann, &misnamed, "hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=ca.crt", 1, "name"),
        (ann, &ours, "sslmode=require&sslrootcert=other.crt", 1, "UnknownIssuer"),
        (ann, &ours, "sslmode=verify-full", 1, "UnknownIssuer"),
        (ann, &ours, "sslmode=disable", 1, "no encryption"),
        (ann, &ours.replace("work", "play"), "", 1, "\"play\" does not exist"),
        ("ann:wrong", &ours, "", 1, "password authentication failed"),
        ("bea", &ours, "sslcert=bea.crt&sslkey=bea.key", 0, "succeeded"),
    ] {
        project.set(STORE, format!("postgres://{user}@{place}{query}"));
        let ran = project.mendloop("--json run w.toml").exits(code).says(says);
        assert!(!(ran.stdout + &ran.stderr).contains("w0nder"));
    }
    project.set(STORE, format!("postgres://ann@{ours}"));
    project.set("PGPASSWORD", "w0nder@land");
    assert!(!project.mendloop("--json run w.toml").exits(0).stdout.contains("w0nder"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_waits_for_a_database_that_is_down_and_a_command_does_not() {
    let cluster = Cluster::create();
    let project =
        cluster.machine("30s", &[("job", "on.every = '1s'\nsteps.a.run = 'echo >> ticks'")]);
    let server = serve(&project, "");
    project.mendloop("runs").exits(1).says("cannot reach the database at 127.0.0.1");
    cluster.start();
    project.await_file("ticks");

    cluster.crash();
    let waits = || project.read("../serve.log").matches("waiting for the database").count();
    wait_for("the server to notice", || waits() > 1);
    server.signal(Signal::SIGTERM);
    assert_eq!(server.code(), Some(0));
}
