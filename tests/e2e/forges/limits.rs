//! Budgets, deadlines, prepared patches, and work that moves to another machine.

use serde_json::json;

use super::site::{FIX, Site};
use crate::project::*;
use crate::repairs::HONEST;

const OTHER: &str = "fix --yes --no-bisect -- sh all.sh";

#[test]
fn at_the_limit_of_open_pull_requests_no_agent_edits() {
    let site = Site::local();
    site.configure(HONEST, "[budget]\nopen_pull_requests = 1");
    site.mendloop(FIX).exits(0);
    site.mendloop(OTHER).exits(3).says("`budget.open_pull_requests` is 1, and these are open: #2");
    assert_eq!(site.actions(), 1);
    site.close("pulls", 2);
    site.mendloop(OTHER).exits(0);
    assert_eq!(site.states(), "open open / closed open");
}

#[test]
fn one_repair_builds_at_a_time() {
    let site = Site::local();
    site.configure(
        &format!("echo >> ~/editing; until [ -e ~/go ]; do sleep 0.05; done; {HONEST}"),
        "",
    );
    let first = site.spawn(FIX);
    site.await_file("../editing");
    let second = site.spawn(OTHER);
    wait_for("the second to queue", || site.json("runs", 0)[0]["waiting_for"] == "slot");
    assert_eq!(site.actions(), 1);
    site.write("../go", "");
    assert_eq!(
        (first.code(), second.code(), &*site.states()),
        (Some(0), Some(0), "open open / open open")
    );
}

#[test]
fn a_patch_over_its_budget_goes_back_and_is_never_run() {
    let site = Site::local();
    let large = format!("{HONEST}; yes true | head -3 > tests/new.sh");
    site.configure(&large, "[budget]\npatch_files = 1");
    let run = site.json(FIX, 1);
    assert_eq!(
        (text(&run["outcome"]), site.actions(), &*site.states()),
        ("over-budget", 3, "open /")
    );
    assert!(
        site.read("../action.prompt")
            .contains("changes 2 files, and `budget.patch_files` allows 1")
    );
    let retry = format!("retry {}", site.id());
    site.configure(&large, "[budget]\npatch_lines = 4");
    site.mendloop(&retry).exits(1).says("changes 5 lines");
    site.configure(&large, "[budget]\npatch_lines = 5\npatch_files = 2");
    site.mendloop(&retry).exits(0);
}

#[test]
fn a_deadline_that_passes_while_nothing_runs_ends_the_run_and_a_late_decision_is_refused() {
    let project = Project::with_workflow(
        "good_outcomes = []\ninputs.within = {}\n\
         steps.ask = { uses = 'approval', with.deadline = '{{ inputs.within }}' }\n\
         steps.act = { needs = ['ask'], run = 'echo >> done' }",
    );
    let start = |within: &str| {
        text(&project.json(&format!("run w.toml -i within={within}"), 3)["id"]).to_owned()
    };
    let unanswered = start("1s");
    let late = start("1s");
    let timely = start("1h");
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(project.json(&format!("resume {unanswered}"), 1)["outcome"], "expired");
    project.mendloop(&format!("approve {unanswered}")).exits(2).says("already ended");
    project.mendloop(&format!("approve {late}")).exits(2).says("too late");
    assert_eq!(project.read("done"), "");
    project.mendloop(&format!("approve {timely} --no-wait")).exits(0);
    project.mendloop(&format!("reject {timely}")).exits(2).says("not waiting");
    project.mendloop(&format!("resume {timely}")).exits(0);
    assert_eq!(project.read("done"), "\n");
}

#[test]
fn each_step_can_be_done_on_another_machine_from_its_own_clone() {
    let mut site = Site::local();
    // The first try is wrong, and the second builds on it.
    site.configure(
        &format!("if [ -e tests/first.sh ]; then {HONEST}; else echo > tests/first.sh; fi"),
        "",
    );
    let id = site.json(
        "run repair -i 'command=sh tests/add.sh' -i yes=true -i bisect=false --until action",
        0,
    )["id"]
        .clone();
    site.sh("git clone -q . ../second; cp mendloop.toml ../second");
    let mut go_on = |folder: &str, until: &str| {
        site.sh(&format!("mv .git/mendloop ../{folder}/.git"));
        let root = site.home.join(folder);
        let state = site.home.join(format!("state-of-{folder}"));
        site.project.root = root.clone();
        site.project.folder = root;
        site.project.env.clear();
        if folder == "second" {
            site.project.set("XDG_STATE_HOME", state);
        }
        site.json(&format!("resume {} {until}", text(&id)), 0)
    };
    let verified = go_on("second", "--until verify");
    let run = go_on("app", "");
    assert_eq!(
        (text(&output(&verified, "verify")["commit"]), site.actions()),
        (&*site.tip("mendloop/issue-1"), 2)
    );
    assert_eq!(site.sh("git diff --name-only main mendloop/issue-1"), "lib.sh\ntests/first.sh");
    assert_eq!(
        site.json(&format!("retry {} --from verify", text(&id)), 0)["waiting_for"],
        run["waiting_for"]
    );
}

#[test]
fn the_builtin_agent_s_revert_outlives_the_clone_that_it_was_made_in() {
    let (project, _) = Project::broken(1);
    project.mendloop("fix -- sh tests/add.sh").exits(3);
    project.sh("rm -rf ../.local");
    project.mendloop(&format!("approve {}", project.id())).exits(0);
    assert_eq!(project.published(), [1, 1, 1]);
}

#[test]
fn a_prepared_patch_is_tried_without_the_agent_which_takes_over_if_it_fails() {
    let site = Site::local();
    let patch = output(&site.json(FIX, 0), "verify")["patch"].clone();
    site.write(
        "../w.toml",
        r#"inputs = { patch = { type = "object" }, command = {} }
        steps.aim = { uses = "intake", with = { command = "{{ inputs.command }}", rules = [{ that = "true" }] } }
        steps.action = { uses = "action", needs = ["aim"], with = { target = "{{ steps.aim.target }}", branch = "b", prompt = "p", message = "m", prepared = "{{ inputs.patch }}" } }
        steps.verify = { uses = "verify", needs = ["action"], redo = { from = "action", times = 1 }, with = { target = "{{ steps.aim.target }}", commit = "{{ steps.action.commit }}", files = ["lib.sh"] } }"#,
    );
    site.configure(&format!("{HONEST}; echo '# more' >> lib.sh"), "");
    let try_with = |command: &str| {
        let run = site.json(&format!("run ../w.toml -i 'patch={patch}' -i 'command={command}'"), 0);
        assert_eq!(output(&run, "verify")["proof"], "reproduced");
        (output(&run, "action")["prepared"].clone(), site.actions())
    };
    site.push("main", "echo x > unrelated");
    assert_eq!(try_with("sh all.sh"), (json!(true), 1));
    assert_eq!(try_with("sh all.sh && grep more lib.sh"), (json!(false), 2));
    site.push("main", "echo 'add() { echo 0; }' > lib.sh");
    assert_eq!(try_with("sh all.sh"), (json!(false), 3));
}

#[test]
fn a_conflict_that_the_agent_leaves_is_not_committed() {
    let site = Site::local();
    site.configure(&format!("{HONEST}; [ -e tests/new.sh ] || echo : ours > tests/new.sh"), "");
    site.mendloop(FIX).exits(0);
    let published = site.tip("mendloop/issue-1");
    site.push("main", "echo : theirs > tests/new.sh");
    site.mendloop("resume").exits(1).says("left a conflict unresolved in tests/new.sh");
    assert_eq!(site.tip("mendloop/issue-1"), published);
}

#[test]
fn a_task_whose_run_has_ended_is_skipped_aloud() {
    let site = Site::local();
    site.write("mendloop.toml", "repo.check = 'true'");
    site.open_issue("writer", "Add times", "", Some("writer"));
    site.mendloop("next").exits(1).says("a task needs a model");
    site.mendloop("next").exits(0).says("Skipping \"Add times\"");
    site.mendloop("run task").exits(1).says("a task comes from a signal");
}

#[test]
fn clean_up_keeps_a_worktree_with_unsaved_edits() {
    let site = Site::local();
    let worktree = |command| text(&output(&site.json(command, 0), "action")["worktree"]).to_owned();
    let [merged, reset, clean] = [FIX, OTHER, "fix --yes --no-bisect -- sh ./all.sh"].map(worktree);
    site.sh(&format!("echo mine | tee {merged}/idea > {reset}/idea"));
    site.merge(2, "mendloop/issue-1");
    site.mendloop(FIX).exits(0);
    // All three made the same change, so only an undo keeps the others open.
    site.sh("git reset -q --hard HEAD~");
    site.mendloop("reset").exits(3).says("Nothing was changed");
    site.mendloop("reset --yes").exits(0).says("is kept");
    assert_eq!(site.sh(&format!("cat {merged}/idea {reset}/idea; [ ! -e {clean} ]")), "mine\nmine");
}

#[test]
fn mistakes_in_the_forge_s_settings_are_named() {
    let project = Project::repository();
    for (settings, cause) in [
        ("repo = 'a/b'", "the local forge has no"),
        ("kind = 'github'\nrepo = 'https://github.com/a/b'", "owner/name"),
        ("kind = 'gitea'\napi = 'http://git.example/api/v1'", "is not https"),
        ("label = 'a,b'", "cannot be a label"),
    ] {
        project.write("mendloop.toml", &format!("[forge]\n{settings}"));
        project.mendloop("runs").exits(2).says(cause);
    }
}
