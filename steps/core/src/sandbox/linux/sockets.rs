//! Listens and connects for a command that has no network of its own.
//!
//! It may connect to what its own processes listen on, to the gateway, and to the open hosts. What it listens on
//! is tied to the loopback, so that nobody can come in to be told things.

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nix::libc;
use rustix::io::Errno;
use rustix::net::{SocketAddrAny, SocketAddrUnix, connect, getsockname};

use super::channel::checked;
use crate::sandbox::endpoint::WEB_PORTS;
use crate::sandbox::gateway::{DNS, Gateway};
use crate::sandbox::names::GATEWAY;
use crate::sandbox::refusals::Refusal;

/// What a command gave to `connect`.
pub(super) enum Peer {
    Internet(SocketAddr),
    Path(PathBuf),
    Abstract(Vec<u8>),
    Other,
}

impl Peer {
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let family = bytes.first_chunk().map(|family| u16::from_ne_bytes(*family).into());
        let internet = |ip: Option<IpAddr>| {
            ip.map_or(Self::Other, |ip| {
                Self::Internet(SocketAddr::new(ip, u16::from_be_bytes([bytes[2], bytes[3]])))
            })
        };
        match (family, bytes.get(2..).unwrap_or_default()) {
            (Some(libc::AF_INET), rest) => {
                internet(rest.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|ip| (*ip).into()))
            }
            (Some(libc::AF_INET6), rest) => {
                internet(rest.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|ip| (*ip).into()))
            }
            (Some(libc::AF_UNIX), [0, name @ ..]) => Self::Abstract(name.into()),
            (Some(libc::AF_UNIX), path) => Self::Path(
                std::ffi::OsStr::from_bytes(
                    path.split(|byte| *byte == 0).next().unwrap_or_default(),
                )
                .into(),
            ),
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
struct Listening {
    inodes: HashSet<u64>,
    names: HashSet<Vec<u8>>,
}

pub(super) struct Sockets {
    gateway: Arc<Gateway>,
    is_closed: bool,
    own: Mutex<Listening>,
}

impl Sockets {
    pub(super) fn new(gateway: Arc<Gateway>, is_closed: bool) -> Self {
        Self { gateway, is_closed, own: Mutex::default() }
    }

    fn own(&self) -> MutexGuard<'_, Listening> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn listen(&self, socket: &OwnedFd, backlog: i32) -> io::Result<()> {
        match SocketAddrUnix::try_from(getsockname(socket)?) {
            Ok(unix) => self.own().names.extend(unix.abstract_name().map(Vec::from)),
            Err(_)
                if self.is_closed
                    && self.own().inodes.insert(rustix::fs::fstat(socket)?.st_ino) =>
            {
                let device = c"lo";
                // SAFETY: the string outlives the call, and has three bytes.
                let tied = checked(unsafe {
                    libc::setsockopt(
                        socket.as_raw_fd(),
                        libc::SOL_SOCKET,
                        libc::SO_BINDTODEVICE,
                        device.as_ptr().cast(),
                        3,
                    )
                });
                if let Err(cause) = tied {
                    self.own().inodes.remove(&rustix::fs::fstat(socket)?.st_ino);
                    return Err(cause.into());
                }
            }
            Err(_) => {}
        }
        Ok(rustix::net::listen(socket, backlog)?)
    }

    pub(super) fn connect_abstract(&self, socket: &OwnedFd, name: &[u8]) -> io::Result<()> {
        if !self.own().names.contains(name) {
            return Err(Errno::CONNREFUSED.into());
        }
        Ok(connect(socket, &SocketAddrUnix::new_abstract_name(name)?)?)
    }

    pub(super) fn connect(&self, socket: &OwnedFd, to: SocketAddr) -> io::Result<()> {
        let ip = to.ip().to_canonical();
        let is_alias = ip == GATEWAY || self.gateway.aliases().name(ip).is_some();
        if self.is_closed && (is_alias || to.port() == DNS.port()) {
            return self.connect_gateway(socket, to, if is_alias { to } else { DNS });
        }
        let listeners = if is_local(to) { listeners_on(to.port()) } else { Vec::new() };
        let is_own =
            !listeners.is_empty() && listeners.iter().all(|it| self.own().inodes.contains(it));
        if is_own || self.is_open(to) {
            return Ok(connect(socket, &to)?);
        }
        self.note(to);
        Err(if is_local(to) { Errno::CONNREFUSED } else { Errno::NETUNREACH }.into())
    }

    /// Also if it is the address of an open name, which the command may have from `/etc/hosts`.
    fn is_open(&self, to: SocketAddr) -> bool {
        let named = self.gateway.open.iter().filter(|open| {
            !open.is_pattern()
                && open.port.is_none_or(|port| port == to.port() && !WEB_PORTS.contains(&port))
        });
        let mut addresses =
            named.flat_map(|open| (open.host.as_str(), 0).to_socket_addrs()).flatten();
        self.gateway.is_open(&self.gateway.meant(to))
            || (self.gateway.web && crate::web::is_public(to.ip()))
            || (!is_local(to) && addresses.any(|address| address.ip() == to.ip().to_canonical()))
    }

    /// Notes an address as refused, if the user could have reached something there.
    pub(super) fn note(&self, to: SocketAddr) {
        let meant = self.gateway.meant(to);
        let is_nothing = to.ip().to_canonical() == GATEWAY
            || to.port() == 0
            || (is_local(to)
                && self.gateway.aliases().name(to.ip()).is_none()
                && listeners_on(to.port()).is_empty());
        if !is_nothing && !self.gateway.is_open(&meant) {
            self.gateway.ledger.note(Refusal::Host(meant));
        }
    }

    /// Joins the socket to the gateway by a listener that serves this one connection and no other user's.
    fn connect_gateway(
        &self,
        socket: &OwnedFd,
        to: SocketAddr,
        asked: SocketAddr,
    ) -> io::Result<()> {
        let loopback: IpAddr = match to.ip() {
            IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            mapped if mapped.to_canonical().is_ipv4() => {
                Ipv4Addr::LOCALHOST.to_ipv6_mapped().into()
            }
            IpAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        };
        let listener = TcpListener::bind((loopback.to_canonical(), 0))?;
        rustix::net::sockopt::set_socket_timeout(
            &listener,
            rustix::net::sockopt::Timeout::Recv,
            Some(std::time::Duration::from_secs(5)),
        )?;
        let connected = connect(socket, &SocketAddr::new(loopback, listener.local_addr()?.port()));
        if matches!(connected, Ok(()) | Err(Errno::INPROGRESS)) {
            let own: SocketAddrAny = getsockname(socket)?;
            let own = SocketAddr::try_from(own)?;
            loop {
                let (client, from) = listener.accept()?;
                if from == SocketAddr::new(own.ip().to_canonical(), own.port()) {
                    self.gateway.take(client, asked)?;
                    break;
                }
            }
        }
        Ok(connected?)
    }
}

fn is_local(to: SocketAddr) -> bool {
    to.ip().to_canonical().is_loopback() || to.ip().to_canonical().is_unspecified()
}

/// The inodes of this machine's sockets that listen on a port.
fn listeners_on(port: u16) -> Vec<u64> {
    const LISTEN: &str = "0A";
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(std::fs::File::open);
    // Listeners come first, and reading the rest would walk every connection.
    let rows = tables.flat_map(|table| {
        let lines = io::BufRead::lines(io::BufReader::new(table)).skip(1).map_while(Result::ok);
        let rows = lines.map(|line| Vec::from_iter(line.split_whitespace().map(String::from)));
        rows.take_while(|row| row.len() > 9 && row[3] == LISTEN)
    });
    rows.filter(|row| row[1].ends_with(&format!(":{port:04X}")))
        .flat_map(|row| row[9].parse())
        .collect()
}
