//! Ways in which stored work could go missing. None may be silent.

use std::sync::Arc;

use mendloop_state::{Commit, LocalStore, Store, Table};
use serde_json::json;

use crate::project::{MENDLOOP, Project, output, text};
use crate::web::server::Server;

const COUNTING: &str = "steps.a.run = 'echo once >> ../effects'";
const FIX: &str = "fix --yes --check 'sh all.sh' -- sh tests/add.sh";

fn count(project: &Project) -> usize {
    project.json("runs", 0).as_array().unwrap().len()
}

fn with_runs(runs: usize) -> Project {
    let project = Project::repository();
    project.write("workflows/w.toml", COUNTING);
    project.commit("Start");
    (0..runs).for_each(|key| drop(project.mendloop(&format!("run w --key {key}")).exits(0)));
    project
}

#[test]
fn no_flip_or_truncation_of_sled_s_file_loses_a_run_in_silence() {
    let project = with_runs(0);
    let server = Server::start(&project);
    for _ in 0..6 {
        server.post("/api/runs?wait=30s", json!({"workflow": "w"})).is(201);
    }
    drop(server);
    project.sh("cp -a .git/mendloop ../whole");
    let file = project.root.join(".mendloop/store/sled/db");
    let whole = std::fs::read(&file).unwrap();
    let used = whole.iter().rposition(|byte| *byte != 0).unwrap();
    let mut random = fastrand::Rng::with_seed(15);
    let mut refused = 0;
    for case in 0..24 {
        project.sh("rm -rf .git/mendloop && cp -a ../whole .git/mendloop");
        let mut damaged = whole.clone();
        match random.usize(..used) {
            at if case % 2 == 0 => damaged[at] ^= 1 << random.u8(..8),
            at => damaged.truncate(at),
        }
        std::fs::write(&file, damaged).unwrap();
        let ran = project.mendloop("--json runs");
        if ran.code == 0 {
            let runs = ran.json();
            assert_eq!(
                runs.as_array().unwrap().iter().filter(|run| run["status"] == "succeeded").count(),
                6
            );
        } else {
            ran.exits(1).says("mendloop store salvage");
            project.mendloop("runs").exits(1);
            project.mendloop("store salvage").exits(0);
            project.mendloop("store check").exits(0);
            refused += 1;
        }
    }
    assert!(refused >= 12, "{refused}");
}

#[test]
fn an_older_copy_is_refused_until_it_is_accepted_and_its_open_runs_are_then_paused() {
    let project = with_runs(1);
    project.write("workflows/ask.toml", "steps.a.uses = 'approval'");
    let asking = project.json("run ask", 3)["id"].clone();
    project.sh("cp -a .mendloop/store/ ../older");
    project.mendloop("run w --key later").exits(0);
    project.sh("rm -r .mendloop/store && mv ../older .mendloop/store");
    project
        .mendloop("run w --key later")
        .exits(1)
        .says("gone back")
        .says("1 runs whole")
        .says("mendloop store accept");
    project.mendloop("store check").exits(1);
    assert_eq!(project.read("../effects").lines().count(), 2);
    assert_eq!(project.json("store accept", 0)["paused"], json!([asking]));
    assert_eq!(count(&project), 2);
}

#[test]
fn a_store_that_is_gone_is_refused_until_an_import_or_a_reset() {
    for loss in ["rm -r .mendloop/store/sled", "mv .mendloop/store ../aside"] {
        let project = with_runs(2);
        project.mendloop("export ../backup").exits(0);
        project.sh(loss);
        project.mendloop("runs").exits(1).says("2 runs").says("mendloop store reset");
        if loss.starts_with("rm") {
            project.mendloop("store reset").exits(0);
            assert_eq!(count(&project), 0);
        }
        project.mendloop("import ../backup").exits(0);
        assert_eq!(count(&project), 2);
    }
}

#[test]
fn a_server_whose_store_is_deleted_or_replaced_acknowledges_nothing_more() {
    for loss in [
        "rm -r .mendloop/store",
        "cp -a .mendloop/store/ ../copy && rm -r .mendloop/store && mv ../copy .mendloop/store",
    ] {
        let project = with_runs(1);
        let server = Server::start(&project);
        project.sh(loss);
        for _ in 0..2 {
            assert_eq!(server.post("/api/runs", json!({"workflow": "w"})).status, 500);
            assert_eq!(server.send(server.bare("GET /healthz")).status, 503);
        }
    }
}

#[test]
fn git_clean_loses_nothing_even_from_inside_a_step() {
    let (project, _) = Project::broken(0);
    project
        .write("workflows/clean.toml", "steps.a.run = 'echo before; git clean -qfdx; echo after'");
    project.commit("Clean");
    project.mendloop(FIX).exits(0);
    assert_eq!(project.sh("git status --porcelain"), "");
    let cleaning = project.json("run clean", 0);
    project.mendloop(&format!("logs {}", text(&cleaning["id"]))).says("before\nafter");
    assert_eq!(project.published(), [1, 1, 1]);
    project.sh("git clean -qffdx && git merge -q mendloop/issue-1");
    assert_eq!(project.json("resume", 0)[0]["outcome"], "merged");
}

#[test]
fn a_copy_has_a_store_of_its_own_and_a_new_clone_has_none() {
    let mut project = with_runs(1);
    project.sh(&format!("git worktree add -q ../linked && cd ../linked && {MENDLOOP} run w && cp -a ../linked ../linked-copy"));
    project.sh(&format!("cp -a . ../copy && cd ../copy && {MENDLOOP} run w"));
    project.sh(&format!("cd ../linked-copy && {MENDLOOP} run w && {MENDLOOP} run w"));
    for (folder, runs) in [("app", 1), ("copy", 2), ("linked", 1), ("linked-copy", 2)] {
        project.folder = project.home.join(folder);
        assert_eq!(count(&project), runs, "{folder}");
    }
    project.sh("cd .. && mv app moved && git clone -q moved app");
    for (folder, runs) in [("app", 0), ("moved", 1)] {
        project.folder = project.home.join(folder);
        assert_eq!(count(&project), runs, "{folder}");
    }
}

#[test]
fn a_backup_takes_a_repair_that_waits_for_its_merge_to_a_new_clone() {
    let (mut project, _) = Project::broken(0);
    project.mendloop(FIX).exits(0);
    project.mendloop("export ../backup").exits(0);
    project.sh("git clone -q --no-local --single-branch . ../new");
    project.folder = project.home.join("new");
    project.mendloop("import ../backup").exits(0);
    assert_eq!(project.json("resume", 0)[0]["waiting_for"], "merge");
    project.sh("git -C ../new merge -q mendloop/issue-1");
    assert_eq!(project.json("resume", 0)[0]["outcome"], "merged");
}

#[test]
fn a_moved_project_s_old_clone_is_named_and_then_collected() {
    let (mut project, _) = Project::broken(0);
    project.mendloop(FIX).exits(0);
    project.sh("mv ../app ../moved");
    project.folder = project.home.join("moved");
    let orphan = project.json("gc", 0)["orphans"][0].clone();
    assert_eq!(text(&orphan["project"]), project.root.to_str().unwrap());
    let path = std::path::Path::new(text(&orphan["path"]));
    assert!(path.exists());
    project.mendloop("gc --older-than 0s").exits(0).says("which is gone");
    assert!(!path.exists());
}

#[test]
fn no_template_gets_a_value_that_was_cut() {
    let printing =
        "steps.big.run = 'seq 300000'\nsteps.each = { for_each = [1], run = 'seq 300000' }\n";
    for (reading, is_whole) in [
        ("steps.big.stdout | length", false),
        ("steps.big.json | default(0)", false),
        ("steps.big", false),
        ("steps.each | map(attribute='stdout') | join", false),
        ("[steps.big.code, steps.big.truncated, steps.big.stderr]", true),
    ] {
        let reader = format!(
            "steps.read = {{ uses = 'set', needs = ['big', 'each'], with.value = \"{{{{ {reading} }}}}\" }}"
        );
        let run = Project::with_workflow(&format!("{printing}{reader}"))
            .json("run w.toml", i32::from(!is_whole));
        match is_whole {
            true => assert_eq!(output(&run, "read")["value"], json!([0, true, ""])),
            false => assert!(text(&run["error"]).contains("write it to a file"), "{reading}"),
        }
    }
}

#[tokio::test]
async fn a_damaged_record_does_not_stop_the_retention() {
    let project = with_runs(3);
    let store: Arc<dyn Store> =
        Arc::new(LocalStore::open(&project.root.join(".mendloop/store")).await.unwrap());
    let mut commit = Commit::default();
    for table in [Table::Runs, Table::Incidents, Table::Seen] {
        commit.put_raw(table, "0123456789ab", b"\x01\xfe".to_vec());
    }
    store.commit(commit).await.unwrap();
    drop(store);
    let collect = move || {
        project.mendloop("store check").exits(1).says("0123456789ab");
        project.json("gc --older-than 0s", 0)
    };
    assert_eq!(tokio::task::spawn_blocking(collect).await.unwrap()["runs"], 3);
}

#[test]
fn a_run_whose_definition_is_gone_can_be_shown_and_cancelled() {
    let project = Project::with_workflow("steps.a.uses = 'approval'");
    let id = text(&project.json("run w.toml", 3)["id"]).to_owned();
    project.sh("rm .mendloop/store/artifacts/*");
    assert!(text(&project.json(&format!("show {id}"), 0)["error"]).contains("cannot be read"));
    project.mendloop(&format!("resume {id}")).exits(2).says("mendloop cancel");
    project.mendloop(&format!("cancel {id}")).exits(0);
    assert_eq!(project.latest()["status"], "cancelled");
    assert_eq!(project.json("inbox", 0), json!([]));
}
