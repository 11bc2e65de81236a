//! Intake: `scan`, `ingest`, the gate, and repairs that start from a signal.

use std::fs::File;

use serde_json::{Value, json};

use crate::project::*;

const SHOP: &str = "def unit_price(total, quantity):\n    return total / quantity\n";
const APP: &str = r#"import logging, sys
from shop import unit_price
logging.basicConfig(filename="app.log", level="INFO", format="%(asctime)s %(levelname)s %(name)s: %(message)s")
for quantity in map(int, sys.argv[1:]):
    try:
        logging.info("each costs %s, with 0 errors", unit_price(10, quantity))
    except Exception:
        logging.exception("cannot price the order, password=hunter2hunter2")
"#;
const TEST: &str = "import unittest\nfrom shop import unit_price\n\
    class Prices(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(unit_price(10, 2), 5)\n";
const MEND: &str = "sed -i 's|/ quantity$|/ quantity if quantity else 0|' shop.py\n\
    sed 's/10, 2), 5/10, 0), 0/' test_prices.py > test_empty_order.py";

/// A Python program whose tests pass, and which logs a traceback for an order of nothing.
fn shop(config: &str) -> Project {
    let project = Project::repository();
    for (path, text) in [("shop.py", SHOP), ("app.py", APP), ("test_prices.py", TEST)] {
        project.write(path, text);
    }
    project.write(".gitignore", "*.log\n*.jsonl\n__pycache__\n");
    let config =
        format!("[repo]\ncheck = 'python3 -m unittest'\n[approval]\nrequire = 'never'\n{config}");
    project.agent(&["shop.py", "new:test_empty_order.py"], MEND, &config);
    project.commit("Start");
    project
}

fn lines(signals: impl IntoIterator<Item = Value>) -> String {
    signals.into_iter().map(|signal| format!("{signal}\n")).collect()
}

/// Adds signals to a file, and ingests it.
pub fn ingest(project: &Project, signals: impl IntoIterator<Item = Value>) -> Value {
    project.write("in.jsonl", &(project.read("in.jsonl") + &lines(signals)));
    project.json("ingest in.jsonl", 0)
}

pub fn incidents(project: &Project) -> Vec<Value> {
    project.json("incidents", 0).as_array().unwrap().clone()
}

#[track_caller]
pub fn only(project: &Project) -> Value {
    let [incident] = <[Value; 1]>::try_from(incidents(project)).unwrap();
    incident
}

pub fn total(project: &Project) -> u64 {
    incidents(project).iter().map(|incident| incident["count"].as_u64().unwrap()).sum()
}

pub fn runs(project: &Project) -> usize {
    project.json("runs", 0).as_array().unwrap().len()
}

fn crash(reason: &str) -> Value {
    json!({"reason": reason, "error_kind": "Crash", "retry_exhausted": true})
}

#[test]
fn a_logged_traceback_becomes_a_pull_request_with_a_regression_test() {
    let project = shop("");
    project.sh("python3 app.py 2 0 5 0");
    project.mendloop("ingest app.log").exits(0).says("ZeroDivisionError").says("Queued 1 run.");
    project.mendloop("resume").exits(0).says("git merge mendloop/issue-1");

    let run = project.latest();
    assert_eq!(output(&run, "verify")["proof"], "regression-test");
    assert_eq!(project.published(), [1, 1, 1]);
    for prompt in ["../triage.prompt", "../action.prompt"].map(|path| project.read(path)) {
        assert!(
            prompt.contains("return total / quantity") && prompt.contains("2 times"),
            "{prompt}"
        );
        assert!(!prompt.contains("hunter2"));
    }
    assert!(!project.has_stored("hunter2"));
    let why = project.mendloop(&format!("why {}", text(&run["id"]))).exits(0);
    why.says("root cause: ZeroDivisionError").says("seen 2 times").says("this.risk in");

    project.sh("python3 app.py 0");
    project.mendloop("ingest app.log").exits(0).says("joins");
    assert_eq!((only(&project)["count"].clone(), runs(&project)), (json!(3), 1));
}

#[test]
fn a_fixed_failure_is_a_regression_only_if_the_fix_should_have_prevented_it() {
    let project = shop("");
    let failure = |more: Value| {
        let mut signal = crash("cannot price an empty order");
        signal.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        [signal]
    };
    let before = project.sh("git tag v1.0 && git rev-parse HEAD");
    ingest(&project, failure(json!({"release": "build-7"})));
    project.mendloop("resume").exits(0);
    project.sh("git merge -q mendloop/issue-1 && git tag v1.1");
    project.mendloop("resume").exits(0);
    assert_eq!(only(&project)["status"], "fixed");

    let delayed = json!({"time": "2020-05-01T10:00:00Z"});
    let without_it = ["build-7", "shop@1.0", &before[..10]].map(|name| json!({"release": name}));
    ingest(&project, [delayed].into_iter().chain(without_it).flat_map(failure));
    let incident = only(&project);
    assert_eq!((&incident["status"], &incident["fix"]["stale"]), (&json!("fixed"), &json!(4)));
    assert_eq!(runs(&project), 1);

    ingest(&project, failure(json!({"release": "shop@1.1"})));
    assert_eq!((only(&project)["status"].clone(), runs(&project)), (json!("regressed"), 2));
    project.mendloop("resume --until draft");
    assert!(text(&output(&project.latest(), "draft")["text"]).contains("This is a regression"));
}

#[test]
fn with_no_release_a_regression_waits_for_the_deployment_or_for_the_command_to_fail() {
    let fixed = |config: &str| {
        let project = shop(config);
        project.write("../one.json", &crash("cannot price an empty order").to_string());
        project.mendloop("ingest ../one.json").exits(0);
        project.mendloop("resume").exits(0);
        project.sh("git merge -q mendloop/issue-1");
        project.mendloop("resume").exits(0);
        project
    };
    let status_after = |project: &Project, id: u8, flags: &str| {
        let mut signal = crash("cannot price an empty order");
        signal["id"] = id.to_string().into();
        project.write("../one.json", &signal.to_string());
        project.mendloop(&format!("ingest {flags} ../one.json")).exits(0);
        only(project)["status"].clone()
    };
    assert_eq!(status_after(&fixed("[intake]\ndeploy_within = '1ms'"), 1, ""), "regressed");

    let flags = "--source probe";
    let project =
        fixed("[[source]]\nkind = 'http'\nname = 'probe'\nreproduce = 'test ! -e broken'");
    assert_eq!([status_after(&project, 1, ""), status_after(&project, 2, flags)], ["fixed"; 2]);
    project.write("broken", "");
    project.commit("Break it again");
    assert_eq!(status_after(&project, 3, flags), "regressed");
}

#[test]
fn a_closed_pull_request_is_not_opened_again() {
    let project = shop("[intake]\nwindow = '0s'");
    ingest(&project, [crash("cannot price an empty order")]);
    project.mendloop("resume").exits(0);
    project.sh("git branch -D mendloop/issue-1");
    project.mendloop("resume").exits(1);
    ingest(&project, [crash("cannot price an empty order")]);
    assert_eq!((only(&project)["status"].clone(), runs(&project)), (json!("declined"), 1));
}

#[test]
fn a_sources_command_gives_the_full_proof_and_a_signals_is_never_run() {
    let reproduce = "python3 -c \"import shop; shop.unit_price(1, 0)\"";
    let project =
        shop(&format!("[[source]]\nkind = 'log'\npath = '*.log'\nreproduce = '{reproduce}'"));
    project.sh("python3 app.py 0");
    project.mendloop("ingest app.log").exits(0);
    project.mendloop("resume").exits(0);
    assert_eq!(output(&project.latest(), "verify")["proof"], "reproduced");

    let claims = json!({"reason": "run me", "source": "*.log", "reproduce": "touch ran", "severity": "fatal", "detail": "x"});
    ingest(&project, [claims]);
    let run = project.id();
    project.mendloop(&format!("resume {run} --until intake"));
    assert_eq!(output(&project.latest(), "intake")["command_line"], Value::Null);
}

#[test]
fn scan_ranks_groups_says_what_the_gate_would_do_and_stores_nothing() {
    let project = shop("");
    project.sh(
        "python3 app.py 0 1 0; echo '2026-03-01 10:00:00,000 ERROR root: disk is slow' >> app.log",
    );
    let scan = project.json("scan --lines app.log", 0);
    let group = |at: usize, key: &str| scan["groups"][at][key].clone();
    assert_eq!(
        (&scan["failures"], group(0, "count"), group(1, "count")),
        (&json!(3), json!(2), json!(1))
    );
    assert_eq!((&group(0, "lines")[0], &group(0, "gate")["admitted"]), (&json!(1), &json!(true)));
    project.mendloop("scan app.log").exits(0).says("observe (evidence, threshold)");
    assert_eq!(project.json("scan --all app.log", 0)["failures"], 4);

    project.sh("gzip -c app.log > ../app.gz; head -c 150 ../app.gz > ../cut.gz");
    let mut piped = project.command(MENDLOOP);
    piped.args(["--json", "scan", "-"]).stdin(File::open(project.home.join("app.gz")).unwrap());
    assert_eq!(Ran::of(&mut piped).exits(0).json()["failures"], 3);
    project.mendloop("scan ../cut.gz").exits(2).says("breaks off");
    project.mendloop("scan app.log gone.log").exits(2).says("cannot read gone.log");
    project.mendloop("ingest .").exits(2).says("is a folder");
    assert!(!project.root.join(".mendloop").exists());
}

#[test]
fn a_log_counts_once_under_any_name_and_a_grown_one_adds_what_is_new() {
    let project = Project::plain();
    let log = |day: u32, count: usize| {
        format!("INFO started on day {day}\n{}", "ERROR no route\n".repeat(count))
    };
    for (name, text, expected) in [
        ("app.log", log(1, 2500), 2500),
        ("app.log", log(1, 2500), 2500),
        ("app.log", log(1, 2600), 2600),
        ("old-copy.log", log(1, 700), 2600),
        ("app.log", log(2, 5), 2605),
    ] {
        project.write(name, &text);
        project.mendloop(&format!("ingest {name}")).exits(0);
        assert_eq!(only(&project)["count"], expected, "{name}");
    }
    let before = incidents(&project);
    project.sh("gzip -c app.log > app.log.1.gz");
    project.mendloop("ingest app.log.1.gz app.log").exits(0).says("Nothing new");
    assert_eq!(incidents(&project), before);
}

#[test]
fn processes_that_ingest_at_once_count_each_record_once_and_queue_one_run() {
    let project = Project::plain();
    for name in ["a", "b"] {
        let numbered =
            |n| json!({"reason": "no route", "error_kind": "E", "run_id": format!("{name}{n}")});
        project.write(name, &lines((0..2100).map(numbered)));
    }
    for ingest in ["a", "b", "a b", "b a"].map(|files| project.spawn(&format!("ingest {files}"))) {
        assert_eq!(ingest.code(), Some(0));
    }
    assert_eq!((total(&project), runs(&project)), (4200, 1));
}

#[test]
fn ids_never_part_one_failure_and_a_status_or_another_word_does() {
    let project = Project::plain();
    let failed = |n| json!({"reason": format!("run {n} failed"), "run_id": format!("r{n}"), "workflow_id": "sync", "stage_id": "fetch"});
    ingest(&project, (100..125).map(|n| failed(n * 1013)));
    assert_eq!((only(&project)["count"].clone(), runs(&project)), (json!(25), 1));
    let call = |status| json!({"reason": "the call failed", "tool_name": "crm", "status": status});
    ingest(&project, [call(401), call(503), json!({"level": 50, "msg": "cannot read the cart"})]);
    ingest(&project, [json!({"level": 50, "msg": "cannot write the cart"})]);
    assert_eq!(incidents(&project).len(), 5);
}

#[test]
fn a_signal_keeps_its_fields_counts_once_by_its_id_and_a_bad_line_stops_nothing() {
    let mut project = Project::plain();
    project.set("DB", "tr0ub4dor&3/x");
    project.write("mendloop.toml", "[redact]\nenv = ['DB']\n");
    let signal = json!({"id": "1", "reason": "a", "attempt": 2, "files_touched": ["x"], "team": {"name": "eu"}});
    let deep = (0..110).fold(json!(1), |inner, _| json!([inner]));
    let odd = json!({"reason": "b tr0ub4dor&3/x or tr0ub4dor%263%2Fx", "fingerprint": "\0".repeat(5000), "deep": deep, "severity": "fatal", "detail": "d"});
    project.write("in.jsonl", &format!("{signal}\n{{\"reason\": \n{signal}\n{odd}\n"));
    project.mendloop("ingest in.jsonl").exits(0).says("in.jsonl: line 2");
    assert_eq!((total(&project), runs(&project)), (2, 1));
    assert!(!project.has_stored("tr0ub4dor"));

    let incident =
        incidents(&project).into_iter().find(|incident| incident["title"] == "a").unwrap();
    let why = project.json(&format!("why {}", &text(&incident["id"])[..6]), 0);
    for (name, value) in signal.as_object().unwrap() {
        assert_eq!(&why["samples"][0][name], value);
    }
    project.write("bad.jsonl", "{\"reason\": \n");
    project.mendloop("ingest bad.jsonl").exits(2).says("no line of bad.jsonl");
    project.mendloop("why nothing").exits(2).says("there is no incident");
}

#[test]
fn an_observation_gets_a_run_when_it_grows_and_its_repeats_get_no_second() {
    let project = Project::plain();
    let bare = json!({"reason": "the export is late", "fingerprint": "late"});
    ingest(&project, vec![bare.clone(); 5]);
    assert_eq!((only(&project)["status"].clone(), runs(&project)), (json!("observed"), 0));
    project
        .mendloop("why late")
        .exits(0)
        .says("NO   evidence")
        .says("seen 5 times, and the threshold is 3");

    ingest(
        &project,
        [json!({"reason": "the export is late", "fingerprint": "late", "error_kind": "Timeout"})],
    );
    assert_eq!((only(&project)["status"].clone(), runs(&project)), (json!("open"), 1));
    project.mendloop(&format!("cancel {}", project.id()));
    ingest(&project, [bare.clone()]);
    project.mendloop("why late").exits(0).says("the duplicate window is 1day");
    assert_eq!(runs(&project), 1);

    project.write("mendloop.toml", "[intake]\nwindow = '0s'\n");
    ingest(&project, [bare.clone()]);
    ingest(&project, [bare]);
    assert_eq!(runs(&project), 2);
}

#[test]
fn the_gates_figures_and_the_users_rules_are_obeyed() {
    let project = Project::plain();
    let log = "ERROR health check\nERROR no route to eu\nERROR no route to us\nERROR full disk\nERROR full disk\nERROR full disk\n";
    project.write("app.log", log);
    let config = "[intake]\nevidence = false\nthreshold = 2\nper_day = 1\n[[signals.group]]\nname = 'routes'\nmatch = 'no route'\n";
    project.write("mendloop.toml", &format!("{config}[[signals.ignore]]\nmatch = 'health'\n"));
    let ingested = project.json("ingest app.log", 0);
    assert_eq!((&ingested["counted"], &ingested["ignored"]), (&json!(5), &json!(1)));
    let [disk, routes] = <[Value; 2]>::try_from(incidents(&project)).unwrap();
    assert_eq!((&disk["status"], &routes["count"]), (&json!("open"), &json!(2)));
    assert!(text(&routes["unmet"][0]).contains("1 of the 1 incidents"));

    project.write("mendloop.toml", config);
    assert_eq!(project.json("ingest app.log", 0)["counted"], 1);
    project.write("mendloop.toml", "[intake]\nthreshold = 0\n");
    project.mendloop("ingest app.log").exits(2).says("mendloop.toml:2");
}

#[test]
fn a_muted_incident_is_counted_merged_ones_count_as_one_and_a_person_can_queue_one() {
    let project = Project::plain();
    let named = |name: &str| json!({"reason": name, "fingerprint": name, "error_kind": "E"});
    ingest(&project, [named("alpha"), named("beta")]);
    project.mendloop("incidents mute alpha --note 'their outage'").exits(0);
    project.mendloop("incidents merge beta --into alpha").exits(0).says("count of 2");
    project.mendloop("incidents merge alpha --into beta").exits(0);
    project.mendloop("incidents merge alpha --into alpha").exits(2).says("itself");
    ingest(&project, [named("beta"), named("beta"), named("alpha")]);
    let incident = only(&project);
    assert_eq!(
        (&incident["count"], &incident["status"], runs(&project)),
        (&json!(5), &json!("muted"), 0)
    );
    let counts = incident["history"]["counts"].as_array().unwrap().iter();
    assert_eq!(counts.map(|bucket| bucket["count"].as_u64().unwrap()).sum::<u64>(), 5);
    project
        .mendloop("why beta")
        .exits(0)
        .says(&format!("Merged into incident {}", text(&incident["id"])));

    project.mendloop("incidents mute beta --for 1ms").exits(0);
    assert_eq!(only(&project)["status"], "observed");
    for _ in 0..2 {
        project.mendloop("incidents queue alpha").exits(0).says("mendloop resume");
    }
    assert_eq!((only(&project)["status"].clone(), runs(&project)), (json!("open"), 1));
}

#[test]
fn each_workflow_that_takes_a_kind_gets_the_signal_and_one_that_cannot_start_stops_no_other() {
    let project = Project::plain();
    let note = "on.signal = 'question'\n[steps.note]\nenv.SAID = '{{ signal.reason }} x{{ incident.requesters | length }}'\nrun = 'echo \"$SAID\" >> said'\n";
    project.write("workflows/one.toml", note);
    project.write("workflows/needy.toml", &format!("inputs.region = {{}}\n{note}"));
    let ask = |who: &str| [json!({"kind": "enquiry", "reason": "How {{ 1 }}?", "requester": who})];
    ingest(&project, ask("ann"));
    assert!(text(&only(&project)["unmet"][0]).contains("no workflow has"));

    project.sh("sed -i s/question/enquiry/ workflows/*.toml");
    for who in ["ann", "ANN", "bo"] {
        ingest(&project, ask(who));
        project.mendloop("resume").exits(0);
    }
    assert_eq!(project.read("said"), "How {{ 1 }}? x1\nHow {{ 1 }}? x2\n");
    assert_eq!(only(&project)["status"], "handled");
    project.mendloop(&format!("why {}", project.id())).exits(0).says("`needy` cannot start");
}

#[test]
fn a_chain_of_signal_steps_ends_at_the_depth_limit() {
    let project = Project::plain();
    let again = "on.signal = 'echo'\n[steps.again]\nuses = 'signal'\nwith.kind = 'echo'\nwith.reason = 'again'\nwith.fingerprint = 'after {{ run.id }}'\nwith.depth = 0\n";
    project.write("workflows/echo.toml", again);
    ingest(&project, [json!({"kind": "echo", "reason": "first", "fingerprint": "first"})]);
    for _ in 0..6 {
        project.mendloop("resume").exits(0);
    }
    assert_eq!(runs(&project), 4);
    let last = project.latest();
    assert!(text(&output(&last, "again")["unmet"][0]).contains("link 4 of a chain"), "{last}");
}

#[test]
fn requests_that_differ_in_a_number_and_tasks_that_differ_in_their_detail_stay_apart() {
    let project = Project::plain();
    let request = |reason: &str| json!({"kind": "advisory", "reason": reason});
    let task = |detail: &str| json!({"kind": "task", "title": "Update docs", "detail": detail});
    ingest(
        &project,
        [
            request("CVE-2024-1111"),
            request("CVE-2025-2222"),
            task("the API"),
            task("the guide"),
            task("the  guide\n"),
        ],
    );
    assert_eq!(incidents(&project).len(), 4);
}

#[test]
fn a_json_document_without_records_is_refused_and_does_not_pass_for_a_clean_log() {
    let project = Project::plain();
    project.write("pretty.json", "{\n  \"name\": \"a\"\n}\n");
    for command in ["scan", "ingest"] {
        project.mendloop(&format!("{command} pretty.json")).exits(2).says("holds nothing");
    }
}
