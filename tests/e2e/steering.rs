//! Pausing, cancelling, deciding and retrying, also while another process holds the store.

use nix::sys::signal::Signal;

use crate::project::*;

const HELD: &str = r#"
steps.first.run = "echo first >> ran"
steps.held = { run = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo held >> ran", needs = ["first"] }
steps.last = { run = "echo last >> ran", needs = ["held"] }
steps.tidy = { run = "echo tidy >> ran", needs = ["last"], always = true }"#;

const ASKS: &str = r#"
steps.before.run = "echo before >> ran"
steps.ask = { uses = "approval", needs = ["before"] }
steps.after = { run = "echo after >> ran", needs = ["ask"] }"#;

#[test]
fn commands_work_while_another_process_holds_the_store_and_outlive_it() {
    let project = Project::with_workflow(HELD);
    let owner = project.spawn("run w.toml");
    project.await_file("pid");
    let held = project.id();
    assert_eq!(project.latest()["status"], "running");
    project.mendloop("resume").exits(0).says("is being driven by");

    project.write(
        "asks.toml",
        &ASKS.replace(
            "echo after",
            "echo $$ > asked; until [ -e on ]; do sleep 0.02; done; echo after",
        ),
    );
    project.mendloop("run asks.toml").exits(3);
    let caller = project.spawn(&format!("approve {}", project.id()));
    project.await_file("asked");
    project.mendloop(&format!("pause {held}")).exits(0);
    project.write("go", "");
    assert_eq!(owner.code(), Some(0));
    project.write("on", "");
    assert_eq!(caller.code(), Some(0));

    assert_eq!(project.json(&format!("show {held}"), 0)["status"], "paused");
    assert_eq!(project.json(&format!("resume {held}"), 0)["status"], "succeeded");
    assert_eq!(project.read("ran"), "first\nbefore\nheld\nafter\nlast\ntidy\n");
}

#[test]
fn cancel_ends_another_process_s_step_and_runs_always_steps() {
    let project = Project::with_workflow(HELD);
    let driver = project.spawn("run w.toml");
    let pid = project.await_file("pid");
    assert_eq!(project.json(&format!("cancel {}", project.id()), 0)["status"], "cancelled");
    assert_eq!(
        (driver.code(), is_alive(&pid), project.read("ran").as_str()),
        (Some(1), false, "first\ntidy\n")
    );
}

#[test]
fn ctrl_c_ends_the_step_and_resume_goes_on_without_using_a_retry() {
    let project = Project::with_workflow(HELD);
    let driver = project.spawn("run w.toml");
    let pid = project.await_file("pid");
    driver.signal(Signal::SIGINT);
    assert_eq!((driver.code(), is_alive(&pid)), (Some(130), false));
    project.write("go", "");
    assert_eq!(step(&project.json("resume", 0)[0], "held")["attempts"], 1);
    assert_eq!(project.read("ran"), "first\nheld\nlast\ntidy\n");
}

#[test]
fn until_pauses_after_its_step() {
    let project = Project::with_workflow(HELD);
    project.mendloop("run w.toml --until frist").exits(2).says("did you mean `first`");
    assert_eq!(project.json("run w.toml --until first", 0)["status"], "paused");
    project.write("go", "");
    project.mendloop("resume --until last").exits(0);
    assert_eq!(project.read("ran"), "first\nheld\nlast\n");
}

#[test]
fn a_run_keeps_its_definition_when_the_file_goes() {
    let project = Project::with_workflow(ASKS);
    project.mendloop("run w.toml").exits(3);
    project.sh("rm w.toml");
    project.mendloop(&format!("approve {} --no-wait", project.id())).exits(0);
    assert_eq!(project.read("ran"), "before\n");
    project.mendloop("resume").exits(0);
    assert_eq!(project.read("ran"), "before\nafter\n");
}

#[test]
fn a_late_or_second_decision_is_refused() {
    let project = Project::with_workflow(ASKS);
    for first in ["cancel", "reject", "approve --no-wait"] {
        project.mendloop("run w.toml").exits(3);
        project.mendloop(&format!("{first} {}", project.id())).exits(0);
        project.mendloop(&format!("approve {}", project.id())).exits(2);
    }
    assert!(!project.read("ran").contains("after"));
}

#[test]
fn retry_from_a_step_voids_the_approval_after_it() {
    let project = Project::with_workflow(ASKS);
    project.mendloop("run w.toml").exits(3);
    let id = project.id();
    project.mendloop(&format!("approve {id}")).exits(0);
    project.mendloop(&format!("retry {id}")).exits(2).says("--from");
    project.mendloop(&format!("retry {id} --from before")).exits(3);
    project.mendloop(&format!("reject {id} --note 'not now'")).exits(0).says("not now");
    project.mendloop(&format!("retry {id} --from after")).exits(3);
    assert_eq!(project.read("ran"), "before\nafter\nbefore\n");
}

#[test]
fn until_still_holds_after_a_wait_and_no_longer_once_it_has_paused() {
    let project = Project::with_workflow(&format!("{ASKS}\nsteps.beside.run = 'true'"));
    project.mendloop("run w.toml --until ask").exits(3);
    assert_eq!(project.json(&format!("approve {}", project.id()), 0)["status"], "paused");
    assert_eq!(project.read("ran"), "before\n");
    project.mendloop(&format!("resume {}", project.id())).exits(0);
    assert_eq!(project.read("ran"), "before\nafter\n");
}

#[test]
fn a_policy_that_renders_as_blank_or_false_asks() {
    for policy in ["{{ 1 > 2 }}", "{% if false %}x{% endif %} ", "{{ none }} ", "{{ [] }}"] {
        let workflow =
            format!("steps.ask = {{ uses = 'approval', with.approve_because = '{policy}' }}");
        Project::with_workflow(&workflow).mendloop("run w.toml").exits(3);
    }
}

#[test]
fn cancelling_a_run_that_never_had_its_slot_cleans_up_nothing() {
    let project = Project::with_workflow(&format!("concurrency = 1\n{HELD}"));
    let _holder = project.spawn("run w.toml");
    project.await_file("pid");
    let mut queued = project.spawn("run w.toml");
    queued.until("The run waits").unwrap();
    project.mendloop(&format!("cancel {}", project.id())).exits(0);
    assert_eq!(queued.code(), Some(1));
    assert_eq!(
        (text(&project.latest()["status"]), &*project.read("ran")),
        ("cancelled", "first\n")
    );
}
