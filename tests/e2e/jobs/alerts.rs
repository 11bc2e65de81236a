//! What is told, to stand-ins for the services' webhooks.

use std::sync::{Arc, Mutex};

use axum::http::Uri;
use serde_json::json;

use super::*;
use crate::web::server::Server;

/// Keeps each request's path and body.
struct Listener {
    url: String,
    heard: Arc<Mutex<Vec<(String, Value)>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Listener {
    fn start() -> Self {
        let heard = Arc::<Mutex<Vec<_>>>::default();
        let shared = Arc::clone(&heard);
        let hear = move |uri: Uri, body: String| {
            shared.lock().unwrap().push((uri.path().to_owned(), body.parse().unwrap_or_default()));
            std::future::ready(())
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(hear)).into_future());
        Self { url, heard, _runtime: runtime }
    }

    fn at(&self, path: &str) -> Vec<Value> {
        self.heard
            .lock()
            .unwrap()
            .iter()
            .filter(|(at, _)| at == path)
            .map(|(_, body)| body.clone())
            .collect()
    }

    fn events(&self, path: &str) -> Vec<String> {
        let about = |body: &Value| {
            format!("{} {}", text(&body["mendloop"]["workflow"]), text(&body["mendloop"]["event"]))
        };
        self.at(path).iter().map(about).collect()
    }
}

#[test]
fn a_job_that_fails_recovers_hangs_and_is_broken_is_heard_once_each_across_restarts() {
    let listener = Listener::start();
    let project = Project::repository();
    let job = "on.every = '3s'\nsteps.a.run = 'echo >> ~/starts; while [ -e ~/hang ]; do touch ~/hung; sleep 0.1; done; test -e ~/up'\n";
    project.write("workflows/job.toml", job);
    project.write("mendloop.toml", &format!("notify.webhook = '{}/all'", listener.url));
    project.commit("Start");
    let hears =
        |event: &str| wait_for(event, || listener.events("/all").contains(&format!("job {event}")));
    let starts = || project.read("../starts").lines().count();
    let skipped = || project.json("workflows", 0)[0]["skipped_ticks"].as_u64().unwrap();

    let server = Server::start(&project);
    hears("failed");
    wait_for("a repair that finds nothing", || {
        runs_of(&project, "repair").iter().any(|run| run["ended"].is_string())
    });
    wait_for("more failures", || starts() > 2);
    project.write("../up", "");
    hears("recovered");
    project.write("../hang", "");
    // A busy machine may skip ticks too, so only the hang's are counted.
    wait_for("the hang", || project.root.join("../hung").exists());
    let ticks = skipped();
    wait_for("its skipped ticks", || skipped() > ticks + 1);
    hears("skipped");
    let skips = || listener.events("/all").iter().filter(|it| *it == "job skipped").count();
    project.write("workflows/job.toml", &job.replace("on.every", "on.evry"));
    hears("broken");
    let told = skips();
    wait_for("the mark of what was sent", || {
        server.get("/api/workflows/job").is(200)["broken"].is_string() && skipped() > 1
    });

    drop(server);
    let before = skipped();
    let server = Server::start(&project);
    wait_for("more skipped ticks", || skipped() > before + 1);
    assert_eq!(skips(), told);
    let before = starts();
    project.sh("rm ~/hang");
    wait_for("the last good version to run", || starts() > before + 1);
    server.stop();
    let mut events = listener.events("/all");
    events.retain(|event| event != "job skipped");
    assert_eq!(events, ["job failed", "job recovered", "job broken"]);
    assert!(!project.mendloop("inbox").stdout.contains("needs-triage"));
}

#[test]
fn each_target_gets_its_own_events_in_its_own_form_though_no_server_was_up() {
    let listener = Listener::start();
    let url = &listener.url;
    let project = jobs(&[
        (
            "job",
            "steps.a.run = 'echo \"@everyone <!here> [x](http://a) \\`\\`\\`\" >&2; test -e up'",
        ),
        ("ask", "steps.a = { uses = 'approval', with.deadline = '1s' }"),
    ]);
    let target = |format: &str, events: &str| {
        format!("[[notify.targets]]\nwebhook = '{url}/{format}'\nformat = '{format}'\n{events}\n")
    };
    let targets = [
        target("json", ""),
        target("discord", "events = ['failed']"),
        target("teams", "events = ['failed', 'expired']"),
    ];
    project
        .write("mendloop.toml", &format!("notify.heartbeat = '{url}/alive'\n{}", targets.concat()));
    for is_up in [false, false, false, true, false, false] {
        project.sh(if is_up { "touch up" } else { "rm -f up" });
        project.mendloop("run job").exits((!is_up).into());
    }
    project.mendloop("run ask");
    wait_for("the deadline", || project.mendloop("resume").code != 3);
    project.mendloop("serve --once").exits(0);
    project.mendloop("serve --once").exits(0);

    assert_eq!(
        listener.events("/json"),
        ["job failed", "job recovered", "job failed", "ask expired"]
    );
    assert_eq!(listener.events("/teams"), ["job failed", "job failed", "ask expired"]);
    let discord = &listener.at("/discord")[1];
    assert_eq!(
        (text(&discord["content"]).matches("```").count(), &discord["allowed_mentions"]),
        (2, &json!({"parse": []}))
    );
    let card = &listener.at("/teams")[0]["attachments"][0]["content"];
    assert!(text(&card["body"][1]["inlines"][0]["text"]).contains("[x](http://a)"), "{card}");
    assert_eq!(listener.at("/alive").len(), 2);
}

#[test]
fn a_server_keeps_up_its_heartbeat_and_a_circle_of_workflows_is_stopped_and_told() {
    let listener = Listener::start();
    let follower = |of: &str| format!("on.workflow.name = '{of}'\nsteps.a.uses = 'set'");
    let project = jobs(&[("ping", &follower("pong")), ("pong", &follower("ping"))]);
    project.write(
        "mendloop.toml",
        &format!(
            "[notify]\nwebhook = '{0}/all'\nheartbeat = '{0}/alive'\nheartbeat_every = '1s'",
            listener.url
        ),
    );
    project.mendloop("run ping").exits(0);
    project.mendloop("serve --once").exits(0);
    assert_eq!(listener.events("/all"), ["pong skipped"]);
    let _server = Server::start(&project);
    wait_for("three more beats", || listener.at("/alive").len() > 3);
    assert_eq!(runs_of(&project, "ping").len() + runs_of(&project, "pong").len(), 17);
}

#[test]
fn a_hung_job_whose_ticks_may_overlap_but_wait_for_its_slot_is_heard_once() {
    let listener = Listener::start();
    let job =
        "on = { every = '1s', overlap = 'allow' }\nconcurrency = 1\nsteps.a.run = 'sleep 600'";
    let project = jobs(&[("job", job)]);
    project.write("mendloop.toml", &format!("notify.webhook = '{}/all'", listener.url));
    let _server = Server::start(&project);
    let held =
        || listener.at("/all").iter().filter(|it| it.to_string().contains("is held up")).count();
    wait_for("a queue", || runs_of(&project, "job").len() > 4 && held() > 0);
    assert_eq!(held(), 1);
}
