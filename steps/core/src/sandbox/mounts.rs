//! A policy as mounts in a namespace of the process's own.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::ptr::null;

use nix::errno::Errno;
use nix::libc;

use super::{Layers, Policy};

#[derive(Debug, Clone, Copy)]
enum Mount {
    /// As it is, but no longer able to be renamed, which would let another folder take its place.
    Pinned,
    ReadOnly,
    Writable,
    HiddenFolder,
    HiddenFile,
}

pub(super) struct Mounts {
    /// Each after those above it.
    mounts: Vec<(CString, Mount)>,
    /// The working folder, which must be entered again to be seen through the mounts.
    folder: CString,
    /// Files and their contents, which keep the user's own ids in a user namespace.
    identity: [(&'static CStr, String); 3],
}

fn c_string(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

impl Mounts {
    pub(super) fn plan(policy: &Policy, layers: Layers, folder: &Path) -> io::Result<Self> {
        let is_exposed = |path: &Path| {
            layers.landlock.is_none() || policy.writable.iter().any(|place| path.starts_with(place))
        };
        let mut mounts = BTreeMap::new();
        for above in policy.protected().flat_map(|path| path.ancestors().skip(1)) {
            if above.parent().is_some_and(is_exposed) {
                mounts.insert(above.to_owned(), Mount::Pinned);
            }
        }
        // A file cannot be linked or renamed across a mount, so Landlock alone is used where it can be.
        let guarded = policy.guarded.iter().filter(|path| is_exposed(path));
        let read_only: Vec<&PathBuf> = policy.frozen.iter().chain(guarded).collect();
        for place in &policy.writable {
            if read_only.iter().any(|path| place.starts_with(path)) {
                mounts.insert(place.clone(), Mount::Writable);
            }
        }
        mounts.extend(read_only.into_iter().map(|path| (path.clone(), Mount::ReadOnly)));
        let hide =
            |path: &Path| if path.is_dir() { Mount::HiddenFolder } else { Mount::HiddenFile };
        mounts.extend(policy.hidden.iter().map(|path| (path.clone(), hide(path))));
        Self::new(mounts, folder)
    }

    fn new(mounts: BTreeMap<PathBuf, Mount>, folder: &Path) -> io::Result<Self> {
        // SAFETY: these take nothing and cannot fail.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        let mounts = mounts.into_iter().map(|(path, mount)| Ok((c_string(&path)?, mount)));
        Ok(Self {
            mounts: mounts.collect::<io::Result<_>>()?,
            folder: c_string(folder)?,
            identity: [
                (c"/proc/self/setgroups", "deny".into()),
                (c"/proc/self/uid_map", format!("{user} {user} 1")),
                (c"/proc/self/gid_map", format!("{group} {group} 1")),
            ],
        })
    }

    /// Whether this process may mount, which only trying can tell. Containers often forbid it.
    pub(super) fn are_allowed() -> bool {
        let trial = [("/dev".into(), Mount::ReadOnly), ("/proc".into(), Mount::HiddenFolder)];
        let status = Self::new(trial.into(), Path::new("/")).and_then(|mounts| {
            let mut command = std::process::Command::new("/bin/sh");
            // SAFETY: `enter` makes system calls, and neither allocates nor takes a lock.
            unsafe { command.args(["-c", ":"]).pre_exec(move || Ok(mounts.enter()?)) }.status()
        });
        tracing::debug!(?status, "tried a mount namespace");
        status.is_ok_and(|status| status.success())
    }

    pub(super) fn enter(&self) -> nix::Result<()> {
        // SAFETY: `unshare` takes a number, and `chdir` a string that outlives the call.
        unsafe {
            if libc::unshare(libc::CLONE_NEWNS) != 0 {
                Errno::result(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS))?;
                self.identity.iter().try_for_each(|(file, text)| write(file, text))?;
            }
            // From here on, no mount of ours is seen outside.
            mount(c"none", c"/", c"", libc::MS_REC | libc::MS_SLAVE)?;
            self.mounts.iter().try_for_each(|(path, how)| how.apply(path))?;
            Errno::result(libc::chdir(self.folder.as_ptr())).map(drop)
        }
    }
}

impl Mount {
    fn apply(self, path: &CStr) -> nix::Result<()> {
        let bind = |source| mount(source, path, c"", libc::MS_BIND | libc::MS_REC);
        match self {
            Self::Pinned => bind(path),
            Self::ReadOnly => bind(path).and_then(|()| set_read_only(path, true)),
            Self::Writable => bind(path).and_then(|()| set_read_only(path, false)),
            Self::HiddenFolder => mount(c"tmpfs", path, c"tmpfs", libc::MS_RDONLY),
            Self::HiddenFile => bind(c"/dev/null"),
        }
    }
}

fn mount(source: &CStr, target: &CStr, kind: &CStr, flags: libc::c_ulong) -> nix::Result<()> {
    // SAFETY: the strings outlive the call.
    let result =
        unsafe { libc::mount(source.as_ptr(), target.as_ptr(), kind.as_ptr(), flags, null()) };
    Errno::result(result).map(drop)
}

fn set_read_only(path: &CStr, read_only: bool) -> nix::Result<()> {
    const READ_ONLY: u64 = 1;
    // `struct mount_attr`: flags to set, flags to clear, and two fields that stay zero.
    let (change, depth) = match read_only {
        true => ([READ_ONLY, 0, 0, 0], libc::AT_RECURSIVE),
        false => ([0, READ_ONLY, 0, 0], 0),
    };
    let from = libc::AT_FDCWD;
    let size = size_of_val(&change);
    // SAFETY: the string and the array outlive the call, and `size` is the array's.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), depth, change.as_ptr(), size)
    };
    Errno::result(result).map(drop)
}

fn write(file: &CStr, text: &str) -> nix::Result<()> {
    // SAFETY: both strings outlive the calls, and the exec closes the descriptor.
    unsafe {
        let file = Errno::result(libc::open(file.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC))?;
        Errno::result(libc::write(file, text.as_ptr().cast(), text.len())).map(drop)
    }
}
