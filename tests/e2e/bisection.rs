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
