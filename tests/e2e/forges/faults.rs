//! One issue and one pull request, whatever the network, the forge or the machine does.

use serde_json::json;

use super::http::Response;
use super::proxy::Fault;
use super::site::{FIX, Site};
use crate::project::*;
use crate::repairs::HONEST;

super::on_forges!([github, gitea] [
    lost_replies_and_server_errors_make_nothing_twice,
    a_request_that_lands_late_is_closed_as_a_twin,
    a_failed_look_up_creates_nothing_and_a_match_on_page_3_is_found,
    the_loss_of_the_store_and_other_words_make_nothing_twice,
]);

pub const PUBLISH: &str = "steps.issue = { uses = 'issue', with = { marker = 'gap', title = 'A gap', labels = ['docs'] } }";

fn lost_replies_and_server_errors_make_nothing_twice(site: Site) {
    let proxy = &site.host().proxy;
    proxy.inject("GET /issues", 2, Fault::status(503));
    proxy.inject("POST /issues", 1, Fault::LoseReply);
    proxy.inject("POST /git-receive-pack", 1, Fault::LoseReply);
    proxy.inject("POST /pulls", 1, Fault::status(500));
    proxy.inject("POST /pulls", 1, Fault::SpoilReply);
    site.mendloop(FIX).exits(0);
    assert_eq!((&*site.states(), proxy.heal(), proxy.count("POST /issues")), ("open / open", 0, 1));
    let token = site.host().token("bot");
    assert_eq!(
        Ran::of(
            site.command("grep")
                .args(["-rlaF", "-D", "skip", &token, "."])
                .arg(site.home.join(".local"))
        )
        .stdout,
        ""
    );
}

fn a_request_that_lands_late_is_closed_as_a_twin(site: Site) {
    site.write("../w.toml", PUBLISH);
    site.host().proxy.inject("POST /issues", 1, Fault::Late);
    for _ in 0..2 {
        assert_eq!(output(&site.json("run ../w.toml", 0), "issue")["number"], 1);
    }
    assert_eq!(site.states(), "open closed /");
    assert!(site.issues()[1].body.contains("a duplicate of #1"));
}

fn a_failed_look_up_creates_nothing_and_a_match_on_page_3_is_found(site: Site) {
    let host = site.host();
    let run = "run ../w.toml";
    site.write("../w.toml", PUBLISH);
    site.open_issue("stranger", "Forged", "<!-- mendloop {\"marker\":\"gap\"} -->", Some("writer"));
    assert_eq!(output(&site.json(run, 0), "issue")["number"], 2);
    let others = if host.fake.is_some() { 200 } else { 100 };
    (0..others).for_each(|_| assert!(site.open_issue("bot", "Other", "", None) > 2));
    host.proxy.inject("GET /issues", 99, Fault::status(500));
    assert_eq!(site.json(run, 3)["waiting_for"], "forge");
    host.proxy.heal();
    // Under another label it is found by its author alone, behind all the others.
    site.configure(HONEST, "label = 'renamed'");
    assert_eq!(output(&site.json("resume", 0)[0], "issue")["number"], 2);
    assert_eq!((site.issues().len(), host.proxy.count("POST /issues")), (others + 2, 1));
}

fn the_loss_of_the_store_and_other_words_make_nothing_twice(mut site: Site) {
    site.mendloop(FIX).exits(0);
    site.sh("rm -rf .git/mendloop ../.local; mv ../app ../elsewhere");
    site.project.root = site.home.join("elsewhere");
    site.project.folder = site.home.join("elsewhere");
    site.write(
        "../report.json",
        &site.read("../report.json").replace("A slip.", "The sign is wrong."),
    );
    let run = site.json(FIX, 0);
    assert_eq!(
        (&*site.states(), &*site.tip("mendloop/issue-1")),
        ("open / open", text(&output(&run, "verify")["commit"]))
    );
    assert!(site.issues()[0].body.contains("The sign is wrong."));

    site.close("pulls", 2);
    site.git("push -q origin :mendloop/issue-1");
    site.sh("rm -rf .git/mendloop ../.local");
    site.mendloop(FIX).exits(1).says("#2 was closed, and is not opened again");
    assert_eq!(
        (&*site.states(), &*site.git("branch -r --list '*mendloop*'")),
        ("open / closed", "")
    );
}

#[test]
fn a_dirty_checkout_or_another_base_stops_the_work_before_it_starts() {
    let site = Site::github();
    site.sh("echo >> lib.sh");
    site.mendloop(FIX).exits(2).says("uncommitted changes (lib.sh)").says("git stash");
    site.commit("Unpushed");
    site.mendloop(FIX).exits(2).says("git push origin main");
    site.sh("git reset -q --hard HEAD~");
    let ahead = site.push("main", "echo x > x");
    let unattended = "run repair --input 'command=sh tests/add.sh' --input bisect=false";
    site.mendloop(unattended).exits(3).says("waiting (checkout)").says("git pull origin main");
    assert_eq!((&*site.states(), &*site.read("../calls")), ("/", ""));

    site.configure(HONEST, "follow_remote = true\n[repo]\nbase = 'main'");
    let run = &site.json("resume", 3)[0];
    assert_eq!(
        (text(&run["waiting_for"]), text(&output(run, "intake")["target"]["base"])),
        ("approval", &*ahead)
    );
}

#[test]
fn a_permission_check_that_errors_keeps_the_gate_shut() {
    let site = Site::github();
    let proxy = &site.host().proxy;
    let number = site.open_issue("writer", "A question", "", None);
    site.write("../w.toml", &format!("steps.ask = {{ uses = 'approval', with.issue = {number} }}"));
    proxy.inject("POST /comments", 1, Fault::LoseReply);
    site.mendloop("run ../w.toml").exits(3);
    site.comment("writer", number, "/mendloop reject not now");
    site.comment("writer", number, "/mendloop approve");
    proxy.inject("GET /permission", 99, Fault::status(500));
    site.mendloop("resume").exits(3).says("cannot be read");
    proxy.heal();
    assert_eq!(site.json("resume", 1)[0]["unmet"], json!(["rejected by writer (on #1): not now"]));
    assert_eq!(proxy.count("POST /comments"), 1);
}

#[test]
fn a_rate_limit_parks_the_step_until_its_reset() {
    let site = Site::github();
    let proxy = &site.host().proxy;
    let limited = Response::json(403, json!({"message": "API rate limit exceeded"}));
    site.write("../w.toml", PUBLISH);
    proxy.inject("POST /issues", 1, Fault::Answer(limited.clone().with("retry-after", 1)));
    let run = site.json("run ../w.toml", 0);
    assert_eq!((&step(&run, "issue")["attempts"], &*site.states()), (&json!(1), "open /"));

    let reset = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 1800;
    let spent = limited.with("x-ratelimit-remaining", 0).with("x-ratelimit-reset", reset);
    proxy.inject("GET /issues", 1, Fault::Answer(spent));
    let run = site.json("run ../w.toml", 3);
    let asked = proxy.count("GET ");
    let until = humantime::parse_rfc3339(text(&run["waits"][0]["until"])).unwrap();
    assert_eq!(until.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs(), reset + 1);
    site.mendloop("resume").exits(3).says("rate limit");
    assert_eq!(proxy.count("GET "), asked);
}

#[test]
fn a_missing_or_wrong_token_loses_no_run() {
    let mut site = Site::github();
    site.write("../w.toml", PUBLISH);
    for (token, cause) in
        [("", "GITHUB_TOKEN is not set"), ("an-old-token", "is wrong or has expired")]
    {
        site.project.set("GITHUB_TOKEN", token);
        site.mendloop("run ../w.toml --key k").exits(3).says(cause);
    }
    let token = site.host().token("bot") + "\r\n";
    site.project.set("GITHUB_TOKEN", token);
    site.mendloop("resume").exits(0);
    assert_eq!(site.issues()[0].labels, ["mendloop", "docs"]);
}
