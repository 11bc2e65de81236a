//! Puts Linux's layers around a process, between its fork and its exec.
//!
//! All that needs memory is done beforehand: the child of a threaded process may only make system calls.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::libc;
use tokio::process::Command;

use super::mounts::Mounts;
use super::{Layers, Policy, SandboxSettings, UNCONFINED, landlock};

/// What root keeps, to go on owning its files and ports: CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL,
/// SETGID, SETUID, NET_BIND_SERVICE and NET_RAW. The rest could undo the sandbox.
const KEPT_CAPABILITIES: [libc::c_ulong; 9] = [0, 1, 3, 4, 5, 6, 7, 10, 13];

pub(super) fn layers(settings: &SandboxSettings) -> Layers {
    static LANDLOCK: LazyLock<Option<u32>> = LazyLock::new(landlock::version);
    static NAMESPACE: LazyLock<bool> = LazyLock::new(Mounts::are_allowed);
    Layers { landlock: *LANDLOCK, namespace: settings.namespace && *NAMESPACE }
}

pub(super) fn confine(policy: &Policy, layers: Layers, command: &mut Command) -> io::Result<()> {
    let folder = command.as_std().get_current_dir().map(ToOwned::to_owned).unwrap_or_default();
    let mounts = layers.namespace.then(|| Mounts::plan(policy, layers, &folder)).transpose()?;
    let rules = layers.landlock.map(|_| landlock::rules(policy, layers)).transpose()?;
    let temp = std::env::temp_dir().canonicalize().unwrap_or_default();
    let is_open = policy.writable.contains(&temp)
        && (layers.namespace || !policy.protected().any(|path| path.starts_with(&temp)));
    if !is_open {
        command.env("TMPDIR", &policy.temp).env("CLAUDE_CODE_TMPDIR", &policy.temp);
    }
    let enter = move || {
        if let Some(mounts) = &mounts {
            mounts.enter()?;
        }
        drop_privileges()?;
        if let Some(rules) = &rules {
            // SAFETY: the call takes a descriptor that this closure owns, and no memory.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0)
            })?;
        }
        Ok(())
    };
    let marked = |cause: Errno| io::Error::from_raw_os_error(UNCONFINED + cause as i32);
    // SAFETY: `enter` makes system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || enter().map_err(marked)) };
    Ok(())
}

fn drop_privileges() -> nix::Result<()> {
    for capability in (0..64).filter(|capability| !KEPT_CAPABILITIES.contains(capability)) {
        // SAFETY: the call takes numbers only.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) }) {
            // Past the last one, or an ordinary user, who has none to lose.
            Err(Errno::EINVAL | Errno::EPERM) => break,
            dropped => dropped?,
        };
    }
    nix::sys::prctl::set_no_new_privs()
}
