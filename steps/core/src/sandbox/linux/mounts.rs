//! A view as a root folder of the process's own.
//!
//! Every source is taken hold of first, and put in place only once the machine's root is gone. So a link
//! that an earlier command left in a private folder can lead nowhere outside.

use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use nix::libc;
use rustix::fs::{CWD, FileType, Mode, OFlags, mkdir, mknodat, open, symlink};
use rustix::io::{Errno, Result};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, mount,
    mount_change, move_mount, open_tree, unmount,
};
use rustix::process::{chdir, getegid, geteuid, pivot_root};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::channel::checked;
use crate::sandbox::view::{Access, View};

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// Root could have the kernel run a program of its choice through these.
const KERNEL_SETTINGS: [&str; 2] = ["/proc/sys", "/proc/sysrq-trigger"];

enum Source {
    Bind {
        from: CString,
        is_writable: bool,
    },
    /// Mounted at `stage`. The second options keep the writes in memory, for where the disk cannot hold a layer.
    Layered {
        stage: CString,
        options: [CString; 2],
        spare: [CString; 3],
    },
    Empty,
    Terminals,
    Link(CString),
}

struct Entry {
    /// The folders on the way, from the top, and then itself.
    path: Vec<CString>,
    is_folder: bool,
    source: Source,
    held: Option<OwnedFd>,
}

pub(super) struct Mounts {
    /// Each after those above it.
    entries: Vec<Entry>,
    stage: CString,
    /// The working folder, which must be entered again to be seen through the mounts.
    folder: CString,
    namespaces: UnshareFlags,
    /// Files and their contents, which keep the user's own ids in a user namespace.
    identity: [(&'static CStr, String); 3],
}

fn c_string(path: impl AsRef<Path>) -> io::Result<CString> {
    Ok(CString::new(path.as_ref().as_os_str().as_bytes())?)
}

impl Mounts {
    pub(super) fn plan(
        view: &View,
        scratch: &Path,
        folder: &Path,
        is_closed: bool,
    ) -> io::Result<Self> {
        let bind = |from: &Path, is_writable| {
            io::Result::Ok(Source::Bind { from: c_string(from)?, is_writable })
        };
        let mut entries = Vec::new();
        let mut add = |path: &Path, is_folder, source| {
            let mut path = path.ancestors().map(c_string).collect::<io::Result<Vec<_>>>()?;
            path.reverse();
            entries.push(Entry { path, is_folder, source, held: None });
            io::Result::Ok(())
        };
        for (n, (path, access)) in view.rules.iter().enumerate() {
            let own = scratch.join(n.to_string());
            let is_folder = path.is_dir();
            let source = match access {
                Access::Read => bind(path, path == Path::new("/proc"))?,
                Access::Write | Access::Device => bind(path, true)?,
                Access::Hidden if is_folder => Source::Empty,
                Access::Hidden => fs::write(&own, "").and_then(|()| bind(&own, false))?,
                Access::Text(text) => fs::write(&own, text).and_then(|()| bind(&own, false))?,
                Access::Private => fs::create_dir_all(view.stand_in(path))
                    .and_then(|()| bind(&view.stand_in(path), true))?,
                Access::Cache(_) => layer(path, &view.stand_in(path), &own)?,
                Access::Link(real) => Source::Link(c_string(real)?),
            };
            add(path, is_folder, source)?;
        }
        for (path, real) in DEVICE_LINKS {
            add(Path::new(path), false, Source::Link(c_string(real)?))?;
        }
        add(Path::new("/dev/pts"), true, Source::Terminals)?;
        for path in KERNEL_SETTINGS
            .map(Path::new)
            .into_iter()
            .filter(|it| geteuid().is_root() && it.exists())
        {
            add(path, path.is_dir(), bind(path, false)?)?;
        }
        let user = geteuid().as_raw();
        let group = getegid().as_raw();
        let network = if is_closed { UnshareFlags::NEWNET } else { UnshareFlags::empty() };
        Ok(Self {
            entries,
            stage: c_string(scratch)?,
            folder: c_string(folder)?,
            namespaces: UnshareFlags::NEWNS | UnshareFlags::NEWIPC | network,
            identity: [
                (c"/proc/self/setgroups", "deny".into()),
                (c"/proc/self/uid_map", format!("{user} {user} 1")),
                (c"/proc/self/gid_map", format!("{group} {group} 1")),
            ],
        })
    }

    pub(super) fn enter(&mut self) -> Result<()> {
        // SAFETY: the table of descriptors is not among what is unshared.
        if unsafe { unshare_unsafe(self.namespaces) }.is_err() {
            // SAFETY: the same.
            unsafe { unshare_unsafe(self.namespaces | UnshareFlags::NEWUSER) }?;
            for (file, text) in &self.identity {
                rustix::io::write(
                    open(*file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?,
                    text.as_bytes(),
                )?;
            }
        }
        // From here on, no mount of ours is seen outside, and none of theirs in here.
        mount_change(c"/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?;
        for entry in &mut self.entries {
            entry.held = entry.source.take_hold()?;
        }
        memory_at(&self.stage)?;
        chdir(&*self.stage)?;
        pivot_root(c".", c".")?;
        unmount(c".", UnmountFlags::DETACH)?;
        chdir(c"/")?;
        self.entries.iter_mut().try_for_each(Entry::put_in_place)?;
        let empty = self.entries.iter().filter(|entry| matches!(entry.source, Source::Empty));
        for folder in empty.flat_map(|entry| entry.path.last()).map(|path| &**path).chain([c"/"]) {
            set_read_only(CWD, folder, 0)?;
        }
        chdir(&*self.folder)
    }
}

fn layer(cache: &Path, upper: &Path, own: &Path) -> io::Result<Source> {
    let options = |upper: &Path, work: &Path| {
        let [lower, upper, work] = [cache, upper, work].map(|path| {
            path.to_string_lossy().replace('\\', "\\\\").replace(',', "\\,").replace(':', "\\:")
        });
        // Without `volatile`, the command's exit would wait for the whole disk to be synced.
        c_string(format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"))
    };
    let work = own.join("work");
    [upper, &work].into_iter().try_for_each(fs::create_dir_all)?;
    Ok(Source::Layered {
        stage: c_string(own)?,
        options: [options(upper, &work)?, options(&own.join("upper"), &work)?],
        spare: [c_string(own)?, c_string(own.join("upper"))?, c_string(work)?],
    })
}

impl Source {
    fn take_hold(&self) -> Result<Option<OwnedFd>> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_RECURSIVE;
        match self {
            Self::Bind { from, is_writable } => {
                let tree = open_tree(CWD, &**from, flags)?;
                if !is_writable {
                    set_read_only(tree.as_fd(), c"", libc::AT_EMPTY_PATH | libc::AT_RECURSIVE)?;
                }
                Ok(Some(tree))
            }
            Self::Layered {
                stage,
                options: [on_disk, in_memory],
                spare: [memory, folders @ ..],
            } => {
                let overlay = |options: &CStr| {
                    mount(c"overlay", &**stage, c"overlay", MountFlags::empty(), options)
                };
                let mounted = overlay(on_disk).or_else(|_| {
                    memory_at(memory)?;
                    folders.iter().try_for_each(|folder| mkdir(&**folder, Mode::RWXU))?;
                    overlay(in_memory)
                });
                // With neither, the command has no cache and downloads what it needs.
                mounted.ok().map(|()| open_tree(CWD, &**stage, flags)).transpose()
            }
            _ => Ok(None),
        }
    }
}

impl Entry {
    fn put_in_place(&mut self) -> Result<()> {
        let Some((path, above)) = self.path.split_last() else { return Ok(()) };
        let path: &CStr = path;
        let mode = Mode::from(0o755);
        let unless_there = |made: Result<()>| {
            made.or_else(|cause| (cause == Errno::EXIST).then_some(()).ok_or(cause))
        };
        above.iter().try_for_each(|folder| unless_there(mkdir(&**folder, mode)))?;
        unless_there(match &self.source {
            Source::Link(real) => symlink(&**real, path),
            _ if self.is_folder => mkdir(path, mode),
            _ => mknodat(CWD, path, FileType::RegularFile, mode, 0),
        })?;
        match (&self.source, self.held.take()) {
            (_, Some(tree)) => {
                move_mount(tree, c"", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
            }
            (Source::Empty, _) => memory_at(path),
            (Source::Terminals, _) => {
                mount(c"devpts", path, c"devpts", MountFlags::empty(), c"ptmxmode=666")
            }
            _ => Ok(()),
        }
    }
}

fn memory_at(folder: &CStr) -> Result<()> {
    mount(c"tmpfs", folder, c"tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=755")
}

fn set_read_only(from: BorrowedFd, path: &CStr, flags: libc::c_int) -> Result<()> {
    // `struct mount_attr`: the flag to set, and three fields that stay zero.
    let change: [u64; 4] = [1, 0, 0, 0];
    // SAFETY: the string and the array outlive the call, and the size is the array's.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            from.as_raw_fd(),
            path.as_ptr(),
            flags,
            change.as_ptr(),
            size_of_val(&change),
        )
    })
    .map(drop)
}
