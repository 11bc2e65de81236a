//! Each workflow of `examples/jobs`, as its README has it.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use super::*;
use crate::web::server::{Server, token};

fn examples() -> Project {
    let project = Project::plain();
    project.sh(concat!("cp -R '", env!("CARGO_MANIFEST_DIR"), "/examples/jobs/.' ."));
    project
}

#[test]
fn all_are_valid_and_pass_their_cases() {
    let project = examples();
    project.mendloop("check").exits(0);
    project.mendloop("test").exits(0).says("4 passed");
}

#[test]
fn the_backup_rotates_and_a_failed_dump_leaves_no_file() {
    let project = examples();
    for day in 1..=3 {
        project.mendloop(&format!("run backup -i keep=2 --tick 2026-03-0{day}T23:30:00Z")).exits(0);
    }
    project.sh("gzip -dc backups/2026-03-04.sql.gz | grep -q orders; rm data/shop.sql");
    project.mendloop("run backup").exits(1);
    assert_eq!(project.sh("ls backups"), "2026-03-03.sql.gz\n2026-03-04.sql.gz");
}

#[test]
fn the_etl_loads_what_passed_and_each_of_its_runs_is_announced_once() {
    let project = examples();
    project.mendloop("backfill etl --from 2026-03-02 --to 2026-03-04").exits(0);
    assert_eq!(project.sh("cd reports; grep . *"), "2026-03-01:250\n2026-03-02:250");
    project.mendloop("run etl").exits(1);
    project.mendloop("serve --once").exits(0);
    assert_eq!(
        Vec::from_iter(runs_of(&project, "announce").iter().map(|run| text(&run["status"]))),
        ["succeeded"; 2]
    );
    project.mendloop("logs announce").says("The report of 2026-03-02 is ready.");
}

#[test]
fn an_unhealthy_deployment_is_rolled_back() {
    let project = examples();
    for (version, code) in [("1", 0), ("2-bad", 1)] {
        let run = project.json(&format!("run deploy -i version={version}"), 3);
        project.mendloop(&format!("approve {}", text(&run["id"]))).exits(code);
        assert_eq!(project.read("live/staging"), "1\n");
    }
    project.mendloop("run deploy -i version=3 -i environment=prod").exits(2).says("production");
}

#[test]
fn the_matrix_runs_each_pair_that_applies() {
    let run = examples().json("run matrix", 0);
    let said = output(&run, "test")
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["stdout"].as_str().unwrap_or("-\n"));
    assert_eq!(String::from_iter(said), "3.12 sqlite\n-\n3.13 sqlite\n3.13 postgres\n");
}

#[test]
fn the_poll_waits_through_errors_until_the_export_is_ready() {
    static LOOKS: AtomicU32 = AtomicU32::new(0);
    let status = async || match LOOKS.fetch_add(1, Ordering::Relaxed) {
        0 => (axum::http::StatusCode::NOT_FOUND, "nothing yet"),
        1 => (axum::http::StatusCode::OK, r#"{"state": "busy"}"#),
        _ => (axum::http::StatusCode::OK, r#"{"state": "ready", "rows": 12}"#),
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let command = format!("run poll -i status=http://{}/", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(status)).into_future());
    assert_eq!(output(&examples().json(&command, 0), "take")["stdout"], "Taking in 12 rows.\n");
    assert_eq!(LOOKS.load(Ordering::Relaxed), 3);
}

#[test]
fn each_delivery_of_the_webhook_starts_one_run_if_it_has_a_token_or_a_signature() {
    let mut project = examples();
    project.set("MENDLOOP_WEBHOOK_SECRET", "a secret to sign with");
    let server = Server::start(&project);
    let body = r#"{"ref": "refs/heads/main", "after": "abc"}"#;
    let sign = |secret: &str| {
        hex::encode(ring::hmac::sign(
            &ring::hmac::Key::new(ring::hmac::HMAC_SHA256, secret.as_bytes()),
            body.as_bytes(),
        ))
    };
    let post = |name: &str, headers: &[(&str, &str)]| {
        let request = headers
            .iter()
            .fold(server.bare(&format!("POST /api/hooks/{name}")), |it, (name, value)| {
                it.header(*name, *value)
            });
        server.send(request.body(body)).status
    };
    let right = sign("a secret to sign with");
    let github = [("x-hub-signature-256", &*format!("sha256={right}")), ("x-github-delivery", "1")];
    let bearer = |role: &str| format!("Bearer {}", token(&project, role, role));
    let source = [("authorization", &*bearer("source"))];
    assert_eq!([post("push", &github), post("push", &github)], [201, 200]);
    assert_eq!(post("push", &[("x-gitea-signature", &right), ("x-gitea-delivery", "2")]), 201);
    assert_eq!([post("push", &source), post("push", &source)], [201, 201]);
    assert_eq!(post("push", &[github[0], ("x-github-event", "ping")]), 200);

    assert_eq!(
        [
            post("push", &[]),
            post("push", &[("x-gitea-signature", &sign("another"))]),
            post("nowhere", &github)
        ],
        [401; 3]
    );
    assert_eq!(
        [post("push", &[("authorization", &bearer("reader"))]), post("deploy", &source)],
        [403, 404]
    );
    server.send(server.owner("POST /api/hooks/push").body("payload=1")).refuses(400, "not JSON");
    server
        .send(server.owner("POST /api/hooks/push").body("[".repeat(100) + &"]".repeat(100)))
        .is(400);
    server.post("/api/workflows/push/pause", json!({})).is(200);
    assert_eq!(post("push", &source), 409);
    wait_for("four runs", || {
        runs_of(&project, "push").iter().filter(|run| run["status"] == "succeeded").count() == 4
    });
    assert_eq!((runs_of(&project, "push").len(), &*project.read("live/staging")), (4, "abc\n"));
}
