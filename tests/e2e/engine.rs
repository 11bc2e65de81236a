//! `for_each`, child runs, events, requests, secrets and concurrency limits.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::project::{Project, is_alive, output, step, text, wait_for};

#[test]
fn for_each_gives_outputs_in_order_and_keeps_to_its_limit() {
    let project = Project::with_workflow(
        r#"
inputs.names = { default = ["a", "skip", "$(b)", "c", "d"] }
[steps.each]
for_each = "inputs.names"
parallel = 2
if = "item != 'skip'"
env.NAME = "{{ item }}"
run = 'touch "busy.$MENDLOOP_STEP_KEY"; echo busy.* | wc -w >> widths; sleep 0.1; rm "busy.$MENDLOOP_STEP_KEY"; printf %s "$NAME"'
[steps.all]
uses = "set"
needs = ["each"]
with.names = "{{ steps.each | select | map(attribute='stdout') | list }}"
"#,
    );
    let run = project.json("run w.toml", 0);
    assert_eq!(output(&run, "all")["names"], json!(["a", "$(b)", "c", "d"]));
    assert_eq!(step(&run, "each")["items"][1]["status"], "skipped");
    assert!(project.read("widths").lines().all(|width| width.trim() <= "2"));
    assert_eq!(output(&project.json("run w.toml --input names=[]", 0), "all")["names"], json!([]));
}

#[test]
fn neither_a_crash_nor_a_retry_repeats_a_finished_item() {
    let project = Project::with_workflow(
        r#"
[steps.each]
for_each = [1, 2, 3, 4]
parallel = 1
env.N = "{{ item }}"
run = 'echo $N >> ran; if [ $N = 2 ] && mkdir once; then echo > hung; sleep 60; fi; [ $N != 3 ] || [ -e fixed ]'
[steps.after]
needs = ["each"]
run = "echo after >> ran"
"#,
    );
    let running = project.spawn("run w.toml");
    project.await_file("hung");
    drop(running);
    project.mendloop("resume").exits(1).says("1 of 4 items failed; each[2]");
    project.write("fixed", "");
    project.mendloop(&format!("retry {}", project.id())).exits(0);
    assert_eq!(project.read("ran").replace('\n', " "), "1 2 2 3 4 3 after ");
    project.write("ran", "");
    project.mendloop(&format!("retry {} --from each", project.id())).exits(0);
    assert_eq!(project.read("ran").replace('\n', " "), "1 2 3 4 after ");
}

fn family(child: &str) -> Project {
    let project = Project::with_workflow(
        r#"
name = "parent"
[steps.call]
uses = "workflow"
with = { name = "child", inputs.word = "hi" }
[steps.after]
uses = "set"
needs = ["call"]
with.said = "{{ steps.call.steps.say.stdout }}"
"#,
    );
    project.write("workflows/child.toml", &format!("inputs.word = {{}}\n[steps.say]\nrun = ['sh', '-c', 'echo >> said; printf %s $0', '{{{{ inputs.word }}}}']\n{child}"));
    project
}

fn run_of(project: &Project, workflow: &str) -> serde_json::Value {
    let runs = project.json("runs", 0);
    let found: Vec<_> =
        runs.as_array().unwrap().iter().filter(|run| run["workflow"] == workflow).collect();
    assert_eq!(found.len(), 1, "{runs}");
    project.json(&format!("show {}", text(&found[0]["id"])), 0)
}

#[test]
fn parent_and_child_both_resume_after_a_crash_in_the_child() {
    let project = family(
        "[steps.hang]\nneeds = ['say']\nrun = 'if mkdir once; then echo > hung; sleep 60; fi'",
    );
    let running = project.spawn("run w.toml");
    project.await_file("hung");
    drop(running);
    project.mendloop("resume").exits(0);
    assert_eq!(output(&run_of(&project, "parent"), "after")["said"], "hi");
    assert_eq!(run_of(&project, "child")["status"], "succeeded");
    assert_eq!(project.read("said"), "\n");
}

#[test]
fn approving_a_child_drives_its_parent_on() {
    let project = family("[steps.ask]\nuses = 'approval'");
    assert_eq!(project.json("run w.toml", 3)["waiting_for"], "child");
    project.mendloop(&format!("approve {}", text(&run_of(&project, "child")["id"]))).exits(0);
    assert_eq!(run_of(&project, "parent")["status"], "succeeded");
}

#[test]
fn cancelling_a_parent_cancels_its_child_and_ends_its_processes() {
    let project = family(
        "[steps.hang]\nrun = 'echo $$ > pid; sleep 60'\n[steps.tidy]\nneeds = ['hang']\nalways = true\nrun = 'echo > tidied'",
    );
    let running = project.spawn("run w.toml");
    let pid = project.await_file("pid");
    project.mendloop(&format!("cancel {}", text(&run_of(&project, "parent")["id"]))).exits(0);
    assert_eq!(running.code(), Some(1));
    assert_eq!(run_of(&project, "child")["status"], "cancelled");
    assert!(!is_alive(&pid) && project.read("tidied") == "\n");
}

#[test]
fn a_workflow_that_calls_itself_meets_the_depth_limit() {
    let project = Project::plain();
    project.write("workflows/again.toml", "[steps.call]\nuses = 'workflow'\nwith.name = 'again'");
    project.mendloop("run again").exits(1).says("deeper than the limit of 8");
}

#[test]
fn an_event_reaches_its_step_whether_it_comes_early_or_late() {
    let project = Project::with_workflow(
        "[steps.built]\nuses = 'wait'\n[steps.then]\nuses = 'wait'\nneeds = ['built']\nwith.event = 'deployed'",
    );
    assert_eq!(project.json("run w.toml", 3)["waiting_for"], "event");
    let id = project.id();
    project.mendloop(&format!("send {id} deployed --data 2")).exits(3);
    let run = project.json(&format!(r#"send {id} built --data '{{"n": 1}}'"#), 0);
    assert_eq!(
        (&output(&run, "built")["data"], &output(&run, "then")["data"]),
        (&json!({"n": 1}), &json!(2))
    );
    project.mendloop(&format!("send {id} built")).exits(2).says("already ended");
}

#[test]
fn an_event_that_comes_after_its_deadline_does_not_count() {
    let project = Project::with_workflow("[steps.built]\nuses = 'wait'\nwith.deadline = '1s'");
    project.mendloop("run w.toml").exits(3);
    let asked = std::time::Instant::now();
    wait_for("the deadline", || asked.elapsed().as_millis() > 1100);
    project.mendloop(&format!("send {} built", project.id())).exits(1).says("had not come by");
}

#[test]
fn an_http_step_retries_with_one_key_and_its_secret_is_never_stored() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut project = Project::with_workflow(&format!(
        r#"
secrets = ["DEPLOY_WORD"]
[steps.call]
uses = "http"
retry = {{ attempts = 2, backoff = "10ms" }}
with.url = "http://{}/hook"
with.query.q = "a&b=c d"
with.headers.X-Word = "{{{{ secrets.DEPLOY_WORD }}}}"
[steps.leak]
run = 'echo "$DEPLOY_WORD"; echo "$DEPLOY_WORD" >&2'
"#,
        listener.local_addr().unwrap()
    ));
    project.mendloop("run w.toml").exits(1).says("the secret DEPLOY_WORD is not set");
    project.set("DEPLOY_WORD", "plum-violin-77");
    let server = std::thread::spawn(move || {
        ["503 Busy", "200 OK"].map(|status| {
            let (mut stream, _) = listener.accept().unwrap();
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            write!(
                stream,
                "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{{\"echo\": \"plum-violin-77\"}}"
            )
            .unwrap();
            head.join("\n")
        })
    });
    let run = project.json("run w.toml", 0);
    let [first, second] = server.join().unwrap();
    assert!(
        first.contains("/hook?q=a%26b%3Dc+d")
            && first.contains("x-word: plum-violin-77")
            && first.contains("idempotency-key")
    );
    assert_eq!(first, second);
    assert_eq!(output(&run, "call")["json"]["echo"], "[REDACTED]");
    assert!(!project.has_stored("plum-violin-77"));

    project.write("w.toml", "secrets = ['DEPLOY_WORD']\n[steps.keep]\nuses = 'set'\nwith.word = '{{ secrets.DEPLOY_WORD }}'");
    project.mendloop("check w.toml").exits(2).says("would be stored");
}

#[test]
fn runs_with_one_concurrency_key_take_turns_and_others_do_not_wait() {
    let project = Project::with_workflow(
        r#"
inputs.region = {}
concurrency = { limit = 1, key = "{{ inputs.region }}" }
[steps.deploy]
env.REGION = "{{ inputs.region }}"
run = 'echo in >> $REGION; while [ $REGION = eu ] && [ ! -e go ]; do sleep 0.02; done; echo out >> $REGION'
"#,
    );
    let first = project.spawn("run w.toml --input region=eu");
    project.await_file("eu");
    let mut second = project.spawn("run w.toml --input region=eu");
    second.until("the limit of 1 on runs of w for eu").unwrap();
    project.mendloop("run w.toml --input region=us").exits(0);
    project.write("go", "");
    assert_eq!((first.code(), second.code()), (Some(0), Some(0)));
    assert_eq!(project.read("eu"), "in\nout\nin\nout\n");
}

#[test]
fn a_rerun_holds_back_every_step_that_has_not_opted_in() {
    let project = Project::with_workflow(
        r#"
[steps.fetch]
run = "echo > fetched"
[steps.build]
needs = ["fetch"]
rerun = true
run = ["test", "{{ steps.fetch.json }}", "=", "7"]
[steps.publish]
needs = ["build"]
run = "echo > published"
"#,
    );
    project
        .mendloop(r#"rerun w.toml --step build --outputs '{"fetch": {"json": 7}}'"#)
        .exits(0)
        .says("publish: held back");
    project.mendloop(r#"rerun w.toml --step build --outputs '{"fetch": {"json": 8}}'"#).exits(1);
    project.mendloop("rerun w.toml --step build").exits(2).says("`build` would not run");
    assert_eq!(project.sh("ls -A"), "w.toml");
}

#[test]
fn a_timeout_ends_a_waiting_child_and_is_refused_on_a_step_that_only_waits() {
    let project = family("[steps.ask]\nuses = 'approval'");
    project
        .write("w.toml", &project.read("w.toml").replace("with = {", "timeout = '2s'\nwith = {"));
    project.mendloop("run w.toml");
    wait_for("the timeout", || {
        project.mendloop("resume");
        run_of(&project, "parent")["status"] == "failed"
    });
    assert_eq!(run_of(&project, "parent")["error"], "call: timed out after 2s");
    project.mendloop("resume");
    assert_eq!(run_of(&project, "child")["status"], "cancelled");

    project.write("w.toml", "steps.ask = { uses = 'approval', timeout = '1h' }");
    project.mendloop("check w.toml").exits(2).says("use `with.deadline`");
}

#[test]
fn a_secret_is_kept_out_of_events_notes_and_errors_and_a_clean_up_runs_without_it() {
    let mut project = Project::with_workflow(
        r#"
secrets = ["WORD"]
steps.call = { uses = "http", with = { url = "http://127.0.0.1/", expect = "{{ secrets.WORD }}" } }
steps.tidy = { run = "echo > tidied", needs = ["call"], always = true }"#,
    );
    project.mendloop("run w.toml").exits(1).says("the secret WORD is not set");
    assert_eq!(project.read("tidied"), "\n");
    project.set("WORD", "plum-violin-77");
    project.mendloop("run w.toml").exits(1).says("[REDACTED]");
    project
        .mendloop(&format!("retry {} --note plum-violin-77", project.id()))
        .exits(2)
        .says("secrets");
    assert!(!project.has_stored("plum-violin-77"));
}

#[test]
fn a_number_from_a_template_fills_a_setting_that_wants_text() {
    let project =
        Project::with_workflow("steps.ask = { uses = 'approval', with.summary = '{{ 6 * 7 }}' }");
    assert_eq!(project.json("run w.toml", 3)["waits"][0]["summary"], "42");
}

#[test]
fn an_http_step_repeats_lists_keeps_an_expected_redirect_and_waits_as_it_is_told() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::with_workflow(&format!(
        r#"
steps.moved = {{ uses = "http", with = {{ url = "{url}", expect = [302], query = {{ a = [1, 2], b = "{{{{ none }}}}" }} }} }}
steps.busy = {{ uses = "http", needs = ["moved"], with.url = "{url}", retry = {{ attempts = 2, backoff = "1ms" }} }}"#,
        url = format_args!("http://{}/", listener.local_addr().unwrap())
    ));
    let server = std::thread::spawn(move || {
        ["302 Found\r\nlocation: /next\r\nlink: a\r\nlink: b", "429 Busy\r\nretry-after: 3000"].map(
            |head| {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let asked = Vec::from_iter(lines.take_while(|line| !line.is_empty())).remove(0);
                write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n").unwrap();
                asked
            },
        )
    });
    let run = project.json("run w.toml", 3);
    assert_eq!(server.join().unwrap(), ["GET /?a=1&a=2 HTTP/1.1", "GET / HTTP/1.1"]);
    assert_eq!(output(&run, "moved")["headers"]["link"], "a, b");
    assert_eq!(run["waiting_for"], "retry");
}

#[test]
fn check_names_a_workflow_that_another_hides_and_passes_over_hidden_files() {
    let project = Project::plain();
    project.write("workflows/a.toml", "steps.s.run = 'true'");
    project.write("workflows/.#a.toml", "an editor's lock");
    project.mendloop("check").exits(0);
    project.write("workflows/b.toml", "name = 'a'\nsteps.s.run = 'true'");
    project.mendloop("check").exits(2).says("also has the name `a`");
}
