//! What an earlier release left goes on under this one, and a release never misreads a later one.

use std::sync::Arc;

use mendloop_state::{Commit, Incident, Json, LocalStore, Store, Table};
use serde_json::json;

use crate::project::{Project, text};
use crate::web::server::Server;

/// A repository in which commit 41a170a left a repair waiting for approval. `.git/postgres.sql` is a
/// dump of the same on PostgreSQL.
pub fn released_repair() -> Project {
    let project = Project::plain();
    project.sh(concat!(
        "tar xzf ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/stores/repair-1.tar.gz --no-same-owner"
    ));
    project
}

pub fn take_to_its_merge(project: &Project) {
    let inbox = project.json("inbox", 0);
    project.sh("git clean -qfdx");
    let approved = project.json(&format!("approve {}", text(&inbox[0]["id"])), 0);
    assert_eq!(approved["waiting_for"], "merge");
    project.sh("git merge -q mendloop/issue-1 && sh tests/add.sh");
    assert_eq!(project.json("resume", 0)[0]["outcome"], "merged");
    assert_eq!(project.json("incidents", 0)[0]["runs"], json!([approved["id"]]));
    project.mendloop("store check").exits(0);
}

#[test]
fn a_repair_that_the_first_release_left_waiting_goes_on_to_its_merge() {
    take_to_its_merge(&released_repair());
}

#[test]
fn a_command_does_not_talk_to_an_owner_of_another_release() {
    let project = Project::plain();
    let _server = Server::start(&project);
    let mut owner: serde_json::Value = project.read(".mendloop/store/owner").parse().unwrap();
    for (format, advice) in
        [(json!(null), "is an older mendloop"), (json!(200), "upgrade mendloop")]
    {
        owner["format"] = format;
        project.write(".mendloop/store/owner", &owner.to_string());
        project.mendloop("runs").exits(1).says(advice);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mute_follows_a_change_in_how_fingerprints_are_made() {
    let project = Project::plain();
    let signal = json!({"reason": "the disk is slow", "kind": "failure"});
    let store: Arc<dyn Store> =
        Arc::new(LocalStore::open(&project.root.join(".mendloop/store")).await.unwrap());
    let old = Incident {
        count: 1,
        title: "the disk is slow".into(),
        ..Incident::new("v0-0123456789abcdef")
    };
    let samples =
        (&old.fingerprint, Some(0u32), Vec::<(String, String)>::new(), vec![Json(signal.clone())]);
    let mut commit = Commit::default();
    commit.put(Table::Incidents, &old.fingerprint, &old).unwrap();
    commit.put(Table::Notes, &format!("incident/{}", old.id()), &samples).unwrap();
    commit.put(Table::Notes, "fingerprints", &0u32).unwrap();
    store.commit(commit).await.unwrap();

    project.mendloop(&format!("incidents mute {}", old.id())).exits(0);
    project.write("signal.jsonl", &signal.to_string());
    project.mendloop("ingest signal.jsonl").exits(0);
    let incidents = project.json("incidents", 0);
    assert_eq!(incidents.as_array().unwrap().len(), 1);
    assert_eq!(
        json!(["id", "count", "status"].map(|field| &incidents[0][field])),
        json!([old.id(), 2, "muted"])
    );
}
