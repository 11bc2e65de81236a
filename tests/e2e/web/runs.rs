//! Starting, reading and steering runs over HTTP.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::server::{Server, asking, token};
use crate::project::{Project, output, step, text, wait_for};

#[test]
fn a_run_is_started_and_decided_and_a_stale_or_second_decision_is_refused() {
    let project = asking();
    let server = Server::start(&project);
    let words = "it's \"$(touch pwned)\" {{ 7 * 7 }} <b>";
    let run = server.run("ask", json!({"text": words}));
    server.until(&run, "waiting_for", "approval");
    let inbox = server.get("/api/inbox").is(200);
    assert_eq!((&inbox, text(&inbox[0]["reason"]).trim()), (&project.json("inbox", 0), words));

    project.write("question", "And delete everything?");
    server.post(&format!("{run}/retry"), json!({"from": "read"})).is(200);
    let subject = server.until(&run, "waiting_for", "approval")["waits"][0]["subject"].clone();
    let approve = |subject: &Value| {
        server.post(&format!("{run}/approve"), json!({"subject": subject, "note": "fine"}))
    };
    approve(&inbox[0]["subject"]).refuses(409, "has changed");
    approve(&subject).is(200);
    assert_eq!(output(&server.until(&run, "status", "succeeded"), "decide")["by"], "Tester");
    approve(&subject).refuses(409, "already ended");
    assert_eq!(project.read("acts"), "acted\n");

    let timeline = server.get(&format!("{run}/timeline")).is(200);
    assert!(
        timeline.as_array().unwrap().iter().any(|moment| moment["detail"] == "by Tester: fine")
    );
    assert_eq!(json!(all_pages(&server, &format!("{run}/timeline?limit=2"))), timeline);
}

fn all_pages(server: &Server, path: &str) -> Vec<Value> {
    let pages =
        std::iter::successors(Some(server.get(path)), |page| Some(server.get(&page.next()?)));
    pages.flat_map(|page| page.is(200).as_array().unwrap().clone()).collect()
}

#[test]
fn bad_requests_name_their_cause_and_start_nothing() {
    let mut project = asking();
    project.write("mendloop.toml", "redact.env = ['PASSWORD']");
    project.write("outside.toml", "name = 'outside'\nsteps.one.run = 'true'");
    project.set("PASSWORD", "open \"sesame\" 12345");
    let server = Server::start(&project);
    let start = |body| server.post("/api/runs", body);
    for name in ["nothing", "outside.toml", "./outside.toml", "../outside"] {
        start(json!({"workflow": name})).refuses(404, "there is no workflow");
    }
    start(json!({})).refuses(400, "missing field `workflow`");
    start(json!({"workflow": "ask", "inputs": {"txt": 1}})).refuses(400, "no input `txt`");
    start(json!({"workflow": "ask", "inputs": {"text": "say open \"sesame\" 12345"}}))
        .refuses(400, "secret");
    server.send(server.owner("POST /api/runs").body("{")).refuses(400, "line 1");
    server.get("/api/runs?limit=0").refuses(400, "from 1 to 500");
    server.get("/api/runs?status=sleepy").refuses(400, "sleepy");
    server.get("/api/inbox?after=x").refuses(400, "`after`");
    server.get("/api/runs/ffff").refuses(404, "no run");
    assert_eq!(server.get("/api/runs").is(200), json!([]));
    server.send(server.owner("POST /api/runs").body("\u{feff}{\"workflow\": \"ask\"}\r\n")).is(201);
}

#[test]
fn a_request_with_a_key_takes_effect_once_in_a_race_and_after_a_kill() {
    let project = asking();
    let server = Server::start(&project);
    let keyed = |server: &Server, key: &str, path: &str, body: Value| {
        server
            .send(server.owner(&format!("POST {path}")).header("idempotency-key", key).json(&body))
    };
    let start = |server: &Server| keyed(server, "one", "/api/runs", json!({"workflow": "ask"}));
    let mut statuses = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| start(&server).status)).map(|racer| racer.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 201]);
    let run = format!("/api/runs/{}", project.id());
    server.until(&run, "waiting_for", "approval");
    let retry = |server: &Server| {
        keyed(server, "two", &format!("{run}/retry"), json!({"from": "read"})).is(200)
    };
    retry(&server);

    drop(server);
    let server = Server::start(&project);
    server.until(&run, "waiting_for", "approval");
    assert!(run.ends_with(text(&start(&server).is(200)["id"])));
    retry(&server);
    assert_eq!(step(&server.until(&run, "waiting_for", "approval"), "read")["attempts"], 2);
    keyed(&server, "one", "/api/runs", json!({"workflow": "ask", "inputs": {"text": "x"}}))
        .refuses(422, "different request");
    assert_eq!(project.json("runs", 0).as_array().unwrap().len(), 1);
}

#[test]
fn pages_hold_every_run_once_while_more_arrive() {
    let project = asking();
    project.write("workflows/note.toml", "name = 'note'\nsteps.one.uses = 'set'");
    let server = Server::start(&project);
    for (workflow, status) in [("ask", "waiting"), ("note", "succeeded")].repeat(4) {
        server.until(&server.run(workflow, json!({})), "status", status);
    }
    for (query, flags) in
        [("", ""), ("&workflow=note", "--workflow note"), ("&status=waiting", "--status Waiting")]
    {
        let listed = project.json(&format!("runs {flags}"), 0);
        assert_eq!(listed.as_array().unwrap().len(), if flags.is_empty() { 8 } else { 4 });
        assert_eq!(json!(all_pages(&server, &format!("/api/runs?limit=3{query}"))), listed);
    }
    assert_eq!(json!(all_pages(&server, "/api/inbox?limit=3")), project.json("inbox", 0));
    let second = server.get("/api/runs?limit=3").next().unwrap();
    let before = server.get(&second).is(200);
    server.run("note", json!({}));
    assert_eq!(server.get(&second).is(200), before);
    assert!(server.get("/metrics").text.contains("\nmendloop_runs_needing_person 4\n"));
}

#[test]
fn a_running_steps_output_is_followed_and_the_run_is_steered() {
    let project = Project::plain();
    project.write(
        "workflows/slow.toml",
        r#"
        name = "slow"
        on.cron = "30 2 29 2 *"
        steps.work.run = "echo one; until [ -e go ]; do sleep 0.05; done; echo two"
        steps.hear = { needs = ["work"], uses = "wait", with.event = "deployed" }
        steps.rest = { needs = ["hear"], run = "sleep 600" }
    "#,
    );
    let server = Server::start(&project);
    let run = server.run("slow", json!({}));
    let log = |query: &str| server.get(&format!("{run}/logs/work/1{query}"));
    wait_for("the first line", || log("").text == "one\n");
    assert_eq!(
        server.get(&format!("{run}/logs")).is(200),
        json!([{"step": "work", "start": 1, "size": 4}])
    );
    server.post(&format!("{run}/pause"), json!({})).is(200);
    project.write("go", "");
    wait_for("the second line", || log("?offset=4").text == "two\n");
    server.until(&run, "status", "paused");
    assert_eq!([log("?offset=1&limit=2").text, log("?offset=99").text], ["ne", ""]);
    server.get(&format!("{run}/logs/work/2")).refuses(404, "printed nothing");

    server.post(&format!("{run}/resume"), json!({})).is(200);
    server
        .post(&format!("{run}/send"), json!({"event": "deployed", "data": {"version": 7}}))
        .is(200);
    wait_for("the event", || {
        output(&server.get(&run).is(200), "hear").to_string().contains("\"version\":7")
    });
    server.post(&format!("{run}/cancel"), json!({})).is(200);
    server.until(&run, "status", "cancelled");

    let ticks =
        &server.get("/api/workflows/slow?from=2030-01-01T00:00:00Z&count=1").is(200)["ticks"];
    assert_eq!(*ticks, json!(["2032-02-29T02:30:00.000Z"]));
    assert!(
        server
            .get("/api/workflows")
            .is(200)
            .as_array()
            .unwrap()
            .iter()
            .any(|workflow| workflow["name"] == "repair")
    );
    let check = |text: &str| server.post("/api/check", json!({"text": text}));
    assert_eq!(check("\u{feff}name = 'new'\r\nsteps.one.run = 'true'\r\n").is(200)["name"], "new");
    check("name = 'new'\nsteps.one = { run = 'true', needs = ['none'] }").refuses(422, ":2:");
    project.write("workflows/broken.toml", "name = ");
    assert_eq!(server.get("/api/check").is(200)[0]["line"], 1);
}

#[test]
fn the_stream_tells_of_changes_and_ends_with_its_token_or_the_server() {
    let project = asking();
    let server = Server::start(&project);
    let listen = |token: &str| {
        let response = server.bare("GET /api/events").bearer_auth(token).send().unwrap();
        let mut lines = BufReader::new(response).lines().map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "event: ready");
        lines
    };
    let mut owner = listen(&server.token);
    let mut removed = listen(&token(&project, "board", "reader"));
    project.mendloop("token remove board").exits(0);
    let id = text(&project.json("run ask", 3)["id"]).to_owned();
    assert!(owner.any(|line| line.contains(&id) && line.contains(r#""needs_person":true"#)));
    assert!(!removed.any(|line| line.contains(&id)));
    server.stop();
    // A stream that was cut off, and not ended, is an error here.
    owner.for_each(drop);
}

#[test]
fn a_repair_goes_from_its_command_to_its_lesson_over_http() {
    let (project, _) = Project::broken(1);
    let server = Server::start(&project);
    let run = server.run("repair", json!({"command": "sh tests/add.sh"}));
    server.until(&run, "waiting_for", "approval");
    let broken = "+add() { echo $(($1 - $2)); }";
    let mended = "+add() { echo $(($1 + $2)); }";
    let diff = |of: &str| server.get(&format!("{run}/diff?of={of}"));
    assert!(diff("culprit").text.contains(broken) && diff("prepared").text.contains(mended));
    diff("patch").refuses(404, "no such diff");
    server.post(&format!("{run}/verify"), json!({})).refuses(409, "no receipt");

    server.post(&format!("{run}/approve"), json!({})).is(200);
    let repair = server.until(&run, "waiting_for", "merge");
    assert!(diff("patch").text.contains(mended));
    assert_eq!(server.post(&format!("{run}/verify"), json!({})).is(200)["holds"], true);
    project.sh(&format!("git merge -q {}", text(&output(&repair, "pull_request")["branch"])));
    project.mendloop("resume").exits(0);
    server.until(&run, "status", "succeeded");

    assert_eq!(server.get("/api/stats").is(200)["merged"], 1);
    assert_eq!(server.get("/api/memory?query=revert+lib.sh").is(200)[0]["outcome"], "merged");
    let lesson = run.replace("runs", "memory");
    assert_eq!(server.get(&lesson).is(200)["proof"], "reproduced");
    server.send(server.owner(&format!("DELETE {lesson}"))).is(204);
    server.get(&lesson).is(404);
}

#[test]
fn the_store_is_exported_and_collected_while_it_serves() {
    let project = asking();
    let server = Server::start(&project);
    let [ended, waiting] = [(); 2].map(|()| server.run("ask", json!({})));
    server.until(&waiting, "waiting_for", "approval");
    server.post(&format!("{ended}/cancel"), json!({})).is(200);
    server.until(&ended, "status", "cancelled");
    let copy = Project::plain();
    copy.write("backup.jsonl", &server.get("/api/export").text);
    copy.mendloop("import backup.jsonl").exits(0);
    assert_eq!(copy.json("runs", 0), server.get("/api/runs").is(200));

    for (dry_run, status) in [(true, 200), (false, 404)] {
        assert_eq!(
            server.post("/api/gc", json!({"older_than": "0s", "dry_run": dry_run})).is(200)["runs"],
            1
        );
        server.get(&ended).is(status);
    }
    server.get(&waiting).is(200);
}

#[test]
fn the_set_up_is_checked_and_a_reset_changes_nothing_without_a_yes() {
    let (project, _) = Project::broken(0);
    let run = format!("/api/runs/{}", text(&project.json("fix --yes -- sh tests/add.sh", 0)["id"]));
    let server = Server::start(&project);
    assert_eq!(server.post("/api/doctor", json!({"quick": true})).is(200)["ok"], true);
    for (yes, status, branches) in [(false, "waiting", 1), (true, "cancelled", 0)] {
        assert_eq!(server.post("/api/reset", json!({"yes": yes})).is(200)["done"], yes);
        server.until(&run, "status", status);
        assert_eq!(project.published()[1], branches);
    }
}

#[test]
fn the_manual_lists_every_operation() {
    let project = asking();
    let manual = include_str!("../../../docs/api.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let mut listed: Vec<&str> = manual.filter(|cell| cell.contains(" /")).collect();
    let mut served = Vec::new();
    for (path, methods) in Server::start(&project).description["paths"].as_object().unwrap() {
        served.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    listed.sort_unstable();
    served.sort_unstable();
    assert_eq!(listed, served);
}

#[test]
fn a_caller_can_wait_for_a_run_and_the_counts_follow_it() {
    let project = Project::plain();
    project.write(
        "workflows/w.toml",
        "steps.a.run = 'sleep 0.3'\nsteps.b = { uses = 'approval', needs = ['a'] }",
    );
    let server = Server::start(&project);
    let asking = server.post("/api/runs?wait=30s", json!({"workflow": "w"})).is(201);
    assert_eq!(asking["waiting_for"], "approval");
    let counted = |line: &str| assert!(server.get("/metrics").text.contains(line), "{line}");
    counted("mendloop_runs{status=\"waiting\"} 1\n");
    counted("mendloop_runs_needing_person 1\n");

    let path = format!("/api/runs/{}", asking["id"].as_str().unwrap());
    server.post(&format!("{path}/approve"), json!({})).is(200);
    assert_eq!(server.get(&format!("{path}?wait=30s")).is(200)["status"], "succeeded");
    counted("mendloop_runs{status=\"waiting\"} 0\n");
    assert_eq!(
        server.post("/api/runs?wait=1ms", json!({"workflow": "w"})).is(201)["ended"],
        json!(null)
    );
    server.post("/api/runs?wait=1h", json!({"workflow": "w"})).refuses(400, "30s");
}
