//! A scripted model on loopback. It speaks enough of Anthropic's Messages API and of OpenAI's
//! Responses API for their makers' own agents, and gives its replies in order.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde_json::{Value, json};

/// What each reply says that it used.
pub const INPUT_TOKENS: u64 = 1000;
pub const OUTPUT_TOKENS: u64 = 100;

pub enum Reply {
    Shell(String),
    /// A call of one of the agent's other tools.
    Tool(&'static str, Value),
    /// A structured answer.
    Answer(Value),
    Say(&'static str),
    Refuse(u16),
    Never,
}

#[derive(Default)]
struct Script {
    replies: VecDeque<Reply>,
    requests: Vec<Value>,
}

type Shared = Arc<Mutex<Script>>;

pub struct Model {
    pub url: String,
    script: Shared,
    _runtime: tokio::runtime::Runtime,
}

impl Model {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let script = Shared::default();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new()
            .route("/v1/messages", post(reply))
            .route("/v1/responses", post(reply))
            .route("/projects/{*model}", post(reply))
            .with_state(Arc::clone(&script));
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, script, _runtime: runtime }
    }

    pub fn will(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap().replies.extend(replies);
    }

    /// Their bodies, each with its `authorization` header added.
    pub fn requests(&self) -> Vec<Value> {
        self.script.lock().unwrap().requests.clone()
    }
}

async fn reply(
    State(script): State<Shared>,
    headers: HeaderMap,
    Json(mut request): Json<Value>,
) -> Response {
    let has_bash = request["tools"]
        .as_array()
        .is_some_and(|tools| tools.iter().any(|tool| tool["name"] == "bash"));
    request["x-api-key"] = headers.get("x-api-key").and_then(|value| value.to_str().ok()).into();
    request["authorization"] =
        headers.get("authorization").and_then(|value| value.to_str().ok()).into();
    let (next, id) = {
        let mut script = script.lock().unwrap();
        script.requests.push(request.clone());
        (script.replies.pop_front(), script.requests.len())
    };
    let events = match next.unwrap_or(Reply::Refuse(400)) {
        Reply::Never => std::future::pending().await,
        Reply::Refuse(status) => {
            let error = json!({"type": "error", "error": {"type": "api_error", "message": StatusCode::from_u16(status).unwrap().to_string()}});
            let status = StatusCode::from_u16(status).unwrap();
            return (status, [("x-should-retry", "false")], Json(error)).into_response();
        }
        // OpenCode has other names for its tools, and none for a structured answer.
        Reply::Shell(command) if has_bash => anthropic(
            Reply::Tool("bash", json!({"command": command, "description": "Run"})),
            id,
            &request["model"],
        ),
        Reply::Answer(answer) if has_bash => {
            anthropic(Reply::Say(answer.to_string().leak()), id, &request["model"])
        }
        next if request["messages"].is_array() => anthropic(next, id, &request["model"]),
        next => openai(next, id),
    };
    let line =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    ([("content-type", "text/event-stream")], events.iter().map(line).collect::<String>())
        .into_response()
}

fn anthropic(reply: Reply, id: usize, model: &Value) -> Vec<Value> {
    let tool = |name: &str, input: Value| {
        let block =
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}), "tool_use")
    };
    let (block, delta, stop) = match reply {
        Reply::Shell(command) => tool("Bash", json!({"command": command})),
        Reply::Tool(name, input) => tool(name, input),
        Reply::Answer(answer) => tool("StructuredOutput", answer),
        Reply::Say(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Reply::Refuse(_) | Reply::Never => unreachable!(),
    };
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": [],
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1},
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]
}

fn openai(reply: Reply, id: usize) -> Vec<Value> {
    let tool = |name: &str, input: Value| json!({"type": "function_call", "call_id": format!("call_{id}"), "name": name, "arguments": input.to_string()});
    let message = |text: &str| {
        let content = json!([{"type": "output_text", "text": text}]);
        json!({"type": "message", "role": "assistant", "id": format!("msg_{id}"), "content": content})
    };
    let item = match reply {
        Reply::Shell(command) => {
            tool("exec_command", json!({"cmd": command, "yield_time_ms": 30_000}))
        }
        Reply::Tool(name, input) => tool(name, input),
        Reply::Answer(answer) => message(&answer.to_string()),
        Reply::Say(text) => message(text),
        Reply::Refuse(_) | Reply::Never => unreachable!(),
    };
    let usage = json!({
        "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    vec![
        json!({"type": "response.created", "response": {"id": format!("resp_{id}")}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": format!("resp_{id}"), "usage": usage}}),
    ]
}
