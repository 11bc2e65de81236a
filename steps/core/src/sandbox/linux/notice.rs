//! One system call that waits for the supervisor, and the ways into its caller.
//!
//! The caller's other threads can change its memory and descriptors at any time. So whatever depends on those
//! is done here, on copies, and never checked and then let through.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::libc;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::channel::checked;

const RECEIVE: u64 = 0xc050_2100;
const SEND: u64 = 0xc018_2101;
const IS_VALID: u64 = 0x4008_2102;
const CONTINUE: u32 = 1;

pub(super) struct Notice {
    listener: Arc<OwnedFd>,
    id: u64,
    thread: u32,
    pub call: libc::c_long,
    pub arguments: [u64; 6],
}

/// A file that is held, and its real path.
pub(super) struct Held {
    descriptor: OwnedFd,
    pub real: PathBuf,
}

impl Held {
    /// Leads to this very file, whatever becomes of its name.
    pub(super) fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.descriptor.as_raw_fd())
    }
}

impl Notice {
    /// There is none once every process under the filter has ended.
    pub(super) fn next(listener: &Arc<OwnedFd>) -> io::Result<Option<Self>> {
        loop {
            let mut waiting = [PollFd::new(listener, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
            if !waiting[0].revents().contains(PollFlags::IN) {
                return Ok(None);
            }
            // SAFETY: all zeroes are a valid notice, and the call writes to it alone.
            let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: as above.
            match checked(unsafe { libc::ioctl(listener.as_raw_fd(), RECEIVE as _, &mut notice) }) {
                // The caller was interrupted or killed meanwhile.
                Err(Errno::NOENT | Errno::INTR) => continue,
                received => received?,
            };
            let libc::seccomp_notif { id, pid: thread, data, .. } = notice;
            return Ok(Some(Self {
                listener: Arc::clone(listener),
                id,
                thread,
                call: data.nr.into(),
                arguments: data.args,
            }));
        }
    }

    pub(super) fn let_through(self) {
        self.send(0, CONTINUE);
    }

    pub(super) fn answer(self, result: io::Result<()>) {
        self.send(
            result.map_or_else(|cause| -cause.raw_os_error().unwrap_or(libc::EINVAL), |()| 0),
            0,
        );
    }

    fn send(self, error: i32, flags: u32) {
        let response = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: the response outlives the call. It fails only if the caller is gone.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), SEND as _, &response) };
    }

    /// Makes sure that what was opened by the thread's id was the caller's, and no later process's.
    fn confirm<T>(&self, opened: T) -> io::Result<T> {
        // SAFETY: the id outlives the call.
        checked(unsafe { libc::ioctl(self.listener.as_raw_fd(), IS_VALID as _, &self.id) })?;
        Ok(opened)
    }

    /// Up to `len` bytes, fewer if its memory ends.
    pub(super) fn bytes(&self, address: u64, len: usize) -> io::Result<Vec<u8>> {
        let memory = self.confirm(File::open(format!("/proc/{}/mem", self.thread))?)?;
        let mut bytes = vec![0; len];
        let read = memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        bytes.truncate(read);
        Ok(bytes)
    }

    pub(super) fn text(&self, address: u64) -> io::Result<PathBuf> {
        let bytes =
            if address == 0 { Vec::new() } else { self.bytes(address, libc::PATH_MAX as usize)? };
        Ok(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into())
    }

    /// A copy of one of its descriptors.
    pub(super) fn descriptor(&self, number: u64) -> io::Result<OwnedFd> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.thread))?;
        let process = status
            .lines()
            .find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
        let process =
            self.confirm(pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?)?;
        Ok(pidfd_getfd(process, number as i32, PidfdGetfdFlags::empty())?)
    }

    /// How this process reaches the folder or file that a descriptor of the caller's stands for.
    pub(super) fn folder(&self, descriptor: i32) -> PathBuf {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread).into(),
            _ => format!("/proc/{}/fd/{descriptor}", self.thread).into(),
        }
    }

    /// The file that the caller means by a path from one of its descriptors.
    pub(super) fn hold(&self, from: i32, path: &Path, follows: bool) -> io::Result<Held> {
        let is_empty = path.as_os_str().is_empty();
        let whole = match path.strip_prefix("/proc/self") {
            Ok(rest) => Path::new("/proc").join(self.thread.to_string()).join(rest),
            Err(_) if is_empty => self.folder(from),
            Err(_) => self.folder(from).join(path),
        };
        let link = if follows || is_empty { OFlags::empty() } else { OFlags::NOFOLLOW };
        let descriptor =
            rustix::fs::open(whole, OFlags::PATH | OFlags::CLOEXEC | link, Mode::empty())?;
        let held = Held { descriptor: self.confirm(descriptor)?, real: PathBuf::new() };
        Ok(Held { real: std::fs::read_link(held.path())?, ..held })
    }
}
