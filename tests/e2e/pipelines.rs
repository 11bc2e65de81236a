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
fn requests_that_share_words_become_one_issue_with_their_links() {
    let project = example("request");
    script(&project, "sh run.sh").exits(3).says("3 distinct requesters").says("colour scheme");
    project.mendloop("inbox").says("`Please add a dark mode`");
    let run = waiting(&project);
    assert_eq!(output(&run, "intake")["members"].as_array().unwrap().len(), 3);
    assert_eq!(project.published()[0], 0);
    approve(&project, 0);
    let issue = project.read(".mendloop/forge/issues/1.md");
    assert!(issue.contains("customer-4") && !issue.contains("offline"), "{issue}");
    assert!(issue.contains("<https://support.example/tickets/101>"), "{issue}");
    assert_eq!((project.published()[0], text(&lesson(&project)["outcome"])), (1, "filed"));

    // Those who were answered do not count again, and the next group hears of the first.
    let ask = |number: u8, words: &str| {
        let signal =
            json!({"kind": "request", "requester": format!("new-{number}"), "reason": words});
        project.write("more.jsonl", &signal.to_string());
        script(&project, "mendloop ingest more.jsonl; mendloop resume")
    };
    ask(1, "A dark colour scheme for the dashboard").exits(0);
    ask(2, "A dark colour scheme").exits(0);
    ask(3, "dark colour scheme, please")
        .exits(3)
        .says("3 distinct requesters")
        .says("ended as `filed`");

    // `next` takes the issue up as a task, which stops here only for want of a check.
    project.commit("Start");
    project.mendloop("next").says("repo.check");
    let task = project.latest();
    assert_eq!((text(&task["workflow"]), &output(&task, "issue")["number"]), ("task", &json!(1)));
}

/// Ingests requests, each from another person.
fn request(project: &Project, first: usize, titles: &[&str]) -> Ran {
    let line = |(title, n)| format!("{}\n", json!({"kind": "request", "user": n, "reason": title}));
    project.write("more.jsonl", &String::from_iter(titles.iter().zip(first..).map(line)));
    script(project, "mendloop ingest more.jsonl; mendloop resume")
}

fn member(run: &Value, step: &str, word: &str) -> String {
    let members = output(run, step)["members"].as_array().unwrap().clone();
    text(&members.iter().find(|it| text(&it["title"]).contains(word)).unwrap()["id"]).to_owned()
}

/// A project whose agent runs `script`, and notes each call.
fn with_agent(script: &str) -> Project {
    let project = Project::repository();
    project.write(
        "agent.sh",
        &format!("echo $MENDLOOP_ROLE >>'{}/../calls'\n{script}", project.root.display()),
    );
    project.write(
        "mendloop.toml",
        "sandbox.mode = 'off'\n[agent]\nkind = 'command'\ncommand = ['sh', 'agent.sh']\n",
    );
    project
}

#[test]
fn an_agent_joins_splits_and_titles_the_groups_in_one_call() {
    let project = with_agent(
        r#"members=$(grep -E 'SAML|Okta|company account' | cut -d: -f1 | paste -sd, -)
        echo "{\"groups\": [{\"title\": \"Single sign-on\", \"members\": [$members, 99]}]}" >"$MENDLOOP_RESULT""#,
    );
    let titles =
        ["SAML, please", "Export users", "Log in with Okta", "Export charts", "Export logs"];
    request(&project, 1, &titles).exits(0);
    assert_eq!(project.read("../calls"), "group\n");
    request(&project, 6, &["Use my company account"]).exits(3).says("3 distinct").says("a model");
    assert_eq!(project.read("../calls"), "group\ngroup\n");
    project.mendloop("inbox").says("`Single sign-on`");
    approve(&project, 0);
    let issue = project.read(".mendloop/forge/issues/1.md");
    assert!(
        issue.contains("Single sign-on") && issue.contains("Okta") && !issue.contains("Export")
    );
}

#[test]
fn words_decide_when_the_agent_gives_no_groups() {
    let project = with_agent("exit 1");
    let titles = ["Bulk import", "Import in bulk", "bulk import, please"];
    request(&project, 1, &titles).exits(3).says("words alone decide").says("3 distinct");
    assert_eq!(project.read("../calls"), "group\n");
}

#[test]
fn a_dropped_member_is_not_filed_and_counts_towards_another_group() {
    let project = Project::repository();
    request(&project, 1, &["Dark chocolate", "Dark mode", "Dark theme", "Dark skin"]).exits(3);
    let run = waiting(&project);
    let note =
        |note: &str| project.mendloop(&format!("approve {} --note '{note}'", text(&run["id"])));
    note("drop zzzz").exits(3).says("no member with `zzzz`");
    note(&format!("Drop {}", member(&run, "intake", "chocolate"))).exits(3).says("3 distinct");
    note("Soon, please").exits(0);
    let issue = project.read(".mendloop/forge/issues/1.md");
    assert!(issue.contains("Soon, please") && !issue.contains("chocolate"), "{issue}");
    request(&project, 5, &["Chocolate", "Milk chocolate"]).exits(3).says("Dark chocolate");
}

#[test]
fn a_dropped_question_reaches_neither_the_issue_nor_the_edit() {
    let project = example("docs-gap");
    script(&project, "sh run.sh").exits(3);
    let run = waiting(&project);
    let id = member(&run, "group", "recovery page");
    project.mendloop(&format!("approve {} --note 'drop {id}'", text(&run["id"]))).exits(3);
    approve(&project, 0);
    let issue = project.read(".mendloop/forge/issues/1.md");
    assert!(issue.contains("Resetting a password") && !issue.contains("recovery page"), "{issue}");
}

#[test]
fn a_kind_of_one_s_own_can_be_masked_and_its_run_sees_the_recent_occurrences() {
    let project = Project::plain();
    project.write(
        "workflows/slow.toml",
        "on.signal = 'slow'\n[steps.seen]\nuses = 'set'\nwith.hosts = \"{{ incident.recent | map(attribute='host') | list }}\"\n",
    );
    project.write("mendloop.toml", "intake.kind.slow.threshold = 25");
    for hosts in [0..15, 15..25] {
        let line = |n| {
            let reason = format!("query took {n}00 ms");
            format!(
                "{}\n",
                json!({"kind": "slow", "fingerprint": "{{ masked }}", "reason": reason, "host": n})
            )
        };
        project.write("slow.jsonl", &String::from_iter(hosts.map(|n| line(n + 10))));
        script(&project, "mendloop ingest slow.jsonl; mendloop resume").exits(0);
    }
    assert_eq!(output(&project.latest(), "seen")["hosts"], json!(Vec::from_iter(15..35)));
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
    script(&project, "sh run.sh").exits(0).says("proposed before");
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
fn after_a_rejection_the_next_routine_is_proposed() {
    let project = example("repeated-work");
    let habit = "git add -A\ngit commit -m wip\ngit push\n".repeat(30);
    project.write("history.txt", &(habit + &project.read("history.txt")));
    script(&project, "sh run.sh").exits(3).says("mkdir");
    project.mendloop(&format!("reject {}", project.id())).exits(0);
    script(&project, "sh run.sh").exits(3).says("git push");
}

#[test]
fn research_with_no_model_stops_for_triage_and_goes_on_with_one() {
    let project = example("research");
    project.sh("git init -q");
    let run = project.json("run research --input brief=strong.md", 1);
    assert_eq!(run["outcome"], "needs-triage");
    project.write("mendloop.toml", "[agent]\nkind = 'command'\ncommand = ['sh', 'agent.sh']\n");
    project.mendloop(&format!("retry {}", text(&run["id"]))).exits(3).says("Publish this brief");
}

#[test]
fn a_wrong_figure_beside_a_link_is_the_only_finding_in_an_ordinary_brief() {
    let project = example("research");
    project.write(
        "brief.md",
        "Written on 3 March 2026 for Gradle 8.5. Our builds take 22 minutes, so this \"free lunch\" matters.\n\n\
         The [trial](sources/trial.md) says that it \"cut the median build … to 9 minutes\" in 4 weeks.\n\n\
         So [builds](sources/trial.md) took 7 minutes.\n",
    );
    script(&project, "sh run.sh brief.md").exits(3);
    let weaknesses = output(&waiting(&project), "verdict")["weaknesses"].clone();
    assert_eq!(
        text(&weaknesses).trim(),
        "unsupported-claim: sources/trial.md does not give the figure 7: So builds took 7 minutes."
    );
}

/// A PDF of one page with these lines.
fn pdf(lines: &[&str]) -> String {
    let shown = lines.iter().map(|line| format!("({line}) Tj T* "));
    let content = format!("BT /F 9 Tf 11 TL 20 700 Td {}ET", String::from_iter(shown));
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>".into(),
        "<</Type/Pages/Kids[3 0 R]/Count 1>>".into(),
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>".into(),
        format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>".into(),
    ];
    let mut file = String::from("%PDF-1.4\n");
    let mut table = String::from("xref\n0 6\n0000000000 65535 f \n");
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len())
}

#[test]
fn the_agent_gets_the_whole_of_a_long_pdf_and_a_damaged_one_is_reported() {
    let project = with_agent(
        r#"grep -q 'more characters are left out' || exit 1
        quote=$(grep -h '^The last' source-*.txt)
        echo "{\"claims\": [{\"claim\": \"c\", \"source\": \"a.pdf\", \"quote\": \"$quote\"}], \"weaknesses\": []}" >"$MENDLOOP_RESULT""#,
    );
    let mut lines = vec!["Nothing of note is on this line."; 900];
    lines.push("The last line has the result.");
    project.write("a.pdf", &pdf(&lines));
    project.write("b.pdf", "%PDF-1.4\ncut short");
    project.write("c.pdf", &pdf(&[]));
    project.write("brief.md", "See [a](a.pdf), [b](b.pdf) and [c](c.pdf).\n");
    let run = project.json("run research --input brief=brief.md", 1);
    let evidence = output(&run, "evidence");
    assert_eq!(evidence["found"][0]["quote"], "The last line has the result.", "{run:#}");
    assert!(text(&evidence["unread"][0]).contains("the PDF cannot be read"), "{evidence}");
    assert!(text(&evidence["unread"][1]).contains("has no text"), "{evidence}");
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
