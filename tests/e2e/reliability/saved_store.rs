//! A store as each released format wrote it must open whole, and its runs must go on.
//!
//! A new format adds its own fixture with `MENDLOOP_SAVE_STORE=1`. An old one is never written again.

use serde_json::{Value, json};

use crate::project::{Project, text};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores");

/// Each is named for where it leaves its run.
const WORKFLOWS: [(&str, &str); 9] = [
    ("succeeded", "on.cron = '@yearly'\n[steps.each]\nfor_each = [1, 2]\nrun = 'seq 2000'"),
    ("failed", "[steps.a]\nrun = 'test -e restored'\nretry = { attempts = 2, backoff = '1ms' }"),
    ("stopped", "[steps.a]\nuses = 'gate'\nwith.rules = [{ that = 'false' }]"),
    ("asking", "concurrency = 9\n[steps.a]\nuses = 'approval'"),
    ("sleeping", "[steps.a]\nuses = 'sleep'\nwith.duration = '500y'"),
    ("listening", "concurrency = 1\n[steps.a]\nuses = 'wait'"),
    ("parent", "[steps.a]\nuses = 'workflow'\nwith.name = 'asking'"),
    ("paused", "[steps.a]\nuses = 'set'\n[steps.b]\nuses = 'set'\nneeds = ['a']"),
    ("running", "[steps.a]\nrun = 'test -e restored || { echo > hung; sleep 60; }'"),
];

fn save() {
    let (project, _) = Project::broken(1);
    project.mendloop("fix --yes -- sh tests/add.sh").exits(0);
    project.sh("git merge -q mendloop/issue-1");
    project.mendloop("resume").exits(0);
    for (name, workflow) in WORKFLOWS {
        project.write(&format!("workflows/{name}.toml"), workflow);
    }
    for arguments in [
        "succeeded",
        "failed",
        "stopped",
        "asking",
        "sleeping",
        "listening",
        "listening",
        "parent",
        "paused --until a",
    ] {
        project.mendloop(&format!("run {arguments}"));
    }
    project.write("../signal.jsonl", r#"{"reason": "the disk is slow", "id": "1"}"#);
    project.mendloop("ingest ../signal.jsonl").exits(0);
    project.mendloop("serve --once").exits(0);
    for decision in ["cancel", "approve --no-wait"] {
        project.mendloop("run asking").exits(3);
        project.mendloop(&format!("{decision} {}", project.id())).exits(0);
    }
    let running = project.spawn("run running");
    project.await_file("hung");
    drop(running);
    project.write("expected.json", &contents(&project).to_string());
    let format = project.read(".mendloop/store/format");
    project.sh(&format!("cd .mendloop/store && tar czf {FIXTURES}/format-{}.tar.gz format sled values artifacts -C {} expected.json", format.trim(), project.root.display()));
}

fn contents(project: &Project) -> Value {
    let runs = project.json("runs --limit 100", 0);
    let whole = |run: &Value| {
        let id = text(&run["id"]);
        json!({"run": project.json(&format!("show {id}"), 0), "logs": project.mendloop(&format!("logs {id}")).exits(0).stdout})
    };
    let fields = |incident: &Value| {
        json!(["id", "fingerprint", "title", "count", "runs"].map(|field| &incident[field]))
    };
    json!({
        "runs": runs.as_array().unwrap().iter().map(whole).collect::<Value>(),
        "incidents": project.json("incidents", 0).as_array().unwrap().iter().map(fields).collect::<Value>(),
        "lessons": project.json("memory", 0),
    })
}

/// A later release may show more, but never less or otherwise.
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, field)| assert_holds(&now[name], field, &format!("{path}.{name}"))),
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            items
                .iter()
                .enumerate()
                .for_each(|(n, item)| assert_holds(&now[n], item, &format!("{path}[{n}]")));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn a_saved_store_of_each_format_opens_whole_and_its_runs_go_on() {
    if std::env::var_os("MENDLOOP_SAVE_STORE").is_some() {
        save();
    }
    let fixtures: Vec<_> = std::fs::read_dir(FIXTURES)
        .unwrap()
        .map(|file| file.unwrap().path())
        .filter(|file| file.to_string_lossy().contains("/format-"))
        .collect();
    let fresh = Project::plain();
    fresh.mendloop("runs").exits(0);
    assert_eq!(
        fixtures.len().to_string(),
        fresh.read(".mendloop/store/format").trim(),
        "a format has no fixture"
    );
    for fixture in fixtures {
        let project = Project::plain();
        project.sh(&format!(
            "mkdir -p .mendloop/store && tar xzf {} -C .mendloop/store && touch restored",
            fixture.display()
        ));
        let expected: Value = project.read(".mendloop/store/expected.json").parse().unwrap();
        assert_holds(&contents(&project), &expected, "store");
        let runs = || project.json("runs --limit 100", 0).as_array().unwrap().clone();
        for status in
            ["pending", "running", "waiting", "paused", "succeeded", "failed", "cancelled"]
        {
            assert!(runs().iter().any(|run| run["status"] == status), "no run is {status}");
        }

        project.mendloop("resume").exits(3);
        for run in runs() {
            let id = text(&run["id"]);
            match (run["waiting_for"].as_str(), text(&run["status"])) {
                (Some("approval"), _) => project.mendloop(&format!("approve {id} --no-wait")),
                (Some("event" | "slot"), _) => project.mendloop(&format!("send {id} a --no-wait")),
                (_, "failed") => project.mendloop(&format!("retry {id}")).exits(0),
                _ => continue,
            };
        }
        project.mendloop("resume");
        let open: Vec<_> = runs()
            .into_iter()
            .filter(|run| run["status"] != "succeeded")
            .map(|run| (run["status"].clone(), run["workflow"].clone()))
            .collect();
        assert_eq!(
            open,
            [(json!("cancelled"), json!("asking")), (json!("waiting"), json!("sleeping"))]
        );
    }
}
