//! `mendloop serve` on a free port. Every JSON answer is held against the OpenAPI description.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::signal::Signal;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::project::{Background, Project, text, wait_for};

const ASKING: &str = r#"
name = "ask"
inputs.text = { default = "Go on?" }
steps.read.run = ["sh", "-c", 'echo "$1"; cat question 2>/dev/null; true', "sh", "{{ inputs.text }}"]
steps.decide = { needs = ["read"], uses = "approval", with.summary = "{{ steps.read.stdout }}" }
steps.act = { needs = ["decide"], run = "echo acted >> acts" }
"#;

pub fn asking() -> Project {
    let project = Project::repository();
    project.write("workflows/ask.toml", ASKING);
    project
}

pub struct Server {
    process: Background,
    pub address: String,
    pub link: String,
    pub token: String,
    pub description: Value,
    said: Arc<Mutex<Vec<u8>>>,
    client: Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.3000}", self.text);
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, cause: &str) {
        assert!(text(&self.is(status)["error"]).contains(cause), "no {cause:?} in {}", self.text);
    }

    /// The path of the next page.
    pub fn next(&self) -> Option<String> {
        Some(self.headers.get("link")?.to_str().ok()?.split(['<', '>']).nth(1)?.to_owned())
    }
}

impl Server {
    pub fn start(project: &Project) -> Self {
        let mut process = project.spawn("serve --listen 127.0.0.1:0");
        let last_word = |line: Option<String>| {
            line.expect("the server starts").rsplit(' ').next().unwrap().to_owned()
        };
        let address = last_word(process.until("Listening on"));
        let address = address.trim_start_matches("http://").trim_end_matches('.').to_owned();
        let link = last_word(process.until("Sign in"));
        let mut stderr = process.0.stderr.take().unwrap();
        let said = Arc::<Mutex<Vec<u8>>>::default();
        let heard = Arc::clone(&said);
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = stderr.read(&mut chunk) {
                heard.lock().unwrap().extend(&chunk[..length]);
            }
        });
        let given = project.env.iter().find(|(name, _)| name == "MENDLOOP_TOKEN");
        let token = given.map_or_else(
            || project.read(".mendloop/token").trim().to_owned(),
            |(_, token)| token.clone(),
        );
        #[expect(deprecated, reason = "it is the provider that the program uses")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let client =
            Client::builder().no_proxy().timeout(Duration::from_secs(120)).build().unwrap();
        let mut server =
            Self { process, address, link, token, description: Value::Null, said, client };
        server.description = server.get("/api/openapi.json").is(200);
        server
    }

    /// Sends SIGTERM, and waits for a clean exit. Dropping it kills it instead.
    #[track_caller]
    pub fn stop(self) {
        self.process.signal(Signal::SIGTERM);
        assert_eq!(self.process.code(), Some(0));
    }

    /// What it has printed since its link.
    pub fn said(&self) -> String {
        String::from_utf8_lossy(&self.said.lock().unwrap()).into_owned()
    }

    /// A request without a token, such as `GET /api/runs`.
    pub fn bare(&self, request: &str) -> RequestBuilder {
        let (method, path) = request.split_once(' ').unwrap();
        self.client.request(method.parse().unwrap(), format!("http://{}{path}", self.address))
    }

    pub fn owner(&self, request: &str) -> RequestBuilder {
        self.bare(request).bearer_auth(&self.token)
    }

    #[track_caller]
    pub fn send(&self, request: RequestBuilder) -> Answer {
        let request = request.build().unwrap();
        let method = request.method().as_str().to_lowercase();
        let path = request.url().path().to_owned();
        let response = self.client.execute(request).unwrap();
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let answer = Answer { status, headers, text: response.text().unwrap() };
        self.conform(&method, &path, &answer);
        answer
    }

    #[track_caller]
    fn conform(&self, method: &str, path: &str, answer: &Answer) {
        let fits = |template: &str| {
            let template: Vec<_> = template.split('/').collect();
            let path: Vec<_> = path.split('/').collect();
            template.len() == path.len()
                && template
                    .iter()
                    .zip(path)
                    .all(|(part, given)| part.starts_with('{') || *part == given)
        };
        let mut paths = self.description["paths"].as_object().into_iter().flatten();
        let Some(operation) =
            paths.find_map(|(template, methods)| methods.get(method).filter(|_| fits(template)))
        else {
            return;
        };
        let status = if answer.status < 300 { answer.status.to_string() } else { "default".into() };
        let described = &operation["responses"][status];
        assert!(
            described.is_object(),
            "{method} {path} is not described as answering {}",
            answer.status
        );
        if let Some(schema) = described.pointer("/content/application~1json/schema") {
            let schema = json!({"allOf": [schema], "components": self.description["components"]});
            let body: Value = serde_json::from_str(&answer.text)
                .unwrap_or_else(|_| panic!("not JSON: {answer:?}"));
            if let Err(misfit) = jsonschema::validate(&schema, &body) {
                panic!("{method} {path} does not answer as described: {misfit}");
            }
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        self.send(self.owner(&format!("GET {path}")))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send(self.owner(&format!("POST {path}")).json(&body))
    }

    /// Starts a run, and gives its path.
    #[track_caller]
    pub fn run(&self, workflow: &str, inputs: Value) -> String {
        let run = self.post("/api/runs", json!({"workflow": workflow, "inputs": inputs})).is(201);
        format!("/api/runs/{}", text(&run["id"]))
    }

    /// Waits until a run's `field` has `value`, and gives the run.
    #[track_caller]
    pub fn until(&self, run: &str, field: &str, value: &str) -> Value {
        let look = || self.owner(&format!("GET {run}")).send().unwrap().json::<Value>().unwrap();
        wait_for(&format!("{field} = {value}"), || look()[field] == value);
        self.get(run).is(200)
    }

    /// Sends a request's head, and none of the body that it announces.
    pub fn begin(&self, request: &str, length: usize, asks_first: bool) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let token = &self.token;
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let ask = if asks_first { "Expect: 100-continue\r\n" } else { "" };
        let head = format!(
            "{request} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\
             {ask}Content-Length: {length}\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }
}

/// The status of the first answer on a connection.
pub fn status_on(stream: &mut TcpStream) -> String {
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).into_owned()
}

pub fn token(project: &Project, name: &str, role: &str) -> String {
    text(&project.json(&format!("token add '{name}' --role {role}"), 0)["token"]).to_owned()
}
