//! Real outside clients: Chromium, Sentry's SDKs, the MCP SDK, Prometheus's parser and an OpenAPI
//! validator. `.ci/with/web` installs them.

use serde_json::{Value, json};

use super::server::{Server, asking, token};
use crate::needs;
use crate::project::{MENDLOOP, Project, Ran, text};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web");

fn node_test(file: &str, chromium: Option<String>) {
    let node = needs::variable("MENDLOOP_TEST_NODE");
    let mut project = Project::plain();
    project.set("MENDLOOP", MENDLOOP);
    project.env.extend(chromium.map(|path| ("MENDLOOP_TEST_CHROMIUM".into(), path)));
    let ran = Ran::of(project.command(&node).args([
        "--test",
        "--test-reporter=spec",
        &format!("{FOLDER}/{file}"),
    ]));
    assert_eq!(ran.code, 0, "{}\n{}", ran.stdout, ran.stderr);
}

#[test]
#[ignore = "needs Chromium"]
fn the_console_works_in_chromium() {
    node_test("console.test.js", Some(needs::variable("MENDLOOP_TEST_CHROMIUM")));
}

#[test]
#[ignore = "needs Chromium"]
fn the_console_never_misleads_a_decision_on_a_repair() {
    node_test("repairs.test.js", Some(needs::variable("MENDLOOP_TEST_CHROMIUM")));
}

#[test]
#[ignore = "needs Chromium"]
fn the_console_does_each_thing_once_and_finds_what_is_searched_for() {
    node_test("steering.test.js", Some(needs::variable("MENDLOOP_TEST_CHROMIUM")));
}

#[test]
#[ignore = "needs Node and its clients"]
fn mcp_works_with_the_typescript_client() {
    node_test("mcp.test.js", None);
}

/// The one incident that an application makes when it is given a DSN.
fn reported_by(program: &str, application: &str) -> Value {
    let project = Project::plain();
    project.write("mendloop.toml", "intake.threshold = 100");
    let server = Server::start(&project);
    let dsn = format!("http://{}@{}/1", token(&project, "shop", "source"), server.address);
    Ran::of(project.command(program).arg(format!("{FOLDER}/{application}")).env("SENTRY_DSN", dsn))
        .exits(0);
    let incidents = server.get("/api/incidents").is(200);
    assert_eq!(
        (incidents.as_array().unwrap().len(), &incidents[0]["count"]),
        (1, &json!(3)),
        "{incidents:#}"
    );
    server.get(&format!("/api/incidents/{}", text(&incidents[0]["id"]))).is(200)
}

#[test]
#[ignore = "needs Python's clients"]
fn sentrys_python_sdk_needs_only_a_dsn() {
    let python = needs::variable("MENDLOOP_TEST_CLIENTS_PYTHON");
    let incident = reported_by(&python, "sentry_app.py");
    assert!(text(&incident["title"]).contains("KeyError"), "{incident:#}");
    assert!(text(&incident["samples"][0]["detail"]).contains("price_of"), "{incident:#}");
    assert_eq!(incident["releases"], json!(["2.0.1"]));
}

#[test]
#[ignore = "needs Node and its clients"]
fn sentrys_node_sdk_needs_only_a_dsn() {
    let node = needs::variable("MENDLOOP_TEST_NODE");
    let incident = reported_by(&node, "sentry_app.js");
    assert!(text(&incident["title"]).contains("TypeError"), "{incident:#}");
    assert!(text(&incident["samples"][0]["detail"]).contains("addToCart"), "{incident:#}");
    assert_eq!(incident["releases"], json!(["1.4.0"]));
}

#[test]
#[ignore = "needs Python's clients"]
fn the_description_is_valid_openapi_and_prometheus_reads_the_metrics() {
    let python = needs::variable("MENDLOOP_TEST_CLIENTS_PYTHON");
    let project = asking();
    let server = Server::start(&project);
    server.until(&server.run("ask", json!({})), "waiting_for", "approval");
    project.write("openapi.json", &server.description.to_string());
    Ran::of(project.command(&python).args(["-m", "openapi_spec_validator", "openapi.json"]))
        .exits(0);
    project.write("metrics", &server.get("/metrics").text);
    let read = "from prometheus_client.parser import text_string_to_metric_families as read\n\
        for family in read(open('metrics').read()):\n  for s in family.samples: print(family.type, s.name, s.labels, int(s.value))";
    Ran::of(project.command(&python).args(["-c", read]))
        .exits(0)
        .says("gauge mendloop_runs {'status': 'waiting'} 1")
        .says("counter mendloop_http_requests_total {'operation': 'startRun', 'status': '201'} 1");
}
