//! What differs between agent programs: how one is started, and how to read what it says.

use std::time::{Duration, Instant};

use mendloop_state::Timestamp;
use mendloop_steps::error::Result;
use mendloop_steps::process::{Finished, Process};
use serde_json::Value;

use super::conversation::{Conversation, State};
use super::{AgentSettings, Price, Schema, Usage};
use crate::repo::RepoSettings;

/// A longer line of events is not read.
const LINE_BYTES: usize = 32 << 20;

pub(super) trait Driver: Send + Sync {
    /// Whether its stdout is JSON events, one a line, for [`Self::hear`].
    fn has_events(&self) -> bool;

    fn prepare(&self, request: &Request) -> Result<Launch>;

    /// Gives the program its task.
    fn brief(&self, _request: &Request, prompt: String, process: &mut Process) {
        process.input = prompt.into_bytes();
    }

    /// Takes in one event, and gives what the log should say of it.
    fn hear(&self, _event: &Value, _heard: &mut Heard) -> String {
        String::new()
    }

    /// Takes in what it has written to files so far. `finished` is set once it has ended.
    fn look(&self, _request: &Request, _finished: Option<&Finished>, _heard: &mut Heard) {}
}

/// One start of an agent.
pub(super) struct Request<'a> {
    pub(super) agent: &'a AgentSettings,
    pub(super) repo: &'a RepoSettings,
    pub(super) conversation: &'a Conversation,
    /// The checkout.
    pub(super) root: &'a std::path::Path,
    pub(super) schema: Option<&'a Schema>,
    /// The conversation to go on with, and what it has cost so far.
    pub(super) state: &'a State,
    pub(super) edits: bool,
    pub(super) network: bool,
    /// Whether mendloop's sandbox is around it.
    pub(super) confined: bool,
    /// The dollars that it may spend.
    pub(super) allowance: Option<f64>,
}

#[derive(Default)]
pub(super) struct Launch {
    pub(super) arguments: Vec<String>,
    /// Arguments that must follow the user's.
    pub(super) last: Vec<String>,
    pub(super) variables: Vec<(&'static str, String)>,
    /// Text for the end of the prompt.
    pub(super) postscript: String,
}

impl Launch {
    /// For a program that takes no schema, or takes it only as a hint.
    pub(super) fn ask_for(&mut self, schema: &Schema) {
        self.postscript =
            format!("\n\nEnd with one JSON object that fits this schema:\n{}\n", schema.json);
    }

    pub(super) fn add<const N: usize>(&mut self, arguments: [&str; N]) {
        self.arguments.extend(arguments.map(String::from));
    }
}

/// How an agent says that its turn ended. The exit code alone does not tell.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Ending {
    Done,
    /// Another try may go better.
    Failed(String),
    /// It will not, until the user changes something, such as a key.
    Refused(String),
    /// A rate limit or an overloaded service, with the time at which it lifts if that is known.
    Limited(String, Option<Timestamp>),
}

impl Ending {
    /// What an error from a model's service means. Not every program passes on the HTTP status.
    pub(super) fn of_error(message: &str, status: Option<u64>, lifts: Option<Timestamp>) -> Self {
        let lower = message.to_lowercase().replace('_', " ");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let message = format!("{:.1000}", message.trim());
        let unpaid = ["insufficient quota", "quota exceeded", "credit balance", "billing details"];
        let limited = ["rate limit", "usage limit", "hit your", "too many requests", "overloaded"];
        let busy = ["at capacity", "high demand"];
        let unknown = ["unauthorized", "api key", "not logged in", "missing environment variable"];
        if says(&unpaid) {
            Self::Refused(message)
        } else if matches!(status, Some(429 | 529)) || says(&limited) || says(&busy) {
            Self::Limited(message, lifts)
        } else if matches!(status, Some(401 | 403)) || says(&unknown) {
            Self::Refused(message)
        } else {
            Self::Failed(message)
        }
    }
}

/// What an agent has said in one start.
pub(super) struct Heard {
    pub(super) price: Price,
    /// Set once the agent has opened or found its conversation.
    pub(super) session: Option<String>,
    /// Of this start alone.
    pub(super) usage: Usage,
    /// The conversation's total as the agent reported it, before this start and now.
    pub(super) before: Usage,
    pub(super) reported: Usage,
    /// What earlier starts were charged by estimate, and no total has covered yet.
    pub(super) estimated: Usage,
    is_estimate: bool,
    /// The last message whose tokens were counted.
    pub(super) counted: String,
    /// Its answer, or why that cannot be read.
    pub(super) answer: std::result::Result<String, String>,
    pub(super) ending: Option<Ending>,
    /// Whether the talk is over, so that how the program then ends says nothing.
    pub(super) is_over: bool,
    /// When a rate limit that it has met lifts.
    pub(super) lifts: Option<Timestamp>,
    /// Commands that it has started and is waiting for.
    pub(super) waiting: usize,
    spoke: Instant,
    line: Vec<u8>,
}

impl Heard {
    pub(super) fn new(price: Price, state: &State) -> Self {
        Self {
            price,
            session: None,
            usage: Usage::default(),
            before: state.reported,
            reported: state.reported,
            estimated: state.estimated,
            is_estimate: true,
            counted: String::new(),
            answer: Err("the agent gave no answer".into()),
            ending: None,
            is_over: false,
            lifts: None,
            waiting: 0,
            spoke: Instant::now(),
            line: Vec::new(),
        }
    }

    /// Takes the running total of the whole conversation, in place of any estimate.
    pub(super) fn report(&mut self, total: Usage) {
        (self.usage, self.reported, self.is_estimate) = (total.since(self.before), total, false);
    }

    /// What a later start needs to go on from here, given the state that this one began with.
    pub(super) fn state(&self, began: &State) -> State {
        let estimated =
            if self.is_estimate { self.estimated + self.usage } else { Usage::default() };
        match self.session.clone() {
            None => began.clone(),
            session => State { session, reported: self.reported, estimated, limits: began.limits },
        }
    }

    /// Takes a conversation's id, which will be an argument and so must not look like a flag.
    pub(super) fn open(&mut self, session: &Value) {
        let is_id = |id: &&str| id.len() <= 200 && id.starts_with(char::is_alphanumeric);
        self.session = session.as_str().filter(is_id).map(str::to_owned);
    }

    pub(super) fn silence(&self) -> Duration {
        self.spoke.elapsed()
    }

    /// Takes output as it comes, and gives it as the log should have it. An empty chunk is the end.
    pub(super) fn push(&mut self, driver: &dyn Driver, stream: usize, chunk: &[u8]) -> Vec<u8> {
        self.spoke = Instant::now();
        if stream != 0 || !driver.has_events() {
            return chunk.to_vec();
        }
        let mut log = Vec::new();
        for piece in
            chunk.split_inclusive(|byte| *byte == b'\n').chain(chunk.is_empty().then_some(chunk))
        {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || piece.is_empty() || self.line.len() > LINE_BYTES {
                let line = std::mem::take(&mut self.line);
                match serde_json::from_slice::<Value>(&line) {
                    Ok(event) if event.is_object() => log.extend(driver.hear(&event, self).bytes()),
                    _ => log.extend(line),
                }
            }
        }
        log
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Text as whole lines of a log.
pub(super) fn lines(text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("{}\n", text.trim_end()) }
}
