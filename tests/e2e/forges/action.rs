//! The Action's script, as a runner calls it: in a new, shallow checkout with no stored state.

use serde_json::{Value, json};

use super::healing::{BREAK, mend_base, open_pull, verdict};
use super::proxy::Fault;
use super::site::Site;
use crate::project::*;

super::on_forges!([github, gitea] [
    a_failed_push_gets_one_pull_request_however_often_the_job_is_run,
    a_pull_request_gets_its_verdict_and_a_fork_only_the_summary,
]);

/// Gives the job's summary.
fn job(site: &Site, branch: &str, event: Value, code: i32) -> String {
    let host = site.host();
    let name = if event["pull_request"].is_object() { "pull_request" } else { "push" };
    site.write("../event.json", &event.to_string());
    site.write("../summary.md", "");
    site.sh(&format!(
        "rm -rf ../job ../.local/state; git clone -q --depth 1 -b {branch} $(git -C ../person remote get-url origin) ../job
        git -C ../job remote set-url origin $(git remote get-url origin); cp mendloop.toml ../job"
    ));
    let mut script = site.command(concat!(env!("CARGO_MANIFEST_DIR"), "/action/run.sh"));
    script
        .current_dir(site.home.join("job"))
        .env_remove("GITHUB_TOKEN")
        .env_remove("GITEA_TOKEN")
        .envs([
            ("INPUT_BINARY", MENDLOOP.into()),
            ("INPUT_COMMAND", "sh tests/add.sh".into()),
            ("INPUT_TOKEN", host.token("bot")),
            ("GITHUB_API_URL", format!("{}{}", host.proxy.address, host.prefix)),
            ("GITHUB_REPOSITORY", host.repo.clone()),
            ("GITHUB_EVENT_NAME", name.into()),
            ("GITHUB_EVENT_PATH", format!("{}/event.json", site.home.display())),
            ("GITHUB_STEP_SUMMARY", format!("{}/summary.md", site.home.display())),
            ("GITHUB_REF", format!("refs/heads/{branch}")),
            ("GITHUB_SHA", site.tip(branch)),
        ]);
    Ran::of(&mut script).exits(code);
    site.read("../summary.md")
}

fn a_failed_push_gets_one_pull_request_however_often_the_job_is_run(site: Site) {
    let culprit = site.tip("main");
    let refusal =
        json!({"message": "GitHub Actions is not permitted to create or approve pull requests."});
    site.host().proxy.inject(
        "POST /pulls",
        1,
        Fault::Answer(super::http::Response::json(403, refusal)),
    );
    let summary = job(&site, "main", json!({}), 1);
    assert!(summary.contains("not permitted") && summary.contains("+add() {"), "{summary}");
    for _ in 0..2 {
        let summary = job(&site, "main", json!({}), 0);
        assert!(summary.contains(&culprit[..7]) && summary.contains("The fix is in"), "{summary}");
        assert_eq!(site.states(), "open / open");
    }
    assert!(job(&site, "mendloop/issue-1", json!({}), 0).contains("mendloop's own"));
}

fn a_pull_request_gets_its_verdict_and_a_fork_only_the_summary(site: Site) {
    mend_base(&site);
    open_pull(&site, "writer", &[BREAK]);
    let event = |from: &str| {
        let base = json!({"sha": site.tip("main"), "repo": {"full_name": "ours"}});
        json!({"pull_request": {"number": 1, "base": base, "head": {"ref": "topic", "repo": {"full_name": from}}}})
    };
    assert!(job(&site, "topic", event("theirs"), 0).contains("This pull request broke it"));
    assert_eq!((&*site.comments(1), &*site.states()), ("[]", "/ open"));

    assert!(job(&site, "topic", event("ours"), 0).contains("The fix is in"));
    job(&site, "topic", event("ours"), 0);
    assert!(verdict(&site).contains("#2 offers"));
    assert_eq!((&*site.states(), site.actions()), ("/ open open", 1));
}
