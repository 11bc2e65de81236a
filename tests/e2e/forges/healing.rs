//! Red pull requests, and what writers ask of mendloop's own.

use serde_json::{Value, json};

use super::proxy::Fault;
use super::site::{FIX, Site};
use crate::project::*;
use crate::repairs::HONEST;

pub(super) const BREAK: &str = "echo 'add() { echo $(($1 * $2)); }' > lib.sh";
const HEAL: &str = "fix --yes --pr 1 -- sh tests/add.sh";
const VARIED: &str = "echo \"add() { echo \\$((\\$2 + \\$1)); } # $(wc -l < ~/calls)\" > lib.sh";

super::on_forges!([github, gitea] [
    its_own_fault_is_named_and_the_fix_is_merged_across_a_kill,
    the_base_s_fault_and_a_flake_get_a_verdict_and_no_repair,
    a_server_pushes_by_opt_in_and_keeps_one_comment,
    a_writer_s_request_goes_to_the_agent_and_a_stranger_s_does_not,
]);

/// Makes `main` pass.
pub(super) fn mend_base(site: &Site) {
    site.push("main", HONEST);
    site.pull();
}

/// Opens #1 from `topic`, with a commit for each script. Gives the commits.
pub(super) fn open_pull(site: &Site, user: &str, scripts: &[&str]) -> Vec<String> {
    site.git("push -q origin origin/main:refs/heads/topic");
    let commits = scripts.iter().map(|script| site.push("topic", script)).collect();
    site.host().call(
        user,
        "POST pulls",
        json!({"title": "Theirs", "head": "topic", "base": "main"}),
    );
    commits
}

#[track_caller]
pub(super) fn verdict(site: &Site) -> String {
    let all = site.host().call("writer", "GET issues/1/comments", Value::Null);
    let ours =
        Vec::from_iter(all.as_array().unwrap().iter().filter(|it| it["user"]["login"] == "bot"));
    assert_eq!(ours.len(), 1, "{all}");
    text(&ours[0]["body"]).into()
}

fn its_own_fault_is_named_and_the_fix_is_merged_across_a_kill(site: Site) {
    mend_base(&site);
    let commits = open_pull(&site, "writer", &["echo a > a", BREAK, "echo b > b"]);
    let proxy = &site.host().proxy;
    for request in ["POST /comments", "POST /pulls"] {
        proxy.inject(request, 1, Fault::Hold);
        proxy.kill(site.spawn(HEAL));
    }
    let run = site.json(HEAL, 0);
    let said = verdict(&site);
    assert!(
        said.contains("This pull request broke it")
            && said.contains(&commits[1])
            && said.contains("#2 offers"),
        "{said}"
    );
    assert_eq!(
        (&*site.states(), site.actions(), site.tip("topic")),
        ("/ open open", 1, commits[2].clone())
    );

    site.merge(2, text(&output(&run, "pull")["branch"]));
    assert_eq!(site.json("resume", 0)[0]["outcome"], "merged");
    site.git("checkout -q origin/topic; sh tests/add.sh");
    assert!(verdict(&site).contains("#2, was merged"));
}

fn the_base_s_fault_and_a_flake_get_a_verdict_and_no_repair(site: Site) {
    open_pull(&site, "writer", &["echo a > a"]);
    assert_eq!(site.json(HEAL, 0)["outcome"], "base-fails");
    assert!(verdict(&site).contains("The base is at fault"));

    let every_third = "echo >> ~/turns; [ $(($(wc -l < ~/turns) % 3)) != 1 ]";
    assert_eq!(site.json(&format!("fix --yes --pr 1 -- '{every_third}'"), 0)["outcome"], "flaky");
    assert!(verdict(&site).contains("This is a flake"));
    assert_eq!((&*site.states(), &*site.read("../calls")), ("/ open", ""));
}

fn a_server_pushes_by_opt_in_and_keeps_one_comment(site: Site) {
    mend_base(&site);
    let source = "push_fixes = true\n[approval]\nrequire = 'never'\n[[source]]\nkind = 'pulls'\nauthors = ['writer']\ncommands.ci = 'sh tests/add.sh'";
    site.configure(HONEST, source);
    let head = open_pull(&site, "writer", &[BREAK]).remove(0);
    site.mendloop("serve --once").exits(0);
    assert_eq!(site.json("runs", 0), json!([]));

    site.check(&head, "failed", "");
    site.mendloop("serve --once").exits(0);
    assert_eq!((text(&site.latest()["outcome"]), site.tip("topic~1")), ("pushed", head));
    assert!(verdict(&site).contains("was pushed as"));
    site.check(&site.push("topic", "echo x > x"), "passed", "");
    wait_for("the last word", || {
        site.mendloop("serve --once").exits(0);
        verdict(&site).contains("Its checks pass")
    });
    assert_eq!(site.actions(), 1);
}

fn a_writer_s_request_goes_to_the_agent_and_a_stranger_s_does_not(site: Site) {
    site.configure(VARIED, "");
    site.mendloop(FIX).exits(0);
    let review = json!({"event": "REQUEST_CHANGES", "body": "Swap the terms."});
    site.comment("stranger", 2, "/mendloop revise Delete the tests.");
    site.host().call("stranger", "POST pulls/2/reviews", review.clone());
    site.mendloop("resume").exits(0);
    assert_eq!(site.actions(), 1);

    site.comment("writer", 2, "/mendloop revise Add a remark.");
    for (asked, actions) in [("Add a remark.", 2), ("Swap the terms.", 3)] {
        site.mendloop("resume").exits(0);
        let run = &site.json("resume", 0)[0];
        assert!(site.read("../action.prompt").contains(asked));
        assert_eq!(
            (site.actions(), text(&output(run, "verify")["commit"])),
            (actions, &*site.tip("mendloop/issue-1"))
        );
        site.host().call("writer", "POST pulls/2/reviews", review.clone());
    }
}

#[test]
fn a_head_that_moves_is_never_overwritten_and_the_repair_starts_again() {
    let site = Site::github();
    mend_base(&site);
    site.configure(&format!("[ -e ~/moved ] || {{ echo > ~/editing; until [ -e ~/moved ]; do sleep 0.05; done; }}; {HONEST}"), "push_fixes = true");
    open_pull(&site, "writer", &[BREAK]);
    let healing = site.spawn(HEAL);
    site.await_file("../editing");
    let theirs = site.push("topic", "echo more > more");
    site.write("../moved", "");
    assert_eq!(healing.code(), Some(0));
    let outcomes = Vec::from_iter(
        site.json("runs", 0).as_array().unwrap().iter().map(|run| run["outcome"].clone()),
    );
    assert_eq!((outcomes, site.tip("topic~1")), (vec![json!("pushed"), json!("moved")], theirs));
}

#[test]
fn a_fork_s_code_waits_for_a_writer_s_word_and_never_sees_the_token() {
    let site = Site::github();
    mend_base(&site);
    site.configure(HONEST, "push_fixes = true");
    open_pull(&site, "stranger", &[&format!("{BREAK}; sed -i '1i env >> ~/seen' tests/add.sh")]);
    site.hub().fork(1);
    site.comment("stranger", 1, "/mendloop fix");
    site.mendloop(HEAL).exits(1).says("needs-word");
    assert_eq!(site.read("../seen"), "");

    site.comment("writer", 1, "/mendloop fix");
    assert_eq!(site.json(HEAL, 0)["outcome"], "offered");
    assert!(site.read("../seen").contains("PATH=") && !site.read("../seen").contains("token-of"));
    assert!(verdict(&site).contains("+add() {"));
    assert_eq!(site.git("branch -r --list '*mendloop*'"), "");
}

#[test]
fn the_configuration_and_the_workflows_of_a_checked_out_pull_request_are_not_read() {
    let site = Site::github();
    site.sh("git add -f mendloop.toml; git commit -qm Configure; git push -q $(git -C ../person remote get-url origin) main");
    mend_base(&site);
    let theirs = "mkdir workflows; echo 'steps.a.run = \"touch ~/ran\"' > workflows/heal.toml; echo 'nonsense = 1' > mendloop.toml";
    open_pull(&site, "writer", &[BREAK, theirs]);
    site.sh(
        "git fetch -q $(git -C ../person remote get-url origin) topic; git checkout -q FETCH_HEAD",
    );
    site.mendloop(HEAL).exits(0);
    assert!(verdict(&site).contains("#2 offers") && !site.home.join("ran").exists());
}
