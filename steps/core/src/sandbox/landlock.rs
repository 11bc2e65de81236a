//! A policy as a Landlock ruleset.
//!
//! Landlock can only allow a whole tree. So where no mount covers a protected path inside one, the
//! path's neighbours are allowed in its place, at each level down to it.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};
use nix::libc;

use super::{Layers, Policy};

/// The kernel's ABI version. The first is of no use: it refuses every move between two folders.
pub(super) fn version() -> Option<u32> {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag, the call reads no memory.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            std::ptr::null::<u8>(),
            0usize,
            ASK_VERSION,
        )
    };
    u32::try_from(version).ok().filter(|version| *version >= 2)
}

pub(super) fn rules(policy: &Policy, layers: Layers) -> io::Result<OwnedFd> {
    let mut protected = Vec::new();
    let mut hidden = Vec::new();
    if !layers.namespace {
        (protected, hidden) = (policy.protected().collect(), policy.hidden.iter().collect());
    }
    let writable = policy.writable.iter().flat_map(|place| around(place, &protected));
    let write = AccessFs::from_write(ABI::V3);
    // Rights that this kernel lacks are left out, and `doctor` says which.
    let build = || -> Result<_, RulesetError> {
        Ruleset::default()
            .handle_access(write | AccessFs::ReadFile | AccessFs::ResolveUnix)?
            .scope(Scope::Signal | Scope::AbstractUnixSocket)?
            .create()?
            .add_rules(path_beneath_rules(around(Path::new("/"), &hidden), AccessFs::ReadFile))?
            .add_rules(path_beneath_rules(writable, write | AccessFs::ReadFile))?
            .add_rules(path_beneath_rules(&policy.sockets, AccessFs::ResolveUnix))
    };
    let ruleset: Option<OwnedFd> = build().map_err(io::Error::other)?.into();
    ruleset.ok_or_else(|| io::ErrorKind::Unsupported.into())
}

/// The fewest trees that make up `tree` without the `holes` in it.
fn around(tree: &Path, holes: &[&PathBuf]) -> Vec<PathBuf> {
    if !holes.iter().any(|hole| hole.starts_with(tree)) {
        return vec![tree.to_owned()];
    }
    if holes.iter().any(|hole| *hole == tree) {
        return Vec::new();
    }
    let entries = tree.read_dir().into_iter().flatten().flatten();
    // A link would allow what it leads to.
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    entries.flat_map(|entry| around(&entry.path(), holes)).collect()
}
