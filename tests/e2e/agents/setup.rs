//! `init` and `doctor`, with a PATH that holds only stand-ins and the few tools that they need.

use super::*;

/// A project that finds only these agents, each of which would leave a trace if it were run.
fn with_agents(agents: &[&str]) -> Project {
    let (mut project, _) = Project::broken(0);
    project.sh("mkdir ~/bin; for tool in git sh chmod; do ln -s $(command -v $tool) ~/bin; done");
    for agent in agents {
        project.write(&format!("../bin/{agent}"), "#!/bin/sh\necho run >> ~/calls\n");
        project.sh(&format!("chmod +x ~/bin/{agent}"));
    }
    project.set("PATH", project.home.join("bin"));
    project
}

/// The worst status among the checks of one name, with all that they say.
fn verdict(project: &Project, code: i32, name: &str) -> (&'static str, String) {
    let checks = project.json("doctor", code)["checks"].as_array().unwrap().clone();
    let checks = Vec::from_iter(checks.into_iter().filter(|check| check["name"] == name));
    assert!(checks.iter().all(|check| check["status"] == "ok" || check["remedy"].is_string()));
    let worst = ["failed", "warning", "ok"]
        .into_iter()
        .find(|status| checks.iter().any(|check| check["status"] == *status));
    (worst.unwrap(), Value::from(checks).to_string())
}

#[test]
fn init_offers_the_agents_on_path_without_running_or_choosing_one() {
    let project = with_agents(&["codex"]);
    project.write("../bin/claude", "not executable");
    assert!(
        !project.mendloop("init").exits(0).says("`codex` is on PATH").stdout.contains("claude")
    );
    assert!(verdict(&project, 0, "agent").1.contains("builtin"));
    assert!(calls(&project).is_empty());
}

#[test]
fn init_takes_an_agent_from_a_flag_or_from_an_answer_at_the_terminal() {
    let project = with_agents(&["claude", "codex"]);
    project.mendloop("init --agent claude").exits(0);
    assert!(verdict(&project, 0, "agent").1.contains("bin/claude"));

    let mut project = with_agents(&["claude", "codex"]);
    let (_, path) = project.env.pop().unwrap();
    let terminal =
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    project.sh(&format!(
        "printf 'n\\nY\\n' | python3 -c '{terminal}' env PATH={path} {MENDLOOP} init"
    ));
    assert!(project.read("mendloop.toml").contains("\nkind = \"codex\""));
}

#[test]
fn doctor_checks_the_agent_and_its_key_by_looking() {
    let mut project = with_agents(&["claude"]);
    project.write("mendloop.toml", "agent.kind = 'codex'");
    let (status, said) = verdict(&project, 1, "agent");
    assert!(status == "failed" && said.contains("npm install -g @openai/codex"), "{said}");
    project.write("mendloop.toml", "agent.kind = 'claude'");
    let (status, said) = verdict(&project, 0, "agent");
    assert!(status == "warning" && said.contains("set ANTHROPIC_API_KEY"), "{said}");
    project.set("ANTHROPIC_API_KEY", "dummy-key");
    assert_eq!(verdict(&project, 0, "agent").0, "ok");
    assert!(calls(&project).is_empty());
}

#[test]
fn doctor_runs_the_check_on_a_fresh_checkout_and_leaves_nothing_behind() {
    let project = with_agents(&[]);
    project.write("untracked", "");
    for (check, code, status) in [
        ("test -e lib.sh", 0, "ok"),
        ("test -e untracked", 0, "warning"),
        ("no-such-tool", 1, "failed"),
    ] {
        project.write("mendloop.toml", &format!("repo.check = '{check}'"));
        assert_eq!(verdict(&project, code, "check").0, status);
    }
    project.mendloop("doctor --quick").exits(0).says("(not run)");
    assert_eq!(project.sh("git status --porcelain"), "?? mendloop.toml\n?? untracked");
}

#[test]
fn doctor_names_a_missing_git_base_or_token_and_a_sandbox_that_is_off() {
    let project = with_agents(&[]);
    project.write("mendloop.toml", "repo.base = 'trunk'\nsandbox.mode = 'off'");
    assert!(verdict(&project, 1, "base").1.contains("`trunk` is not a commit"));
    assert_eq!(verdict(&project, 1, "sandbox").0, "warning");
    project.write(
        "mendloop.toml",
        "forge = { kind = 'gitea', repo = 'a/b', api = 'http://127.0.0.1:1/api/v1' }",
    );
    assert!(verdict(&project, 1, "forge").1.contains("GITEA_TOKEN"));
    std::fs::remove_file(project.home.join("bin/git")).unwrap();
    assert_eq!(verdict(&project, 1, "git").0, "failed");
}

#[test]
fn no_setting_hands_the_forge_s_token_to_an_agent() {
    let project = with_agents(&[]);
    for config in [
        "agent.env = ['GITHUB_TOKEN']",
        "agent.scopes = ['secret:GITEA_TOKEN']",
        "repo.env = ['GH_TOKEN']",
    ] {
        project.write("mendloop.toml", config);
        project.mendloop("doctor").exits(2).says("its own work").says("mendloop.toml");
    }
}

#[test]
fn doctor_says_which_host_a_cloud_s_sign_in_opens_or_what_it_lacks() {
    let mut project = with_agents(&["claude"]);
    project.write("mendloop.toml", "agent.kind = 'claude'");
    project.write(
        "../.claude/settings.json",
        r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": 1, "AWS_REGION": "eu-west-1"}}"#,
    );
    let (status, said) = verdict(&project, 0, "agent");
    assert!(status == "warning" && said.contains("set AWS_BEARER_TOKEN_BEDROCK"), "{said}");
    project.set("AWS_BEARER_TOKEN_BEDROCK", "dummy-key");
    let (status, said) = verdict(&project, 0, "agent");
    assert!(status == "ok" && said.contains("bedrock-runtime.eu-west-1.amazonaws.com"), "{said}");
    assert!(!said.contains("api.anthropic.com"), "{said}");
}
