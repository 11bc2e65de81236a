//! Any program as an agent: the prompt on stdin, its answer in one file and its status in another.

use std::io::ErrorKind;
use std::time::Duration;

use mendloop_state::Timestamp;
use mendloop_steps::error::{Blame, Result, if_exists};
use mendloop_steps::process::Finished;
use serde::Deserialize;

use super::Usage;
use super::conversation::read_agent_file;
use super::driver::{Driver, Ending, Heard, Launch, Request};
use super::schema::ANSWER_BYTES;

const RESULT: &str = "result.json";
const STATUS: &str = "status.json";
/// `EX_TEMPFAIL`.
const TRY_LATER: i32 = 75;

pub(super) struct Command;

/// What the program may write to `MENDLOOP_STATUS`, at any time.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    cost: Option<f64>,
    input_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    error: Option<String>,
    /// In seconds.
    retry_after: Option<f64>,
}

impl Driver for Command {
    fn has_events(&self) -> bool {
        false
    }

    fn prepare(&self, request: &Request) -> Result<Launch> {
        let mut variables = Vec::new();
        let shared = request.conversation.shared();
        for (variable, name) in [("MENDLOOP_RESULT", RESULT), ("MENDLOOP_STATUS", STATUS)] {
            let file = shared.join(name);
            if_exists(std::fs::remove_file(&file)).at(&file)?;
            variables.push((variable, file.to_string_lossy().into_owned()));
        }
        variables.push(("MENDLOOP_STATE", shared.to_string_lossy().into_owned()));
        if let Some(schema) = request.schema {
            let file = request.conversation.give("schema.json", &schema.json.to_string())?;
            variables.push(("MENDLOOP_SCHEMA", file));
        }
        variables.extend(request.allowance.map(|cost| ("MENDLOOP_BUDGET", format!("{cost:.2}"))));
        variables.extend(request.agent.model.clone().map(|name| ("MENDLOOP_MODEL", name)));
        Ok(Launch { variables, ..Launch::default() })
    }

    fn look(&self, request: &Request, finished: Option<&Finished>, heard: &mut Heard) {
        let status = status(request);
        if let Ok(status) = &status {
            let Status { input_tokens, cached_tokens, output_tokens, .. } = *status;
            let priced = heard.price.of(input_tokens, cached_tokens, output_tokens);
            heard.usage = Usage { cost: status.cost.unwrap_or(priced.cost), ..priced };
        }
        let Some(finished) = finished else {
            return;
        };
        let result = read_agent_file(&request.conversation.shared().join(RESULT), ANSWER_BYTES);
        heard.answer = match result {
            Err(cause) if cause.kind() == ErrorKind::NotFound && request.schema.is_none() => {
                Ok(finished.stdout.text())
            }
            read => read.map_err(|cause| {
                format!("the file named by MENDLOOP_RESULT cannot be read: {cause}")
            }),
        };
        heard.ending = match status {
            Ok(Status { error, retry_after, .. })
                if retry_after.is_some() || finished.exit.0 == Some(TRY_LATER) =>
            {
                let pause = retry_after.and_then(|pause| Duration::try_from_secs_f64(pause).ok());
                let why = error.unwrap_or_else(|| "it asks to be tried later".into());
                Some(Ending::Limited(why, pause.map(|pause| Timestamp::now() + pause)))
            }
            Ok(Status { error: Some(error), .. }) => Some(Ending::of_error(&error, None, None)),
            Ok(_) => finished.exit.passed().then_some(Ending::Done),
            Err(cause) => {
                Some(Ending::Failed(format!("the file named by MENDLOOP_STATUS is wrong: {cause}")))
            }
        };
    }
}

fn status(request: &Request) -> std::io::Result<Status> {
    match if_exists(read_agent_file(&request.conversation.shared().join(STATUS), 64 << 10))? {
        Some(text) => Ok(serde_json::from_value(mendloop_steps::text::json(&text)?)?),
        None => Ok(Status::default()),
    }
}
