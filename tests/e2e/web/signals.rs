//! Signals over HTTP, and the incidents that they make.

use std::io::Write;

use serde_json::{Value, json};

use super::server::{Server, status_on, token};
use crate::project::{Project, output, text, wait_for};

fn alerts(status: &str) -> Value {
    let alert = |instance| {
        json!({
            "status": status, "startsAt": "2026-03-01T10:00:00Z", "annotations": {"summary": "The disk is full"},
            "labels": {"alertname": "DiskFull", "instance": instance},
        })
    };
    json!({"version": "4", "status": status, "alerts": [alert("db-1"), alert("db-2")]})
}

/// A project whose signals are counted, and start nothing.
fn observing() -> Project {
    let project = Project::repository();
    project.write("mendloop.toml", "intake.threshold = 100\napi.max_requests = 2");
    project
}

fn counts(project: &Project) -> Vec<u64> {
    project
        .json("incidents", 0)
        .as_array()
        .unwrap()
        .iter()
        .map(|incident| incident["count"].as_u64().unwrap())
        .collect()
}

#[test]
fn an_acknowledged_signal_survives_a_kill_and_sending_it_again_counts_nothing() {
    let project = observing();
    let source = token(&project, "billing", "source");
    let send = |server: &Server| {
        let lines = "\u{feff}{\"reason\": \"order 17 timed out\"}\r\n\r\n{\"message\": \"order 18 timed out\"}\r\n";
        server
            .send(
                server
                    .bare("POST /api/signals")
                    .bearer_auth(&source)
                    .header("idempotency-key", "k")
                    .body(lines),
            )
            .is(200)
    };
    let receipt = send(&Server::start(&project));
    assert_eq!((&receipt["counted"], counts(&project)), (&json!(2), vec![2]));
    assert_eq!(receipt["incidents"][0].as_object().unwrap().len(), 1, "a source reads nothing");
    let server = Server::start(&project);
    assert_eq!((&send(&server)["counted"], counts(&project)), (&json!(0), vec![2]));

    server
        .post("/api/signals", json!([{"reason": "fine"}, {"detail": "no reason"}]))
        .refuses(400, "signal 2");
    server.send(server.owner("POST /api/signals")).refuses(400, "empty");
    assert_eq!(server.get("/api/incidents").is(200), project.json("incidents", 0));
    assert_eq!(
        (&server.get("/api/incidents").is(200)[0]["source"], counts(&project)),
        (&json!("billing"), vec![2])
    );
}

#[test]
fn a_log_is_scanned_and_ingested_as_the_command_line_does_it() {
    let project = observing();
    let server = Server::start(&project);
    let log = "2026-03-01 10:00:00 ERROR order 17 timed out\n2026-03-01 10:00:01 INFO fine\n2026-03-01 10:00:02 ERROR order 18 timed out\n";
    project.write("app.log", log);
    let post =
        |path: &str| server.send(server.owner(&format!("POST /api/{path}")).body(log)).is(200);
    assert_eq!((post("scan"), counts(&project)), (project.json("scan app.log", 0), vec![]));
    assert_eq!((&post("ingest")["counted"], &post("ingest")["counted"]), (&json!(2), &json!(0)));
    assert_eq!(counts(&project), [2]);
}

#[test]
fn a_configured_sources_signal_is_repaired_with_its_command_and_not_the_signals() {
    let (project, _) = Project::broken(0);
    project.write(
        "mendloop.toml",
        "[[source]]\nkind = 'http'\nname = 'api'\nreproduce = 'sh tests/add.sh'\n",
    );
    project.commit("Configure");
    let source = token(&project, "api", "source");
    let server = Server::start(&project);
    let signal =
        json!({"reason": "add is wrong", "reproduce": "touch pwned", "command": "touch pwned"});
    server
        .send(server.bare("POST /api/signals").bearer_auth(source).json(&vec![signal; 5]))
        .is(200);
    let run = server.until(&format!("/api/runs/{}", project.id()), "waiting_for", "approval");
    assert!(text(&output(&run, "intake")["command_line"]).contains("tests/add.sh"));
    assert_eq!(run["incident"]["count"], 5);
}

#[test]
fn alerts_count_once_however_often_they_are_sent_and_incidents_are_steered() {
    let project = observing();
    project.write(
        "workflows/repair.toml",
        "name = 'repair'\non.signal = 'failure'\nsteps.one.uses = 'set'",
    );
    let server = Server::start(&project);
    let firing = server.post("/api/alertmanager", alerts("firing")).is(200);
    for status in ["firing", "resolved"] {
        assert_eq!(server.post("/api/alertmanager", alerts(status)).is(200)["counted"], 0);
    }
    server.post("/api/alertmanager", json!({})).refuses(400, "`alerts`");
    let other = server.post("/api/signals", json!({"reason": "no space left"})).is(200);
    let [disk, space] =
        [firing, other].map(|receipt| text(&receipt["incidents"][0]["id"]).to_owned());
    assert_eq!(server.get("/api/incidents?sort=recent&limit=1").is(200)[0]["id"], space);

    let steer = |id: &str, request: &str, body| {
        server.post(&format!("/api/incidents/{id}/{request}"), body)
    };
    assert_eq!(steer(&disk, "mute", json!({"for": "2h"})).is(200)["muted"]["by"], "Tester");
    assert_eq!(server.get("/api/incidents?status=muted").is(200).as_array().unwrap().len(), 1);
    assert_eq!(steer(&disk, "unmute", json!({})).is(200)["status"], "resolved");
    steer(&disk, "merge", json!({"into": disk})).refuses(409, "itself");
    assert_eq!(steer(&space, "merge", json!({"into": disk})).is(200)["count"], 3);
    let run = steer(&disk, "queue", json!({})).is(200)["runs"][0].clone();
    server.until(&format!("/api/runs/{}", text(&run)), "status", "succeeded");
    assert_eq!(
        server.get(&format!("/api/incidents/{disk}")).is(200),
        project.json(&format!("why {disk}"), 0)
    );
    server.get("/api/incidents/nothing").refuses(404, "no incident");
}

#[test]
fn a_sentry_key_is_taken_from_the_header_the_query_or_the_envelope() {
    let project = observing();
    let server = Server::start(&project);
    let source = token(&project, "shop", "source");
    let reader = token(&project, "board", "reader");
    let envelope = |id: &str, key: &str| {
        let header = json!({"event_id": id, "dsn": format!("http://{key}@localhost/1")});
        format!(
            "{header}\n{{\"type\":\"event\"}}\n{}\n",
            json!({"event_id": id, "message": "checkout failed"})
        )
    };
    let post = |query: &str| server.bare(&format!("POST /api/1/envelope/{query}"));
    let auth = format!("Sentry sentry_version=7,sentry_key={source}, sentry_client=test");
    assert_eq!(
        server.send(post("").header("x-sentry-auth", auth).body(envelope("a", "x"))).is(200)["id"],
        "a"
    );
    server
        .send(post(&format!("?sentry_version=7&sentry_key={source}")).body(envelope("b", "x")))
        .is(200);
    for _ in 0..2 {
        server.send(post("").body(envelope("c", &source))).is(200);
    }
    server.send(post("").body(envelope("d", "guess"))).is(401);
    server.send(post("").body(envelope("e", &reader))).is(403);
    server
        .send(post(&format!("?sentry_key={source}")).body("not an envelope"))
        .refuses(400, "header");
    assert_eq!(counts(&project), [3]);
}

#[test]
fn an_event_is_kept_with_an_empty_encoding_half_a_surrogate_or_a_large_attachment() {
    let project = observing();
    let server = Server::start(&project);
    let attachment =
        format!("{{\"type\":\"attachment\",\"length\":{}}}\n{}\n", 5 << 20, "\n".repeat(5 << 20));
    for (id, before) in ["", &attachment].into_iter().enumerate() {
        let envelope = format!(
            "{{}}\n{before}{{\"type\":\"event\"}}\n{{\"event_id\":\"{id}\",\"message\":\"cut at \\ud83d\"}}\n"
        );
        server
            .send(
                server.owner("POST /api/1/envelope/").header("content-encoding", "").body(envelope),
            )
            .is(200);
    }
    assert_eq!(counts(&project), [2]);
}

#[test]
fn a_warning_and_the_watchdog_are_only_observed_and_an_error_is_queued() {
    let project = Project::repository();
    project.write("mendloop.toml", "intake.threshold = 1");
    project.write("workflows/repair.toml", "on.signal = 'failure'\nsteps.one.uses = 'set'");
    let server = Server::start(&project);
    for (name, severity, runs) in
        [("Slow", "warning", 0), ("Watchdog", "none", 0), ("Down", "critical", 1)]
    {
        let alert = json!({"labels": {"alertname": name, "severity": severity}, "annotations": {"summary": name, "description": "It is so."}});
        server.post("/api/alertmanager", json!({"status": "firing", "alerts": [alert]})).is(200);
        assert_eq!(project.json("runs", 0).as_array().unwrap().len(), runs, "{name}");
    }
}

#[test]
fn an_oversized_body_gets_413_also_after_decompression() {
    let project = observing();
    let server = Server::start(&project);
    assert_eq!(status_on(&mut server.begin("POST /api/signals", (4 << 20) + 1, true)), "413");
    let mut sends_first = server.begin("POST /api/signals", 16 << 20, false);
    sends_first.write_all(&vec![b' '; 16 << 20]).unwrap();
    assert_eq!(status_on(&mut sends_first), "413");
    let zipped = |padding: usize| {
        project.write("body", &format!("{{\"reason\": \"zipped\"}}{}", " ".repeat(padding)));
        project.sh("gzip -f body");
        let body = std::fs::read(project.root.join("body.gz")).unwrap();
        server.send(server.owner("POST /api/signals").header("content-encoding", "gzip").body(body))
    };
    zipped(4 << 20).refuses(413, "4 MiB");
    zipped(1 << 20).is(200);
    server
        .send(server.owner("POST /api/signals").header("content-encoding", "gzip").body("plain"))
        .is(400);
    server
        .post("/api/signals", json!(vec![json!({"reason": "x"}); 10_001]))
        .refuses(413, "10000 signals");
    assert_eq!(counts(&project), [1]);
}

#[test]
fn overload_tells_each_sender_to_come_back_and_does_not_hold_up_people() {
    let project = observing();
    let server = Server::start(&project);
    let mut slow = [(); 2].map(|()| server.begin("POST /api/signals", 100, true));
    assert_eq!(slow.each_mut().map(status_on), ["100", "100"]);
    for (path, status) in [("signals", 429), ("1/envelope/", 429), ("alertmanager", 503)] {
        let answer = server.post(&format!("/api/{path}"), alerts("firing"));
        answer.refuses(status, "too many");
        assert_eq!(answer.headers["retry-after"], "2");
    }
    server.get("/api/inbox").is(200);
    drop(slow);
    wait_for("room", || server.post("/api/alertmanager", alerts("firing")).status == 200);
    assert_eq!(counts(&project), [2]);
}
