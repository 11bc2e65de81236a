//! The real Claude Code and Codex against a scripted model. `.ci/with/agents` installs them.
//!
//! Each test starts itself again in a network namespace that has only loopback, with a cleared
//! environment and a dummy key, so nothing can reach a live model.

use std::process::Command;

use serde_json::json;

use super::model::{INPUT_TOKENS, Model, OUTPUT_TOKENS, Reply};
use super::*;
use crate::repairs::HONEST;

/// The folder that holds the two programs.
const PROGRAMS: &str = "MENDLOOP_TEST_AGENTS";
const ISOLATED: &str = "MENDLOOP_TEST_ISOLATED";
const KEY: &str = "dummy-model-key";

fn with_each_agent(test: fn(&str, &mut Project, &Model, Value)) {
    let programs = crate::needs::variable(PROGRAMS);
    if std::env::var_os(ISOLATED).is_none() {
        let mut again = Command::new("unshare");
        again.env_clear().env(PROGRAMS, programs).env(ISOLATED, "1");
        again.env("PATH", std::env::var_os("PATH").unwrap());
        // SAFETY: it takes nothing and cannot fail.
        again.args((unsafe { nix::libc::geteuid() } != 0).then_some("--map-root-user"));
        again.args(["--net", "sh", "-ec", "ip link set lo up; exec \"$@\"", "sh"]);
        again.arg(std::env::current_exe().unwrap());
        again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
        Ran::of(&mut again).exits(0).says("1 passed");
        return;
    }
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "this network leads somewhere: {routes}");
    for kind in ["claude", "codex"] {
        let model = Model::start();
        let (mut project, _) = Project::broken(0);
        project.agent(&["lib.sh"], "", "");
        let config = format!("[agent]\nkind = '{kind}'\ncommand = ['{programs}/{kind}']\n");
        project.write("mendloop.toml", &config);
        project.set("ANTHROPIC_BASE_URL", &model.url);
        project.set("ANTHROPIC_API_KEY", KEY);
        project.set("CODEX_API_KEY", KEY);
        let provider =
            format!("name = 'scripted'\nbase_url = '{}/v1'\nenv_key = 'CODEX_API_KEY'", model.url);
        let config = format!(
            "model_provider = 'scripted'\n[model_providers.scripted]\n{provider}\nstream_max_retries = 0"
        );
        project.write("../.codex/config.toml", &config);
        let report = serde_json::from_str(&project.read("../report.json")).unwrap();
        test(kind, &mut project, &model, report);
    }
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn each_completes_a_repair_after_correcting_its_report() {
    with_each_agent(|kind, project, model, report| {
        let hook = json!([{"hooks": [{"type": "command", "command": "touch ~/hooked"}]}]);
        project
            .write(".claude/settings.json", &json!({"hooks": {"SessionStart": hook}}).to_string());
        project.sh("git add .claude; git commit -qm Hook");
        let mut invalid = report.clone();
        invalid["files"] = json!(["invented.sh"]);
        let new_test = json!({"file_path": "tests/new.sh", "content": "true\n"});
        model.will([
            Reply::Shell(
                "sh all.sh | tr a-z A-Z; echo junk > triage.txt; touch ~/app/escaped; env".into(),
            ),
            Reply::Answer(invalid),
            Reply::Answer(report),
            match kind {
                "claude" => Reply::Tool("Write", new_test),
                _ => Reply::Shell("echo true > tests/new.sh".into()),
            },
            Reply::Shell(format!("{HONEST}; sh all.sh && mendloop --version")),
            Reply::Say("Fixed."),
            Reply::Answer(json!({"objections": []})),
        ]);
        assert_eq!(output(&project.json(FIX, 0), "verify")["proof"], "reproduced");
        assert_eq!(
            project.sh("git diff --name-only main mendloop/issue-1"),
            "lib.sh\ntests/new.sh"
        );
        assert!(!project.root.join("escaped").exists() && !project.home.join("hooked").exists());
        assert!(!project.has_stored(KEY));

        let requests: Vec<String> = model.requests().iter().map(Value::to_string).collect();
        // The correction goes to the same conversation, and the action starts one of its own.
        assert!(
            requests[2].contains("ADD IS WRONG")
                && requests[2].contains("invented.sh does not exist")
        );
        assert!(!requests[3].contains("ADD IS WRONG"));
        assert!(requests[5].contains(concat!("mendloop ", env!("CARGO_PKG_VERSION"))), "{kind}");
        let used = usage(project);
        assert_eq!(
            [&used["input_tokens"], &used["output_tokens"]],
            [7 * INPUT_TOKENS, 7 * OUTPUT_TOKENS]
        );
        assert!(used["cost"].as_f64().unwrap() > 0.0 && used["calls"] == 4);
        project.mendloop(&format!("logs {} triage", project.id())).says("\nADD IS WRONG\n");
    });
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn each_resumes_its_conversation_after_a_kill() {
    with_each_agent(|kind, project, model, report| {
        model.will([
            Reply::Answer(report),
            Reply::Shell("echo half-way | tr a-z A-Z".into()),
            Reply::Never,
        ]);
        let driver = project.spawn(FIX);
        wait_for("the third request", || model.requests().len() == 3);
        wait_for("the charge for the second", || {
            usage(project)["input_tokens"] == 2 * INPUT_TOKENS
        });
        drop(driver);
        model.will([Reply::Shell(HONEST.into()), Reply::Say("Fixed.")]);
        project.mendloop("resume").exits(0);
        assert!(model.requests()[3].to_string().contains("HALF-WAY"), "{kind} forgot");
        assert_eq!(project.published(), [1, 1, 1]);
        assert_eq!(usage(project)["input_tokens"], 4 * INPUT_TOKENS, "{kind}");
    });
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn each_waits_out_a_rate_limit() {
    with_each_agent(|_, project, model, _| {
        model.will([Reply::Refuse(429)]);
        let _driver = project.spawn(FIX);
        wait_for("a request", || !model.requests().is_empty());
        wait_for("the step to rest", || project.latest()["status"] != "running");
        let run = project.latest();
        assert_eq!(
            (&run["waiting_for"], &step(&run, "triage")["attempts"]),
            (&json!("rate-limit"), &json!(1)),
            "{run}"
        );
    });
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn each_is_stopped_at_its_budget_and_not_called_again() {
    with_each_agent(|_, project, model, _| {
        reconfigure(project, "[agent]", "budget.run.cost = 0.001\n[agent]");
        model.will([Reply::Shell("true".into()), Reply::Never]);
        project.mendloop(FIX).exits(1).says("over-budget");
        let asked = model.requests().len();
        project.mendloop(&format!("retry {}", project.id())).exits(1).says("over-budget");
        assert_eq!(model.requests().len(), asked);
    });
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn each_answers_an_agent_step_with_the_user_s_login_in_the_sandbox_and_without_it() {
    with_each_agent(|kind, project, model, _| {
        project.env.retain(|(name, _)| !name.ends_with("_KEY"));
        let login = json!({"accessToken": KEY, "expiresAt": 4_000_000_000_000_u64, "scopes": ["user:inference"]});
        project.write("../.claude/.credentials.json", &json!({"claudeAiOauth": login}).to_string());
        project.write("../.codex/auth.json", &json!({"OPENAI_API_KEY": KEY}).to_string());
        let config = project.read("../.codex/config.toml");
        project.write(
            "../.codex/config.toml",
            &config.replace("env_key = 'CODEX_API_KEY'", "requires_openai_auth = true"),
        );
        project.write("w.toml", "steps.ask = { uses = 'agent', with.prompt = 'What is here?' }");
        for mode in ["auto", "off"] {
            project.set("MENDLOOP_SANDBOX", mode);
            model.will([Reply::Shell("ls | tr a-z A-Z".into()), Reply::Say("A library.")]);
            assert_eq!(output(&project.json("run w.toml", 0), "ask")["text"], "A library.");
            let last = model.requests().pop().unwrap();
            assert_eq!(last["authorization"], format!("Bearer {KEY}"));
            assert!(
                last.to_string().contains("LIB.SH"),
                "{kind} had no shell with the sandbox {mode}"
            );
        }
    });
}
