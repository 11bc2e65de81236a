//! `kill -9`, then `resume`.

use crate::project::*;

const STEPS: [&str; 12] = [
    "intake",
    "evidence",
    "draft",
    "triage",
    "proposal",
    "approval",
    "issue",
    "action",
    "verify",
    "pull_request",
    "outcome",
    "memory",
];
const FIX: &str = "fix --yes -- sh tests/add.sh";

/// A repair that was killed while `name` was running. A quick step may finish first, so this tries again.
fn killed_inside(name: &str) -> Project {
    for _ in 0..50 {
        let (project, _) = Project::broken(2);
        let mut command = FIX;
        if name == "memory" {
            project.mendloop(FIX).exits(0);
            project.sh("git merge -q mendloop/issue-1");
            command = "resume";
        }
        project.spawn(&format!("-v {command}")).until(&format!(" {name} starts")).unwrap();
        if step(&project.latest(), name)["status"] == "running" {
            return project;
        }
    }
    panic!("{name} always finished before the kill");
}

#[test]
fn a_repair_killed_inside_any_step_repeats_no_finished_step_and_publishes_once() {
    for (position, name) in STEPS.iter().enumerate() {
        let project = killed_inside(name);
        let before = project.latest();
        let resumed =
            project.mendloop("-v resume").exits(0).says(&format!("{name} was interrupted"));
        let after = project.latest();
        for finished in &STEPS[..position] {
            assert!(
                !resumed.stderr.contains(&format!(" {finished} starts")),
                "{finished} ran again"
            );
            assert_eq!(step(&before, finished), step(&after, finished));
        }
        assert_eq!(output(&after, "verify")["proof"], "reproduced");
        assert_eq!(project.published(), [1, 1, 1], "after a kill in {name}");
    }
}

#[test]
fn an_effect_whose_result_was_lost_is_not_doubled() {
    let (project, _) = Project::broken(1);
    project.mendloop(FIX).exits(0);
    project.mendloop(&format!("retry {} --from issue", project.id())).exits(0);
    assert_eq!(project.published(), [1, 1, 1]);
    project.mendloop("store reset").exits(0);
    project.mendloop(FIX).exits(0);
    assert_eq!(project.published(), [1, 1, 1]);
}

#[test]
fn a_killed_action_goes_on_in_its_worktree_with_its_edits() {
    let (project, _) = Project::broken(1);
    project.agent(
        &["lib.sh"],
        r#"if grep -q half lib.sh; then echo 'add() { echo $(($1 + $2)); }' >> lib.sh; exit; fi
        echo '# half done' > lib.sh; trap '' TERM; echo $$ > "$HOME/pid"; sleep 600"#,
        "",
    );
    let driver = project.spawn(FIX);
    let agent = project.await_file("../pid");
    drop(driver);
    project.mendloop(FIX).exits(0).says("Resuming run");
    assert!(!is_alive(&agent));
    assert!(project.sh("git show mendloop/issue-1:lib.sh").starts_with("# half done\nadd()"));
    assert_eq!(project.read("../calls"), "triage\naction\naction\nreview\n");
}

#[test]
fn a_killed_bisection_does_not_try_a_commit_twice() {
    let (project, culprit) = Project::broken(30);
    let tried = project.spawn(FIX).until(" back, ").unwrap();
    let resumed = project.mendloop("resume").exits(0);
    assert!(!resumed.stderr.contains(&tried[10..]) && !resumed.stderr.contains("Reproducing"));
    assert_eq!(output(&project.latest(), "evidence")["bisection"]["culprit"]["commit"], culprit);
}

#[test]
fn a_step_that_is_unsafe_to_repeat_asks_first() {
    let project = Project::with_workflow(
        "steps.pay = { run = 'echo paid >> ran; [ -e go ] || sleep 600', interrupted = 'ask' }",
    );
    let driver = project.spawn("run w.toml");
    project.await_file("ran");
    drop(driver);
    project.write("go", "");
    project.mendloop("resume").exits(3).says("not safe to repeat");
    assert_eq!(project.read("ran"), "paid\n");
    project.mendloop(&format!("approve {}", project.id())).exits(0);
    assert_eq!(project.read("ran"), "paid\npaid\n");
}

#[test]
fn a_step_that_kills_its_engine_keeps_its_key_and_fails_the_tenth_time() {
    let project =
        Project::with_workflow("steps.a.run = 'echo $MENDLOOP_STEP_KEY >> keys; kill -9 $PPID'");
    project.mendloop("run w.toml").exits(-1);
    for _ in 1..10 {
        project.mendloop("resume").exits(-1);
    }
    project.mendloop("resume").exits(1).says("interrupted 10 times");
    assert_eq!(project.sh("uniq -c keys | awk '{print $1}'"), "10");
}
