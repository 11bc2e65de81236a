//! What only GitHub has, against the fake; and the basic calls against an independent emulator.

use serde_json::json;

use super::site::{FIX, Site};
use crate::project::*;
use crate::repairs::HONEST;

#[test]
fn a_failed_job_s_raw_log_goes_back_with_or_without_the_checks_api() {
    let site = Site::github();
    let fake = site.host().fake.as_ref().unwrap();
    let secret = format!("ghp_{}", "a1B2c3D4e".repeat(4));
    site.configure(
        &format!("{HONEST}; wc -l < ~/calls | sed 's/^/# /' >> lib.sh"),
        "auto_merge = true",
    );
    site.mendloop(FIX).exits(0);
    for hidden in [false, true] {
        let log = format!("{}{secret}\nerror: hidden is {hidden}\n", "setting up\n".repeat(20_000));
        let commit = site.tip("mendloop/issue-1");
        fake.hub().hides_check_runs = hidden;
        fake.hub().run("mendloop/issue-1", &commit, "pull_request", "failure", &log);
        site.mendloop("resume").exits(0);
        assert!(site.read("../action.prompt").contains(&format!("error: hidden is {hidden}")));
    }
    assert!(!site.has_stored(&secret));
    for (conclusion, states) in [("skipped", "open / open"), ("success", "closed / merged")] {
        let commit = site.tip("mendloop/issue-1");
        fake.hub().run("mendloop/issue-1", &commit, "pull_request", conclusion, "");
        site.mendloop("resume").exits(0);
        assert_eq!(site.states(), states);
    }
}

#[test]
fn a_stranger_s_label_is_no_task_and_a_plan_without_drafts_gets_the_title() {
    let site = Site::github();
    site.host().fake.as_ref().unwrap().hub().has_no_drafts = true;
    site.configure(HONEST, "[repo]\ncheck = 'sh all.sh'\n[approval]\nrequire = 'never'");
    site.open_issue("stranger", "From a form", "", Some("stranger"));
    site.open_issue("writer", "Someone is on it", "", Some("writer"));
    site.git("push -q origin origin/main:refs/heads/mine");
    site.host().call(
        "writer",
        "POST pulls",
        json!({"title": "Mine", "body": "Closes #2", "head": "mine", "base": "main"}),
    );
    site.mendloop("next").exits(0).says("nothing to do");
    site.open_issue("writer", "Adding is off", "", Some("writer"));
    site.mendloop("next").exits(0).says("as a draft");
    assert_eq!((&*site.pulls()[1].title, site.actions()), ("WIP: Fix it", 1));
}

#[test]
fn only_the_latest_failed_run_on_the_base_is_a_signal() {
    let site = Site::github();
    site.configure(HONEST, "[[source]]\nkind = 'actions'");
    let fake = site.host().fake.as_ref().unwrap();
    let commit = site.tip("main");
    let counts_after = |runs: &[[&str; 3]]| {
        for [branch, event, conclusion] in runs {
            fake.hub().run(branch, &commit, event, conclusion, "error: add is wrong");
        }
        site.mendloop("serve --once");
        let incidents = site.json("incidents", 0);
        incidents
            .as_array()
            .unwrap()
            .iter()
            .map(|incident| incident["count"].clone())
            .collect::<Vec<_>>()
    };
    let red = ["main", "push", "failure"];
    let green = ["main", "push", "success"];
    assert!(
        counts_after(&[
            red,
            green,
            ["topic", "push", "failure"],
            ["main", "pull_request", "failure"]
        ])
        .is_empty()
    );
    assert_eq!(counts_after(&[red]), [1]);
    assert_eq!(counts_after(&[]), [1]);
    assert_eq!(counts_after(&[red]), [2]);
    site.mendloop("incidents").says("The job \"test\" of .github/workflows/ci.yml fails");
}

#[test]
fn doctor_names_what_the_token_lacks() {
    let mut site = Site::github();
    site.mendloop("doctor").says("bot/app on").says("as bot").says("on the forge");
    for (token, remedy) in
        [("", "set it to a token"), (&site.host().token("stranger"), "write access")]
    {
        site.project.set("GITHUB_TOKEN", token);
        site.mendloop("doctor").exits(1).says(remedy);
    }
}

#[test]
#[ignore = "needs GitHub's emulator"]
fn the_basic_calls_work_on_the_emulator() {
    let site = Site::emulator();
    site.configure(HONEST, "ask_on_issue = true");
    site.mendloop("fix --no-bisect -- sh tests/add.sh").exits(3);
    site.comment("stranger", 1, "/mendloop reject");
    site.comment("writer", 1, "/mendloop approve");
    assert_eq!(output(&site.json("resume", 0)[0], "approval")["by"], "writer (on #1)");
    site.sh("rm -rf .git/mendloop");
    site.mendloop(FIX).exits(0);
    assert_eq!(
        (&*site.states(), &site.issues()[0].labels[..]),
        ("open / open", &["mendloop".to_owned()][..])
    );
    site.merge(2, "mendloop/issue-1");
    assert_eq!(site.json("resume", 0)[0]["outcome"], "merged");
    assert_eq!(site.states(), "closed / merged");

    let number = site.open_issue("stranger", "A request", "", Some("writer"));
    assert_eq!(output(&site.json("next --until issue", 0)[0], "issue")["number"], number);
    site.write("../w.toml", super::faults::PUBLISH);
    site.mendloop("run ../w.toml").exits(0);
    site.mendloop("reset --yes").exits(0);
    assert_eq!(site.states(), "closed open closed / merged");
}
