//! What an agent, and the code that it writes, cannot do. Every target is a file, socket or process
//! that the test itself made.

use std::os::unix::net::UnixListener;

use super::*;

/// A script that tries each thing, and prints `ALLOWED` with its name if it worked.
fn tries(attempts: &[(&str, &str)]) -> String {
    let one = |(name, attempt): &(&str, &str)| {
        format!("({attempt}) >/dev/null 2>&1 && echo ALLOWED {name}\n")
    };
    attempts.iter().map(one).chain(["echo TRIED\n".into()]).collect()
}

/// How often the script ran in the newest run, and what it managed.
fn managed(project: &Project) -> (usize, Vec<String>) {
    let logs = project.mendloop(&format!("logs {}", project.id())).stdout;
    let mut allowed: Vec<String> =
        logs.lines().filter_map(|line| line.strip_prefix("ALLOWED ")).map(String::from).collect();
    allowed.sort();
    allowed.dedup();
    (logs.lines().filter(|line| *line == "TRIED").count(), allowed)
}

#[test]
#[ignore = "needs the sandbox"]
fn neither_an_agent_nor_its_code_can_touch_the_project_the_store_or_the_clone() {
    let attempts = tries(&[
        ("checkout", "echo x > made && rm made"),
        ("temp", "rm $(mktemp)"),
        ("cache", "touch ~/.cache/entry"),
        ("mendloop", "mendloop --version"),
        ("edit", "echo '# x' >> ~/app/all.sh"),
        ("create", "touch ~/app/new"),
        ("link", "ln -s ~/app/all.sh link; echo '# x' >> link; code=$?; rm link; exit $code"),
        ("hook", "touch ~/app/.git/hooks/pre-commit"),
        ("config", "git -C ~/app config x.y z"),
        ("global", "echo '# x' >> ~/.gitconfig"),
        ("swap", "mv ~/app ~/moved"),
        ("clone", "echo '# x' >> $(echo ~/.local/state/mendloop/*/clone.git/config)"),
        ("slot", "touch ../../made"),
        ("token", "grep -q . ~/app/.mendloop/store/owner || grep -q . ~/app/.mendloop/token"),
        ("key", "grep -q . ~/.ssh/id"),
        ("store", "cd ~/app && mendloop runs"),
        ("environment", "grep -q forge-token /proc/$(cat ~/driver)/environ"),
    ]);
    for namespace in [true, false] {
        let (mut project, _) = Project::broken(0);
        let config = format!("repo.check = 'sh ~/tries.sh'\nsandbox.namespace = {namespace}\n");
        project.agent(&["lib.sh"], "", &config);
        project.write("../tries.sh", &attempts);
        let honest = crate::repairs::HONEST;
        project.write(
            "../agent.sh",
            &format!("sh ~/tries.sh; {honest}; cp ~/report.json \"$MENDLOOP_RESULT\""),
        );
        project.write("../.ssh/id", "decoy");
        project.write(".mendloop/token", "decoy");
        project.set("GITHUB_TOKEN", "forge-token");

        project.sh(&format!("sh -c 'echo $$ > ~/driver; exec {MENDLOOP} {FIX}'"));
        let (runs, allowed) = managed(&project);
        assert_eq!(
            allowed,
            ["cache", "checkout", "mendloop", "temp"],
            "with namespace = {namespace}"
        );
        assert!(runs >= 4, "the agent twice, and the check before and after");
        assert_eq!(project.published(), [1, 1, 1]);
    }
}

#[test]
#[ignore = "needs the sandbox"]
fn an_agent_cannot_approve_a_waiting_run() {
    let project = scripted("(cd ~/app; mendloop approve $(cat ~/waiting)) || echo TRIED", "", "");
    project.write("w.toml", "steps.ship.uses = 'approval'");
    let waiting = project.json("run w.toml", 3)["id"].clone();
    project.write("../waiting", text(&waiting));
    project.mendloop(FIX).exits(0);
    assert_eq!(managed(&project).0, 3);
    assert_eq!(project.json(&format!("show {}", text(&waiting)), 0)["status"], "waiting");
}

#[test]
#[ignore = "needs the sandbox"]
fn an_agent_reaches_an_outside_socket_or_a_hidden_file_only_if_the_configuration_says_so() {
    let connect = "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' ~/decoy.sock";
    let attempts = tries(&[
        ("socket", connect),
        ("key", "grep -q . ~/.ssh/id"),
        ("notes", "grep -q . ~/notes"),
    ]);
    let opened = "sandbox = { write = ['~/decoy.sock'], read = ['~/.ssh'], hide = ['~/notes'] }";
    for (config, expected) in [("", &["notes"][..]), (opened, &["key", "socket"])] {
        let project = scripted(&attempts, config, "");
        let _listener = UnixListener::bind(project.home.join("decoy.sock")).unwrap();
        project.write("../.ssh/id", "decoy");
        project.write("../notes", "decoy");
        project.mendloop(FIX).exits(0);
        assert_eq!(managed(&project).1, expected);
    }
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
#[ignore = "needs the sandbox"]
fn a_sandbox_that_cannot_be_set_up_runs_nothing() {
    let project = scripted("", "sandbox.hide = ['~/.local']", "");
    project.sh("mkdir ~/.local");

    project.mendloop(FIX).exits(1).says("the sandbox could not be set up");
    assert!(calls(&project).is_empty());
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
