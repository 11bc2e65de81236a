//! Memory that changes the next run.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::project::*;
use crate::repairs::HONEST;

const FIX: &str = "fix --yes -- sh tests/add.sh";
const BROKEN: &str = "add() { echo $(($1 - $2)); }\n";

fn lesson(project: &Project, run: &Value) -> Value {
    project.json(&format!("memory --show {}", text(&run["id"])), 0)
}

/// A project whose `add` an agent repaired, and the run that was merged.
fn repaired() -> (Project, Value) {
    let (project, _) = Project::broken(1);
    project.agent(&["lib.sh"], HONEST, "");
    project.commit("Configure");
    let run = project.json(FIX, 0);
    project.sh("git merge -q mendloop/issue-1; rm ../calls");
    project.mendloop("resume").exits(0);
    (project, run)
}

#[test]
fn a_failure_that_returns_gets_its_patch_again_with_no_model_call() {
    let (project, first) = repaired();
    project.write("lib.sh", BROKEN);
    project.commit("Break it again");
    project.mendloop("fix -- sh tests/add.sh").exits(3).says("Apply the fix of run");
    assert_eq!(project.published(), [1, 1, 1]);
    let second = project.json(&format!("approve {}", project.id()), 0);
    let second = second.get(0).unwrap_or(&second);
    assert_eq!(output(second, "verify")["proof"], "reproduced");
    assert_eq!((project.read("../calls").as_str(), project.published()), ("", [2, 2, 2]));
    let history = lesson(&project, &first)["history"].clone();
    let outcomes: Vec<&str> =
        history.as_array().unwrap().iter().map(|turn| text(&turn["outcome"])).collect();
    assert_eq!(outcomes, ["pr-open", "merged", "regressed"]);

    let stats = project.json("stats", 0);
    let funnel = ["runs", "approved", "pull_requests", "merged", "held"]
        .map(|stage| stats[stage].as_u64().unwrap());
    assert_eq!(funnel, [2, 2, 2, 1, 0]);
    assert!(stats["seconds_to_merge"].as_f64() > Some(0.0) && stats["signals"].as_u64() > Some(0));
    assert_eq!(project.json("stats --since 0s", 0)["runs"], 0);
}

#[test]
fn a_remembered_patch_that_does_not_cure_the_failure_gives_way_to_the_agent() {
    let (project, first) = repaired();
    project.write("lib.sh", BROKEN);
    project.write("tests/add.sh", "echo 'the shell is wrong'; grep -q portable lib.sh\n");
    project.commit("Break it otherwise");
    project.mendloop("fix -- sh tests/add.sh").exits(3).says("does not cure");
    assert_eq!(project.read("../calls"), "triage\n");
    assert!(project.read("../triage.prompt").contains("Undo the slip"));
    assert_eq!(lesson(&project, &first)["outcome"], "merged");
}

#[test]
fn a_reverted_fix_is_noticed_without_a_run() {
    let (project, run) = repaired();
    let revert = project.sh("git revert --no-edit HEAD >/dev/null; git rev-parse HEAD");
    let lesson = lesson(&project, &run);
    assert_eq!(
        (text(&lesson["outcome"]), text(&lesson["reason"])),
        ("reverted", &*format!("reverted by {revert}"))
    );
    project.mendloop("fix -- sh tests/add.sh").exits(3).says("although it was reverted");
}

#[test]
fn a_search_over_mcp_notices_a_revert_too() {
    let (project, _) = repaired();
    project.sh("git revert --no-edit HEAD");
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let search = json!({"name": "search_memory", "arguments": {}});
    let mut command = project.command(MENDLOOP);
    let mut server =
        command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    for mut message in [
        json!({"id": 1, "method": "initialize", "params": hello}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/call", "params": search}),
    ] {
        message["jsonrpc"] = "2.0".into();
        writeln!(server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();
    let answer: Value = answers.nth(1).unwrap().unwrap().parse().unwrap();
    assert_eq!(
        answer["result"]["structuredContent"]["lessons"][0]["outcome"], "reverted",
        "{answer}"
    );
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_rejected_fix_is_not_proposed_again_until_it_is_forgotten() {
    let (project, _) = Project::broken(1);
    let first = project.json("fix -- sh tests/add.sh", 3);
    project.mendloop(&format!("reject {} --note 'we want minus'", project.id())).exits(0);
    assert_eq!(lesson(&project, &first)["approver"], Value::Null);
    project.mendloop(FIX).exits(1).says("needs-triage").says("we want minus");
    project.mendloop(&format!("memory --forget {}", text(&first["id"]))).exits(0);
    project.mendloop(&format!("memory --show {}", text(&first["id"]))).exits(2).says("no lesson");
    project.mendloop(FIX).exits(0);
}

#[test]
fn a_closed_patch_is_not_offered_again_as_a_revert() {
    let (project, _) = Project::broken(1);
    project.mendloop(FIX).exits(0);
    project.sh("git merge -q mendloop/issue-1");
    project.mendloop("resume").exits(0);
    project.sh("git checkout -q HEAD~1 -- lib.sh");
    project.commit("Slip again");
    project.mendloop(FIX).exits(0).says("remembered");
    project.sh("git branch -qD mendloop/issue-3");
    project.mendloop("resume").exits(1);
    project.mendloop("fix -- sh tests/add.sh").exits(1).says("needs-triage").says("turned down");
    project.mendloop("inbox").exits(0).says(&format!("{} (needs-triage)", project.id()));
}

#[test]
fn a_closed_patch_is_not_offered_again_under_other_words() {
    let (project, _) = Project::broken(1);
    project.agent(&["lib.sh"], HONEST, "");
    project.mendloop(FIX).exits(0);
    project.sh(
        "git branch -qD mendloop/issue-1; sed -i.old 's/Undo the slip/Mend it/' ../report.json",
    );
    project.mendloop("resume").exits(1);
    project.mendloop(FIX).exits(1).says("closed");
    assert!(project.read("../triage.prompt").contains("was deleted"));
    assert_eq!(project.published()[2], 1);
}

#[test]
fn a_known_flaky_failure_stops_at_intake_and_another_failure_of_its_command_does_not() {
    let (project, _) = Project::broken(0);
    project.write("t.sh", "echo >> ~/n; n=$(wc -l < ~/n); [ $((n % 2)) = 0 ] || { echo \"race lost after $n ms\"; exit 1; }\n");
    project.commit("Add a flaky test");
    assert_eq!(project.json("fix --yes -- sh t.sh", 1)["outcome"], "flaky");
    project.write("../n", &"\n".repeat(10));
    let second = project.json("fix --yes -- sh t.sh", 1);
    assert!(text(&second["unmet"][0]).contains("flaky"), "{second:#}");
    assert_eq!(step(&second, "evidence")["status"], "skipped");

    project.write("t.sh", "echo 'config is missing'; exit 1\n");
    project.commit("Break it for good");
    assert_eq!(
        output(&project.json("fix --yes --no-bisect -- sh t.sh", 1), "evidence")["reproduced"],
        true
    );
}

#[test]
fn a_second_rename_is_recognised_at_intake_and_an_unrelated_failure_is_not() {
    let (project, _) = Project::broken(0);
    project.agent(&["lib.sh"], HONEST, "");
    project.sh("sed -i.old 's/\"slip\"/\"tool renamed without an alias\"/' ../report.json");
    let fail = |script: &str, said: &str| {
        project.write(script, &format!("echo \"{said}\"; exit 1\n"));
        project.commit("Fail");
        project.json(&format!("fix --no-bisect -- sh {script}"), 3)
    };
    let first = fail("a.sh", "error: unknown tool 'sum_orders'");
    project.mendloop(&format!("cancel {}", project.id())).exits(0);

    let second = fail("b.sh", "error: unknown tool 'lookup_customer' in the registry");
    assert_eq!(output(&second, "intake")["memory"]["similar"][0]["run"], first["id"]);
    assert!(text(&output(&second, "draft")["text"]).contains("tool renamed without an alias"));
    assert!(project.read("../triage.prompt").contains("a similar failure"));
    assert_eq!(project.json("incidents", 0).as_array().unwrap().len(), 2);

    let third = fail("c.sh", "error: the disk is full");
    assert_eq!(output(&third, "intake")["memory"]["similar"], json!([]));
    assert_eq!(project.json("memory renaming tools", 0)[0]["run"], first["id"]);
    project.mendloop("memory gearbox").exits(0).says("No lesson");
}
