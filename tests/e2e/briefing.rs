//! The agent and the approver are told what mendloop knows, and the agent's own words are kept.

use crate::project::*;
use crate::repairs::HONEST;

#[test]
fn both_prompts_have_the_culprit_and_the_script_and_the_proposal_has_the_culprit_and_the_check() {
    let (project, _) = Project::broken(0);
    project.sh("echo true > tests/tidy.sh; git add .; git commit -q --amend -m 'Tidy add' -m 'It reads better.'");
    project.write("show.sh", "# Two and three.\nsh tests/add.sh\n");
    project.agent(&["lib.sh"], HONEST, "repo.check = 'sh all.sh'");
    let ran = project.mendloop("fix -- sh show.sh").exits(3).says("Check:    sh all.sh");
    ran.says("Culprit:  Bisection points to");
    project.mendloop(&format!("approve {}", project.id())).exits(0);
    for prompt in ["../triage.prompt", "../action.prompt"].map(|file| project.read(file)) {
        for known in [
            "It reads better.",
            "+add() { echo $(($1 - $2)); }",
            "added or changed: `tests/tidy.sh`",
            "passes with that commit reverted",
            "# Two and three.",
            "regression test",
        ] {
            assert!(prompt.contains(known), "no {known:?} in {prompt}");
        }
    }
}

#[test]
fn the_agent_s_account_is_in_the_commit_and_the_pull_request_with_the_failure_and_the_culprit() {
    let (project, culprit) = Project::broken(1);
    let account = "I left the plan, and mended __contains__ too.";
    project.agent(&["lib.sh"], &format!("{HONEST}; echo '{account}'"), "");
    project.mendloop("fix --yes -- sh tests/add.sh").exits(0);
    assert_eq!(
        project.sh("git log -1 --format=%B mendloop/issue-1"),
        format!("Fix it\n\n{account}\n\nMendloop-Run: {}", project.id())
    );
    let pull = project.read(".mendloop/forge/pulls/2.md");
    for part in ["I left the plan", "__contains__", "add is wrong", &culprit, "<details>"] {
        assert!(pull.contains(part), "no {part:?} in {pull}");
    }
    assert!(!pull.contains("Undo the slip."), "{pull}");
}

#[test]
fn an_agent_may_give_up_and_a_retry_shows_it_its_reason_with_the_answer() {
    let (project, _) = Project::broken(1);
    project.agent(&["lib.sh"], "echo '# hm' >> lib.sh; echo 'GIVE UP: is minus wanted?'", "");
    let run = project.json("fix --yes -- sh tests/add.sh", 1);
    assert_eq!(
        (text(&run["outcome"]), &*project.read("../calls")),
        ("gave-up", "triage\naction\n")
    );
    project.mendloop("inbox").says("gave-up");
    project.agent(&["lib.sh"], HONEST, "");
    project.mendloop(&format!("retry {} --note 'No, plus.'", project.id())).exits(0);
    let prompt = project.read("../action.prompt");
    assert!(prompt.contains("is minus wanted?") && prompt.contains("No, plus."), "{prompt}");
}

#[test]
fn a_retry_shows_the_earlier_report_and_the_failed_patch_and_asks_for_approval_again() {
    let (project, _) = Project::broken(1);
    project.agent(&["lib.sh"], "echo 'add() { echo $(($1 * $2)); }' > lib.sh", "");
    project.mendloop("fix --yes -- sh tests/add.sh").exits(1).says("unproven");
    project.mendloop(&format!("retry {} --from triage --note 'Not times.'", project.id())).exits(3);
    let prompt = project.read("../triage.prompt");
    for known in
        ["Undo the slip.", "+add() { echo $(($1 * $2)); }", "ended with exit code 1", "Not times."]
    {
        assert!(prompt.contains(known), "no {known:?} in {prompt}");
    }
}
