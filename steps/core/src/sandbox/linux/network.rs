//! A network of the process's own: a loopback, with a listener of ours for each way out.

use std::ffi::CStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::Path;

use nix::libc;
use rustix::io::Result;
use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, listen, socket_with};

use super::channel::{self, checked};
use crate::sandbox::endpoint::{LOCALHOST, WEB_PORTS};
use crate::sandbox::gateway::{DNS, Gateway, PROXY};
use crate::sandbox::names::GATEWAY;
use crate::sandbox::view::{Access, View};

pub(super) struct Network {
    /// Open hosts that are given by address, which the loopback takes as its own, each under a label.
    addresses: Vec<(std::ffi::CString, Ipv4Addr)>,
    doors: Vec<SocketAddr>,
}

impl Network {
    pub(super) fn plan(gateway: &Gateway) -> Self {
        let mut addresses = Vec::new();
        let mut doors = vec![PROXY, DNS];
        for open in &gateway.open {
            let ips: Vec<IpAddr> = match open.host.parse() {
                _ if open.is_pattern() => vec![Ipv4Addr::UNSPECIFIED.into()],
                _ if open.host == LOCALHOST => {
                    vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
                }
                Ok(IpAddr::V4(address)) => {
                    let label = std::ffi::CString::new(format!("lo:{}", addresses.len()))
                        .unwrap_or_default();
                    addresses.extend((!address.is_loopback()).then_some((label, address)));
                    vec![address.into()]
                }
                Ok(IpAddr::V6(_)) => Vec::new(),
                Err(_) => gateway.aliases().of(&open.host).map(IpAddr::V4).into_iter().collect(),
            };
            let ports = open.port.map_or(WEB_PORTS.to_vec(), |port| vec![port]);
            doors.extend(
                ips.iter().flat_map(|ip| ports.iter().map(|port| SocketAddr::new(*ip, *port))),
            );
        }
        doors.extend(
            WEB_PORTS
                .iter()
                .filter(|_| gateway.web)
                .map(|port| SocketAddr::from((Ipv4Addr::UNSPECIFIED, *port))),
        );
        // A door on every address takes the place of the others on its port.
        let wide = Vec::from_iter(
            doors.iter().filter(|door| door.ip().is_unspecified()).map(SocketAddr::port),
        );
        doors.retain(|door| {
            door.ip().is_unspecified() || door.is_ipv6() || !wide.contains(&door.port())
        });
        doors.sort();
        doors.dedup();
        Self { addresses, doors }
    }

    /// Sends each listener over `channel`.
    pub(super) fn open(&self, channel: BorrowedFd) -> Result<()> {
        raise_loopback()?;
        for (label, address) in &self.addresses {
            configure(label, libc::SIOCSIFADDR, |request| {
                let mut bytes = [0; 14];
                bytes[2..6].copy_from_slice(&address.octets().map(|byte| byte as libc::c_char));
                request.ifr_ifru.ifru_addr =
                    libc::sockaddr { sa_family: libc::AF_INET as _, sa_data: bytes };
            })?;
        }
        let door = |address: &SocketAddr, kind| {
            let family = if address.is_ipv6() { AddressFamily::INET6 } else { AddressFamily::INET };
            let socket = socket_with(family, kind, SocketFlags::CLOEXEC, None)?;
            bind(&socket, address)?;
            if kind == SocketType::STREAM {
                listen(&socket, 1024)?;
            }
            channel::send(channel, socket.as_fd())
        };
        for address in &self.doors {
            // A kernel may have no IPv6.
            door(address, SocketType::STREAM)
                .or_else(|cause| address.is_ipv6().then_some(()).ok_or(cause))?;
        }
        door(&DNS, SocketType::DGRAM)
    }
}

pub(super) fn raise_loopback() -> Result<()> {
    configure(c"lo", libc::SIOCSIFFLAGS, |request| request.ifr_ifru.ifru_flags = libc::IFF_UP as _)
}

fn configure(
    interface: &CStr,
    order: libc::c_ulong,
    fill: impl Fn(&mut libc::ifreq),
) -> Result<()> {
    // SAFETY: all zeroes are a valid request.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (to, from) in request.ifr_name.iter_mut().zip(interface.to_bytes()) {
        *to = *from as libc::c_char;
    }
    fill(&mut request);
    let socket = socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    // SAFETY: the request outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), order as _, &request) }).map(drop)
}

/// Has names looked up at the gateway, which also knows the machine's `/etc/hosts`.
pub(super) fn settle_names(view: &mut View, is_closed: bool) {
    let resolver = Path::new("/etc/resolv.conf");
    if !is_closed {
        view.show(resolver);
        return;
    }
    let machine = rustix::system::uname();
    let hosts = format!(
        "127.0.0.1 localhost {}\n::1 localhost ip6-localhost\n",
        machine.nodename().to_string_lossy()
    );
    view.set(resolver, Access::Text(format!("nameserver {GATEWAY}\nsearch .\n")));
    view.set(Path::new("/etc/hosts"), Access::Text(hosts));
}
