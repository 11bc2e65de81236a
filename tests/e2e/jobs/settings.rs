//! The keys of steps and workflows that everyday jobs need.

use serde_json::json;

use super::*;
use crate::web::server::Server;

#[test]
fn a_run_past_its_timeout_fails_and_its_handler_runs_without_needs() {
    let project = Project::with_workflow(
        "timeout = '1s'\nsteps.a.run = 'true'\nsteps.hang = { needs = 'a', run = 'sleep 600' }\n\
         steps.tell = { on_failure = true, run = ['echo', '{{ run.error }}'] }",
    );
    let run = project.json("run w.toml", 1);
    assert_eq!(run["status"], "failed");
    assert!(text(&output(&run, "tell")["stdout"]).contains("timed out after 1s"), "{run}");
    project.mendloop("incidents").says("hang");
}

#[test]
fn check_refuses_what_could_never_work() {
    for (workflow, cause) in [
        (
            "steps.a.run = 'false'\nsteps.b = { needs = 'a', if = \"run.status == 'failed'\", run = 'true' }",
            "can never run",
        ),
        ("steps.a.run = 'false'\nsteps.b = { if = 'run.failed', run = 'true' }", "can never run"),
        ("steps.a = { uses = 'workflow', with.name = 'nowhere' }", "no workflow `nowhere`"),
        ("on.workflow = { name = 'nowhere' }\nsteps.a.run = 'true'", "no workflow `nowhere`"),
        ("inputs.a = { default = 'x', choices = ['y'] }\nsteps.a.run = 'true'", "not among"),
    ] {
        jobs(&[("job", workflow)]).mendloop("check").exits(2).says(cause);
    }
}

#[test]
fn a_manual_run_has_no_tick_unless_it_is_given_one() {
    let project =
        Project::with_workflow("on.cron = '@daily'\nsteps.a.run = ['echo', '{{ tick[:10] }}']");
    project.mendloop("run w.toml").exits(1).says("--tick");
    assert_eq!(
        output(&project.json("run w.toml --tick 2026-03-04", 0), "a")["stdout"],
        "2026-03-04\n"
    );
}

#[test]
fn steps_past_the_end_of_a_field_are_taken_as_cron_takes_them() {
    let project =
        Project::with_workflow("on.cron = ['*/60 1 * * *', '30 */24 * * *']\nsteps.a.run = 'true'");
    let times = project.json("schedule w.toml --from 2026-01-01 --count 3", 0);
    assert_eq!(
        times,
        json!(["2026-01-01T00:30:00Z", "2026-01-01T01:00:00Z", "2026-01-02T00:30:00Z"])
    );
}

#[test]
fn one_workflow_s_secret_is_redacted_from_another_s_log_also_if_it_was_declared_later() {
    let mut project = jobs(&[("loud", "steps.a.run = 'echo $FIRST $SECOND; cat third.env'")]);
    project.write("third.env", "THIRD=lime-1234-kiwi");
    project.write(
        "workflows/three.toml",
        "secrets = ['THIRD']\nenv_file = 'third.env'\nsteps.a.run = 'true'",
    );
    project.write(
        "workflows/one.toml",
        "secrets = [\n  # [The] 'first'.\n  'FIRST',\n]\nsteps.a.run = 'true'",
    );
    project.set("FIRST", "plum-4711-pear");
    project.set("SECOND", "fig-0815-date");
    let server = Server::start(&project);
    project.write("workflows/two.toml", "secrets = ['SECOND']\nsteps.a.run = 'true'");
    server.get("/api/workflows").is(200);
    server.until(&server.run("loud", json!({})), "status", "succeeded");
    project.mendloop("run loud").exits(0);
    assert!(!project.has_stored("plum-4711-pear") && !project.has_stored("fig-0815-date"));
    assert!(!project.has_stored("lime-1234-kiwi"));
}

#[test]
fn a_slot_is_held_through_an_approval_unless_the_workflow_says_otherwise() {
    for (limit, second) in [("1", "slot"), ("{ limit = 1, hold = false }", "approval")] {
        let project =
            Project::with_workflow(&format!("concurrency = {limit}\nsteps.ask.uses = 'approval'"));
        project.json("run w.toml", 3);
        assert_eq!(project.json("run w.toml", 3)["waiting_for"], second);
    }
}

#[test]
fn a_manual_run_and_a_scheduled_one_do_not_overlap() {
    let project = jobs(&[(
        "job",
        "on.every = '1s'\nsteps.a.run = 'mkdir busy || echo >> clashes; sleep 1.5; rmdir busy'",
    )]);
    let _server = Server::start(&project);
    wait_for("a scheduled run", || project.root.join("busy").exists());
    project.mendloop("run job");
    wait_for("three runs", || {
        runs_of(&project, "job").iter().filter(|run| run["ended"].is_string()).count() > 2
    });
    assert_eq!(project.read("clashes"), "");
}

#[test]
fn a_pause_reaches_a_child_and_a_parent_lends_its_slot_to_others() {
    let project = jobs(&[
        ("parent", "concurrency = 1\nsteps.call = { uses = 'workflow', with.name = 'child' }"),
        ("child", "concurrency = 1\nsteps.ask.uses = 'approval'"),
    ]);
    let holder = project.json("run child", 3);
    let first = project.json("run parent", 3);
    assert_eq!(project.json("run parent", 3)["waiting_for"], "child");

    let child = format!("show {}", text(&step(&first, "call")["child"]));
    project.mendloop(&format!("pause {}", text(&first["id"]))).exits(0);
    assert_eq!(project.json(&child, 0)["status"], "paused");
    project.mendloop(&format!("approve {}", text(&holder["id"]))).exits(0);
    project.mendloop(&format!("resume {}", text(&first["id"])));
    assert_ne!(project.json(&child, 0)["status"], "paused");
}

#[test]
fn each_run_has_a_private_folder_until_it_is_collected() {
    let project = Project::with_workflow(
        "env.WHO = 'all'\nsteps.a.run = 'echo $WHO >> $MENDLOOP_RUN_DIR/note'\nsteps.b = { needs = 'a', run = ['cat', '{{ run.dir }}/note'] }",
    );
    for _ in 0..2 {
        assert_eq!(output(&project.json("run w.toml", 0), "b")["stdout"], "all\n");
    }
    project.mendloop("gc --older-than 0s").exits(0);
    assert_eq!(project.sh("ls .mendloop/runs"), "");
}

#[test]
fn a_poll_gives_up_at_its_deadline() {
    let project = Project::with_workflow(
        "steps.a = { run = 'echo >> looks; test -e never', poll = { every = '100ms', deadline = '2s' } }",
    );
    project.mendloop("run w.toml").exits(1).says("gave up polling");
    assert!(project.read("looks").lines().count() > 1);
}

#[test]
fn nothing_that_waits_for_a_success_goes_on_after_an_approval_has_expired() {
    let project = jobs(&[
        ("ask", "steps.a = { uses = 'approval', with.deadline = '1s' }"),
        (
            "parent",
            "steps.a = { uses = 'workflow', with.name = 'ask' }\nsteps.b = { needs = 'a', run = 'touch late' }",
        ),
        (
            "next",
            "on.workflow = { name = 'ask', status = 'succeeded' }\nsteps.a.run = 'touch late'",
        ),
    ]);
    let server = Server::start(&project);
    server.until(&server.run("parent", json!({})), "outcome", "expired");
    server.until(&server.run("ask", json!({})), "outcome", "expired");
    server.get("/api/workflows").is(200);
    assert!(runs_of(&project, "next").is_empty() && !project.root.join("late").exists());
}

#[test]
fn a_delivery_keeps_its_data_and_loses_its_secrets() {
    let project = jobs(&[(
        "hook",
        "on.webhook = true\nsteps.a = { uses = 'set', with.got = '{{ event.body }}' }",
    )]);
    let server = Server::start(&project);
    let issued = format!("ghp_{}", "a1B2".repeat(9));
    server
        .post(
            "/api/hooks/hook",
            json!({"cursor": "c2Vjb25kIHBhZ2U", "note": issued, "password": "blueHorse42"}),
        )
        .is(201);
    let run = server.until(
        &format!("/api/runs/{}", text(&runs_of(&project, "hook")[0]["id"])),
        "status",
        "succeeded",
    );
    assert_eq!(
        output(&run, "a")["got"],
        json!({"cursor": "c2Vjb25kIHBhZ2U", "note": "[REDACTED]", "password": "[REDACTED]"})
    );
    assert!(!project.has_stored("blueHorse42"));
}
