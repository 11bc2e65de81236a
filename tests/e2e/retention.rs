//! `gc` and `[retention]`: what goes, and what must not.

use serde_json::Value;

use crate::project::{Project, output, text, wait_for};
use crate::serving::serve;

/// As if the days had passed in which a new artifact is safe.
fn age_files(project: &Project) {
    project.sh("find .mendloop/store/artifacts .mendloop/store/values -type f -exec touch -t 200001010000 {} +");
}

fn ids(project: &Project) -> Vec<String> {
    let runs = project.json("runs", 0);
    runs.as_array().unwrap().iter().map(|run| text(&run["id"]).to_owned()).collect()
}

fn gc(project: &Project, flags: &str) -> Value {
    project.json(&format!("gc --older-than 0s {flags}"), 0)
}

#[test]
fn old_runs_go_with_their_keys_and_logs_and_a_live_run_keeps_all_that_it_needs() {
    let project = Project::with_workflow("steps.a.run = 'echo from $MENDLOOP_RUN; seq 1000'");
    project.write("workflows/child.toml", "steps.a.run = 'echo from the child'");
    project.write(
        "live.toml",
        "steps.a.run = 'echo from the parent'\n\
         steps.b = { uses = 'workflow', with.name = 'child', needs = ['a'] }\n\
         steps.ask = { uses = 'approval', needs = ['b'] }",
    );
    let old = text(&project.json("run w.toml --key k", 0)["id"]).to_owned();
    let live = text(&project.json("run live.toml", 3)["id"]).to_owned();
    age_files(&project);
    project.sh("cd .mendloop; touch .tmpNew; touch -t 200001010000 .tmpOld");
    assert_eq!(project.json("gc", 0)["runs"], 0);
    assert_eq!(project.sh("cd .mendloop; ls -d .tmp*"), ".tmpNew");

    let foreseen = gc(&project, "--dry-run");
    assert_eq!(ids(&project).len(), 3);
    let done = gc(&project, "");
    assert_eq!((&done["runs"], &done["artifacts"]), (&1.into(), &1.into()));
    assert_eq!(foreseen["artifact_bytes"], done["artifact_bytes"]);
    assert!(!project.mendloop("export").exits(0).stdout.contains(&old));
    project.mendloop(&format!("show {old}")).exits(2).says("there is no run");
    let logs = ids(&project).into_iter().map(|run| project.mendloop(&format!("logs {run}")).stdout);
    let logs: String = logs.collect();
    assert!(logs.contains("from the parent") && logs.contains("from the child"), "{logs}");

    project.mendloop(&format!("approve {live}")).exits(0);
    assert_ne!(project.json("run w.toml --key k", 0)["id"], old[..]);
    assert_eq!(gc(&project, "")["runs"], 3);
}

#[test]
fn a_worktree_stays_while_it_holds_work_that_is_nowhere_else() {
    let (project, _) = Project::broken(1);
    project.agent(&["lib.sh"], "echo '# no help' >> lib.sh", "");
    let run = project.json("fix --yes --no-bisect -- sh tests/add.sh", 1);
    let worktree = text(&output(&run, "action")["worktree"]);
    let why = || text(&gc(&project, "")["kept"][0]["why"]).to_owned();

    project.sh(&format!("echo mine > {worktree}/new.sh"));
    assert_eq!(why(), "it has uncommitted edits");
    project.sh(&format!("cd {worktree} && git add -A && git commit -qm Mine"));
    assert!(why().contains("a commit"));
    project.sh(&format!("git fetch -q {worktree} HEAD:mine"));
    age_files(&project);
    assert_eq!(gc(&project, "")["worktrees"], 1);
    assert!(!std::path::Path::new(worktree).exists());
    project.mendloop(&format!("logs {} verify", text(&run["id"]))).exits(0).says("add is wrong");
}

#[test]
fn a_server_applies_the_retention_and_goes_on_with_its_schedule() {
    let project = Project::plain();
    project.write("mendloop.toml", "[retention]\nruns = '0s'\nevery = '1s'");
    project
        .write("workflows/job.toml", "on.every = '1s'\nsteps.a.run = 'echo $MENDLOOP_RUN >> ran'");
    let _server = serve(&project, "");
    for _ in 0..2 {
        let before = project.read("ran");
        wait_for("a tick", || project.read("ran") != before);
        let ran = project.read("ran");
        age_files(&project);
        wait_for("their end", || ids(&project).iter().all(|run| !ran.contains(run)));
    }
    let export = project.mendloop("export").exits(0).stdout;
    assert_eq!(export.matches("{\"artifact\"").count(), 1, "the definition must stay");

    project.write("mendloop.toml", "[retention]\nruns = 'Forever'");
    assert_eq!(project.json("gc", 0)["runs"], 0);
    project.write("mendloop.toml", "[retention]\nruns = 'long'");
    project.mendloop("gc").exits(2).says("not a duration");
}

#[test]
fn the_stores_size_levels_off() {
    let project = Project::with_workflow(
        "[steps.each]\nfor_each = 'range(30) | list'\nuses = 'workflow'\nwith.name = 'child'",
    );
    project.write(
        "workflows/child.toml",
        "[steps.a]\nuses = 'set'\nwith.small = '{{ run.id * 200 }}'\n\
         [steps.b]\nuses = 'set'\nneeds = ['a']\nwith.large = '{{ run.id * 2000 }}'",
    );
    let month = |_| {
        project.mendloop("run w.toml").exits(0);
        age_files(&project);
        assert_eq!(gc(&project, "")["runs"], 31);
        let size = project.sh("du -sk .mendloop | cut -f1").parse::<u64>().unwrap();
        (size, project.mendloop("export").exits(0).stdout.lines().count())
    };
    let months = std::env::var("MENDLOOP_TEST_MONTHS").map_or(12, |months| months.parse().unwrap());
    let (sizes, records): (Vec<_>, Vec<_>) = (0..months).map(month).unzip();
    println!("KiB after each month: {sizes:?}");
    assert!(records.iter().all(|count| *count == records[0]), "{records:?}");
    // sled takes and frees space in segments of 512 KiB.
    let (early, late) = sizes.split_at(months / 2);
    assert!(*late.iter().min().unwrap() <= early.iter().max().unwrap() + 1024, "{sizes:?}");
}

#[test]
fn a_signals_id_is_remembered_for_as_long_as_the_configuration_says() {
    let project = Project::plain();
    let count_after_ingesting = |file: &str| {
        let signal =
            format!(r#"{{"id": "one", "kind": "note", "reason": "Hello", "from": "{file}"}}"#);
        project.write(file, &(signal + "\n"));
        project.mendloop(&format!("ingest {file}")).exits(0);
        project.json("incidents", 0)[0]["count"].clone()
    };
    assert_eq!(count_after_ingesting("a.jsonl"), 1);
    gc(&project, "");
    assert_eq!(count_after_ingesting("b.jsonl"), 1);
    project.write("mendloop.toml", "retention.runs = '0s'");
    gc(&project, "");
    assert_eq!(count_after_ingesting("c.jsonl"), 2);
}
