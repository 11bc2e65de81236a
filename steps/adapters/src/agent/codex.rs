//! Codex, through `codex exec` and its stream of events.

use std::io::{Read, Seek, SeekFrom};

use mendloop_steps::error::Result;
use mendloop_steps::process::Finished;
use serde_json::Value;

use super::conversation::open_agent_file;
use super::driver::{Driver, Ending, Heard, Launch, Request, count, lines, text};

/// How much of the end of Codex's own record is searched for its count of tokens.
const TAIL_BYTES: u64 = 512 << 10;

pub(super) struct Codex;

impl Driver for Codex {
    fn has_events(&self) -> bool {
        true
    }

    fn prepare(&self, request: &Request) -> Result<Launch> {
        let mut launch = Launch::default();
        // Its own sandbox cannot start inside mendloop's, and stands in where there is none.
        let sandbox = if request.confined { "danger-full-access" } else { "workspace-write" };
        launch.add(["exec", "--json", "--skip-git-repo-check", "--ignore-rules"]);
        launch.add(["--sandbox", sandbox]);
        for setting in [
            "approval_policy=\"never\"",
            "analytics.enabled=false",
            "check_for_update_on_startup=false",
            // A login shell resets PATH, and would leave the checkout's virtual environment.
            "allow_login_shell=false",
            match request.network {
                true => "sandbox_workspace_write.network_access=true",
                false => "web_search=\"disabled\"",
            },
        ] {
            launch.add(["-c", setting]);
        }
        // `exec` would otherwise trust the checkout by itself, and load the `.codex/` that an agent can write.
        let root = toml::Value::from(request.root.to_string_lossy().as_ref());
        launch.add(["-c", &format!("projects={{{root}={{trust_level=\"untrusted\"}}}}")]);
        if let Ok(url) = std::env::var("OPENAI_BASE_URL")
            && !url.is_empty()
        {
            launch.add(["-c", &format!("openai_base_url={}", toml::Value::from(url))]);
        }
        if let Some(model) = &request.agent.model {
            launch.add(["--model", model]);
        }
        if let Some(schema) = request.schema {
            launch.ask_for(schema);
            if let Some(strict) = schema.strict() {
                let file = request.conversation.give("schema.json", &strict.to_string())?;
                launch.add(["--output-schema", &file]);
            }
        }
        let resume = request.state.session.iter().flat_map(|thread| ["resume", thread.as_str()]);
        launch.last = resume.chain(["-"]).map(String::from).collect();
        Ok(launch)
    }

    fn hear(&self, event: &Value, heard: &mut Heard) -> String {
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            ("thread.started", _) => {
                heard.open(&event["thread_id"]);
                format!("[conversation {}]\n", text(&event["thread_id"]))
            }
            ("item.started", "command_execution") => {
                heard.waiting += 1;
                format!("$ {}\n", text(&item["command"]))
            }
            ("item.completed", "command_execution") => {
                heard.waiting = heard.waiting.saturating_sub(1);
                lines(text(&item["aggregated_output"]))
            }
            ("item.completed", "agent_message") => {
                heard.answer = Ok(text(&item["text"]).to_owned());
                lines(text(&item["text"]))
            }
            ("item.completed", "reasoning") => lines(text(&item["text"])),
            ("item.completed", kind) => format!("[{kind}] {item}\n"),
            ("turn.completed", _) => {
                report(&event["usage"], heard);
                heard.ending = Some(Ending::Done);
                String::new()
            }
            ("turn.failed", _) => {
                heard.ending = Some(Ending::of_error(text(&event["error"]["message"]), None, None));
                String::new()
            }
            // These include reconnections that go on to succeed.
            ("error", _) => lines(text(&event["message"])),
            _ => String::new(),
        }
    }

    /// Its events count tokens only once a turn has succeeded. Its own record counts them as they go.
    fn look(&self, request: &Request, _: Option<&Finished>, heard: &mut Heard) {
        if heard.ending != Some(Ending::Done)
            && let Some(total) = heard.session.as_ref().and_then(|thread| recorded(request, thread))
        {
            report(&total, heard);
        }
    }
}

/// Takes the thread's running total, whose input includes the cached tokens.
fn report(total: &Value, heard: &mut Heard) {
    let cached = count(&total["cached_input_tokens"]);
    let input = count(&total["input_tokens"]).saturating_sub(cached);
    heard.report(heard.price.of(input, cached, count(&total["output_tokens"])));
}

fn recorded(request: &Request, thread: &str) -> Option<Value> {
    let sessions = request.conversation.shared().join("sessions");
    let mut files = walkdir::WalkDir::new(sessions).follow_root_links(false).into_iter().flatten();
    let name = format!("{thread}.jsonl");
    let record = files.find(|file| file.file_name().to_string_lossy().ends_with(&name))?;
    let mut file = open_agent_file(record.path()).ok()?;
    let mut tail = Vec::new();
    let start = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    tail.rsplit(|byte| *byte == b'\n').find_map(|line| {
        let mut entry: Value = serde_json::from_slice(line).ok()?;
        entry.pointer_mut("/payload/info/total_token_usage").map(Value::take)
    })
}
