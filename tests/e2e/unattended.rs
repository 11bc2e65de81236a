//! Runs report their own failures, and a scheduled workflow is repaired with nobody at the keyboard.

use serde_json::Value;

use crate::project::{Project, output, text, wait_for};
use crate::serving::serve;

/// The newest run of a workflow for which `wanted` holds, once there is one.
fn await_run(project: &Project, workflow: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    let mut found = None;
    wait_for(workflow, || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        let runs = project.json("runs --limit 500", 0);
        found = runs
            .as_array()
            .unwrap()
            .iter()
            .find(|run| run["workflow"] == workflow && wanted(run))
            .cloned();
        found.is_some()
    });
    project.json(&format!("show {}", text(&found.unwrap()["id"])), 0)
}

#[test]
fn a_scheduled_workflow_that_a_rename_broke_is_repaired_across_two_kills() {
    let project = Project::repository();
    project.write("tools/export.sh", "echo rows\n");
    project.write("jobs/daily.sh", "sh tools/export.sh\n");
    project.write("jobs/weekly.sh", "sh tools/export.sh\n");
    project.write("smoke.sh", "for job in jobs/*.sh; do sh -n $job; done\n");
    project.write("mendloop.toml", "[repo]\ncheck = 'sh smoke.sh'\n");
    project.write(
        "workflows/nightly.toml",
        r#"
on.every = "2s"
[steps.daily]
run = "sh jobs/daily.sh"
rerun = true
[steps.weekly]
needs = ["daily"]
run = "sh jobs/weekly.sh"
rerun = true
[steps.publish]
needs = ["weekly"]
run = 'echo "$PWD" >> "$HOME/published"'
"#,
    );
    project.commit("Start");
    let server = serve(&project, "");
    await_run(&project, "nightly", |run| run["status"] == "succeeded");

    project.sh("git mv tools/export.sh tools/export-rows.sh");
    let culprit = project.commit("Rename the export tool");
    project.pad(2);
    await_run(&project, "repair", |_| true);
    drop(server);
    let server = serve(&project, "");
    let repair = await_run(&project, "repair", |run| {
        run["waiting_for"] == "approval" || run["ended"].is_string()
    });
    assert!(output(&repair, "triage").to_string().contains(&culprit[..7]), "{repair:#}");
    project.mendloop(&format!("approve {}", text(&repair["id"]))).exits(0);
    drop(server);
    let _server = serve(&project, "");

    let repair = await_run(&project, "repair", |run| run["waiting_for"] == "merge");
    let verified = output(&repair, "verify");
    let receipt = output(&repair, "verify").to_string();
    assert_eq!(verified["proof"], "reproduced");
    assert!(
        receipt.rfind("smoke.sh").unwrap()
            > receipt.find("mendloop rerun workflows/nightly.toml").unwrap(),
        "{receipt}"
    );
    project.sh(&format!(
        "git merge -q --no-edit {}",
        text(&output(&repair, "pull_request")["branch"])
    ));
    let merged = mendloop_state::Timestamp::now().to_string();
    let repair = await_run(&project, "repair", |run| {
        run["outcome"] == "merged" && run["status"] == "succeeded"
    });
    assert_eq!(project.json("memory", 0)[0]["run"], repair["id"]);
    await_run(&project, "nightly", |run| {
        run["status"] == "succeeded" && text(&run["created"]) > merged.as_str()
    });

    assert_eq!(project.published(), [1, 1, 1]);
    assert!(
        project.read("../published").lines().all(|folder| project.root.to_str() == Some(folder))
    );
}

#[test]
fn a_failed_run_becomes_a_signal_with_what_its_command_said() {
    let project = Project::with_workflow(
        r#"
[steps.load]
retry = { attempts = 2, backoff = "1ms" }
run = '''echo '{"error_kind": "schema", "files_touched": ["a.csv"], "run_id": "other"}' > "$MENDLOOP_FAILURE"; echo no such column >&2; exit 4'''
"#,
    );
    let ids = [(); 2].map(|()| project.json("run w.toml", 1)["id"].clone());
    let incidents = project.json("incidents", 0);
    assert_eq!((incidents.as_array().unwrap().len(), &incidents[0]["count"]), (1, &2.into()));
    let why = project.json(&format!("why {}", text(&incidents[0]["id"])), 0);
    let signal = &why["samples"][0];
    let wanted = serde_json::json!({
        "workflow_id": "w", "stage_id": "load", "attempt": 2, "max_attempts": 2,
        "retry_exhausted": true, "error_kind": "schema", "files_touched": ["a.csv"],
    });
    assert!(
        wanted.as_object().unwrap().iter().all(|(name, value)| signal[name] == *value),
        "{signal:#}"
    );
    assert!(ids.contains(&signal["run_id"]) && text(&signal["reason"]).contains("no such column"));
    assert_eq!(
        project.json("runs", 0).as_array().unwrap().len(),
        2,
        "a run by hand sets off no repair"
    );
}

#[test]
fn a_run_that_stays_blocked_is_reported_once() {
    let project = Project::with_workflow("[steps.ask]\nuses = 'approval'");
    project.write("mendloop.toml", "runs.blocked_after = '1ms'");
    project.mendloop("run w.toml").exits(3);
    for _ in 0..2 {
        project.mendloop("serve --once").exits(0);
    }
    let incidents = project.json("incidents", 0);
    assert_eq!((&incidents[0]["kind"], &incidents[0]["count"]), (&"blocked".into(), &1.into()));
}
