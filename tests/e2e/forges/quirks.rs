//! What GitHub and Forgejo really do, as their documentation has it.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::http::{Response, serve};
use super::proxy::Fault;
use super::site::{FIX, Site};
use crate::project::*;
use crate::repairs::HONEST;

const BRANCH: &str = "mendloop/issue-1";

super::on_forges!([local, github, gitea] [
    a_branch_named_mendloop_leads_to_another_name,
    an_edited_squash_is_a_merge,
]);

fn a_branch_named_mendloop_leads_to_another_name(site: Site) {
    site.git("push -q origin origin/main:refs/heads/mendloop");
    site.mendloop(FIX).exits(0);
    site.merge(2, "mendloop-fix/issue-1");
    assert_eq!(site.json("resume", 0)[0]["outcome"], "merged");
}

fn an_edited_squash_is_a_merge(site: Site) {
    site.mendloop(FIX).exits(0);
    let squash = site.push("main", "echo 'add() { expr $1 + $2; }' > lib.sh");
    match site.host {
        Some(_) => site.close("pulls", 2),
        None => drop(site.sh(&format!("git branch -D {BRANCH}"))),
    }
    let run = &site.json("resume", 0)[0];
    assert_eq!(
        (text(&run["outcome"]), text(&output(run, "outcome")["merged_as"])),
        ("merged", &*squash)
    );
}

#[test]
fn checks_that_cannot_be_seen_block_the_merge_and_a_cancelled_twin_does_not() {
    let site = Site::github();
    site.configure(HONEST, "auto_merge = true");
    site.mendloop(FIX).exits(0);
    let commit = site.tip(BRANCH);
    for conclusion in ["cancelled", "success"] {
        site.hub().run(BRANCH, &commit, "pull_request", conclusion, "");
    }
    site.hub().mergeable_state = Some("unstable");
    site.hub().hides_check_runs = true;
    site.mendloop("resume").exits(0).says("unstable, not clean");
    assert_eq!(site.states(), "open / open");
    site.hub().hides_check_runs = false;
    assert_eq!(site.json("resume", 0)[0]["outcome"], "merged");
}

#[test]
fn a_repair_goes_on_after_its_issue_is_deleted_and_its_repository_renamed() {
    let site = Site::github();
    site.configure(HONEST, "auto_merge = true");
    site.mendloop("fix --no-bisect -- sh tests/add.sh").exits(3);
    site.hub().is_renamed = true;
    site.mendloop(&format!("approve {}", site.id())).exits(0);
    site.hub().is_renamed = false;
    site.check(&site.tip(BRANCH), "passed", "");
    site.hub().is_renamed = true;
    site.hub().deleted.push(1);
    assert_eq!(site.json("resume", 0)[0]["outcome"], "merged");
}

#[test]
fn an_issue_that_was_closed_as_a_duplicate_stays_closed() {
    let site = Site::github();
    site.mendloop(FIX).exits(0);
    site.host().call(
        "writer",
        "PATCH issues/1",
        json!({"state": "closed", "state_reason": "duplicate"}),
    );
    site.sh("rm -rf .git/mendloop");
    site.mendloop(FIX).says("is not opened again");
    assert_eq!(site.states(), "closed / open");
}

#[test]
fn an_app_signs_in_and_renews_a_token_that_is_refused() {
    let mut site = Site::github();
    site.sh("cd; openssl genrsa -out key 2048; openssl rsa -in key -RSAPublicKey_out -outform DER -out public");
    site.hub().app = Some((std::fs::read(site.home.join("public")).unwrap(), 0));
    let key = site.read("../key");
    site.project.env.retain(|(name, _)| name != "GITHUB_TOKEN");
    site.project.set("GITHUB_APP_ID", "7");
    site.project.set("GITHUB_APP_PRIVATE_KEY", &key);
    assert!(!site.mendloop("doctor").stdout.contains("write access"));
    site.host().proxy.inject("POST /pulls", 1, Fault::status(401));
    site.mendloop(FIX).exits(0);
    assert_eq!((&*site.states(), site.hub().app.as_ref().unwrap().1), ("open / open", 3));
    assert!(!site.has_stored("token-of-app") && !site.has_stored(key.lines().nth(2).unwrap()));
}

#[test]
fn api_calls_go_through_https_proxy() {
    let mut site = Site::github();
    let asked = Arc::<Mutex<Vec<String>>>::default();
    let seen = Arc::clone(&asked);
    let proxy = serve(move |request| {
        seen.lock().unwrap().push(format!("{} {}", request.method, request.path));
        Some(Response::json(502, json!({})))
    });
    site.project.set("HTTPS_PROXY", proxy);
    let api = site.host().proxy.address.replace("http://", "");
    site.forge = format!("kind = 'github'\napi = 'https://{api}/api/v3'\nrepo = 'bot/app'\n");
    site.configure(HONEST, "");
    site.mendloop("doctor").exits(1);
    assert!(asked.lock().unwrap().contains(&format!("CONNECT {api}")), "{asked:?}");
}

#[test]
fn twenty_thousand_issues_cost_few_requests_and_idling_none_that_count() {
    let site = Site::github();
    site.hub().crowd(20_000);
    site.hub().requests = [0, 0];
    site.configure(HONEST, "[[source]]\nkind = 'issues'\n[[source]]\nkind = 'actions'");
    site.mendloop(FIX).exits(0);
    let [sent, _] = site.hub().requests;
    assert!(sent < 40, "{sent}");

    site.mendloop("serve --once").exits(0);
    site.mendloop("resume").exits(0);
    site.hub().requests = [0, 0];
    site.mendloop("serve --once").exits(0);
    site.mendloop("resume").exits(0);
    let [sent, counted] = site.hub().requests;
    assert!(sent > 2 && counted == 0, "{counted} of {sent}");
}

/// Forgejo has Gitea's API, but for its runs.
#[test]
#[ignore = "needs Gitea"]
fn a_failed_run_in_forgejo_s_words_is_a_signal() {
    let site = Site::gitea();
    site.configure(HONEST, "[[source]]\nkind = 'actions'");
    let run = |id: u64, branch: &str| {
        json!({
            "id": id, "title": "Tidy add", "workflow_id": format!("{branch}.yml"), "event": "push", "prettyref": branch,
            "commit_sha": site.tip("main"), "status": "failure", "updated": "2030-01-01T00:00:00Z",
        })
    };
    let runs = json!({"total_count": 2, "workflow_runs": [run(2, "topic"), run(1, "main")]});
    site.host().proxy.inject("GET /actions/runs", 1, Fault::Answer(Response::json(200, runs)));
    site.mendloop("serve --once");
    assert!(text(&crate::incidents::only(&site)["title"]).contains("main.yml"));
}
