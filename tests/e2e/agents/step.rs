//! The `agent` kind, in workflows that are not repairs.

use serde_json::json;

use super::*;

const SORT: &str = r#"
[steps.sort]
uses = "agent"
with.prompt = "Is this a bug?"
with.schema = { required = ["kind"], properties.kind.enum = ["bug", "question"] }
"#;

/// A folder outside git whose agent is `script`.
fn asking(workflow: &str, script: &str) -> Project {
    let project = Project::with_workflow(workflow);
    project.write("agent.sh", &format!("cat > ~/prompt; echo $MENDLOOP_ROLE >> ~/calls\n{script}"));
    project.write(
        "mendloop.toml",
        &format!("{NOTES}[agent]\nkind = 'command'\ncommand = ['sh', 'agent.sh']\n"),
    );
    project
}

#[test]
fn an_invalid_answer_goes_back_once_with_the_reason_and_a_valid_one_is_the_output() {
    let script = r#"kind=rant; grep -q '"rant" is not one of' ~/prompt && kind=bug
        echo "{\"kind\": \"$kind\"}" > "$MENDLOOP_RESULT""#;
    let project = asking(SORT, script);
    assert_eq!(output(&project.json("run w.toml", 0), "sort"), &json!({"kind": "bug"}));
    assert_eq!(calls(&project), ["sort", "sort"]);

    let project = asking(SORT, "echo '[' > \"$MENDLOOP_RESULT\"");
    project.mendloop("run w.toml").exits(1).says("the answer is not JSON");
    assert_eq!(calls(&project).len(), 2);
}

#[test]
fn rules_judge_the_answer_and_one_that_cannot_be_checked_keeps_the_gate_shut() {
    let script = r#"echo '{"kind": "question"}' > "$MENDLOOP_RESULT""#;
    for (rule, code, said) in
        [("this.kind == 'bug'", 0, "ended as stopped"), ("this.safe", 1, "cannot be checked")]
    {
        let after = "[steps.act]\nrun = 'touch acted'\nneeds = ['sort']";
        let project =
            asking(&format!("{SORT}with.rules = [{{ that = \"{rule}\" }}]\n{after}"), script);
        project.mendloop("run w.toml").exits(code).says(said);
        assert!(!project.root.join("acted").exists());
    }
}

#[test]
fn items_get_throwaway_checkouts_of_their_own_even_on_a_detached_head() {
    let workflow =
        "steps.read = { uses = 'agent', for_each = [1, 2], with.prompt = 'n{{ item }}' }";
    let project = asking(workflow, "");
    project.write("agent.sh", "cat >> notes; sleep 0.3; cat notes");
    project.write("notes", "read ");
    project.sh("git init -q; git add -A; git commit -qm Start; git switch -q --detach");
    let said = output(&project.json("run w.toml", 0), "read").to_string();
    assert!(
        said.contains(r#"{"text":"read n1"}"#) && said.contains(r#"{"text":"read n2"}"#),
        "{said}"
    );
    assert_eq!(
        project.sh("git status --porcelain; find ~/.local/state -name notes -o -name 'talk-*'"),
        ""
    );
}

#[test]
fn a_step_gets_no_agent_without_its_scopes_a_sound_schema_or_a_model() {
    let project = asking(&format!("{SORT}with.scopes = ['network']"), "");
    project.mendloop("run w.toml").says("needs-scopes").says("does not grant: network");
    project.write("w.toml", &SORT.replace("required = [\"kind\"]", "type = 'array'"));
    project.mendloop("run w.toml").exits(1).says("an answer is an object");
    project.write("w.toml", SORT);
    project.write("mendloop.toml", "");
    project.mendloop("run w.toml").exits(1).says("needs a model");
    assert!(calls(&project).is_empty());
}

#[test]
fn an_answer_file_that_is_a_link_or_a_pipe_is_not_read() {
    for make in ["ln -s ~/private.json", "mkfifo"] {
        let project = asking(SORT, &format!("{make} \"$MENDLOOP_RESULT\""));
        project.write("../private.json", r#"{"kind": "bug"}"#);
        project.mendloop("run w.toml").exits(1).says("MENDLOOP_RESULT cannot be read");
    }
}

#[test]
fn a_plain_step_runs_a_script_with_no_interpreter_line_and_cannot_hang_on_the_terminal() {
    let project = Project::with_workflow("steps.a.run = ['./ask']");
    project
        .write("ask", "stty -echo < /dev/tty; read password < /dev/tty || echo refused > said\n");
    let terminal =
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    project.sh(&format!("chmod +x ask; python3 -c '{terminal}' {MENDLOOP} run w.toml"));
    assert_eq!(project.read("said"), "refused\n");
}

#[test]
fn the_example_wrapper_makes_an_agent_of_a_program_that_only_prints() {
    let project = scripted("", "", "");
    project.write("wrap.sh", include_str!("../../../examples/agents/wrap.sh"));
    let fence = "echo '```'";
    let reply = format!("echo Found it.; {fence}; cat ~/report.json; echo; {fence}");
    project.write(
        "../chat.sh",
        &format!("if grep -q '\"ambiguities\"'; then {reply}; else {}; fi", crate::repairs::HONEST),
    );
    let chat = project.home.join("chat.sh");
    project.write(
        "mendloop.toml",
        &format!(
            "{NOTES}agent = {{ kind = 'command', command = ['sh', 'wrap.sh', 'sh', {chat:?}] }}"
        ),
    );
    assert_eq!(output(&project.json(FIX, 0), "verify")["proof"], "reproduced");
}
