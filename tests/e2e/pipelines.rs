//! The built-in pipelines, each from its example.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::authoring::REPOSITORY;
use crate::project::*;

/// Runs a script that calls `mendloop` by name.
pub fn script(project: &Project, script: &str) -> Ran {
    let folder = std::path::Path::new(MENDLOOP).parent().unwrap().display();
    Ran::of(project.command("sh").args(["-ec", &format!("PATH='{folder}':$PATH\n{script}")]))
}

fn example(name: &str) -> Project {
    let project = Project::plain();
    project.sh(&format!("cp -R '{REPOSITORY}/examples/{name}/.' ."));
    project
}

/// The one run that waits for a person.
#[track_caller]
fn waiting(project: &Project) -> Value {
    let runs = project.json("runs", 0);
    let asking: Vec<&Value> =
        runs.as_array().unwrap().iter().filter(|run| run["needs_person"] == true).collect();
    assert_eq!(asking.len(), 1, "{runs:#}");
    project.json(&format!("show {}", text(&asking[0]["id"])), 0)
}

#[track_caller]
fn approve(project: &Project, code: i32) -> Ran {
    project.mendloop(&format!("approve {}", text(&waiting(project)["id"]))).exits(code)
}

fn lesson(project: &Project) -> Value {
    project.json("memory", 0)[0].clone()
}

#[test]
fn five_paraphrases_among_other_requests_become_one_issue() {
    let project = example("request");
    script(&project, "sh run.sh").exits(3).says("4 distinct requesters").says("Night theme");
    let run = waiting(&project);
    assert_eq!(output(&run, "intake")["members"].as_array().unwrap().len(), 5);
    assert_eq!(project.published()[0], 0);
    approve(&project, 0);
    let issue = project.read(".mendloop/forge/issues/1.md");
    assert!(issue.contains("customer-4") && !issue.contains("offline"), "{issue}");
    assert_eq!((project.published()[0], text(&lesson(&project)["outcome"])), (1, "filed"));

    // Those who were answered do not count again, and the next group hears of the first.
    let ask = |number: u8, words: &str| {
        let signal =
            json!({"kind": "request", "requester": format!("new-{number}"), "reason": words});
        project.write("more.jsonl", &signal.to_string());
        script(&project, "mendloop ingest more.jsonl; mendloop resume")
    };
    ask(1, "Please add a dark mode").exits(0);
    ask(2, "Dark theme for the editor").exits(0);
    ask(3, "a night mode, please").exits(3).says("3 distinct requesters").says("ended as `filed`");

    // `next` takes the issue up as a task, which stops here only for want of a check.
    project.commit("Start");
    project.mendloop("next").says("repo.check");
    let task = project.latest();
    assert_eq!((text(&task["workflow"]), &output(&task, "issue")["number"]), ("task", &json!(1)));
}

#[test]
fn repeated_questions_become_one_checked_docs_pull_request() {
    let project = example("docs-gap");
    script(&project, "sh run.sh").exits(3).says("4 distinct people").says("lost password");
    assert_eq!(output(&waiting(&project), "group")["members"].as_array().unwrap().len(), 5);
    approve(&project, 0);
    assert_eq!(project.published(), [1, 1, 1]);
    script(&project, "git merge -q mendloop/issue-1; sh check.sh; mendloop resume").exits(0);
    assert!(project.read("manual.md").contains("reset-password"));
    assert_eq!(project.json("memory forgot password", 0)[0]["outcome"], "merged");
}

#[test]
fn a_documented_command_that_fails_is_fixed_only_by_docs_that_pass_the_check() {
    for (edit, outcome) in [
        ("", None),
        ("echo '    false' >>manual.md", Some("unproven")),
        ("echo >>accounts.sh", Some("unproven")),
    ] {
        let project = example("docs-gap");
        project.write("agent.sh", &format!("{}{edit}\n", project.read("agent.sh")));
        script(&project, "sh run.sh command").exits(3).says("unknown command: ls");
        approve(&project, i32::from(outcome.is_some()));
        assert_eq!(project.latest()["outcome"].as_str(), outcome);
        assert_eq!(project.published()[2], usize::from(outcome.is_none()));
    }
}

#[test]
fn repeated_commands_are_piloted_and_installed_only_after_each_approval() {
    let project = example("repeated-work");
    script(&project, "sh run.sh").exits(3).says("4 times").says("mkdir -p \"$VALUE1\"");
    assert!(!project.root.join("reports").exists());
    approve(&project, 3).says("The pilot passed");
    assert_eq!(project.read("reports/2025-03-24/shipped.txt"), "2\n");
    assert!(!project.root.join("workflows").exists());
    approve(&project, 0);
    project.mendloop("run weekly-report --input 'value1=reports/next week'").exits(0);
    assert_eq!(project.read("reports/next week/shipped.txt"), "2\n");
    assert_eq!(lesson(&project)["outcome"], "installed");
    script(&project, "sh run.sh").exits(0).says("`weekly-report` already");
}

#[test]
fn a_rejected_routine_is_not_proposed_again_and_a_history_s_secrets_are_not_stored() {
    let project = example("repeated-work");
    let token = format!("ghp_{}", "a1B2".repeat(9));
    project.write(
        "history.txt",
        &(project.read("history.txt") + &format!("login {token}\nsync\n").repeat(9)),
    );
    script(&project, "sh run.sh").exits(3).says("mkdir");
    project.mendloop(&format!("reject {} --note 'too rare'", project.id())).exits(0);
    script(&project, "sh run.sh").exits(0).says("too rare");
    assert!(!project.has_stored(&token) && !project.root.join("workflows").exists());
    project
        .mendloop("run repeated-work --input history=orders.csv")
        .exits(0)
        .says("no sequence recurs");
    project.mendloop("run repeated-work --input history=gone.txt").exits(1).says("gone.txt");
}

#[test]
fn a_strong_brief_is_published_as_it_is() {
    let project = example("research");
    script(&project, "sh run.sh strong.md").exits(3);
    assert!(!project.root.join("published").exists());
    approve(&project, 0);
    assert_eq!(
        project.read("published/strong.md"),
        project.read("strong.md").replace("](sources/", "](../sources/")
    );
    assert_eq!(project.json("incidents", 0), json!([]));
}

#[test]
fn a_weak_brief_is_corrected_and_only_real_quotations_become_findings() {
    let project = example("research");
    script(&project, "sh run.sh")
        .exits(3)
        .says("“every build became twice as fast” is not in sources/trial.md")
        .says("missing-citation");
    approve(&project, 0);
    assert!(project.read("published/weak.md").contains("Its cost was not measured"));
    assert_eq!(project.json("incidents", 0)[0]["kind"], "weak-research");
    let lesson = project.json("memory median build", 0)[0].clone();
    assert_eq!(lesson["findings"], json!(["The cache saved 5 minutes of the median build."]));
    assert_eq!(lesson["sources"].as_array().unwrap().len(), 1);
}

#[test]
fn an_invented_quotation_in_the_correction_never_passes() {
    let project = example("research");
    project.write("agent.sh", &project.read("agent.sh").replace("“%s”", "“%s for all”"));
    script(&project, "sh run.sh").says("unproven").says("for all” is not in");
    assert_eq!(step(&project.latest(), "correct")["attempts"], 3);
    assert!(!project.root.join("published").exists());
    assert_eq!(lesson(&project)["findings"], json!([]));
}

#[test]
fn a_cited_private_address_is_not_fetched_unless_the_configuration_names_it() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let (asked, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            asked.send(()).unwrap();
            let head = "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\nLast-Modified: Mon, 01 Jan 2001 00:00:00 GMT";
            write!(stream, "{head}\r\n\r\n<p>Tea &amp; <b>cake</b></p>").unwrap();
        }
    });
    let project = Project::with_workflow(&format!(
        "[steps.get]\nuses = 'fetch'\nwith.folder = 'notes'\n\
         with.text = 'http://127.0.0.1:{port}/a, http://localhost:{port}/a, [b](../w.toml), [c](.env)'\n"
    ));
    project.write("notes/.env", "private");
    let sources = || output(&project.json("run w.toml", 0), "get")["sources"].clone();
    let refused = sources();
    for (source, why) in refused.as_array().unwrap().iter().zip([
        "outside",
        "hidden",
        "private_hosts",
        "private_hosts",
    ]) {
        assert!(text(&source["error"]).contains(why) && source["text"] == "", "{refused:#}");
    }
    assert_eq!(requests.try_iter().count(), 0);

    project.write("mendloop.toml", "fetch.private_hosts = ['127.0.0.1']");
    let allowed = sources();
    assert_eq!((text(&allowed[2]["text"]), requests.try_iter().count()), ("Tea & cake\n", 1));
    assert!(allowed[2]["age_days"].as_u64() > Some(8000) && allowed[3]["error"].is_string());
}

#[test]
fn write_stays_inside_the_project_and_replaces_nothing_unasked() {
    let project = Project::with_workflow(
        "inputs.path = {}\n[steps.save]\nuses = 'write'\nwith = { path = '{{ inputs.path }}', text = 'new' }\n",
    );
    project.sh("ln -s .. out; echo old > kept");
    for (path, why) in
        [("../x", "inside"), ("out/x", "inside"), (".git/config", "inside"), ("kept", "exists")]
    {
        project.mendloop(&format!("run w.toml --input path={path}")).exits(1).says(why);
    }
    assert_eq!((project.read("../x"), project.read("kept")), ("".into(), "old\n".into()));
}
