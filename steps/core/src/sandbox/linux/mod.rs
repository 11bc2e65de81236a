//! Puts the sandbox around a process, between its fork and its exec, and attends to it while it runs.
//!
//! All that needs memory is done beforehand: the child of a threaded process may only make system calls.

mod channel;
mod filter;
mod landlock;
mod members;
mod mounts;
mod network;
mod notice;
mod sockets;
mod supervisor;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use nix::libc;
use regex::Regex;
use rustix::io::Errno;
use rustix::net::{Shutdown, SocketType};
use tempfile::TempDir;
use tokio::process::Command;

use super::gateway::{Gateway, PROXY};
use super::places::Places;
use super::policy::{Policy, show_machine};
use super::refusals::Refusal;
use super::view::View;
use super::{Method, Refusals, SandboxSettings, UNCONFINED};
use crate::step_env::remove_tree;
use crate::text::pattern;
use filter::{Duties, Filter};
use members::{Limits, Members};
use mounts::Mounts;
use network::Network;
use supervisor::Supervisor;

/// What root keeps, to go on owning its files and ports: CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL,
/// SETGID, SETUID and NET_BIND_SERVICE. The rest could undo the sandbox.
const KEPT_CAPABILITIES: [libc::c_ulong; 8] = [0, 1, 3, 4, 5, 6, 7, 10];
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"];

static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)no such file|not found|denied|read-only|not permitted|(not|n't) (open|exist|find|create)|ENOENT|EACCES|EROFS",
    )
});
static OF_WRITING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)read-only|EROFS|creat|writ|touch|mkdir"));

pub(super) fn method(settings: &SandboxSettings) -> Option<Method> {
    static NAMESPACES: LazyLock<bool> = LazyLock::new(|| works("namespaces", try_namespaces()));
    static LANDLOCK: LazyLock<bool> = LazyLock::new(|| {
        landlock::version() >= landlock::FILES && works("seccomp", supervisor::try_out())
    });
    match settings.namespace && *NAMESPACES {
        true => Some(Method::Namespaces),
        false => LANDLOCK.then_some(Method::Landlock),
    }
}

fn works(what: &str, tried: io::Result<()>) -> bool {
    tried.inspect_err(|cause| tracing::debug!(%cause, "this machine has no usable {what}")).is_ok()
}

/// Only trying can tell. Containers often forbid them, and Ubuntu grants ones in which nothing can be mounted.
fn try_namespaces() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let mut view = View { private: folder.path().into(), ..View::default() };
    show_machine(&mut view, &Places { home: "/".into(), variables: Default::default() });
    let mut mounts = Mounts::plan(&view, folder.path(), Path::new("/"), true)?;
    let mut command = std::process::Command::new("/bin/sh");
    let enter = move || Ok(mounts.enter().and_then(|()| network::raise_loopback())?);
    // SAFETY: `enter` makes system calls, and neither allocates nor takes a lock.
    let status = unsafe { command.args(["-c", ":"]).pre_exec(enter) }.status()?;
    status.success().then_some(()).ok_or_else(|| io::Error::other(status.to_string()))
}

/// A command's sandbox. When it is dropped, no process or connection of the command is left.
pub(crate) struct Confined {
    supervisor: Arc<Supervisor>,
    limits: Limits,
    home: PathBuf,
    /// Over these, the child sends the sockets of its own network, and the listener of its filter.
    doors: OwnedFd,
    notices: Arc<OwnedFd>,
    scratch: Vec<TempDir>,
}

impl Confined {
    pub(super) fn prepare(
        policy: Policy,
        method: Method,
        command: &mut Command,
    ) -> io::Result<Self> {
        let Policy { mut view, home, own, hosts, web, is_watched, settings } = policy;
        let is_closed = !hosts.iter().any(|host| host.is_everything());
        let gateway = Gateway::new(hosts, web);
        let mut scratch = vec![tempfile::tempdir_in(&view.private)?];
        set_proxies(command, &gateway, is_closed)?;

        let mut mounts = None;
        let mut network = None;
        let rules = match method {
            Method::Namespaces => {
                network = is_closed.then(|| Network::plan(&gateway));
                network::settle_names(&mut view, is_closed);
                let folder = command.as_std().get_current_dir().unwrap_or(Path::new("/"));
                mounts = Some(Mounts::plan(&view, scratch[0].path(), folder, is_closed)?);
                landlock::scopes()?
            }
            Method::Landlock => {
                // Not in the private folder, whose path is too long for a socket's.
                scratch.push(tempfile::Builder::new().prefix("mendloop-").tempdir()?);
                if is_closed {
                    // UDP cannot be supervised, so names are asked for over TCP.
                    command.env("RES_OPTIONS", "use-vc").env("LOCALDOMAIN", ".");
                }
                view.show(Path::new("/etc/resolv.conf"));
                Some(landlock::furnish(&view, scratch[0].path(), scratch[1].path(), command)?)
            }
        };
        let duties = Duties {
            stands_in: method == Method::Landlock,
            is_closed,
            signals: landlock::version() < landlock::SCOPES,
            is_watched,
        };
        let filter = Filter::new(duties);
        let members = Members::new();
        let limits = Limits::of(&settings);
        let (doors, child_doors) = channel::pair()?;
        let (notices, child_notices) = channel::pair()?;
        let mut enter = move || -> rustix::io::Result<()> {
            mounts.iter_mut().try_for_each(Mounts::enter)?;
            network.iter().try_for_each(|network| network.open(child_doors.as_fd()))?;
            members.join(limits)?;
            drop_privileges()?;
            if duties.stands_in {
                // An orphan must stay our descendant, or Yama hides its sockets from the supervisor.
                rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
            }
            rules.iter().try_for_each(landlock::enter)?;
            filter
                .install()?
                .iter()
                .try_for_each(|listener| channel::send(child_notices.as_fd(), listener.as_fd()))
        };
        let marked = |cause: Errno| io::Error::from_raw_os_error(UNCONFINED + cause.raw_os_error());
        // SAFETY: `enter` makes system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || enter().map_err(marked)) };

        let temp = scratch.get(1).map(|folder| folder.path().canonicalize()).transpose()?;
        let supervisor = Arc::new(Supervisor::new(view, own, temp, gateway, members, duties));
        let notices = Arc::new(notices);
        if duties.any() {
            // Before the spawn, which waits for an exec that may wait for the supervisor.
            supervisor.start(Arc::clone(&notices))?;
        }
        Ok(Self { supervisor, limits, home, doors, notices, scratch })
    }

    /// Once the process has started: serves its network, and holds it to its limits.
    pub(crate) fn attend(&self) -> io::Result<()> {
        let Supervisor { gateway, members, .. } = &*self.supervisor;
        while let Some(door) = channel::receive(self.doors.as_fd(), false)? {
            match rustix::net::sockopt::socket_type(&door)? {
                SocketType::DGRAM => gateway.answer_names(door.into()),
                _ => gateway.listen(door.into(), None),
            }
        }
        gateway.spawn(members.hold_to(self.limits, gateway.ledger.clone()));
        Ok(())
    }

    /// What it was refused. `failure` is its output if it failed, which may name a path that it missed.
    pub(crate) fn finish(self, failure: Option<&str>) -> Refusals {
        let ledger = &self.supervisor.gateway.ledger;
        for line in failure.unwrap_or_default().lines() {
            if line.contains("File size limit exceeded") || line.contains("File too large") {
                ledger.note(Refusal::Limit("max_file_size"));
            }
            let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()<>".contains(c));
            for path in words.filter(|word| word.starts_with('/') && COMPLAINT.is_match(line)) {
                self.supervisor.note(Path::new(path), OF_WRITING.is_match(line));
            }
        }
        ledger.close(&self.home)
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.supervisor.members.kill();
        self.supervisor.gateway.ended.cancel();
        // If the process never started, the supervisor still waits for its listener.
        let tidied = rustix::net::shutdown(&*self.notices, Shutdown::Both).map_err(io::Error::from);
        if let Err(cause) =
            tidied.and(self.scratch.iter().try_for_each(|it| remove_tree(it.path())))
        {
            tracing::warn!(%cause, "cannot clear up after a command");
        }
    }
}

/// Points the command at the gateway. With the network open, that is only to keep a proxy's password outside.
fn set_proxies(command: &mut Command, gateway: &Arc<Gateway>, is_closed: bool) -> io::Result<()> {
    let theirs = PROXY_VARIABLES.into_iter().chain(["ALL_PROXY", "all_proxy"]);
    let mut proxy = PROXY;
    if is_closed {
        for name in ["NO_PROXY", "no_proxy"] {
            command.env(name, "localhost,127.0.0.1,::1,0.0.0.0");
        }
    } else if theirs.clone().flat_map(std::env::var).any(|url| url.contains('@')) {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        proxy = listener.local_addr()?;
        gateway.listen(listener, Some(PROXY));
    } else {
        return Ok(());
    }
    for name in theirs {
        command.env_remove(name);
    }
    command.envs(PROXY_VARIABLES.map(|name| (name, format!("http://{proxy}"))));
    Ok(())
}

fn drop_privileges() -> rustix::io::Result<()> {
    for capability in (0..64).filter(|capability| !KEPT_CAPABILITIES.contains(capability)) {
        // SAFETY: the call takes numbers only.
        match channel::checked(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) }) {
            // Past the last one, or an ordinary user, who has none to lose.
            Err(Errno::INVAL | Errno::PERM) => break,
            dropped => dropped?,
        };
    }
    rustix::thread::set_no_new_privs(true)
}
