//! Decides the system calls that the filter holds, on a thread for each command.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::libc;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::channel;
use super::filter::{Deed, Duties, FILE_CALLS, Filter, Naming, SIGNAL_CALLS};
use super::members::Members;
use super::notice::Notice;
use super::sockets::{Peer, Sockets};
use crate::sandbox::gateway::Gateway;
use crate::sandbox::refusals::Refusal;
use crate::sandbox::view::{Access, View};

/// Every program tries these, and does without.
const OPTIONAL: [&str; 6] =
    ["/run/nscd", "/run/systemd", "/run/dbus", "/run/avahi-daemon", "/var/lib/sss", "/dev/log"];
const SHARED: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

pub(super) struct Supervisor {
    pub gateway: Arc<Gateway>,
    pub members: Members,
    view: View,
    /// mendloop's own folders, which no advice names.
    own: Vec<PathBuf>,
    /// The command's temporary folder, where the usual ones cannot be its own.
    temp: Option<PathBuf>,
    sockets: Sockets,
    duties: Duties,
}

/// Whether a filter can have a listener here, and a child's sockets can be reached. Docker forbids the second.
pub(super) fn try_out() -> io::Result<()> {
    let filter = Filter::new(Duties { stands_in: true, ..Duties::default() });
    let mut command = std::process::Command::new("/bin/sh");
    command.args(["-c", "read -r _"]).stdin(std::process::Stdio::piped());
    let enter = move || {
        Ok(rustix::thread::set_no_new_privs(true).and_then(|()| filter.install()).map(drop)?)
    };
    // SAFETY: `enter` makes system calls, and neither allocates nor takes a lock.
    let mut child = unsafe { command.pre_exec(enter) }.spawn()?;
    let reached = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())
        .and_then(|process| pidfd_getfd(process, 0, PidfdGetfdFlags::empty()));
    child.wait()?;
    Ok(reached.map(drop)?)
}

impl Supervisor {
    pub(super) fn new(
        view: View,
        own: Vec<PathBuf>,
        temp: Option<PathBuf>,
        gateway: Arc<Gateway>,
        members: Members,
        duties: Duties,
    ) -> Self {
        let sockets = Sockets::new(Arc::clone(&gateway), duties.is_closed);
        Self { gateway, members, view, own, temp, sockets, duties }
    }

    /// If the thread ends early, each call that it would have decided fails.
    pub(super) fn start(self: &Arc<Self>, channel: Arc<OwnedFd>) -> io::Result<()> {
        let this = Arc::clone(self);
        let serve = move || -> io::Result<()> {
            let Some(listener) = channel::receive(channel.as_fd(), true)?.map(Arc::new) else {
                return Ok(());
            };
            while let Some(notice) = Notice::next(&listener)? {
                this.decide(notice)?;
            }
            Ok(())
        };
        let supervise = move || {
            serve().unwrap_or_else(|cause| tracing::warn!(%cause, "a command lost its supervisor"))
        };
        std::thread::Builder::new().name("supervisor".into()).spawn(supervise).map(drop)
    }

    fn decide(self: &Arc<Self>, notice: Notice) -> io::Result<()> {
        let [first, second, ..] = notice.arguments;
        let on_file = FILE_CALLS.iter().find(|(call, ..)| *call == notice.call);
        match (notice.call, on_file) {
            (call, _) if SIGNAL_CALLS.contains(&call) => self.signal(notice),
            (libc::SYS_listen, _) => {
                let listened = notice
                    .descriptor(first)
                    .and_then(|socket| self.sockets.listen(&socket, second as i32));
                notice.answer(listened);
            }
            // It may have to wait for a process that waits for us.
            (libc::SYS_connect, _) if self.duties.stands_in => {
                let this = Arc::clone(self);
                std::thread::Builder::new().spawn(move || {
                    let connected = this.connect(&notice);
                    notice.answer(connected);
                })?;
            }
            (_, Some((_, deed, naming))) if deed.is_change() => {
                let changed = self.change(&notice, *deed, *naming);
                notice.answer(changed);
            }
            // The rest are only watched. The sandbox itself refuses them or not.
            _ => {
                if let Err(cause) =
                    self.watch(&notice, on_file.map(|(_, deed, naming)| (*deed, *naming)))
                {
                    tracing::trace!(%cause, "cannot see what a call asks for");
                }
                notice.let_through();
            }
        }
        Ok(())
    }

    /// The target is in a register, which no other thread can change.
    fn signal(&self, notice: Notice) {
        let target = notice.arguments[0] as i32;
        let Some(id) = Pid::from_raw(target.checked_abs().unwrap_or(1)) else {
            return notice.let_through();
        };
        let (is_inside, probe) = match target {
            -1 => (false, Ok(())),
            ..0 => (self.members.has_group(id), rustix::process::test_kill_process_group(id)),
            _ => (self.members.has(id), rustix::process::test_kill_process(id)),
        };
        match is_inside {
            true => notice.let_through(),
            false => notice.answer(Err(probe.err().unwrap_or(Errno::PERM).into())),
        }
    }

    fn peer(notice: &Notice) -> io::Result<Peer> {
        let [_, address, len, ..] = notice.arguments;
        Ok(Peer::parse(
            &notice.bytes(address, (len as usize).min(size_of::<libc::sockaddr_storage>()))?,
        ))
    }

    fn connect(&self, notice: &Notice) -> io::Result<()> {
        let socket = notice.descriptor(notice.arguments[0])?;
        match Self::peer(notice)? {
            Peer::Internet(to) => self.sockets.connect(&socket, to),
            Peer::Abstract(name) => self.sockets.connect_abstract(&socket, &name),
            Peer::Path(path) => {
                let held = notice.hold(libc::AT_FDCWD, &path, true)?;
                self.must_be_writable(&held.real)?;
                Ok(rustix::net::connect(socket, &SocketAddrUnix::new(held.path())?)?)
            }
            Peer::Other => Err(Errno::AFNOSUPPORT.into()),
        }
    }

    fn must_be_writable(&self, real: &Path) -> io::Result<()> {
        let is_own = self
            .temp
            .iter()
            .chain([&self.view.private])
            .any(|own| real.parent().is_some_and(|it| it.starts_with(own)));
        if is_own || matches!(self.view.rule_over(real), Some((_, Access::Write))) {
            return Ok(());
        }
        self.note(real, true);
        Err(Errno::ACCESS.into())
    }

    /// The descriptor and the path that a call names, and the arguments after those.
    fn named(notice: &Notice, naming: Naming) -> io::Result<(i32, PathBuf, &[u64])> {
        let all = &notice.arguments;
        Ok(match naming {
            Naming::Descriptor => (all[0] as i32, PathBuf::new(), &all[1..]),
            Naming::Path | Naming::Link => (libc::AT_FDCWD, notice.text(all[0])?, &all[1..]),
            Naming::At(_) => (all[0] as i32, notice.text(all[1])?, &all[2..]),
        })
    }

    fn change(&self, notice: &Notice, deed: Deed, naming: Naming) -> io::Result<()> {
        let (from, path, rest) = Self::named(notice, naming)?;
        let follows = match naming {
            Naming::At(Some(flags)) => {
                notice.arguments[flags] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0
            }
            _ => naming != Naming::Link,
        };
        let held = notice.hold(from, &path, follows)?;
        let file = held.path();
        // A pipe, or a file with no name left, is nobody else's.
        if held.real.is_absolute() && std::fs::metadata(&file)?.nlink() > 0 {
            self.must_be_writable(&held.real)?;
        }
        match deed {
            Deed::Mode => {
                std::fs::set_permissions(file, PermissionsExt::from_mode(rest[0] as u32 & 0o7777))
            }
            Deed::Owner => {
                std::os::unix::fs::chown(file, Some(rest[0] as u32), Some(rest[1] as u32))
            }
            _ => {
                let mut numbers = [0, libc::UTIME_NOW, 0, libc::UTIME_NOW];
                let bytes = if rest[0] == 0 {
                    Vec::new()
                } else {
                    notice.bytes(rest[0], size_of_val(&numbers))?
                };
                for (number, bytes) in numbers.iter_mut().zip(bytes.as_chunks().0) {
                    *number = libc::c_long::from_ne_bytes(*bytes);
                }
                let time = |at: usize| Timespec { tv_sec: numbers[at], tv_nsec: numbers[at + 1] };
                let times = Timestamps { last_access: time(0), last_modification: time(2) };
                Ok(rustix::fs::utimensat(CWD, file, &times, AtFlags::empty())?)
            }
        }
    }

    fn watch(&self, notice: &Notice, on_file: Option<(Deed, Naming)>) -> io::Result<()> {
        let Some((deed, naming)) = on_file else {
            match Self::peer(notice)? {
                Peer::Internet(to) if self.duties.is_closed => self.sockets.note(to),
                Peer::Path(path) => self.note(&path, true),
                _ => {}
            }
            return Ok(());
        };
        let (from, path, rest) = Self::named(notice, naming)?;
        let writes = deed == Deed::Create
            || (deed == Deed::Open && rest[0] as i32 & libc::O_ACCMODE != libc::O_RDONLY);
        if !path.as_os_str().is_empty() {
            self.note(&notice.folder(from).read_link()?.join(path), writes);
        }
        Ok(())
    }

    /// Notes a path that a command wanted, if the user has it and the command has not.
    pub(super) fn note(&self, path: &Path, writes: bool) {
        let outside =
            self.view.rules.keys().filter(|_| path.starts_with(&self.view.private)).find_map(
                |real| {
                    let rest = path.strip_prefix(self.view.stand_in(real)).ok()?;
                    Some(real.join(rest)).filter(|_| !path.exists())
                },
            );
        let is_shared = |folder: &&Path| {
            self.duties.stands_in && writes && SHARED.map(Path::new).contains(folder)
        };
        let refusal = match path.parent().filter(is_shared) {
            Some(shared) if self.view.rules.get(shared) == Some(&Access::Private) => {
                Some(Refusal::Write(shared.into()))
            }
            _ => self.view.refusal(outside.as_deref().unwrap_or(path), writes),
        };
        let is_advisable = |refusal: &Refusal| match refusal {
            Refusal::Read(real) | Refusal::Write(real) => {
                let unwanted = self.own.iter().chain(&self.temp).map(PathBuf::as_path);
                !unwanted.chain(OPTIONAL.map(Path::new)).any(|folder| real.starts_with(folder))
            }
            _ => true,
        };
        if let Some(refusal) = refusal.filter(is_advisable) {
            self.gateway.ledger.note(refusal);
        }
    }
}
