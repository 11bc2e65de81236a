//! The commands of someone who runs jobs.

use serde_json::json;

use super::*;
use crate::web::server::Server;

const NOTE: &str = "env.TICK = '{{ tick }}'\nsteps.a.run = 'echo $TICK >> ticks'";

#[test]
fn a_backfill_runs_each_tick_once_and_in_order_with_a_server_and_without() {
    let project = jobs(&[("job", &format!("on.cron = '@daily'\n{NOTE}"))]);
    let days = |project: &Project| {
        String::from_iter(project.read("ticks").lines().map(|tick| &tick[9..10]))
    };
    for _ in 0..2 {
        project.mendloop("backfill job --from 2026-03-02 --to 2026-03-04").exits(0);
    }
    assert_eq!(days(&project), "23");
    let server = Server::start(&project);
    let taken = server
        .post("/api/workflows/job/backfill", json!({"from": "2026-03-01", "to": "2026-03-06"}))
        .is(200);
    assert_eq!(taken["ticks"].as_array().unwrap().len(), 3);
    project.mendloop("backfill job --from 2026-03-01 --to 2026-03-07").exits(0);
    wait_for("the last tick", || days(&project).ends_with('6'));
    assert_eq!(days(&project), "231456");
    project.mendloop("backfill job --from 2026-03-02 --to 2026-03-01").exits(2).says("not after");
}

#[test]
fn a_paused_workflow_gets_no_tick_and_the_list_says_how_each_stands() {
    let project = jobs(&[
        ("job", &format!("on.every = '1s'\n{NOTE}")),
        ("witness", "on.every = '1s'\nsteps.a.run = 'false'"),
    ]);
    project.mendloop("workflows pause job").exits(0);
    let server = Server::start(&project);
    wait_for("three ticks", || runs_of(&project, "witness").len() > 2);
    assert_eq!(project.read("ticks"), "");
    project.mendloop("workflows").exits(0).says("paused").says("failed, ");
    assert_eq!(server.post("/api/workflows/job/resume", json!({})).is(200)["paused"], false);
    wait_for("a result", || server.get("/api/workflows/job").is(200)["usual_seconds"].is_number());
    let metrics = server.get("/metrics").text;
    for sample in [
        r#"last_success_timestamp_seconds{workflow="job"} 1"#,
        r#"failures_total{workflow="job"} 0"#,
        r#"duration_seconds{workflow="job"}"#,
    ] {
        assert!(metrics.contains(sample), "{metrics}");
    }
    assert!(!metrics.contains(r#"failures_total{workflow="witness"} 0"#));
    project.mendloop("workflows pause nowhere").exits(2);
}

#[test]
fn a_retry_takes_up_a_corrected_file_only_when_it_is_asked_to() {
    let first = "steps.a = { for_each = [1, 2], run = 'echo >> done' }\n";
    let project = jobs(&[("job", &format!("{first}steps.b = {{ needs = 'a', run = 'ehco' }}"))]);
    project.json("run job", 1);
    let id = text(&runs_of(&project, "job")[0]["id"]).to_owned();
    project.write("workflows/job.toml", &format!("steps.new.run = 'echo new'\n{first}steps.b = {{ needs = ['a', 'new'], run = 'echo right' }}"));
    project.mendloop(&format!("retry {id}")).exits(1).says("--latest");
    assert_eq!(output(&project.json(&format!("retry {id} --latest"), 0), "b")["stdout"], "right\n");
    assert_eq!(project.read("done"), "\n\n");
    project.mendloop("logs job").exits(0).says("right").says("new");
}

#[test]
fn logs_are_followed_by_name_and_runs_are_listed_since_a_time() {
    let project = jobs(&[(
        "job",
        "steps.a.run = 'echo early; echo > began; until [ -e go ]; do sleep 0.05; done; echo late'",
    )]);
    let _driver = project.spawn("run job");
    project.await_file("began");
    project.sh(&format!("{MENDLOOP} logs -f job a | tee seen | {{ read first; touch go; cat; }}"));
    assert_eq!(project.read("seen"), "early\nlate\n");
    for (since, count) in [("1h", 1), ("2020-01-01", 1), ("2999-01-01", 0)] {
        assert_eq!(
            project.json(&format!("runs --since {since}"), 0).as_array().unwrap().len(),
            count
        );
    }
}

#[test]
fn a_crontab_becomes_workflows_that_do_the_same() {
    let mut project = Project::plain();
    project.set("API_TOKEN", "from-the-environment");
    project.set("DB", "from-the-environment");
    let crontab = "\u{feff}MAILTO=ops\r\nGREETING = \"a {{ b }}\"\r\nAPI_TOKEN=hunter-two\r\nDB=postgres://u:hunter-two@h/db\r\n\r\n# Say the day\r\n\
        5\t4 * * MON  cd . && /bin/echo \"$GREETING\" $(date +\\%Y | cut -c1) > said\r\n@reboot start\r\n@daily cat > fed%one%two\r\n";
    project.write("crontab", crontab);
    project
        .mendloop("crontab crontab --timezone Asia/Tokyo")
        .exits(0)
        .says("MAILTO")
        .says("@reboot");
    for name in ["echo", "cat"] {
        project.mendloop(&format!("run {name}")).exits(0);
    }
    assert_eq!([project.read("../said"), project.read("../fed")], ["a {{ b }} 2\n", "one\ntwo\n"]);
    assert_eq!(
        project.json("schedule echo --from 2026-03-01 --count 1", 0),
        json!(["2026-03-01T19:05:00Z"])
    );
    assert!(!project.read("workflows/echo.toml").contains("hunter-two"));
    project.mendloop("crontab crontab").exits(2).says("exists already");
    project.write("crontab", "61 * * * * late");
    project.mendloop("crontab crontab").exits(2).says("line 1");
}
