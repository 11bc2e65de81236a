//! A repair that moves between machines, which share only the database and the forge.

use super::cluster::Cluster;
use crate::forges::site::{FIX, Site};
use crate::project::{Project, output, text, wait_for};
use crate::repairs::HONEST;
use crate::serving::serve;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_repair_that_began_on_one_machine_ends_on_another_with_one_pull_request() {
    let cluster = Cluster::started();
    let first = Site::github();
    let mut second = Project::plain();
    second.env = first.env.clone();
    second.sh(&format!(
        "git clone -q {} .; git remote set-url origin {}; echo mendloop.toml >> .git/info/exclude",
        first.git("remote get-url origin"),
        first.sh("git remote get-url origin")
    ));
    // On the first machine, verification hangs once the action is done.
    let config = format!(
        "[store]\nurl = '{}'\nlease = '3s'\n\
         [repo]\ncheck = '[ ! -e ~/edited ] || {{ echo > ~/verifying; sleep 300; }}'\n[forge]\n{}",
        cluster.url(),
        first.forge
    );
    for machine in [&first.project, &second] {
        machine.agent(&["lib.sh"], &format!("{HONEST}; echo > ~/edited"), &config);
    }

    let driver = first.spawn(FIX);
    first.await_file("../verifying");
    let _server = serve(&second, "");
    drop(driver);
    first.sh("rm -rf .git/mendloop ../.local");
    wait_for("the pull request", || second.latest()["status"] != "running");
    let run = second.latest();
    assert_eq!(run["waiting_for"], "merge", "{run:#}");

    assert_eq!(first.states(), "open / open");
    assert_eq!((first.actions(), second.read("../calls")), (1, "review\n".into()));
    assert_eq!(output(&run, "verify")["proof"], "reproduced");
    assert_eq!(first.tip("mendloop/issue-1"), text(&output(&run, "action")["commit"]));
}
