//! Cost and time, for a run, a day and an incident.

use serde_json::json;

use super::*;

const COSTS_ONE: &str =
    r#"echo '{"cost": 1, "input_tokens": 700, "output_tokens": 30}' > "$MENDLOOP_STATUS""#;

#[test]
fn show_gives_cost_and_tokens_and_the_agent_is_told_what_is_left() {
    let script = format!("{COSTS_ONE}; echo $MENDLOOP_BUDGET >> ~/left");
    let project = scripted(&script, "budget.run.cost = 5", "");
    project.mendloop(FIX).exits(0);
    let used = usage(&project);
    assert_eq!(
        [&used["cost"], &used["calls"], &used["input_tokens"]],
        [&json!(3.0), &json!(3), &json!(2100)]
    );
    project.mendloop(&format!("show {}", project.id())).says("$3.00").says("90 out");
    assert_eq!(project.read("../left"), "5.00\n4.00\n3.00\n");
}

#[test]
fn tokens_without_a_cost_are_priced() {
    let script = r#"echo '{"input_tokens": 500000, "output_tokens": 1000}' > "$MENDLOOP_STATUS""#;
    let project = scripted(script, "", "price = { input = 2, output = 10 }");
    project.mendloop(FIX).exits(0);
    assert_eq!(usage(&project)["cost"], 3.03);
}

#[test]
fn no_retry_restart_or_new_run_calls_the_agent_once_the_incident_s_budget_is_spent() {
    let project = scripted(
        &format!("{COSTS_ONE}; [ -e ~/mended ] || exit 1"),
        "budget.incident.cost = 2",
        "",
    );
    project.mendloop(FIX).exits(1).says("over-budget").says("$2.00 of $2.00");
    let first = project.id();
    for again in [&format!("retry {first}"), &format!("retry {first} --from evidence"), FIX] {
        project.mendloop(again).exits(1).says("`budget.incident` is spent");
    }
    assert_eq!(calls(&project), ["triage", "triage"]);
    project.write("../mended", "");
    reconfigure(&project, "cost = 2", "cost = 4");
    project.mendloop(&format!("retry {first}")).exits(3);
    project.mendloop(&format!("approve {first}")).exits(0);
    assert_eq!(project.published(), [1, 1, 1]);
}

#[test]
fn a_running_agent_is_ended_when_its_cost_or_its_time_runs_out() {
    for limit in ["cost = 0.5", "time = '1s'"] {
        let script = format!("{COSTS_ONE}; echo $$ > ~/pid; exec sleep 600");
        let project = scripted(&script, &format!("budget.run.{limit}"), "");
        assert_eq!(project.json(FIX, 1)["outcome"], "over-budget");
        assert!(!is_alive(&project.read("../pid")));
        assert_eq!(calls(&project), ["triage"]);
    }
}

#[test]
fn what_was_used_before_a_kill_stays_charged() {
    let project = scripted(&format!("{COSTS_ONE}; exec sleep 600"), "budget.run.cost = 1.5", "");
    let driver = project.spawn(FIX);
    project.await_file("../calls");
    wait_for("the charge", || usage(&project)["cost"] == 1.0);
    drop(driver);
    project.mendloop("resume").exits(1).says("$2.00 of $1.50");
}

#[test]
fn the_day_s_budget_is_shared_by_two_workers_and_makes_them_wait() {
    let script = format!("{COSTS_ONE}; [ -e ~/quick ] || exec sleep 600; echo answer; exit");
    let project = scripted(&script, "budget.day.cost = 1.5", "");
    project.write(
        "w.toml",
        "steps.ask = { uses = 'agent', with.prompt = 'Well?', with.checkout = false }",
    );
    // Neither passes the limit alone.
    let workers = [project.spawn("run w.toml"), project.spawn("run w.toml")];
    assert_eq!(workers.map(Background::code), [Some(3); 2]);
    project.mendloop("resume").exits(3).says("`budget.day` is spent");
    assert_eq!(calls(&project).len(), 2);
    project.write("../quick", "");
    reconfigure(&project, "cost = 1.5", "cost = 9");
    let runs = project.json("resume", 0);
    assert_eq!([&step(&runs[0], "ask")["attempts"], &step(&runs[1], "ask")["attempts"]], [1, 1]);
}
