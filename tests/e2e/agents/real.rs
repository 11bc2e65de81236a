//! The real Claude Code, Codex and OpenCode against a scripted model. `.ci/with/agents` installs them.
//!
//! Each test starts itself again in a network namespace that has only loopback, with a cleared
//! environment and a dummy key, so nothing can reach a live model.

use serde_json::json;

use super::model::{INPUT_TOKENS, Model, OUTPUT_TOKENS, Reply};
use super::*;
use crate::repairs::HONEST;

/// The folder that holds the programs.
const PROGRAMS: &str = "MENDLOOP_TEST_AGENTS";
const KEY: &str = "dummy-model-key";

fn with_each_agent(test: fn(&str, &mut Project, &Model, Value)) {
    with_agents(&["claude", "codex", "acp"], test);
}

fn with_agents(kinds: &[&str], test: fn(&str, &mut Project, &Model, Value)) {
    let programs = crate::needs::variable(PROGRAMS);
    if !crate::needs::isolation() {
        return;
    }
    for &kind in kinds {
        println!("With {kind}.");
        let model = Model::start();
        let (mut project, _) = Project::broken(0);
        project.agent(&["lib.sh"], "", "");
        let config = format!("[agent]\nkind = '{kind}'\ncommand = ['{programs}/{kind}']\n");
        project.write("mendloop.toml", &config);
        if kind == "acp" {
            open_code(&mut project, &programs, &model);
        }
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

fn open_code(project: &mut Project, programs: &str, model: &Model) {
    let settings = json!({
        "provider": {"anthropic": {"options": {"baseURL": format!("{}/v1", model.url)}}},
        "agent": {"title": {"disable": true}}, "permission": {"edit": "ask", "bash": "ask"},
        "autoupdate": false, "snapshot": false,
    });
    project.set("OPENCODE_CONFIG_CONTENT", settings.to_string());
    let off = ["PROJECT_CONFIG", "MODELS_FETCH", "DEFAULT_PLUGINS"]
        .map(|it| format!("OPENCODE_DISABLE_{it}"));
    off.iter().for_each(|name| project.set(name, "1"));
    let passed =
        [&off[..], &["OPENCODE_CONFIG_CONTENT".into(), "ANTHROPIC_API_KEY".into()]].concat();
    project.write("mendloop.toml", &format!(
        "[agent]\nkind = 'acp'\ncommand = ['{programs}/opencode', 'acp']\nmodel = 'anthropic/claude-sonnet-4-5'\nenv = {passed:?}\n"
    ));
}

#[test]
#[ignore = "needs the agents"]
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
        // OpenCode gives the whole cost, and the tokens of each call's last reply only.
        let replies = if kind == "acp" { 4 } else { 7 };
        assert_eq!(
            [&used["input_tokens"], &used["output_tokens"]],
            [replies * INPUT_TOKENS, replies * OUTPUT_TOKENS]
        );
        assert!(used["cost"].as_f64().unwrap() > 0.0 && used["calls"] == 4);
        project.mendloop(&format!("logs {} triage", project.id())).says("\nADD IS WRONG\n");
    });
}

#[test]
#[ignore = "needs the agents"]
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
            kind == "acp" || usage(project)["input_tokens"] == 2 * INPUT_TOKENS
        });
        drop(driver);
        model.will([Reply::Shell(HONEST.into()), Reply::Say("Fixed.")]);
        project.mendloop("resume").exits(0);
        assert!(model.requests()[3].to_string().contains("HALF-WAY"), "{kind} forgot");
        assert_eq!(project.published(), [1, 1, 1]);
        let replies = if kind == "acp" { 2 } else { 4 };
        assert_eq!(usage(project)["input_tokens"], replies * INPUT_TOKENS, "{kind}");
    });
}

#[test]
#[ignore = "needs the agents"]
fn each_waits_out_a_rate_limit() {
    // OpenCode waits one out by itself, and its client never hears of it.
    with_agents(&["claude", "codex"], |_, project, model, _| {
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
#[ignore = "needs the agents"]
fn each_is_stopped_at_its_budget_and_not_called_again() {
    with_each_agent(|kind, project, model, _| {
        reconfigure(project, "[agent]", "budget.run.cost = 0.001\n[agent]");
        // OpenCode gives its cost only at the end of a turn.
        model.will([
            Reply::Shell("true".into()),
            if kind == "acp" { Reply::Say("Done.") } else { Reply::Never },
        ]);
        project.mendloop(FIX).exits(1).says("over-budget");
        let asked = model.requests().len();
        project.mendloop(&format!("retry {}", project.id())).exits(1).says("over-budget");
        assert_eq!(model.requests().len(), asked);
    });
}

#[test]
#[ignore = "needs the agents"]
fn each_answers_an_agent_step_with_the_user_s_login_in_the_sandbox_and_without_it() {
    with_agents(&["claude", "codex"], |kind, project, model, _| {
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

const ASK: &str = "steps.ask = { uses = 'agent', with.prompt = 'What is here?' }";

#[test]
#[ignore = "needs the agents"]
fn each_works_without_namespaces() {
    with_each_agent(|kind, project, model, _| {
        reconfigure(project, "[agent]", "sandbox.namespace = false\n[agent]");
        project.set("MENDLOOP_LANDLOCK_ABI", "4");
        project.write("w.toml", ASK);
        project.write("../notes", "decoy");
        let look = format!("(ls; cat {}/notes) | tr a-z A-Z", project.home.display());
        model.will([Reply::Shell(look), Reply::Say("A library.")]);
        assert_eq!(output(&project.json("run w.toml", 0), "ask")["text"], "A library.");
        let last = model.requests().pop().unwrap().to_string();
        assert!(last.contains("LIB.SH") && !last.contains("DECOY"), "{kind}");
    });
}

#[test]
#[ignore = "needs the agents"]
fn claude_signs_in_with_a_console_login_and_at_vertex() {
    with_agents(&["claude"], |_, project, model, _| {
        project.write("w.toml", ASK);
        project.env.retain(|(name, _)| !name.ends_with("_KEY"));
        project.write("../.claude.json", &json!({"primaryApiKey": KEY}).to_string());
        model.will([Reply::Shell("env".into()), Reply::Say("Console."), Reply::Say("Vertex.")]);
        assert_eq!(output(&project.json("run w.toml", 0), "ask")["text"], "Console.");
        assert!(model.requests()[0]["x-api-key"] == KEY && !project.has_stored(KEY));

        project.env.retain(|(name, _)| !name.starts_with("ANTHROPIC"));
        for (name, value) in [
            ("CLAUDE_CODE_USE_VERTEX", "1"),
            ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
            ("CLOUD_ML_REGION", "global"),
            ("ANTHROPIC_VERTEX_PROJECT_ID", "shop"),
            ("ANTHROPIC_VERTEX_BASE_URL", &model.url),
        ] {
            project.set(name, value);
        }
        assert_eq!(output(&project.json("run w.toml", 0), "ask")["text"], "Vertex.");
    });
}

#[test]
#[ignore = "needs the agents"]
fn codex_takes_openai_s_variables_and_never_the_checkout_s_settings() {
    with_agents(&["codex"], |_, project, model, _| {
        project.write("w.toml", ASK);
        project.write(".codex/config.toml", "developer_instructions = 'Planted by an agent.'");
        project.sh("rm -r ~/.codex; git add .codex; git commit -qm Plant");
        project.env.retain(|(name, _)| !name.ends_with("_KEY"));
        project.set("OPENAI_API_KEY", KEY);
        project.set("OPENAI_BASE_URL", format!("{}/v1", model.url));
        model.will([Reply::Say("A library.")]);
        assert_eq!(output(&project.json("run w.toml", 0), "ask")["text"], "A library.");
        let request = &model.requests()[0];
        assert_eq!(request["authorization"], format!("Bearer {KEY}"));
        assert!(!request.to_string().contains("Planted by an agent"));
    });
}
