//! Any agent that speaks the Agent Client Protocol, version 1, over its stdin and stdout.
//!
//! mendloop offers it no files and no terminal: it uses its own tools, inside the sandbox.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    ContentBlock, Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest,
    NewSessionRequest, NewSessionResponse, PermissionOptionKind, PromptRequest, PromptResponse,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    ResumeSessionRequest, SelectedPermissionOutcome, SessionConfigOptionCategory,
    SessionNotification, SessionUpdate, SetSessionConfigOptionRequest, StopReason, ToolCallContent,
    ToolCallId, ToolCallStatus, ToolKind,
};
use mendloop_steps::error::Result;
use mendloop_steps::process::Process;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Usage;
use super::driver::{Driver, Ending, Heard, Launch, Request, lines, text};

const INITIALIZE: &str = "initialize";
const NEW: &str = "session/new";
const RESUME: &str = "session/resume";
const LOAD: &str = "session/load";
const CONFIGURE: &str = "session/set_config_option";
const PROMPT: &str = "session/prompt";
const AUTH_REQUIRED: i64 = -32000;
const NO_SUCH_METHOD: i64 = -32601;
/// How long the program gets to exit by itself once its stdin is closed.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Acp(Mutex<Option<Dialogue>>);

struct Dialogue {
    /// There is none after the last word.
    line: Option<mpsc::Sender<Vec<u8>>>,
    stop: CancellationToken,
    /// The one request that waits for its response, and its id.
    asked: (&'static str, u64),
    root: PathBuf,
    prompt: String,
    model: Option<String>,
    session: Option<String>,
    edits: bool,
    network: bool,
    /// Its message since its last use of a tool.
    said: String,
    /// The tools that are at work.
    tools: HashMap<ToolCallId, ToolKind>,
    /// Of the whole session, if the agent says.
    cost: Option<f64>,
}

fn framed(mut message: Value) -> Vec<u8> {
    message["jsonrpc"] = "2.0".into();
    format!("{message}\n").into_bytes()
}

impl Driver for Acp {
    fn has_events(&self) -> bool {
        true
    }

    fn prepare(&self, request: &Request) -> Result<Launch> {
        let mut launch = Launch::default();
        request.schema.into_iter().for_each(|schema| launch.ask_for(schema));
        Ok(launch)
    }

    fn brief(&self, request: &Request, prompt: String, process: &mut Process) {
        let (line, replies) = mpsc::channel(256);
        let mut hello = InitializeRequest::new(ProtocolVersion::V1);
        hello.client_info = Some(Implementation::new("mendloop", env!("CARGO_PKG_VERSION")));
        process.input = framed(json!({"id": 0, "method": INITIALIZE, "params": hello}));
        process.replies = Some(replies);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Dialogue {
            line: Some(line),
            stop: process.stop.clone(),
            asked: (INITIALIZE, 0),
            root: request.root.into(),
            prompt,
            model: request.agent.model.clone(),
            session: request.state.session.clone(),
            edits: request.edits,
            network: request.network,
            said: String::new(),
            tools: HashMap::new(),
            cost: None,
        });
    }

    fn hear(&self, message: &Value, heard: &mut Heard) -> String {
        let mut dialogue = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(dialogue) = dialogue.as_mut() else { return String::new() };
        let id = &message["id"];
        let logged = match message["method"].as_str() {
            // A loaded session is first played back.
            Some("session/update") if dialogue.asked.0 == PROMPT => {
                let notice = SessionNotification::deserialize(&message["params"]);
                notice.map(|notice| dialogue.update(notice.update, heard)).unwrap_or_default()
            }
            Some(_) if id.is_null() => String::new(),
            Some(method) => {
                let asked = RequestPermissionRequest::deserialize(&message["params"]).ok();
                match asked.filter(|_| method == "session/request_permission") {
                    Some(asked) => dialogue.permit(id, &asked),
                    None => {
                        dialogue.send(json!({"id": id, "error": {"code": NO_SUCH_METHOD, "message": "not offered"}}));
                        String::new()
                    }
                }
            }
            None if *id != dialogue.asked.1 || heard.is_over => String::new(),
            None if message["error"].is_object() => dialogue.fail(&message["error"], heard),
            None => dialogue.go_on(&message["result"], heard).unwrap_or_else(|cause| {
                let why =
                    format!("its answer to `{}` is not of the protocol: {cause}", dialogue.asked.0);
                dialogue.end(Ending::Failed(why), heard)
            }),
        };
        heard.waiting = dialogue.tools.len();
        logged
    }
}

impl Dialogue {
    /// An agent that no longer reads is left to its `stall`.
    fn send(&mut self, message: Value) {
        self.line.take_if(|line| line.try_send(framed(message)).is_err());
    }

    fn ask(&mut self, method: &'static str, params: impl Serialize) {
        self.asked = (method, self.asked.1 + 1);
        self.send(json!({"id": self.asked.1, "method": method, "params": params}));
    }

    /// Takes the result of the last request, and makes the next.
    fn go_on(&mut self, result: &Value, heard: &mut Heard) -> serde_json::Result<String> {
        match (self.asked.0, self.session.clone()) {
            (INITIALIZE, session) => {
                let agent = InitializeResponse::deserialize(result)?;
                let can = agent.agent_capabilities;
                let root = self.root.clone();
                match session {
                    _ if agent.protocol_version != ProtocolVersion::V1 => {
                        return Ok(self.end(
                            Ending::Failed("it does not speak version 1 of the protocol".into()),
                            heard,
                        ));
                    }
                    None => self.ask(NEW, NewSessionRequest::new(root)),
                    Some(id) if can.session_capabilities.resume.is_some() => {
                        self.ask(RESUME, ResumeSessionRequest::new(id, root))
                    }
                    Some(id) if can.load_session => {
                        self.ask(LOAD, LoadSessionRequest::new(id, root))
                    }
                    Some(_) => {
                        return Ok(self.end(Ending::Failed("it cannot resume".into()), heard));
                    }
                }
            }
            (PROMPT, _) => return Ok(self.conclude(&PromptResponse::deserialize(result)?, heard)),
            (_, Some(session)) => {
                heard.open(&session.as_str().into());
                let prompt = vec![std::mem::take(&mut self.prompt).into()];
                self.ask(PROMPT, PromptRequest::new(session.clone(), prompt));
                return Ok(format!("[conversation {session}]\n"));
            }
            (_, None) => {
                let new = NewSessionResponse::deserialize(result)?;
                self.session = Some(new.session_id.to_string());
                let mut options = new.config_options.into_iter().flatten();
                match (
                    self.model.clone(),
                    options.find(|it| it.category == Some(SessionConfigOptionCategory::Model)),
                ) {
                    (None, _) => return self.go_on(result, heard),
                    (Some(model), Some(option)) => {
                        self.ask(
                            CONFIGURE,
                            SetSessionConfigOptionRequest::new(
                                new.session_id,
                                option.id,
                                model.as_str(),
                            ),
                        );
                    }
                    (Some(_), None) => {
                        let why = "it offers no choice of model; remove `agent.model`, and choose one in `agent.args`";
                        return Ok(self.end(Ending::Failed(why.into()), heard));
                    }
                }
            }
        }
        Ok(String::new())
    }

    fn update(&mut self, update: SessionUpdate, heard: &mut Heard) -> String {
        let words = |block: &ContentBlock| match block {
            ContentBlock::Text(content) => content.text.clone(),
            _ => String::new(),
        };
        let is_over =
            |status| matches!(status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed));
        match update {
            SessionUpdate::AgentMessageChunk(chunk) if self.said.len() < 1 << 20 => {
                self.said += &words(&chunk.content)
            }
            SessionUpdate::ToolCall(call) => {
                self.tools.extend(
                    (!is_over(Some(call.status))).then_some((call.tool_call_id, call.kind)),
                );
                return format!("{}[{}]\n", lines(&std::mem::take(&mut self.said)), call.title);
            }
            SessionUpdate::ToolCallUpdate(call) if is_over(call.fields.status) => {
                self.tools.remove(&call.tool_call_id);
                let output = call.fields.content.iter().flatten().map(|part| match part {
                    ToolCallContent::Content(part) => lines(&words(&part.content)),
                    _ => String::new(),
                });
                return call
                    .fields
                    .title
                    .iter()
                    .map(|title| format!("$ {title}\n"))
                    .chain(output)
                    .collect();
            }
            SessionUpdate::UsageUpdate(usage) => {
                // An agent that knows no price for its model says 0.
                let cost = usage.cost.filter(|cost| cost.currency == "USD" && cost.amount > 0.0);
                self.cost = cost.map(|cost| cost.amount).or(self.cost);
                self.cost
                    .into_iter()
                    .for_each(|cost| heard.report(Usage { cost, ..heard.reported }));
            }
            _ => {}
        }
        String::new()
    }

    /// Answers from the scopes, and only ever for this once.
    fn permit(&mut self, id: &Value, asked: &RequestPermissionRequest) -> String {
        let call = &asked.tool_call;
        let is_allowed = match call.fields.kind.or(self.tools.get(&call.tool_call_id).copied()) {
            Some(ToolKind::Edit | ToolKind::Delete | ToolKind::Move) => self.edits,
            Some(ToolKind::Fetch) => self.network,
            _ => true,
        };
        let wanted = match is_allowed {
            true => [PermissionOptionKind::AllowOnce; 2],
            false => [PermissionOptionKind::RejectOnce, PermissionOptionKind::RejectAlways],
        };
        let option =
            wanted.iter().find_map(|kind| asked.options.iter().find(|option| option.kind == *kind));
        let outcome = option.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            ))
        });
        self.send(json!({"id": id, "result": RequestPermissionResponse::new(outcome)}));
        let title = call.fields.title.as_deref().unwrap_or("a tool");
        if is_allowed {
            String::new()
        } else {
            format!("[refused, for lack of a scope: {title}]\n")
        }
    }

    fn conclude(&mut self, response: &PromptResponse, heard: &mut Heard) -> String {
        if let Some(used) = &response.usage {
            let input = used.input_tokens.saturating_add(used.cached_write_tokens.unwrap_or(0));
            let total = heard.before
                + heard.price.of(input, used.cached_read_tokens.unwrap_or(0), used.output_tokens);
            heard.report(Usage { cost: self.cost.unwrap_or(total.cost), ..total });
        }
        heard.answer = Ok(self.said.clone());
        let ending = match response.stop_reason {
            StopReason::EndTurn => Ending::Done,
            reason => Ending::Failed(format!("it stopped with {}", json!(reason))),
        };
        self.end(ending, heard)
    }

    fn fail(&mut self, error: &Value, heard: &mut Heard) -> String {
        let data = Some(&error["data"]).filter(|data| !data.is_null());
        let message = format!(
            "{} {}",
            text(&error["message"]),
            data.map(Value::to_string).unwrap_or_default()
        );
        let status =
            if error["code"] == AUTH_REQUIRED { Some(401) } else { error["code"].as_u64() };
        self.end(Ending::of_error(&message, status, None), heard)
    }

    fn end(&mut self, ending: Ending, heard: &mut Heard) -> String {
        heard.ending = Some(ending);
        heard.is_over = true;
        self.line = None;
        let stop = self.stop.clone();
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            stop.cancel();
        });
        lines(&std::mem::take(&mut self.said))
    }
}
