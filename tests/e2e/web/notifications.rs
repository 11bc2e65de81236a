//! Notifications, against a stand-in for Slack's webhook.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::server::{Server, asking};
use crate::project::{Project, text, wait_for};

const SECRET_PATH: &str = "/services/T000/B000/the-secret-part";

#[derive(Default)]
struct Heard {
    /// How many posts to turn away first.
    refusals: usize,
    messages: Vec<Value>,
}

struct Slack {
    heard: Arc<Mutex<Heard>>,
    _runtime: tokio::runtime::Runtime,
}

impl Slack {
    fn serving(project: &mut Project, refusals: usize) -> Self {
        let heard = Arc::new(Mutex::new(Heard { refusals, ..Heard::default() }));
        let shared = Arc::clone(&heard);
        let hear = move |Json(message): Json<Value>| {
            let mut heard = shared.lock().unwrap();
            let status = if heard.refusals > 0 {
                heard.refusals -= 1;
                StatusCode::TOO_MANY_REQUESTS
            } else {
                heard.messages.push(message);
                StatusCode::OK
            };
            std::future::ready((status, [("retry-after", "1")]))
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        project.set("HOOK", format!("http://{}{SECRET_PATH}", listener.local_addr().unwrap()));
        project.write("mendloop.toml", "notify.webhook_env = 'HOOK'");
        let router = axum::Router::new().route(SECRET_PATH, axum::routing::post(hear));
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { heard, _runtime: runtime }
    }

    fn texts(&self) -> Vec<String> {
        self.heard
            .lock()
            .unwrap()
            .messages
            .iter()
            .map(|message| text(&message["text"]).to_owned())
            .collect()
    }

    fn count(&self, words: &str) -> usize {
        self.texts().iter().filter(|text| text.contains(words)).count()
    }
}

#[test]
fn each_wait_is_told_once_by_two_servers_and_across_a_restart() {
    let mut project = asking();
    let slack = Slack::serving(&mut project, 0);
    project.json("run ask --input text=Before", 3);
    let servers = [Server::start(&project), Server::start(&project)];
    let runs =
        [0, 1, 2, 3].map(|n| servers[n % 2].run("ask", json!({"text": format!("Number {n}")})));
    wait_for("five messages", || slack.texts().len() >= 5);
    servers[0].post(&format!("{}/retry", runs[0]), json!({"from": "read"})).is(200);
    wait_for("the second question", || slack.count("Number 0") == 2);
    servers.into_iter().for_each(Server::stop);

    project.json("run ask --input text=After", 3);
    project.mendloop("serve --once").exits(0);
    let counts = ["Before", "Number 0", "Number 1", "Number 2", "Number 3", "After"]
        .map(|words| slack.count(words));
    assert_eq!(counts, [1, 2, 1, 1, 1, 1]);
}

#[test]
fn a_refused_message_is_sent_again_after_a_restart_and_its_text_mentions_nobody() {
    let mut project = asking();
    let slack = Slack::serving(&mut project, usize::MAX);
    let server = Server::start(&project);
    let run =
        server.run("ask", json!({"text": "``` <!channel> <https://example.com|click> & more"}));
    wait_for("a warning", || server.said().contains("429 Too Many Requests"));
    assert!(!server.said().contains("the-secret-part"));
    server.stop();

    slack.heard.lock().unwrap().refusals = 1;
    let server = Server::start(&project);
    wait_for("the message", || !slack.texts().is_empty());
    let message = &slack.texts()[0];
    assert!(
        message.contains("''' &lt;!channel&gt; &lt;https://example.com|click&gt; &amp; more"),
        "{message}"
    );
    assert!(
        message.contains(&format!("http://{}{}", server.address, run.replace("/api", "/#"))),
        "{message}"
    );
    assert!(!project.has_stored("the-secret-part"));
}

#[test]
fn a_webhook_that_is_not_set_stops_the_server_with_the_cause() {
    let project = asking();
    project.write("mendloop.toml", "notify.webhook_env = 'HOOK'");
    project
        .mendloop("serve --listen 127.0.0.1:0")
        .exits(2)
        .says("the variable HOOK holds no webhook");
    project.mendloop("doctor").says("the variable HOOK holds no webhook");
}

#[test]
fn an_open_pull_request_and_a_repair_that_is_stuck_are_told_once() {
    for (flags, told) in [("", "waits for merge"), ("--no-bisect", "ended as needs-triage")] {
        let (mut project, _) = Project::broken(1);
        let slack = Slack::serving(&mut project, 0);
        project.mendloop(&format!("fix {flags} --yes -- sh tests/add.sh"));
        let _server = Server::start(&project);
        if !flags.is_empty() {
            project.mendloop(&format!("retry {}", project.id()));
        }
        wait_for(told, || slack.count(told) > 0);
        project.mendloop("resume");
        project.mendloop("serve --once");
        assert_eq!(slack.count(told), 1, "{:?}", slack.texts());
    }
}
