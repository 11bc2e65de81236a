//! Just enough of an HTTP server, on loopback, to be able to drop a reply.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn parameters(&self) -> BTreeMap<String, String> {
        let url = reqwest::Url::parse(&format!("http://localhost/?{}", self.query)).unwrap();
        url.query_pairs().into_owned().collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: Vec<String> = lines.collect();
        let [method, target, _] = head.first()?.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let pairs = head[1..].iter().filter_map(|line| line.split_once(": "));
        let headers: BTreeMap<_, _> =
            pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body =
            vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Some(Self { method: method.into(), path: path.into(), query: query.into(), headers, body })
    }
}

impl Response {
    pub fn json(status: u16, body: Value) -> Self {
        Self { status, body: body.to_string().into(), ..Self::default() }
            .with("content-type", "application/json")
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

/// Serves until the tests end, and gives its address. `None` closes the connection unanswered.
pub fn serve(handle: impl Fn(Request) -> Option<Response> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let handle = Arc::new(handle);
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let handle = Arc::clone(&handle);
            std::thread::spawn(move || {
                let Response { status, headers, body } = handle(Request::read(&stream)?)?;
                let headers: String =
                    headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                let head = format!(
                    "HTTP/1.1 {status} -\r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                );
                stream.write_all(&[head.into_bytes(), body].concat()).ok()
            });
        }
    });
    address
}

/// Sends a request on to the server at `address`.
pub fn forward(address: &str, request: &Request) -> Response {
    static CLIENT: std::sync::LazyLock<reqwest::blocking::Client> =
        std::sync::LazyLock::new(|| {
            #[expect(deprecated, reason = "the provider that the binary uses")]
            drop(rustls::crypto::ring::default_provider().install_default());
            let builder = reqwest::blocking::Client::builder().no_proxy().pool_max_idle_per_host(0);
            builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
        });
    let is_own =
        |name: &str| ["host", "connection", "content-length", "transfer-encoding"].contains(&name);
    let query =
        if request.query.is_empty() { String::new() } else { format!("?{}", request.query) };
    let mut sending = CLIENT
        .request(request.method.parse().unwrap(), format!("{address}{}{query}", request.path));
    for (name, value) in request.headers.iter().filter(|(name, _)| !is_own(name)) {
        sending = sending.header(name, value);
    }
    let reply = sending.body(request.body.clone()).send().unwrap();
    let headers = reply.headers().iter().filter(|(name, _)| !is_own(name.as_str()));
    let headers =
        headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())).collect();
    Response { status: reply.status().as_u16(), headers, body: reply.bytes().unwrap().into() }
}
