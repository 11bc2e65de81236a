//! Claude Code, through `claude -p` and its stream of events.

use std::sync::LazyLock;

use mendloop_state::Timestamp;
use mendloop_steps::error::Result;
use regex::Regex;
use serde_json::Value;

use super::Usage;
use super::driver::{Driver, Ending, Heard, Launch, Request, count, lines, text};

pub(super) struct Claude;

/// Errors that some versions give as the text of a success.
static DISGUISED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^(API Error:|Claude AI usage limit reached|You.ve hit your .{0,30}limit).{0,300}$";
    Regex::new(pattern).expect("the pattern is valid")
});

impl Driver for Claude {
    fn has_events(&self) -> bool {
        true
    }

    fn prepare(&self, request: &Request) -> Result<Launch> {
        let mut launch = Launch::default();
        let agent = request.agent;
        let mut tools = String::from("Bash,Read,Grep,Glob");
        tools.extend(request.edits.then_some(",Edit,Write"));
        tools.extend(request.network.then_some(",WebFetch,WebSearch"));
        launch.add(["-p", "--output-format", "stream-json", "--verbose"]);
        // The repository's own hooks, servers and variables are not to be trusted: an agent edits them.
        launch.add(["--setting-sources", "user", "--strict-mcp-config"]);
        launch.add(["--tools", &tools, "--allowedTools", &tools]);
        launch.add(["--permission-mode", if request.edits { "acceptEdits" } else { "dontAsk" }]);
        if let Some(model) = &agent.model {
            launch.add(["--model", model]);
        }
        if let Some(schema) = request.schema {
            launch.add(["--json-schema", &schema.json.to_string()]);
        }
        if let Some(session) = &request.state.session {
            launch.add(["--resume", session]);
        }
        if let Some(allowance) = request.allowance {
            // Its cap is on the whole conversation.
            let cap = allowance + request.state.reported.cost;
            launch.add(["--max-budget-usd", &format!("{cap:.6}")]);
        }
        let patience = request.repo.timeout.0.as_millis().to_string();
        launch.variables = vec![
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("BASH_DEFAULT_TIMEOUT_MS", patience.clone()),
            ("BASH_MAX_TIMEOUT_MS", patience),
        ];
        Ok(launch)
    }

    fn hear(&self, event: &Value, heard: &mut Heard) -> String {
        match text(&event["type"]) {
            "system" if event["subtype"] == "init" => {
                heard.open(&event["session_id"]);
                format!(
                    "[conversation {} with {}]\n",
                    text(&event["session_id"]),
                    text(&event["model"])
                )
            }
            "rate_limit_event" if event["rate_limit_info"]["status"] == "rejected" => {
                heard.lifts = event["rate_limit_info"]["resetsAt"].as_u64().map(at_second);
                String::new()
            }
            "assistant" => {
                estimate(&event["message"], heard);
                heard.ending = event["error"].as_str().map(|error| {
                    let words = text(&event["message"]["content"][0]["text"]);
                    Ending::of_error(&format!("{words} ({error})"), None, heard.lifts)
                });
                blocks(event).map(|block| said(block, heard)).collect()
            }
            "user" => blocks(event).map(|block| returned(block, heard)).collect(),
            "result" => {
                settle(event, heard);
                conclude(event, heard);
                String::new()
            }
            _ => String::new(),
        }
    }
}

fn at_second(second: u64) -> Timestamp {
    Timestamp::from_millis(second.saturating_mul(1000))
}

fn blocks(event: &Value) -> impl Iterator<Item = &Value> {
    event["message"]["content"].as_array().into_iter().flatten()
}

fn said(block: &Value, heard: &mut Heard) -> String {
    if block["type"] != "tool_use" {
        return lines(text(&block["text"]));
    }
    heard.waiting += 1;
    match block["input"]["command"].as_str() {
        Some(command) => format!("$ {command}\n"),
        None => format!("[{}] {}\n", text(&block["name"]), block["input"]),
    }
}

fn returned(block: &Value, heard: &mut Heard) -> String {
    if block["type"] == "tool_result" {
        heard.waiting = heard.waiting.saturating_sub(1);
    }
    match &block["content"] {
        Value::Array(parts) => parts.iter().map(|part| lines(text(&part["text"]))).collect(),
        content => lines(text(content)),
    }
}

/// The cost comes only with the result, which a killed agent never gives. Until then, tokens stand in.
fn estimate(message: &Value, heard: &mut Heard) {
    // Each block of one message repeats its usage.
    if message["id"] != heard.counted {
        heard.counted = text(&message["id"]).to_owned();
        let of = |name: &str| count(&message["usage"][name]);
        let input = of("input_tokens").saturating_add(of("cache_creation_input_tokens"));
        heard.usage =
            heard.usage + heard.price.of(input, of("cache_read_input_tokens"), of("output_tokens"));
    }
}

fn settle(result: &Value, heard: &mut Heard) {
    let models = result["modelUsage"].as_object().into_iter().flatten();
    let total = models.fold(Usage::default(), |total, (_, model)| {
        let of = |name: &str| count(&model[name]);
        let input = of("inputTokens").saturating_add(of("cacheCreationInputTokens"));
        total + heard.price.of(input, of("cacheReadInputTokens"), of("outputTokens"))
    });
    // After a resume, older versions count this start alone here. Newer ones count the whole
    // conversation, with the part before a kill if they had time to save it.
    let own = count(&result["usage"]["output_tokens"]);
    let with_killed = heard.before + heard.estimated;
    if total.output_tokens <= own {
        heard.before = Usage::default();
    } else if total.output_tokens >= with_killed.output_tokens.saturating_add(own) {
        heard.before = with_killed;
    }
    heard.report(Usage { cost: result["total_cost_usd"].as_f64().unwrap_or(total.cost), ..total });
}

fn conclude(result: &Value, heard: &mut Heard) {
    let words = text(&result["result"]).trim();
    let subtype = text(&result["subtype"]);
    let last = heard.ending.take();
    heard.ending = Some(if subtype == "error_max_structured_output_retries" {
        heard.answer = Err("no answer fitted the schema".into());
        Ending::Done
    } else if result["is_error"] == true || subtype != "success" || DISGUISED.is_match(words) {
        let errors = result["errors"].as_array().into_iter().flatten().map(text);
        let errors: Vec<&str> = errors.chain([words]).filter(|error| !error.is_empty()).collect();
        let message = if errors.is_empty() { subtype.to_owned() } else { errors.join("; ") };
        let stated = words.rsplit_once('|').and_then(|(_, second)| second.parse().ok());
        let lifts = heard.lifts.or(stated.map(at_second));
        match Ending::of_error(&message, result["api_error_status"].as_u64(), lifts) {
            vague @ Ending::Failed(_) => last.unwrap_or(vague),
            known => known,
        }
    } else {
        let answer = result.get("structured_output").filter(|answer| !answer.is_null());
        heard.answer = Ok(answer.map_or_else(|| words.to_owned(), Value::to_string));
        last.unwrap_or(Ending::Done)
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::agent::Price;
    use crate::agent::conversation::State;

    fn after(before: Usage, events: &[Value]) -> Heard {
        let mut heard =
            Heard::new(Price::default(), &State { reported: before, ..State::default() });
        let stream: Vec<String> = events.iter().map(Value::to_string).collect();
        for chunk in stream.join("\n").as_bytes().chunks(7).chain([&[][..]]) {
            heard.push(&Claude, 0, chunk);
        }
        heard
    }

    fn ending(words: &str, is_error: bool) -> Ending {
        let result =
            json!({"type": "result", "subtype": "success", "is_error": is_error, "result": words});
        after(Usage::default(), &[result]).ending.unwrap()
    }

    #[test]
    fn an_error_that_calls_itself_a_success_is_an_error() {
        let lifts = Some(at_second(1_900_000_000));
        assert!(
            matches!(ending("Claude AI usage limit reached|1900000000", false), Ending::Limited(_, at) if at == lifts)
        );
        assert!(matches!(
            ending("You've hit your session limit · resets 3pm", false),
            Ending::Limited(..)
        ));
        assert!(matches!(ending("API Error: 500", false), Ending::Failed(_)));
        assert!(matches!(ending("Invalid API key", true), Ending::Refused(_)));
        assert_eq!(
            ending("I fixed the rate limit: you've hit your limit no more.", false),
            Ending::Done
        );
    }

    #[test]
    fn a_resumed_conversation_is_charged_for_its_new_part_in_either_way_of_counting() {
        let before = Usage { cost: 2.0, output_tokens: 100, ..Usage::default() };
        for (cost, total) in [(5.0, 250), (3.0, 150)] {
            let result = json!({
                "type": "result", "subtype": "success", "total_cost_usd": cost,
                "usage": {"output_tokens": 150}, "modelUsage": {"any": {"outputTokens": total}},
            });
            let usage = after(before, &[result]).usage;
            assert_eq!((usage.cost, usage.output_tokens), (3.0, 150));
        }
    }

    #[test]
    fn each_message_is_estimated_once_until_the_result_comes() {
        let block = |id| json!({"type": "assistant", "message": {"id": id, "usage": {"input_tokens": 1_000_000}}});
        let heard = after(Usage::default(), &[block("a"), block("a"), block("b")]);
        assert_eq!((heard.usage.cost, heard.ending), (6.0, None));
    }
}
