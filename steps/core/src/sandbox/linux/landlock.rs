//! A view as a Landlock ruleset, for machines with no namespaces.
//!
//! Landlock cannot put one folder in another's place. So the variables that lead to a private folder name its
//! stand-in, which gets a link for each thing that is shown inside it.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use landlock::{
    ABI, Access as _, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use nix::libc;
use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, open, openat, symlinkat, unlinkat};
use tokio::process::Command;

use super::channel::checked;
use crate::sandbox::view::{Access, View};

/// The first ABI that covers every way to change a file's contents: Linux 6.2.
pub(super) const FILES: u32 = 3;
/// The first that keeps signals inside: Linux 6.12.
pub(super) const SCOPES: u32 = 6;

/// The kernel's ABI, or 0. `MENDLOOP_LANDLOCK_ABI` lowers it, to show what an older kernel does.
pub(super) fn version() -> u32 {
    static VERSION: LazyLock<u32> = LazyLock::new(|| {
        const ASK_VERSION: libc::c_uint = 1;
        // SAFETY: with this flag, the call reads no memory.
        let own = unsafe {
            libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION)
        };
        let cap = std::env::var("MENDLOOP_LANDLOCK_ABI").ok().and_then(|cap| cap.parse().ok());
        u32::try_from(own).unwrap_or(0).min(cap.unwrap_or(u32::MAX))
    });
    *VERSION
}

fn ruleset() -> io::Result<Ruleset> {
    match version() >= SCOPES {
        true => Ruleset::default()
            .scope(Scope::Signal | Scope::AbstractUnixSocket)
            .map_err(io::Error::other),
        false => Ok(Ruleset::default()),
    }
}

/// What namespaces leave open, where this kernel can close it.
pub(super) fn scopes() -> io::Result<Option<OwnedFd>> {
    if version() < SCOPES {
        return Ok(None);
    }
    Ok(ruleset()?.create().map_err(io::Error::other)?.into())
}

pub(super) fn enter(rules: &OwnedFd) -> rustix::io::Result<()> {
    // SAFETY: the call takes a descriptor, and no memory.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) })
        .map(drop)
}

/// Makes the stand-ins, points the command's variables at them, and gives the rules.
pub(super) fn furnish(
    view: &View,
    scratch: &Path,
    temp: &Path,
    command: &mut Command,
) -> io::Result<OwnedFd> {
    let seen_as = |real: &Path| match view.rules.get(real) {
        Some(Access::Private | Access::Cache(_)) => view.stand_in(real),
        Some(Access::Text(_)) => scratch.join(view.stand_in(real).file_name().unwrap_or_default()),
        _ => real.to_owned(),
    };
    let mut listed = Vec::new();
    let mut readable = Vec::new();
    let mut writable = vec![temp.to_owned()];
    for (path, access) in &view.rules {
        let own = seen_as(path);
        let holes = |is_open: fn(&Access) -> bool| {
            let below =
                view.below(path).filter(|(_, it)| !matches!(it, Access::Link(_)) && !is_open(it));
            Vec::from_iter(below.map(|(hole, _)| hole))
        };
        match access {
            Access::Read => {
                readable
                    .extend(around(path, &holes(|it| matches!(it, Access::Read | Access::Write))));
                listed.extend(path.is_dir().then_some(path));
            }
            Access::Write => writable.extend(around(path, &holes(|it| *it == Access::Write))),
            Access::Device => writable.push(own.clone()),
            Access::Private => fs::create_dir_all(&own).map(|()| writable.push(own.clone()))?,
            Access::Cache(depth) => {
                if !own.exists() {
                    link_entries(path, &own, *depth)?;
                }
                readable.push(path.clone());
                writable.push(own.clone());
            }
            Access::Text(text) => fs::write(&own, text).map(|()| readable.push(own.clone()))?,
            Access::Hidden | Access::Link(_) => {}
        }
        if let Some((above, Access::Private)) =
            path.parent().and_then(|above| view.rule_over(above))
            && let Ok(inside) = path.strip_prefix(above)
        {
            let target = if let Access::Link(real) = access { seen_as(real) } else { own };
            if let Err(cause) = link_inside(&view.stand_in(above), inside, &target) {
                tracing::debug!(%cause, ?path, "a command has put something else in a link's place");
            }
        }
    }
    let moved = |(name, value): (&std::ffi::OsStr, Option<&std::ffi::OsStr>)| {
        let real =
            Some(Path::new(value?)).filter(|path| path.is_absolute())?.canonicalize().ok()?;
        Some((name.to_owned(), Some(seen_as(&real)).filter(|own| *own != real)?))
    };
    let variables = Vec::from_iter(command.as_std().get_envs().filter_map(moved));
    command.envs(variables).env("TMPDIR", temp).env("CLAUDE_CODE_TMPDIR", temp);
    offer_go_modules(view, command);

    let all = AccessFs::from_all(ABI::V3);
    let rules = ruleset()?.handle_access(all).and_then(Ruleset::create).and_then(|rules| {
        rules
            .add_rules(path_beneath_rules(listed, AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(ABI::V3)))?
            .add_rules(path_beneath_rules(writable, all))
    });
    Option::from(rules.map_err(io::Error::other)?).ok_or_else(|| io::ErrorKind::Unsupported.into())
}

/// Go reads another cache's downloads as a proxy, which spares it the network.
fn offer_go_modules(view: &View, command: &mut Command) {
    let caches = view.rules.iter().filter(|(_, access)| matches!(access, Access::Cache(_)));
    let Some(downloads) =
        caches.map(|(path, _)| path.join("cache/download")).find(|it| it.is_dir())
    else {
        return;
    };
    let is_configured = view.rules.keys().any(|path| path.ends_with("go/env"));
    let given =
        command.as_std().get_envs().find_map(|(name, value)| value.filter(|_| name == "GOPROXY"));
    let given = given.map(|value| value.to_string_lossy().into_owned());
    if let Some(rest) = given.or((!is_configured).then(|| "https://proxy.golang.org,direct".into()))
    {
        command.env("GOPROXY", format!("file://{},{rest}", downloads.display()));
    }
}

/// Makes a folder with links to what is `depth` levels down in `cache`.
fn link_entries(cache: &Path, own: &Path, depth: usize) -> io::Result<()> {
    fs::create_dir_all(own)?;
    for entry in walkdir::WalkDir::new(cache)
        .min_depth(1)
        .max_depth(depth)
        .into_iter()
        .flatten()
        .filter(|_| depth > 0)
    {
        let copy = own.join(entry.path().strip_prefix(cache).map_err(io::Error::other)?);
        match entry.depth() == depth {
            true => std::os::unix::fs::symlink(entry.path(), copy)?,
            false if entry.file_type().is_dir() => fs::create_dir(copy)?,
            false => {}
        }
    }
    Ok(())
}

/// Makes a link in a folder that commands write to, without following any link that they left there.
fn link_inside(folder: &Path, path: &Path, target: &Path) -> rustix::io::Result<()> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = open(folder, flags, Mode::empty())?;
    for part in path.parent().into_iter().flatten() {
        let enter = || openat(&folder, part, flags, Mode::empty());
        folder = enter().or_else(|_| mkdirat(&folder, part, Mode::RWXU).and_then(|()| enter()))?;
    }
    let name = path.file_name().unwrap_or_default();
    symlinkat(target, &folder, name).or_else(|_| {
        unlinkat(&folder, name, AtFlags::empty()).and_then(|()| symlinkat(target, &folder, name))
    })
}

/// The fewest trees that make up `tree` without the `holes` in it. Landlock can only allow a whole tree.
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
