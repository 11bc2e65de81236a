//! Finding the commit that broke a command.

use serde_json::Value;

use crate::project::*;

fn bisection(project: &Project, flags: &str, code: i32) -> Value {
    output(&project.json(&format!("fix {flags} -- sh tests/add.sh"), code), "evidence")["bisection"]
        .clone()
}

#[test]
fn a_merge_is_blamed_as_a_whole_and_reverted() {
    let (project, _) = Project::broken(0);
    project.sh("git branch side; git reset -q --hard HEAD~");
    project.pad(2);
    let merge = project.sh("git merge -q --no-edit side; git rev-parse HEAD");
    project.pad(3);
    assert_eq!(bisection(&project, "--yes", 0)["culprit"]["commit"], merge);
}

#[test]
fn commits_where_the_command_cannot_run_are_skipped() {
    let (project, culprit) = Project::broken(0);
    project.sh("cp tests/add.sh ..; echo 'exit 125' > tests/add.sh; git commit -qam Break");
    project.pad(3);
    project.sh("cp ../add.sh tests; git commit -qam Mend");
    project.pad(3);
    let found = bisection(&project, "--yes", 0);
    assert!(
        found["culprit"]["commit"] == culprit && found["skipped"].as_u64() > Some(0),
        "{found}"
    );
}

#[test]
fn a_commit_said_to_be_good_is_not_taken_on_trust() {
    let (project, culprit) = Project::broken(6);
    assert_eq!(bisection(&project, "--good HEAD~2", 3)["culprit"]["commit"], culprit);
}

#[test]
fn with_no_good_commit_or_no_time_there_is_no_culprit() {
    let (project, _) = Project::broken(6);
    project.write("mendloop.toml", "repo.bisect_budget = '1ms'");
    let found = bisection(&project, "--good HEAD~7", 1);
    assert!(found["culprit"].is_null() && text(&found["finding"]).contains("7 commits"), "{found}");
    project.write("mendloop.toml", "");
    project.mendloop("fix -- false").exits(1).says("there is no culprit");
}

#[test]
fn a_revert_keeps_the_tests_that_the_culprit_added() {
    let (project, _) = Project::broken(0);
    project.sh("echo true > tests/new.sh; git add .; git commit -q --amend --no-edit");
    project.mendloop("fix --yes -- sh all.sh").exits(0);
    assert_eq!(project.sh("git diff --name-only main mendloop/issue-1"), "lib.sh");
}

#[test]
fn an_older_failure_that_was_mended_since_is_not_blamed() {
    let (project, _) = Project::broken(4);
    project.sh("git checkout -q HEAD~5 lib.sh; git commit -qam Mend");
    project.pad(1);
    project.write("lib.sh", "add() { echo $(($1 * $2)); }\n");
    let culprit = project.commit("Break it again");
    project.pad(4);
    let found = bisection(&project, "--yes", 0);
    assert!(found["culprit"]["commit"] == culprit && found["reverted"] == "passes", "{found}");
}

#[test]
fn a_culprit_whose_revert_is_not_enough_is_reported_so() {
    let (project, culprit) = Project::broken(1);
    project.sh("echo 'exit 1' >> tests/add.sh; git commit -qam 'Break more'");
    let ran = project.mendloop("--json fix -- sh tests/add.sh");
    let run = ran.says("still fails with that commit reverted").json();
    assert_eq!(output(&run, "evidence")["bisection"]["culprit"]["commit"], culprit);
}

#[test]
fn a_test_that_was_written_after_the_bug_finds_its_commit() {
    let (project, culprit) = Project::broken(3);
    project.sh("cp tests/add.sh tests/late.sh; git add .; git commit -qm 'Show the bug'");
    let run = project.json("fix --yes -- sh tests/late.sh", 0);
    assert_eq!(output(&run, "evidence")["bisection"]["culprit"]["commit"], culprit);
}

#[test]
fn a_shallow_clone_with_no_good_commit_says_how_to_get_more() {
    let (project, _) = Project::broken(3);
    project.sh("git rev-parse HEAD~2 > .git/shallow");
    project.mendloop("fix -- sh all.sh").exits(1).says("git fetch --unshallow");
    project.sh("rm .git/shallow");
    project.mendloop("fix --yes -- sh all.sh").exits(0);
}
