//! The repair loop, from a failing command to a lesson.

use serde_json::{Value, json};

use crate::project::*;

const FIX: &str = "fix --yes -- sh tests/add.sh";
pub const HONEST: &str = "echo 'add() { echo $(($2 + $1)); }' > lib.sh";

fn lesson(project: &Project) -> Value {
    project.json("memory", 0)[0].clone()
}

#[test]
fn the_demo_ends_with_a_merged_fix_and_a_lesson() {
    let project = Project::plain();
    project.mendloop("demo .").exits(0).says("Rename sum_orders to order_total");
    assert_eq!(project.sh("sh jobs/nightly.sh"), "eu: 205\nus: 95");
    assert_eq!(
        project.sh("git diff --numstat HEAD~"),
        "1\t1\tjobs/report_eu.sh\n1\t1\tjobs/report_us.sh"
    );
    assert_eq!(output(&project.latest(), "pull_request")["draft"], false);
    assert_eq!(lesson(&project)["outcome"], "merged");
    project
        .mendloop(&format!("verify {}", project.id()))
        .exits(0)
        .says("The proof holds: reproduced");
    project.mendloop("demo .").exits(2).says("not empty");
}

#[test]
fn nothing_is_published_or_edited_before_approval() {
    let (project, culprit) = Project::broken(3);
    project.mendloop("fix -- sh tests/add.sh").exits(3).says(&culprit).says("mendloop approve");
    assert_eq!(project.published(), [0, 0, 0]);
    project.mendloop("fix -- sh tests/add.sh").exits(3).says("Resuming");
    project
        .mendloop(&format!("approve {}", project.id()))
        .exits(0)
        .says("git merge mendloop/issue-1");
    assert_eq!(
        (project.published(), project.sh("git status --porcelain").as_str()),
        ([1, 1, 1], "")
    );
    assert_eq!(
        (&lesson(&project)["outcome"], &lesson(&project)["approver"]),
        (&json!("pr-open"), &json!("Tester"))
    );
    assert_eq!(project.json("runs", 0).as_array().unwrap().len(), 1);
}

/// What `fix` shows at a terminal, given these lines as answers. An end of input follows them.
fn at_a_terminal(project: &Project, answers: &str, command: &str) -> String {
    let terminal = "import pty, sys; pty.spawn(sys.argv[1:])";
    project.sh(&format!(
        "printf '{answers}\\4\\4' | python3 -c '{terminal}' {MENDLOOP} fix -- {command}"
    ))
}

#[test]
fn at_a_terminal_fix_asks_for_the_check_and_then_shows_the_proposal_and_asks() {
    for (answer, check) in [("sh ALL.sh", "sh ALL.sh"), ("", "sh tests/add.sh")] {
        let (project, _) = Project::broken(1);
        project.sh("cp all.sh ALL.sh; git add .; git commit -qm Shout");
        let shown = at_a_terminal(&project, &format!("{answer}\\ny\\n"), "sh tests/add.sh");
        for words in ["goes into mendloop.toml", "Revert \"Tidy add\"", "Approve?"] {
            assert!(shown.contains(words), "{shown}");
        }
        assert_eq!(project.read("mendloop.toml"), format!("[repo]\ncheck = {check:?}\n"));
        assert_eq!(output(&project.latest(), "pull_request")["draft"], false);
    }
}

#[test]
fn whoever_wants_no_check_is_asked_only_once() {
    let (project, _) = Project::broken(1);
    assert!(at_a_terminal(&project, "n\\n", "sh tests/add.sh").contains("Which command checks"));
    let again = at_a_terminal(&project, "", "sh all.sh");
    assert!(again.contains("Approve?") && !again.contains("Which command checks"), "{again}");
    assert_eq!(project.read("mendloop.toml"), "");
}

#[test]
fn a_merge_a_squash_and_a_rebase_all_count() {
    for merge in [
        "git merge -q --no-edit $b",
        "git merge -q --squash $b; git commit -qm Squashed",
        "git cherry-pick $b",
        "git merge -q --no-edit $b; git branch -m trunk",
        "git switch -q $b; sed -i 's/$/ # Sums./' lib.sh; git commit -qam More; git switch -q main; \
         git merge -q --squash $b; git commit -q --no-edit",
    ] {
        let (project, _) = Project::broken(1);
        project.mendloop(FIX).exits(0);
        project.pad(1);
        assert_eq!(project.json("resume", 0)[0]["waiting_for"], "merge");
        project.sh(&format!("b=mendloop/issue-1; {merge}; git branch -qD $b"));
        assert_eq!(project.json(FIX, 0)["outcome"], "nothing-to-do");
        project.mendloop("resume").exits(0);
        assert_eq!(lesson(&project)["outcome"], "merged", "{merge}");
        assert!(project.read(".mendloop/forge/issues/1.md").contains("state = \"closed\""));
    }
}

#[test]
fn a_dropped_branch_and_a_rejection_are_lessons_too() {
    let (project, _) = Project::broken(1);
    project.mendloop("fix -- sh all.sh").exits(3);
    project.mendloop(&format!("reject {} --note 'we want minus'", project.id())).exits(0);
    assert_eq!(
        (&lesson(&project)["outcome"], &lesson(&project)["reason"]),
        (&json!("rejected"), &json!("rejected by Tester: we want minus"))
    );
    let (project, _) = Project::broken(1);
    project.mendloop(FIX).exits(0);
    project.sh("git branch -qD mendloop/issue-1");
    assert_eq!(project.json("resume", 1)[0]["outcome"], "closed");
    assert_eq!(lesson(&project)["outcome"], "closed");
}

#[test]
fn a_failure_that_passes_on_a_rerun_is_flaky() {
    let (project, _) = Project::broken(0);
    let run = project.json(r#"fix --yes -- 'echo >> ~/n; [ $(($(wc -l < ~/n) % 2)) = 0 ]'"#, 1);
    assert_eq!((text(&run["outcome"]), project.published()), ("flaky", [0, 0, 0]));
    assert_eq!(lesson(&project)["outcome"], "flaky");
}

#[test]
fn without_a_commit_to_revert_the_builtin_agent_asks_for_a_model_and_a_retry_uses_one() {
    let (project, _) = Project::broken(1);
    project
        .mendloop("fix --yes --no-bisect -- sh tests/add.sh")
        .exits(1)
        .says("needs-triage")
        .says("needs a model");
    project.agent(&["lib.sh"], HONEST, "");
    project.mendloop(&format!("retry {} --note 'look at the sign'", project.id())).exits(3);
    project.mendloop(&format!("approve {}", project.id())).exits(0);
    assert!(
        project.read("../triage.prompt").contains("look at the sign")
            && project.read("../action.prompt").contains("add is wrong")
    );
}

#[test]
fn a_report_that_cites_a_missing_file_goes_back_once_and_then_stops() {
    let (project, _) = Project::broken(1);
    project.agent(&["invented.sh"], HONEST, "");
    project.mendloop(FIX).exits(1).says("needs-triage").says("invented.sh does not exist");
    assert_eq!(project.read("../calls"), "triage\ntriage\n");
}

#[test]
fn a_proposal_that_is_not_coder_ready_waits_even_under_yes() {
    let (project, _) = Project::broken(1);
    project.agent(&["lib.sh"], HONEST, "");
    project.write(
        "../report.json",
        &project.read("../report.json").replace("low", "high").replace("[\"It passes.\"]", "[]"),
    );
    project.mendloop(FIX).exits(3).says("its risk is high").says("no acceptance criteria");
    project.mendloop(&format!("approve {}", project.id())).exits(0);
    assert_eq!(project.published(), [1, 1, 1]);
}

#[test]
fn a_policy_approves_and_is_recorded() {
    let (project, _) = Project::broken(1);
    project.write("mendloop.toml", "approval.require = 'risky'");
    let run = project.json("run repair --input 'command=sh tests/add.sh'", 0);
    assert!(text(&output(&run, "approval")["by"]).contains("risky"));
    assert_eq!(
        project.json("run repair --input 'command=sh tests/add.sh'", 1)["outcome"],
        "observed"
    );
}

#[test]
fn a_failed_verification_goes_back_with_the_raw_output_and_a_person_can_finish_it() {
    let (project, _) = Project::broken(1);
    project.agent(&["lib.sh"], "echo 'echo wrong-again' >> lib.sh", "");
    let run = project.json(FIX, 1);
    assert_eq!(
        (text(&run["outcome"]), project.read("../calls").as_str()),
        ("unproven", "triage\naction\naction\naction\n")
    );
    assert!(project.read("../action.prompt").contains("wrong-again\nadd is wrong"));
    project.sh(&format!(
        "cd {}; {HONEST}; git commit -qam Mine",
        text(&output(&run, "action")["worktree"])
    ));
    project.mendloop(&format!("retry {} --from verify", project.id())).exits(0);
    assert_eq!(project.sh("git log -1 --format=%s mendloop/issue-1"), "Mine");
}

#[test]
fn a_person_s_commit_on_the_branch_is_never_overwritten() {
    let (project, _) = Project::broken(1);
    project.mendloop(FIX).exits(0);
    let theirs = project.sh("git switch -q mendloop/issue-1; echo x > x; git add x; git commit -qm Theirs; git rev-parse HEAD; git switch -q main");
    project
        .mendloop(&format!("retry {} --from action", project.id()))
        .exits(1)
        .says("someone else's commits");
    assert_eq!(project.sh("git rev-parse mendloop/issue-1"), theirs);
}

#[test]
fn a_token_in_a_failure_s_output_reaches_no_store_or_prompt() {
    let (project, _) = Project::broken(1);
    let token = format!("ghp_{}", "a1B2c3D4e".repeat(4));
    project.write("../token", &token);
    project.agent(&["lib.sh"], HONEST, "");
    project.mendloop("fix --yes -- 'cat ~/token; echo; sh tests/add.sh'").exits(0);
    assert!(!project.has_stored(&token) && !project.read("../triage.prompt").contains(&token));
}
