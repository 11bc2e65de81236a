//! The seccomp filter: which system calls are refused, and which the supervisor decides.

use std::os::fd::{FromRawFd, OwnedFd};

use nix::libc::{self, c_long, sock_filter};
use rustix::io::{Errno, Result};

use super::channel::checked;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
/// No call passes, so the trials fail and the machine has no sandbox.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const ARCHITECTURE: u32 = 0;

/// A call with a number past these is unknown to us, and could be another way to do what we check.
const KNOWN_CALLS: u32 = 463;
const FCHMODAT2: c_long = 452;
const WAIT_KILLABLE: libc::c_ulong = 1 << 5;

/// What a call does to the file that it names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Deed {
    Mode,
    Owner,
    Times,
    Open,
    Read,
    Create,
}

/// Which arguments name the file. Those that say what to do follow them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    Descriptor,
    Path,
    Link,
    /// A folder and a path from it, with the `AT_` flags in this argument if there are any.
    At(Option<usize>),
}

#[rustfmt::skip]
pub(super) const FILE_CALLS: &[(c_long, Deed, Naming)] = &[
    (libc::SYS_fchmod, Deed::Mode, Naming::Descriptor),
    (libc::SYS_fchmodat, Deed::Mode, Naming::At(None)),
    (FCHMODAT2, Deed::Mode, Naming::At(Some(3))),
    (libc::SYS_fchown, Deed::Owner, Naming::Descriptor),
    (libc::SYS_fchownat, Deed::Owner, Naming::At(Some(4))),
    (libc::SYS_utimensat, Deed::Times, Naming::At(Some(3))),
    (libc::SYS_openat, Deed::Open, Naming::At(None)),
    (libc::SYS_newfstatat, Deed::Read, Naming::At(None)),
    (libc::SYS_statx, Deed::Read, Naming::At(None)),
    (libc::SYS_faccessat, Deed::Read, Naming::At(None)),
    (libc::SYS_faccessat2, Deed::Read, Naming::At(None)),
    (libc::SYS_execve, Deed::Read, Naming::Path),
    (libc::SYS_chdir, Deed::Read, Naming::Path),
    (libc::SYS_mkdirat, Deed::Create, Naming::At(None)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_chmod, Deed::Mode, Naming::Path),
    #[cfg(target_arch = "x86_64")] (libc::SYS_chown, Deed::Owner, Naming::Path),
    #[cfg(target_arch = "x86_64")] (libc::SYS_lchown, Deed::Owner, Naming::Link),
    #[cfg(target_arch = "x86_64")] (libc::SYS_open, Deed::Open, Naming::Path),
    #[cfg(target_arch = "x86_64")] (libc::SYS_stat, Deed::Read, Naming::Path),
    #[cfg(target_arch = "x86_64")] (libc::SYS_access, Deed::Read, Naming::Path),
    #[cfg(target_arch = "x86_64")] (libc::SYS_mkdir, Deed::Create, Naming::Path),
];

/// Each has its target as its first argument.
pub(super) const SIGNAL_CALLS: [c_long; 5] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

/// Programs do without these where the system lacks them. Landlock covers none.
#[rustfmt::skip]
const UNSUPPORTED: &[c_long] = &[
    libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr,
    libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")] libc::SYS_utime,
    #[cfg(target_arch = "x86_64")] libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")] libc::SYS_futimesat,
];

/// What the supervisor has to do for one command.
#[derive(Clone, Copy, Default)]
pub(super) struct Duties {
    /// For the namespaces: it makes the command's connections, and its changes to files' modes and times.
    pub stands_in: bool,
    pub is_closed: bool,
    pub signals: bool,
    pub is_watched: bool,
}

impl Duties {
    pub(super) fn any(self) -> bool {
        self.stands_in || self.signals || self.is_watched
    }
}

impl Deed {
    pub(super) fn is_change(self) -> bool {
        matches!(self, Self::Mode | Self::Owner | Self::Times)
    }
}

/// Whether a half of an argument, under a mask, has a value.
#[derive(Clone, Copy)]
struct Test {
    word: u32,
    mask: u32,
    value: u32,
    holds: bool,
}

fn is(argument: u32, value: i32) -> Test {
    Test { word: 2 * argument, mask: u32::MAX, value: value as u32, holds: true }
}

fn is_not(argument: u32, value: i32) -> Test {
    Test { holds: false, ..is(argument, value) }
}

pub(super) struct Filter {
    program: Vec<sock_filter>,
    notifies: bool,
}

const LOAD: u32 = libc::BPF_LD | libc::BPF_W | libc::BPF_ABS;
const IF_EQUAL: u32 = libc::BPF_JMP | libc::BPF_JEQ;
const NOTIFY: u32 = libc::SECCOMP_RET_USER_NOTIF;

fn fail(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

impl Filter {
    pub(super) fn new(duties: Duties) -> Self {
        let mut filter = Self { program: Vec::new(), notifies: duties.any() };
        filter.push(LOAD, 4, 0, 0);
        filter.push(IF_EQUAL, ARCHITECTURE, 0, 2);
        filter.push(LOAD, 0, 0, 0);
        filter.push(libc::BPF_JMP | libc::BPF_JGE, KNOWN_CALLS, 0, 1);
        filter.push(libc::BPF_RET, fail(libc::ENOSYS), 0, 0);

        // The user's keys, a way round this filter, and a way round the network's namespace.
        for call in
            [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_io_uring_setup]
        {
            filter.rule(call, &[], fail(libc::ENOSYS));
        }
        filter.rule(libc::SYS_socket, &[is(0, libc::AF_VSOCK)], fail(libc::EAFNOSUPPORT));
        // The mark of its members, and other processes' limits.
        let locks = libc::RLIMIT_LOCKS as i32;
        filter.rule(libc::SYS_setrlimit, &[is(0, locks)], fail(libc::EPERM));
        for sets in [is_not(2, 0), Test { word: 5, ..is_not(2, 0) }] {
            filter.rule(libc::SYS_prlimit64, &[is(1, locks), sets], fail(libc::EPERM));
            filter.rule(libc::SYS_prlimit64, &[is_not(0, 0), sets], fail(libc::EPERM));
        }
        if duties.signals {
            filter.rule(libc::SYS_pidfd_send_signal, &[], fail(libc::ENOSYS));
            SIGNAL_CALLS.iter().for_each(|call| filter.rule(*call, &[], NOTIFY));
        }
        if duties.stands_in {
            filter.stand_in(duties.is_closed);
        }
        if duties.stands_in || duties.is_watched {
            filter.rule(libc::SYS_connect, &[], NOTIFY);
        }
        for (call, deed, _) in FILE_CALLS {
            if if deed.is_change() { duties.stands_in } else { duties.is_watched } {
                filter.rule(*call, &[], NOTIFY);
            }
        }
        filter.push(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
        filter
    }

    /// Leaves `connect` as the only way to choose a peer.
    fn stand_in(&mut self, is_closed: bool) {
        let kind = |kind| Test { mask: 0xf, ..is(1, kind) };
        let not = |test: Test| Test { holds: false, ..test };
        let refused = fail(libc::EACCES);
        for call in [libc::SYS_socket, libc::SYS_socketpair] {
            let is_datagram = [not(kind(libc::SOCK_STREAM)), not(kind(libc::SOCK_SEQPACKET))];
            self.rule(call, &[&[is(0, libc::AF_UNIX)], &is_datagram[..]].concat(), refused);
        }
        let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
        self.rule(
            libc::SYS_socket,
            &families.map(|family| is_not(0, family)),
            fail(libc::EAFNOSUPPORT),
        );
        self.rule(
            libc::SYS_socket,
            &[is(0, libc::AF_NETLINK), is_not(2, libc::NETLINK_ROUTE)],
            refused,
        );
        for family in [libc::AF_INET, libc::AF_INET6].into_iter().filter(|_| is_closed) {
            self.rule(libc::SYS_socket, &[is(0, family), not(kind(libc::SOCK_STREAM))], refused);
            self.rule(
                libc::SYS_socket,
                &[is(0, family), is_not(2, 0), is_not(2, libc::IPPROTO_TCP)],
                refused,
            );
        }
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            let connects = Test { mask: libc::MSG_FASTOPEN as u32, ..is_not(flags, 0) };
            self.rule(call, &[connects], fail(libc::EOPNOTSUPP));
        }
        self.rule(libc::SYS_listen, &[], NOTIFY);
        UNSUPPORTED.iter().for_each(|call| self.rule(*call, &[], fail(libc::EOPNOTSUPP)));
        // It would hide the process's memory from the supervisor, so it is told that this worked.
        self.rule(libc::SYS_prctl, &[is(0, libc::PR_SET_DUMPABLE), is(1, 0)], fail(0));
    }

    fn push(&mut self, code: u32, k: u32, jt: usize, jf: usize) {
        self.program.push(sock_filter { code: code as u16, jt: jt as u8, jf: jf as u8, k });
    }

    /// Has `call` end as `action` if all the tests hold.
    fn rule(&mut self, call: c_long, tests: &[Test], action: u32) {
        let rest = |tests_left: usize| 3 * tests_left + 1;
        self.push(LOAD, 0, 0, 0);
        self.push(IF_EQUAL, call as u32, 0, rest(tests.len()));
        for (done, test) in tests.iter().enumerate() {
            let skip = rest(tests.len() - done - 1);
            self.push(LOAD, 16 + 4 * test.word, 0, 0);
            self.push(libc::BPF_ALU | libc::BPF_AND, test.mask, 0, 0);
            match test.holds {
                true => self.push(IF_EQUAL, test.value, 0, skip),
                false => self.push(IF_EQUAL, test.value, skip, 0),
            }
        }
        self.push(libc::BPF_RET, action, 0, 0);
    }

    /// Gives the listener, if there is anything to decide.
    pub(super) fn install(&self) -> Result<Option<OwnedFd>> {
        let program = libc::sock_fprog {
            len: self.program.len() as u16,
            filter: self.program.as_ptr().cast_mut(),
        };
        // SAFETY: the program outlives the call, which only reads it.
        let install = |flags: libc::c_ulong| {
            checked(unsafe {
                libc::syscall(
                    libc::SYS_seccomp,
                    libc::SECCOMP_SET_MODE_FILTER,
                    flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                    &program,
                )
            })
        };
        if !self.notifies {
            return install(0).map(|_| None);
        }
        // A signal must not restart a call that the supervisor has made. Before Linux 5.19 it makes none.
        let listener = match install(libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE) {
            Err(Errno::INVAL) => install(libc::SECCOMP_FILTER_FLAG_NEW_LISTENER),
            listener => listener,
        }?;
        // SAFETY: the kernel has just made this descriptor for us.
        Ok(Some(unsafe { OwnedFd::from_raw_fd(listener as i32) }))
    }
}
