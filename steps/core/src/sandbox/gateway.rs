//! The one way out of the sandbox's network: a proxy, a name server and a forwarder for the open hosts.
//!
//! It connects to the very addresses that it has checked, or through the user's own proxy, whose password
//! stays here.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{
    AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy, copy_bidirectional,
};
use tokio::net::{TcpListener, TcpStream, UdpSocket, lookup_host};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::endpoint::{Endpoint, LOCALHOST, is_name};
use super::names::{self, Aliases, GATEWAY};
use super::refusals::{Ledger, Refusal};
use crate::web::is_public;

pub(super) const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(GATEWAY), 3128);
pub(super) const DNS: SocketAddr = SocketAddr::new(IpAddr::V4(GATEWAY), 53);
const HEAD_BYTES: u64 = 64 << 10;
/// Each takes two of this process's descriptors, which the store needs too.
const CONNECTIONS: usize = 192;

type Stream = BufReader<TcpStream>;

pub(super) struct Gateway {
    pub open: Vec<Endpoint>,
    pub web: bool,
    pub ledger: Ledger,
    pub ended: CancellationToken,
    aliases: Mutex<Aliases>,
    upstream: Matcher,
    turns: Arc<Semaphore>,
    runtime: Handle,
}

impl Gateway {
    pub(super) fn new(open: Vec<Endpoint>, web: bool) -> Arc<Self> {
        Arc::new(Self {
            open,
            web,
            ledger: Ledger::default(),
            ended: CancellationToken::new(),
            aliases: Mutex::default(),
            upstream: Matcher::from_env(),
            turns: Arc::new(Semaphore::new(CONNECTIONS)),
            runtime: Handle::current(),
        })
    }

    pub(super) fn aliases(&self) -> MutexGuard<'_, Aliases> {
        self.aliases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_open(&self, asked: &Endpoint) -> bool {
        self.open.iter().any(|open| open.covers(asked))
    }

    /// Runs until the command ends.
    pub(super) fn spawn(&self, work: impl Future<Output = io::Result<()>> + Send + 'static) {
        let work = self.ended.clone().run_until_cancelled_owned(work);
        self.runtime.spawn(async {
            if let Some(Err(cause)) = work.await {
                tracing::debug!(%cause, "a connection from the sandbox ended");
            }
        });
    }

    /// Serves a listener. A connection is for `asked`, or else for the address that it came to.
    pub(super) fn listen(
        self: &Arc<Self>,
        listener: std::net::TcpListener,
        asked: Option<SocketAddr>,
    ) {
        let this = Arc::clone(self);
        self.spawn(async move {
            listener.set_nonblocking(true)?;
            let listener = TcpListener::from_std(listener)?;
            loop {
                let turn = Arc::clone(&this.turns).acquire_owned();
                let (client, _) = listener.accept().await?;
                let turn = turn.await;
                let asked = asked.map_or_else(|| client.local_addr(), Ok)?;
                let serving = Arc::clone(&this).serve(client, asked);
                this.spawn(async { serving.await.map(|()| drop(turn)) });
            }
        });
    }

    /// Serves a connection that a command meant for `asked`.
    pub(super) fn take(
        self: &Arc<Self>,
        client: std::net::TcpStream,
        asked: SocketAddr,
    ) -> io::Result<()> {
        let turn = self.runtime.block_on(Arc::clone(&self.turns).acquire_owned());
        let this = Arc::clone(self);
        client.set_nonblocking(true)?;
        self.spawn(async move {
            this.serve(TcpStream::from_std(client)?, asked).await.map(|()| drop(turn))
        });
        Ok(())
    }

    pub(super) fn answer_names(self: &Arc<Self>, socket: std::net::UdpSocket) {
        let this = Arc::clone(self);
        self.spawn(async move {
            socket.set_nonblocking(true)?;
            let socket = UdpSocket::from_std(socket)?;
            let mut query = [0; 512];
            loop {
                let (len, from) = socket.recv_from(&mut query).await?;
                if let Some(reply) = names::reply(&query[..len], |name| this.resolve(name)) {
                    socket.send_to(&reply, from).await?;
                }
            }
        });
    }

    fn resolve(&self, name: &str) -> Option<Ipv4Addr> {
        let asked =
            Endpoint::new(Some(name).filter(|it| is_name(it) && !it.ends_with(".arpa"))?, None);
        if asked.host == LOCALHOST {
            return Some(Ipv4Addr::LOCALHOST);
        } else if self.web || self.is_open(&asked) {
            return self.aliases().of(name);
        }
        self.ledger.note(Refusal::Host(asked));
        None
    }

    /// What a command means by an address.
    pub(super) fn meant(&self, asked: SocketAddr) -> Endpoint {
        let name = self.aliases().name(asked.ip()).map(str::to_owned);
        Endpoint::new(&name.unwrap_or_else(|| asked.ip().to_string()), Some(asked.port()))
    }

    async fn serve(self: Arc<Self>, client: TcpStream, asked: SocketAddr) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut client = BufReader::new(client);
        match SocketAddr::new(asked.ip().to_canonical(), asked.port()) {
            PROXY => self.proxy(client).await,
            DNS => loop {
                let mut query = vec![0; client.read_u16().await?.into()];
                client.read_exact(&mut query).await?;
                let reply = names::reply(&query, |name| self.resolve(name))
                    .ok_or(ErrorKind::InvalidData)?;
                client
                    .write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat())
                    .await?;
            },
            _ => {
                let mut server = self.tunnel(&self.meant(asked)).await?;
                copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
        }
    }

    async fn proxy(&self, mut client: Stream) -> io::Result<()> {
        let head = head(&mut client).await?;
        let mut words = head[0].split(' ');
        let method = words.next().unwrap_or_default();
        let target: http::Uri =
            words.next().unwrap_or_default().parse().map_err(io::Error::other)?;
        let to = Endpoint::new(
            target.host().ok_or(ErrorKind::InvalidData)?,
            target.port_u16().or(Some(80)),
        );
        let dialled = match method {
            "CONNECT" => self.tunnel(&to).await.map(|server| (server, None)),
            _ => self.dial(&to, "http").await,
        };
        let (mut server, upstream) = match dialled {
            Ok(dialled) => dialled,
            Err(cause) => {
                let status = if cause.kind() == ErrorKind::PermissionDenied {
                    "403 Forbidden"
                } else {
                    "502 Bad Gateway"
                };
                let body = format!("{to}: {cause}\n");
                let answer = format!(
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                    body.len()
                );
                return client.write_all(answer.as_bytes()).await;
            }
        };
        if method == "CONNECT" {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            return copy_bidirectional(&mut client, &mut server).await.map(drop);
        }
        let is = |line: &str, name: &str| line.to_lowercase().starts_with(name);
        let path = target.path_and_query().map_or("/", |path| path.as_str());
        let mut request = match &upstream {
            Some(login) => format!("{method} http://{to}{path} HTTP/1.1\r\n{login}"),
            None => format!("{method} {path} HTTP/1.1\r\n"),
        };
        // The user's proxy would send a second request anywhere, so it gets one with a body of known length.
        let framing =
            ["content-length", "transfer-encoding"].map(|name| upstream.as_ref().map(|_| name));
        let dropped = Vec::from_iter(
            ["proxy-", "connection"].into_iter().chain(framing.into_iter().flatten()),
        );
        let kept = head[1..].iter().filter(|line| !dropped.iter().any(|name| is(line, name)));
        request.extend(kept.map(|line| format!("{line}\r\n")));
        let mut length = u64::MAX;
        if upstream.is_some() {
            let stated = head.iter().find(|line| is(line, "content-length"));
            length =
                stated.and_then(|line| line.rsplit(':').next()?.trim().parse().ok()).unwrap_or(0);
            request += &format!("Content-Length: {length}\r\n");
        }
        server.write_all(format!("{request}Connection: close\r\n\r\n").as_bytes()).await?;
        let (from_client, mut to_client) = tokio::io::split(client);
        let (mut from_server, mut to_server) = tokio::io::split(server);
        let body = async {
            copy(&mut from_client.take(length), &mut to_server).await?;
            std::future::pending().await
        };
        tokio::select! {
            sent = body => sent,
            received = copy(&mut from_server, &mut to_client) => received.map(drop),
        }
    }

    async fn tunnel(&self, to: &Endpoint) -> io::Result<Stream> {
        let (mut server, upstream) = self.dial(to, "https").await?;
        if let Some(login) = upstream {
            server
                .write_all(format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{login}\r\n").as_bytes())
                .await?;
            let status = head(&mut server).await?.swap_remove(0);
            if !status.split(' ').nth(1).is_some_and(|code| code.starts_with('2')) {
                return Err(io::Error::other(format!("your own proxy answers {status:.40}")));
            }
        }
        Ok(server)
    }

    /// Connects to a host if it is open. If that is by way of the user's proxy, it gives the line that signs in there.
    async fn dial(&self, to: &Endpoint, scheme: &str) -> io::Result<(Stream, Option<String>)> {
        if !is_name(&to.host) && to.host.parse::<IpAddr>().is_err() {
            return Err(ErrorKind::InvalidInput.into());
        }
        let refuse = || {
            self.ledger.note(Refusal::Host(to.clone()));
            io::Error::new(
                ErrorKind::PermissionDenied,
                "mendloop's sandbox does not open this host",
            )
        };
        let is_open = self.is_open(to);
        if !is_open && !self.web {
            return Err(refuse());
        }
        let uri = format!("{scheme}://{to}").parse().map_err(io::Error::other)?;
        let upstream = self.upstream.intercept(&uri).filter(|_| to.host != LOCALHOST);
        let mut addresses = Vec::new();
        if upstream.is_none() || !is_open {
            match lookup_host(to.to_string()).await {
                // Behind a proxy, only the proxy may be able to resolve public names.
                Err(_) if upstream.is_some() && to.host.contains('.') => {}
                found => addresses.extend(found?),
            }
        }
        if !is_open && !addresses.iter().all(|address| is_public(address.ip())) {
            return Err(refuse());
        }
        let server = match upstream.as_ref().map(|proxy| proxy.uri()) {
            None => TcpStream::connect(&addresses[..]).await?,
            Some(proxy) if proxy.scheme_str() == Some("http") => {
                let host = proxy.host().unwrap_or_default();
                TcpStream::connect(format!("{host}:{}", proxy.port_u16().unwrap_or(80))).await?
            }
            Some(_) => return Err(io::Error::other("only an http:// proxy can be used upstream")),
        };
        server.set_nodelay(true)?;
        let login = upstream.map(|proxy| {
            let login = proxy.basic_auth().and_then(|login| login.to_str().ok());
            login.map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default()
        });
        Ok((BufReader::new(server), login))
    }
}

/// The lines of a request or a response up to its body. There is at least one.
async fn head(stream: &mut Stream) -> io::Result<Vec<String>> {
    let mut lines = stream.take(HEAD_BYTES).lines();
    let mut head = Vec::new();
    loop {
        match lines.next_line().await? {
            Some(line) if line.is_empty() && !head.is_empty() => return Ok(head),
            Some(line) if !line.contains('\r') => head.push(line),
            _ => return Err(ErrorKind::InvalidData.into()),
        }
    }
}
