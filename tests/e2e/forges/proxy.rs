//! Stands between mendloop and a forge, and makes chosen requests go wrong.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::http::{Request, Response, forward, serve};
use crate::project::{Background, wait_for};

#[derive(Clone)]
pub enum Fault {
    /// The forge never sees the request.
    Answer(Response),
    /// The forge acts, and the connection drops.
    LoseReply,
    /// The forge acts, and the reply is a 502.
    SpoilReply,
    /// The forge acts, and the reply waits until [`Proxy::kill`] is done.
    Hold,
    /// A 504 now. The forge gets the request just before the next one like it.
    Late,
}

impl Fault {
    pub fn status(status: u16) -> Self {
        Self::Answer(Response::json(status, json!({"message": "injected"})))
    }
}

#[derive(Default)]
struct State {
    /// Each with the method and the path's end that it is for. It is used once.
    faults: Vec<(String, Fault)>,
    late: Option<Request>,
    holding: bool,
    seen: Vec<String>,
}

pub struct Proxy {
    pub address: String,
    state: Arc<Mutex<State>>,
}

fn is_like(line: &str, wanted: &str) -> bool {
    let (method, end) = wanted.split_once(' ').unwrap();
    line.starts_with(method) && line.ends_with(end)
}

impl Proxy {
    pub fn before(forge: &str) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let forge = forge.to_owned();
        let shared = Arc::clone(&state);
        let address = serve(move |request| {
            let line = format!("{} {}", request.method, request.path);
            let mut state = shared.lock().unwrap();
            let due = state.faults.iter().position(|(wanted, _)| is_like(&line, wanted));
            let fault = due.map(|due| state.faults.remove(due).1);
            let late = state
                .late
                .take_if(|late| (&late.method, &late.path) == (&request.method, &request.path));
            state.seen.push(line);
            drop(state);
            late.inspect(|late| drop(forward(&forge, late)));
            match fault {
                None => return Some(forward(&forge, &request)),
                Some(Fault::Answer(response)) => return Some(response),
                Some(Fault::Late) => {
                    shared.lock().unwrap().late = Some(request);
                    return Some(Response::json(504, json!({})));
                }
                Some(_) => drop(forward(&forge, &request)),
            }
            if matches!(fault, Some(Fault::Hold)) {
                shared.lock().unwrap().holding = true;
                wait_for("the kill", || !shared.lock().unwrap().holding);
            }
            matches!(fault, Some(Fault::SpoilReply)).then(|| Response::json(502, json!({})))
        });
        Self { address, state }
    }

    /// Makes the next `times` requests like `POST /issues` go wrong.
    pub fn inject(&self, request: &str, times: usize, fault: Fault) {
        self.state.lock().unwrap().faults.extend(vec![(request.to_owned(), fault); times]);
    }

    /// Drops the faults that were not met, and counts them.
    pub fn heal(&self) -> usize {
        self.state.lock().unwrap().faults.drain(..).count()
    }

    /// Kills the process once the forge has acted on a held request.
    pub fn kill(&self, process: Background) {
        wait_for("the held request", || self.state.lock().unwrap().holding);
        drop(process);
        self.state.lock().unwrap().holding = false;
    }

    pub fn count(&self, request: &str) -> usize {
        self.state.lock().unwrap().seen.iter().filter(|line| is_like(line, request)).count()
    }
}
