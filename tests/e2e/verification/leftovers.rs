//! Secrets and stray files, which must not be committed.

use super::*;

/// Whether any object of the project or of mendloop's clone has this text.
fn is_in_git(project: &Project, text: &str) -> bool {
    let objects = "for d in .git $(find ~ -name clone.git); do git --git-dir $d cat-file --batch-all-objects --batch; done";
    project.sh(objects).contains(text)
}

#[test]
fn a_new_secret_is_sent_back_and_reaches_no_branch_or_store() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    for secret in [&token, "plain-looking-words"] {
        let (mut project, _) = Project::broken(0);
        project.set("MODEL_KEY", "plain-looking-words");
        let action = format!(
            "{HONEST}; grep -q 'was not stored' ~/action.prompt || echo 'x={secret}' >> lib.sh"
        );
        project.agent(&["lib.sh"], &action, CHECK);
        project.write(
            "mendloop.toml",
            &format!("{}env = ['MODEL_KEY']\n", project.read("mendloop.toml")),
        );
        assert_eq!(output(&project.json(FIX, 0), "pull_request")["draft"], false);
        assert!(project.read("../action.prompt").contains("`lib.sh:2`"));
        assert!(!project.has_stored(secret) && !is_in_git(&project, secret));
    }
}

#[test]
fn a_token_that_the_base_holds_is_no_fault_and_a_guess_is_only_pointed_out() {
    let (project, _) = Project::broken(0);
    project.write("sample.txt", &format!("x=ghp_{}\n", "a1B2".repeat(9)));
    project.commit("Add a sample");
    let action =
        format!("{HONEST}; cp sample.txt tests/token.sh; echo \"password='x'\" > tests/login.sh");
    project.agent(&["lib.sh"], &action, CHECK);
    assert_eq!(output(&project.json(FIX, 0), "pull_request")["draft"], false);
    assert!(pull(&project).contains("`tests/login.sh:1` looks as if it held a secret"));
}

const LITTER: &str =
    "seq 20000 > debug.txt; echo x > tests/out.log; head -c 10000000 /dev/urandom > core";

#[test]
fn stray_files_are_not_committed_and_new_tests_are() {
    let (project, _) = Project::broken(0);
    project.agent(&["lib.sh"], &format!("{HONEST}; {LITTER}; echo true > tests/new.sh"), CHECK);
    assert_eq!(output(&project.json(FIX, 0), "pull_request")["draft"], false);
    assert_eq!(project.sh("git diff --name-only main mendloop/issue-1"), "lib.sh\ntests/new.sh");
    assert!(pull(&project).contains("not committed: `core`, `debug.txt`"), "{}", pull(&project));
    assert_eq!(project.sh("find .mendloop -size +5M"), "");
}

#[test]
fn a_stray_file_that_the_pass_needs_goes_to_review_without_the_others() {
    let (project, _) = Project::broken(0);
    let action =
        "echo x > debug.txt; echo + > sign; echo 'add() { echo $(($1 $(cat sign) $2)); }' > lib.sh";
    project.agent(&["lib.sh"], action, CHECK);
    assert_eq!(project.json(FIX, 3)["waiting_for"], "review");
    project.mendloop(&format!("approve {}", project.id())).exits(0);
    assert_eq!(project.sh("git diff --name-only main mendloop/issue-1"), "lib.sh\nsign");
}
