//! A stand-in for GitHub Enterprise: the REST calls that mendloop makes, and real git over HTTP.

mod git;
mod routes;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::forges::http::{Request, Response, serve};
use crate::forges::openapi;

pub const USERS: [&str; 3] = ["bot", "writer", "stranger"];

const APP: &str = "mender[bot]";

pub fn token(user: &str) -> String {
    format!("token-of-{user}")
}

/// One repository, `bot/app`.
#[derive(Default)]
pub struct Hub {
    folder: PathBuf,
    address: String,
    /// Issues and pull requests, by number from 1.
    items: Vec<Value>,
    /// Each under its issue's number, or its commit.
    comments: Vec<(String, Value)>,
    events: Vec<(String, Value)>,
    statuses: Vec<(String, Value)>,
    /// Runs of Actions, each with its one job and that job's log.
    runs: Vec<(Value, Value, String)>,
    reviews: Vec<(String, Value)>,
    /// What GitHub makes of every pull request's checks and reviews.
    pub mergeable_state: Option<&'static str>,
    /// The numbers of deleted issues.
    pub deleted: Vec<usize>,
    /// It is called `bot/app` no longer, and that name redirects.
    pub is_renamed: bool,
    /// The PKCS#1 public key of the app `7`, and how many tokens it has been given. Only the last is good.
    pub app: Option<(Vec<u8>, usize)>,
    /// Requests to the API, and those of them that count against its limit.
    pub requests: [usize; 2],
    /// As for a fine-grained personal token.
    pub hides_check_runs: bool,
    pub has_no_drafts: bool,
    /// What was wrong with a request, or with the fake's own reply.
    pub misfits: Vec<String>,
}

pub struct Fake {
    pub address: String,
    hub: Arc<Mutex<Hub>>,
}

impl Fake {
    /// Serves the bare repository `bot/app.git` in `folder`.
    pub fn start(folder: &Path) -> Self {
        let hub = Arc::new(Mutex::new(Hub { folder: folder.to_owned(), ..Hub::default() }));
        let shared = Arc::clone(&hub);
        let address = serve(move |request| Some(shared.lock().unwrap().answer(&request)));
        hub.lock().unwrap().address.clone_from(&address);
        Self { address, hub }
    }

    pub fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap()
    }
}

fn refuse(status: u16, message: &str) -> Response {
    Response::json(status, json!({"message": message}))
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

fn under(all: &[(String, Value)], key: &str) -> Vec<Value> {
    all.iter().filter(|(own, _)| own == key).map(|(_, value)| value.clone()).collect()
}

impl Hub {
    /// Adds a finished run of Actions.
    pub fn run(&mut self, branch: &str, commit: &str, event: &str, conclusion: &str, log: &str) {
        let id = self.runs.len() + 1;
        let run = json!({
            "id": id, "name": "CI", "path": ".github/workflows/ci.yml", "event": event, "head_branch": branch,
            "head_sha": commit, "status": "completed", "conclusion": conclusion, "updated_at": now(),
        });
        let step =
            json!({"name": "Run the tests", "status": "completed", "conclusion": conclusion});
        let job = json!({"id": id, "name": "test", "status": "completed", "conclusion": conclusion, "steps": [step]});
        self.runs.push((run, job, log.to_owned()));
    }

    /// Adds closed issues and pull requests of other people, and some open ones.
    pub fn crowd(&mut self, count: usize) {
        for number in self.items.len() + 1..=count {
            let mut item = json!({
                "number": number, "html_url": "", "title": "Theirs", "body": "", "user": {"login": "stranger"}, "labels": [],
                "state": if number % 100 < 2 { "open" } else { "closed" },
            });
            if number % 2 == 0 {
                item["head"] = json!({"ref": "theirs", "label": "stranger:theirs", "sha": "0".repeat(40), "repo": {"id": 2}});
                item["base"] = json!({"ref": "main", "repo": {"id": 1}});
                item["merged_at"] = Value::Null;
            }
            self.items.push(item);
        }
    }

    /// Makes a pull request one from a fork, whose commit is only under `refs/pull/`.
    pub fn fork(&mut self, number: usize) {
        let pull = self.as_pull(&self.items[number - 1]);
        let [branch, commit] = ["ref", "sha"].map(|field| pull["head"][field].as_str().unwrap());
        self.git(&["update-ref", &format!("refs/pull/{number}/head"), commit]).unwrap();
        self.git(&["branch", "-D", branch]).unwrap();
        self.items[number - 1]["head"] =
            json!({"ref": branch, "label": "stranger:x", "sha": commit, "repo": {"id": 2}});
    }

    /// What an app may ask with a token that it has signed itself.
    fn answer_app(&mut self, request: &Request, given: &str) -> Option<Response> {
        let (key, issued) = self.app.as_mut()?;
        let (signed, signature) = given.strip_prefix("Bearer ")?.rsplit_once('.')?;
        let key = ring::signature::UnparsedPublicKey::new(
            &ring::signature::RSA_PKCS1_2048_8192_SHA256,
            key,
        );
        key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        match &*request.path {
            "/api/v3/repos/bot/app/installation" => Some(Response::json(200, json!({"id": 9}))),
            "/api/v3/app/installations/9/access_tokens" => {
                *issued += 1;
                let until = humantime::format_rfc3339_seconds(
                    SystemTime::now() + Duration::from_secs(3600),
                );
                let token = token(&format!("app-{issued}"));
                Some(Response::json(
                    201,
                    json!({"token": token, "expires_at": until.to_string(), "permissions": {}}),
                ))
            }
            _ => None,
        }
    }

    fn answer(&mut self, request: &Request) -> Response {
        let given = request.headers.get("authorization").map_or("", String::as_str);
        let is_user = |user: &&str| {
            let basic = BASE64_STANDARD.encode(format!("x-access-token:{}", token(user)));
            given == format!("Bearer {}", token(user)) || given == format!("Basic {basic}")
        };
        if let Some(job) = request.path.strip_prefix("/storage/") {
            self.misfits
                .extend((!given.is_empty()).then(|| "the token went to the logs' host".into()));
            let body = self.runs[job.parse::<usize>().unwrap() - 1].2.clone().into();
            return Response { status: 200, body, ..Response::default() };
        }
        if let Some(response) = self.answer_app(request, given) {
            return response;
        }
        let app = self
            .app
            .as_ref()
            .filter(|(_, issued)| is_user(&&*format!("app-{issued}")))
            .map(|_| APP);
        let Some(user) = USERS.into_iter().find(is_user).or(app) else {
            return refuse(401, "Bad credentials").with("www-authenticate", "Basic");
        };
        if self.is_renamed && request.path.contains("/bot/app") {
            let place = request
                .path
                .replace("/repos/bot/app", "/repositories/1")
                .replace("/bot/app", "/bot/shop");
            let status = if request.method == "GET" { 301 } else { 307 };
            return refuse(status, "Moved Permanently")
                .with("location", format!("{place}?{}", request.query).trim_end_matches('?'));
        }
        let path = request
            .path
            .replace("/repositories/1", "/repos/bot/app")
            .replace("/bot/shop", "/bot/app");
        let request = &Request { path, ..request.clone() };
        let Some(path) = request.path.strip_prefix("/api/v3") else {
            return self.serve_git(request, user);
        };
        let response = self.route(path, request, user);
        let checked = openapi::check(path, request, &response);
        self.misfits.extend(checked.err().map(|why| format!("{} {path}: {why}", request.method)));
        let tag = format!("\"{}\"", blake3::hash(&response.body));
        let is_same = response.status == 200 && request.headers.get("if-none-match") == Some(&tag);
        self.requests[0] += 1;
        self.requests[1] += usize::from(!is_same);
        if is_same {
            Response { status: 304, ..Response::default() }
        } else {
            response.with("etag", tag)
        }
    }
}
