//! OpenTelemetry's logs and traces, in JSON from here and in protobuf from its Python SDK.

use serde_json::{Value, json};

use super::server::{Server, token};
use crate::needs;
use crate::project::{Project, Ran, text};

fn observing() -> Project {
    let project = Project::plain();
    project.write("mendloop.toml", "intake.threshold = 100");
    project
}

fn incidents(server: &Server) -> Vec<Value> {
    server.get("/api/incidents").is(200).as_array().unwrap().clone()
}

#[test]
fn an_export_in_json_counts_once_however_often_it_is_sent() {
    let project = observing();
    let server = Server::start(&project);
    let record = |severity: u8, said: &str| json!({"timeUnixNano": "1772445600000000000", "severityNumber": severity, "body": {"stringValue": said}});
    let records = [record(9, "the kiln is lit"), record(17, "the kiln is cold")];
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]});
    for _ in 0..2 {
        assert_eq!(server.send(server.owner("POST /v1/logs").json(&logs)).is(200), json!({}));
    }
    let found = incidents(&server);
    assert_eq!(
        json!([found.len(), found[0]["count"], found[0]["title"]]),
        json!([1, 1, "the kiln is cold"])
    );
    server.send(server.owner("POST /v1/traces").json(&logs)).refuses(400, "resourceSpans");
    server.send(server.owner("POST /v1/logs").body("\n\x7fcut")).refuses(400, "protobuf");
}

#[test]
#[ignore = "needs Python's clients"]
fn opentelemetrys_python_sdk_needs_only_an_endpoint_and_a_token() {
    let python = needs::variable("MENDLOOP_TEST_CLIENTS_PYTHON");
    let project = observing();
    let server = Server::start(&project);
    let header = format!("Authorization=Bearer%20{}", token(&project, "shop", "source"));
    let mut application = project.command(&python);
    application
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/otel_app.py"))
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", server.address))
        .env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
        .env("OTEL_EXPORTER_OTLP_HEADERS", header);
    Ran::of(&mut application).exits(0);
    let found = incidents(&server);
    let seen = found.iter().map(|it| json!([it["count"], it["title"], it["releases"]]));
    let expected = [
        json!([3, "KeyError: 'currency' (in price_of)", ["3.2.0"]]),
        json!([2, "ZeroDivisionError: division by zero (in share_of)", ["3.2.0"]]),
    ];
    assert_eq!(Vec::from_iter(seen), expected);
    let why = server.get(&format!("/api/incidents/{}", text(&found[0]["id"]))).text;
    assert!(why.contains("REDACTED") && !why.contains("hunter2"), "{why}");
}
