//! What a workflow file can say, and what a run of it does.

use nix::sys::resource::{UsageWho, getrusage};
use serde_json::json;

use crate::project::*;

#[test]
fn the_example_waits_for_approval_and_repeats_nothing_after_it() {
    let project = Project::with_workflow(include_str!("../../examples/report.toml"));
    let run = project.json("run w.toml --input region=us", 3);
    assert_eq!((text(&run["status"]), text(&run["waiting_for"])), ("waiting", "approval"));
    project.mendloop("inbox").says("Publish 3 rows?").says("mendloop approve");
    let run = project.json(&format!("approve {} --note fine", &text(&run["id"])[..4]), 0);
    assert_eq!(output(&run, "publish")["stdout"], "published us\n");
    assert_eq!(step(&run, "fetch")["attempts"], 1);
    assert_eq!(
        (text(&output(&run, "sign_off")["by"]).is_empty(), text(&output(&run, "sign_off")["note"])),
        (false, "fine")
    );
    assert_eq!(project.json("inbox", 0), json!([]));
}

#[test]
fn independent_steps_run_at_the_same_time() {
    let meet = |me, other| {
        format!(
            "[steps.{me}]\nrun = 'touch {me}; until [ -e {other} ]; do sleep 0.01; done'\ntimeout = '30s'\n"
        )
    };
    Project::with_workflow(&(meet("a", "b") + &meet("b", "a"))).mendloop("run w.toml").exits(0);
}

#[test]
fn an_input_reaches_a_step_as_exactly_its_text() {
    let project = Project::with_workflow(
        r#"inputs.x = {}
        steps.env = { run = 'printf %s "$X"', env.X = "{{ inputs.x }}" }
        steps.argv = { run = ["printf", "%s", "{{ steps.env.stdout }}"], needs = ["env"] }"#,
    );
    let hostile = "a'b\" $(touch gotcha) `id`\n{{ 1 + 1 }} {% raw %}=";
    let run = project.json(
        &format!("run w.toml --input {}", shlex::try_quote(&format!("x={hostile}")).unwrap()),
        0,
    );
    assert_eq!(output(&run, "argv")["stdout"], hostile);
    assert!(!project.root.join("gotcha").exists());
}

#[test]
fn a_failure_skips_what_follows_but_not_always_steps() {
    let project = Project::with_workflow(
        r#"steps.a.run = "echo boom >&2; exit 7"
        steps.b = { run = "true", needs = ["a"] }
        steps.c = { uses = "set", needs = ["b"], always = true, with.saw = "{{ run.status }} {{ steps.a.code }}" }"#,
    );
    let run = project.json("run w.toml", 1);
    assert_eq!((text(&run["status"]), text(&step(&run, "b")["status"])), ("failed", "skipped"));
    assert_eq!(output(&run, "c")["saw"], "failed 7");
    assert_eq!(project.mendloop(&format!("logs {} a", project.id())).stdout, "boom\n");
}

#[test]
fn branches_of_an_if_join_again() {
    let project = Project::with_workflow(
        r#"steps.yes = { run = "true", if = "1 < 2" }
        steps.no = { run = "true", if = "1 > 2" }
        steps.after_no = { run = "true", needs = ["no"] }
        steps.join = { run = "true", needs = ["yes", "no"] }"#,
    );
    let run = project.json("run w.toml", 0);
    assert_eq!(
        ["no", "after_no", "join"].map(|name| text(&step(&run, name)["status"])),
        ["skipped", "skipped", "succeeded"]
    );
}

#[test]
fn retries_keep_the_key_and_a_redo_changes_it() {
    let project = Project::with_workflow(
        r#"[steps.build]
        run = 'echo $MENDLOOP_STEP_KEY >> keys; [ $MENDLOOP_ATTEMPT = 2 ]'
        retry = { attempts = 2, backoff = "10ms" }
        [steps.test]
        run = "exit 1"
        needs = ["build"]
        redo = { from = "build", times = 1 }"#,
    );
    assert_eq!(step(&project.json("run w.toml", 1), "test")["attempts"], 2);
    let keys = project.read("keys");
    let keys: Vec<&str> = keys.lines().collect();
    assert!(
        keys.len() == 4 && keys[0] == keys[1] && keys[1] != keys[2] && keys[2] == keys[3],
        "{keys:?}"
    );
}

#[test]
fn a_gate_ends_the_run_with_every_unmet_rule_and_a_broken_one_stays_shut() {
    let workflow = |rule: &str| {
        format!(
            r#"steps.a = {{ uses = "set", with.n = 0 }}
        steps.then = {{ run = "touch ran", needs = ["gate"] }}
        [steps.gate]
        uses = "gate"
        needs = ["a"]
        with.outcome = "empty"
        with.rules = [{{ that = "{rule}", else = "one" }}, {{ that = "true" }}, {{ that = "false", else = "two" }}]"#
        )
    };
    let project = Project::with_workflow(&workflow("steps.a.n > 0"));
    let run = project.json("run w.toml", 0);
    assert_eq!(
        (&run["status"], &run["outcome"], &run["unmet"]),
        (&json!("succeeded"), &json!("empty"), &json!(["one", "two"]))
    );
    project.write("w.toml", &workflow("steps.a.typo > 0"));
    project.mendloop("run w.toml").exits(1).says("undefined");
    assert!(!project.root.join("ran").exists());
}

#[test]
fn a_timeout_ends_grandchildren_that_hold_the_pipe_or_leave_the_session() {
    let project = Project::with_workflow(
        r#"[steps.a]
        run = "(sh -c 'echo $$ > one; exec sleep 600' &); python3 -c 'import os,time; os.setsid(); print(os.getpid(), file=open(\"two\", \"w\"), flush=True); time.sleep(600)'"
        timeout = "3s""#,
    );
    project.mendloop("run w.toml").exits(1).says("timed out after 3s");
    assert!(!is_alive(&project.await_file("one")) && !is_alive(&project.await_file("two")));
}

#[test]
fn a_short_sleep_is_waited_for_and_a_long_one_is_a_record() {
    let project = Project::with_workflow(
        r#"steps.short = { uses = "sleep", with.duration = "50ms" }
        steps.long = { uses = "sleep", with.duration = "2h", needs = ["short"] }"#,
    );
    let run = project.json("run w.toml", 3);
    assert_eq!(
        (text(&step(&run, "short")["status"]), text(&run["waiting_for"])),
        ("succeeded", "timer")
    );
    assert_eq!(project.json("resume", 3)[0]["waits"], run["waits"]);
}

#[test]
fn the_same_key_gives_the_same_run_even_to_racing_callers() {
    let project = Project::with_workflow("steps.a.run = 'echo x >> ran'");
    let racers: Vec<_> = (0..6).map(|_| project.spawn("run w.toml --key today")).collect();
    assert!(racers.into_iter().all(|racer| racer.code() == Some(0)));
    assert_eq!(
        (project.read("ran").as_str(), project.json("runs", 0).as_array().unwrap().len()),
        ("x\n", 1)
    );
}

#[test]
fn output_past_the_pipes_and_the_capture_is_kept_and_marked() {
    let project = Project::with_workflow(
        r#"steps.both.run = "head -c 65537 /dev/zero | tr '\\0' e >&2; head -c 65537 /dev/zero | tr '\\0' o"
        steps.binary.run = "printf '\\377\\376ok'""#,
    );
    let run = project.json("run w.toml", 0);
    assert_eq!(
        ["stdout", "stderr"].map(|stream| text(&output(&run, "both")[stream]).len()),
        [65537; 2]
    );
    assert_eq!(output(&run, "binary")["stdout"], "\u{fffd}\u{fffd}ok");
}

/// The peak is read by a process of its own, since it covers all of that process's children.
#[test]
fn a_gigabyte_of_output_needs_under_100_mib() {
    if std::env::var_os("MEASURING").is_none() {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        Ran::of(
            again
                .args(["--exact", "workflows::a_gigabyte_of_output_needs_under_100_mib"])
                .env("MEASURING", "1"),
        )
        .exits(0)
        .says("1 passed");
        return;
    }
    let project = Project::with_workflow("steps.a.run = 'head -c 1000000000 /dev/zero'");
    let run = project.json("run w.toml", 0);
    assert!(
        output(&run, "a")["truncated"] == true
            && text(&output(&run, "a")["stdout"]).contains("bytes left out")
    );
    let peak = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss()
        >> if cfg!(target_os = "macos") { 20 } else { 10 };
    assert!(peak < 100, "{peak} MiB");
    let log = &project.json(&format!("logs {}", project.id()), 0)[0];
    assert_eq!(std::fs::metadata(text(&log["file"])).unwrap().len(), 1_000_000_000);
}

fn chain(steps: usize) -> String {
    let link = |n| {
        format!(
            "steps.s{n} = {{ uses = 'set', needs = ['s{0}'], with.n = '{{{{ steps.s{0}.n + 1 }}}}' }}\n",
            n - 1
        )
    };
    (1..steps)
        .map(link)
        .fold("steps.s0 = { uses = 'set', with.n = 1 }\n".to_owned(), |all, line| all + &line)
}

#[test]
fn ten_thousand_steps_run_and_the_limit_is_stated() {
    let project = Project::with_workflow(&chain(10_000));
    assert_eq!(output(&project.json("run w.toml", 0), "s9999")["n"], 10_000);
    project.write("w.toml", &chain(20_001));
    project.mendloop("run w.toml").exits(2).says("the limit is 20000");
}

#[test]
fn a_configured_secret_reaches_the_step_and_no_store() {
    let mut project = Project::with_workflow(
        "inputs.x.default = ''\nsteps.a.run = 'echo \"it is $PHRASE\"; echo $PHRASE > seen'",
    );
    project.set("PHRASE", "plain-looking-words");
    project.write("mendloop.toml", "redact.env = ['PHRASE']");
    project.mendloop("run w.toml").exits(0);
    project.mendloop("run w.toml --input x=plain-looking-words").exits(2).says("secret");
    assert_eq!(project.read("seen"), "plain-looking-words\n");
    assert!(project.has_stored("it is") && !project.has_stored("plain-looking-words"));
}

#[test]
fn a_workflow_is_found_by_name_and_drawn() {
    let project = Project::plain();
    project.mendloop("graph repair").exits(0).says("redo from action");
    project.write(
        "workflows/repair.toml",
        "steps.a.run = 'true'\nsteps.end = { run = 'true', needs = ['a'] }",
    );
    assert_eq!(
        project.mendloop("graph repair --mermaid").stdout,
        "flowchart TD\n    s0[\"a\"]\n    s1[\"end\"]\n    s0 --> s1\n"
    );
}
