//! What `scan` and `ingest` say of a whole input, and what an incident keeps of it.

use std::sync::Arc;

use mendloop_state::{Commit, Incident, Json, LocalStore, Store, Table};
use serde_json::json;

use crate::incidents::{ingest, only};
use crate::project::*;

#[test]
fn text_of_which_nothing_is_understood_does_not_pass_for_a_clean_log() {
    let project = Project::plain();
    project.write("notes.txt", "the glaze ran\nand the shelf is ruined\n");
    let scan =
        project.mendloop("scan notes.txt").exits(0).says("notes.txt: nothing was understood");
    assert!(!scan.stdout.contains("No failures"), "{}", scan.stdout);
    assert_eq!(project.json("scan notes.txt", 0)["not_understood"], json!(["notes.txt"]));
    project.mendloop("ingest notes.txt").exits(0).says("nothing was understood");
    project.write("app.log", "INFO the kiln is lit\n");
    project.mendloop("scan app.log").exits(0).says("No failures in 1 line");
}

#[test]
fn equal_records_on_one_line_each_count_and_only_once() {
    let project = Project::plain();
    project.write("all.json", &json!(vec![json!({"reason": "the kiln is cold"}); 600]).to_string());
    for counted in [600, 0] {
        assert_eq!(project.json("ingest all.json", 0)["counted"], counted);
    }
}

#[test]
fn the_last_sample_is_the_latest_occurrence_with_its_time() {
    let project = Project::plain();
    let on = |day: u8| json!({"reason": format!("firing {day} failed"), "time": format!("2026-03-{day:02}T10:00:00Z")});
    let latest = || {
        let why = project.json(&format!("why {}", text(&only(&project)["id"])), 0);
        why["samples"].as_array().unwrap().last().unwrap().clone()
    };
    ingest(&project, [1, 2, 3, 9, 4].map(on));
    ingest(&project, [on(5)]);
    assert_eq!(
        json!([latest()["reason"], latest()["time"]]),
        json!(["firing 9 failed", on(9)["time"]])
    );
    ingest(&project, [json!({"reason": "firing 10 failed"})]);
    assert_eq!(latest()["reason"], "firing 10 failed");
    assert_eq!(latest()["time"], only(&project)["last_seen"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mute_on_one_spelling_reaches_the_incident_of_the_other() {
    let project = Project::plain();
    ingest(&project, [json!({"reason": "the caf\u{e9} is shut"})]);
    let old = Incident { count: 1, kind: "failure".into(), ..Incident::new("v1-0123456789abcdef") };
    let sample = Json(json!({"reason": "the cafe\u{301}\u{a0}is shut"}));
    let samples = (&old.fingerprint, Some(1u32), Vec::<(String, String)>::new(), vec![sample]);
    let mut commit = Commit::default();
    commit.put(Table::Incidents, &old.fingerprint, &old).unwrap();
    commit.put(Table::Notes, &format!("incident/{}", old.id()), &samples).unwrap();
    commit.put(Table::Notes, "fingerprints", &1u32).unwrap();
    let store: Arc<dyn Store> =
        Arc::new(LocalStore::open(&project.root.join(".mendloop/store")).await.unwrap());
    store.commit(commit).await.unwrap();

    project.mendloop(&format!("incidents mute {}", old.id())).exits(0);
    ingest(&project, [json!({"reason": "the caf\u{e9} is shut"})]);
    let incident = only(&project);
    assert_eq!(
        json!([incident["id"], incident["count"], incident["status"]]),
        json!([old.id(), 3, "muted"])
    );
}
