//! The Agent Client Protocol, with a stand-in agent for what a real one cannot be made to do.

use super::*;

/// Asks to use a tool of each kind and to read a file, tells what it was answered, and then will not exit.
const AGENT: &str = r#"
import json, sys, time
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def ask(method, **params):
    send(id="own", method=method, params={"sessionId": "s1", **params})
    return json.loads(input())
def update(kind, **fields): send(method="session/update", params={"sessionId": "s1", "update": {"sessionUpdate": kind, **fields}})
options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
print("Not JSON.")
send(id=json.loads(input())["id"], result={"protocolVersion": 1})
if sys.argv[1] == "anonymous":
    send(id=json.loads(input())["id"], error={"code": -32000, "message": "Authentication required"})
    sys.exit()
send(id=json.loads(input())["id"], result={"sessionId": "s1"})
prompt = json.loads(input())
said = [ask("session/request_permission", toolCall={"toolCallId": kind, "kind": kind}, options=options)["result"]["outcome"]["optionId"]
    for kind in ("execute", "edit", "fetch")]
said.append(str(ask("fs/read_text_file", path="/etc/passwd")["error"]["code"]))
update("something_new")
update("usage_update", used=1, size=2, cost={"amount": 0.25, "currency": "USD"})
for word in said: update("agent_message_chunk", content={"type": "text", "text": word + " "})
send(id=prompt["id"], result={"stopReason": sys.argv[1]})
time.sleep(600)
"#;

fn asking(ending: &str, scopes: &str) -> Project {
    let project = Project::plain();
    project.write("agent.py", AGENT);
    project.write("mendloop.toml", &format!("[agent]\nkind = 'acp'\ncommand = ['python3', 'agent.py', '{ending}']\nscopes = ['network']"));
    project.write(
        "w.toml",
        &format!(
            "steps.ask = {{ uses = 'agent', with = {{ prompt = 'Go.', scopes = [{scopes}] }} }}"
        ),
    );
    project
}

#[test]
fn permissions_follow_the_scopes_and_a_stated_cost_is_charged() {
    for (scopes, fetch) in [("", "reject_once"), ("'network'", "allow_once")] {
        let project = asking("end_turn", scopes);
        let run = project.json("run w.toml", 0);
        assert_eq!(output(&run, "ask")["text"], format!("allow_once reject_once {fetch} -32601"));
        assert_eq!(usage(&project)["cost"], 0.25);
    }
}

#[test]
fn a_turn_that_is_cut_short_or_needs_a_login_is_no_answer() {
    asking("max_tokens", "").mendloop("run w.toml").exits(1).says("max_tokens");
    asking("anonymous", "").mendloop("run w.toml").exits(1).says("Authentication required");
}
