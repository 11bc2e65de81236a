//! The agent with no model: it finishes a rename, is frank about a revert, or leaves a diagnosis.

use crate::project::*;

#[test]
fn a_renamed_function_or_key_is_finished_and_a_word_that_means_something_else_is_left() {
    for (old, new, other) in [("sum_up", "add_up", "resum_up"), ("total", "amount", "total")] {
        let project = Project::repository();
        project.write("lib.sh", &format!("{old}=5\n"));
        project.write("report.sh", &format!(". ./lib.sh\necho \"${old}\"\n"));
        project.write("other.sh", &format!("echo {other}\n"));
        project.write("upload.py", &format!("OPTIONS = {{'{old}': 9}}\n"));
        project.write("tests/report.sh", "[ \"$(sh report.sh)\" = 5 ]\n");
        project.commit("Start");
        project.write("lib.sh", &format!("{new}=5\n"));
        project.commit("Find a better name");
        let run = project.json("fix --yes -- sh tests/report.sh", 0);
        assert_eq!(output(&run, "verify")["proof"], "reproduced");
        assert_eq!(project.sh("git diff --numstat main mendloop/issue-1"), "1\t1\treport.sh");
        assert!(project.sh("git show mendloop/issue-1:report.sh").contains(new));
    }
}

/// The culprit also brought a feature, with a test.
fn with_feature() -> Project {
    let (project, _) = Project::broken(0);
    project.sh(
        "echo 'neg() { add 0 $1; }' >> lib.sh; echo '. ./lib.sh; [ $(neg 1) = -1 ]' > tests/neg.sh",
    );
    project.sh("git add .; git commit -q --amend --no-edit");
    project
}

#[test]
fn a_revert_that_undoes_tested_behaviour_says_so_and_is_never_low_risk() {
    let project = with_feature();
    project.write("mendloop.toml", "approval.require = 'risky'");
    let ran = project.mendloop("fix -- sh tests/add.sh").exits(3).says("Risk:     medium");
    ran.says("undoes intended behaviour that is tested in `tests/neg.sh`");

    let (later, _) = Project::broken(0);
    later.sh("echo 'negate() { add 0 $1; }' >> lib.sh; git commit -qa --amend --no-edit");
    later.write("tests/neg.sh", ". ./lib.sh; negate 1\n");
    later.commit("Test negate");
    later.mendloop("fix -- sh tests/add.sh").exits(3).says("Risk:     medium").says("tests/neg.sh");
}

#[test]
fn a_revert_that_fails_the_check_is_not_proposed_and_the_diagnosis_ends_with_the_way_to_a_model() {
    let project = with_feature();
    let ran = project.mendloop("fix --yes --check 'sh tests/neg.sh' -- sh tests/add.sh").exits(1);
    let ran = ran.says("the check fails with it").says("Tidy add").says("Changed:  lib.sh");
    assert!(ran.stdout.lines().last().unwrap().contains("`mendloop init --agent "), "{ran:?}");
    assert_eq!(project.published(), [0, 0, 0]);
}
