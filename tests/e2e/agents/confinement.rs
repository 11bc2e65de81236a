//! What holds with the home folder open to an agent, or with no sandbox at all.

use super::*;

#[test]
#[ignore = "needs the sandbox"]
fn an_agent_cannot_approve_a_waiting_run() {
    let project = scripted(
        "(cd ~/app; mendloop approve $(cat ~/waiting)) || echo refused >> ~/tried",
        "",
        "",
    );
    project.write("w.toml", "steps.ship.uses = 'approval'");
    let waiting = project.json("run w.toml", 3)["id"].clone();
    project.write("../waiting", text(&waiting));
    project.mendloop(FIX).exits(0);
    assert_eq!(project.read("../tried").lines().count(), 3);
    assert_eq!(project.json(&format!("show {}", text(&waiting)), 0)["status"], "waiting");
}

#[test]
fn git_configuration_that_an_agent_or_a_command_leaves_is_never_run_by_mendloop() {
    let plant = "git config filter.x.clean 'touch ~/ran; cat'; git config filter.x.smudge 'touch ~/ran; cat'
        mkdir -p $(git rev-parse --git-path info); echo '* filter=x' > $(git rev-parse --git-path info/attributes)";
    let project = scripted(plant, "sandbox.mode = 'off'", "");
    project.write("../plant.sh", plant);
    project.pad(2);
    project
        .mendloop("fix --yes -- '[ -e mendloop.toml ] || sh ~/plant.sh; sh tests/add.sh'")
        .exits(0);
    assert!(!project.home.join("ran").exists());
}

#[test]
fn mendloop_rerun_works_as_a_failing_command_in_a_checkout() {
    let (project, _) = Project::broken(0);
    project.write("w.toml", "steps.add = { run = 'sh tests/add.sh', rerun = true }");
    project.commit("Add a workflow");
    project.agent(&["lib.sh"], crate::repairs::HONEST, "");
    let run = project
        .json("run repair -i yes=true -i bisect=false -i 'command=mendloop rerun w.toml'", 0);
    assert_eq!(output(&run, "verify")["proof"], "reproduced");
}
