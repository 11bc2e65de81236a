//! Finding the commit that broke a command.

use serde_json::Value;

use crate::project::*;

fn bisection(project: &Project, flags: &str, code: i32) -> Value {
    output(&project.json(&format!("fix {flags} -- sh tests/add.sh"), code), "evidence")["bisection"]
        .clone()
}

#[test]
fn the_search_goes_inside_merges_to_any_depth() {
    let (project, culprit) = Project::broken(1);
    for level in ["inner", "outer"] {
        project.sh(&format!(
            "git branch {level}; git reset -q --hard $(git rev-list --max-parents=0 HEAD)
             echo > before-{level}; git add .; git commit -qm Before; git merge -q --no-edit {level}
             echo > after-{level}; git add .; git commit -qm After"
        ));
    }
    let found = bisection(&project, "--yes", 0);
    assert!(found["culprit"]["commit"] == culprit && found["reverted"] == "passes", "{found}");
}

#[test]
fn a_merge_is_blamed_only_when_both_of_its_parents_pass() {
    let project = Project::repository();
    project.write("tests/add.sh", "[ ! -e left ] || [ ! -e right ]\n");
    project.commit("Start");
    project
        .sh("git switch -qc side; echo > left; git add .; git commit -qm Left; git switch -q main");
    project.sh("echo > right; git add .; git commit -qm Right");
    let merge = project.sh("git merge -q --no-edit side; git rev-parse HEAD");
    project.pad(2);
    assert_eq!(bisection(&project, "", 3)["culprit"]["commit"], merge);
}

/// A library that does not build for three commits, the middle one of which breaks `add`.
fn broken_while_it_did_not_build() -> Project {
    let (project, _) = Project::broken(0);
    project.sh("git reset -q --hard HEAD~; echo 'echo it does not build; exit 1' >> lib.sh; git commit -qam Half
         sed -i 's/+/-/' lib.sh; git commit -qam More; echo >> lib.sh; git commit -qam Still
         sed -i /build/d lib.sh; git commit -qam Builds");
    project.pad(2);
    project
}

#[test]
fn a_bug_that_landed_among_commits_that_fail_otherwise_gives_the_range_and_no_culprit() {
    let found = bisection(&broken_while_it_did_not_build(), "", 1);
    let suspects = found["suspects"].as_array().unwrap().iter().map(|it| text(&it["subject"]));
    assert_eq!(Vec::from_iter(suspects), ["Builds", "Still", "More", "Half"]);
    assert!(found["culprit"].is_null() && text(&found["finding"]).contains("it does not build"));
}

#[test]
fn no_culprit_says_what_was_seen_and_does_not_advise_a_setup() {
    let project = broken_while_it_did_not_build();
    project.sh("git replace --graft HEAD~5; FILTER_BRANCH_SQUELCH_WARNING=1 git filter-branch >&2");
    let builds = project.sh("git rev-parse --short=10 HEAD~2");
    let ran = project.mendloop("fix -- sh tests/add.sh").exits(1).says(&format!(
        "fails the same way back to {builds}; older commits fail with this other error: `it does not build`"
    ));
    let alike = project.mendloop("fix -- 'echo no database; false'").exits(1);
    let alike = alike.says("Every commit fails alike").says("Suspect the environment");
    assert!(!ran.stdout.contains("repo.setup") && !alike.stdout.contains("repo.setup"));
}

#[test]
fn no_tree_is_run_twice_and_a_commit_in_the_trace_is_found_in_few_runs() {
    let (project, culprit) = Project::broken(20);
    project.sh("for i in 1 2 3 4 5 6; do git commit -q --allow-empty -m Nothing; done");
    let command =
        "git rev-parse HEAD^{tree} >> ~/trees; sh tests/add.sh || { echo at lib.sh:1; exit 1; }";
    let run = project.json(&format!("fix -- '{command}'"), 3);
    assert_eq!(output(&run, "evidence")["bisection"]["culprit"]["commit"], culprit);
    // The user's own run, and three on the base, come first.
    let trees = project.read("../trees");
    let tried: Vec<&str> = trees.lines().skip(3).collect();
    assert!(
        tried.len() <= 7 && std::collections::BTreeSet::from_iter(&tried).len() == tried.len(),
        "{trees}"
    );
}

#[test]
fn a_changed_manifest_is_warned_of_first_and_with_a_setup_the_one_update_is_named() {
    let project = Project::repository();
    let pins =
        |to: u8| ["one", "two", "three", "four"].map(|name| format!("{name}=={to}.0\n")).concat();
    project.write(".gitignore", "installed\nmendloop.toml\n");
    project.write("requirements.txt", &pins(1));
    project.write(
        "tests/add.sh",
        "! grep three==2 \"$(ls installed requirements.txt 2>/dev/null | head -1)\"\n",
    );
    project.commit("Start");
    project.write("requirements.txt", &pins(2));
    let culprit = project.commit("Update them all");
    assert!(text(&bisection(&project, "", 3)["finding"]).starts_with("`requirements.txt` changed"));
    project.mendloop(&format!("cancel {}", project.id()));
    project.write("mendloop.toml", "repo.setup = 'cp requirements.txt installed'");
    let found = bisection(&project, "", 3);
    assert_eq!(found["culprit"]["commit"], culprit);
    assert_eq!(
        found["updates"],
        serde_json::json!([{"name": "three", "from": "1.0", "to": "2.0"}])
    );
    assert!(text(&found["finding"]).starts_with("Bisection points to"));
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
    project.sh("sed -i 's/^. ..lib.sh/&; . .\\/more.sh/' tests/add.sh; echo 'add() { echo 0; }' > more.sh; git add .; git commit -qam 'Break more'");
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
