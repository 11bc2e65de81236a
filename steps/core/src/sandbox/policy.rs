//! All that one command may reach: from the machine, its environment, its cell and the configuration.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tokio::process::Command;

use super::places::{
    CACHES, CREDENTIALS, DEVICES, HOMES, NOT_SYSTEM, Places, SYSTEM, TEMPORARY, TOOLCHAINS,
};
use super::toolchains::Toolchains;
use super::view::{Access, View};
use super::{Cell, Endpoint, SandboxSettings, registries};
use crate::Project;
use crate::error::{Blame, Result};

pub(super) struct Policy {
    pub view: View,
    pub home: PathBuf,
    /// No advice names these: they are mendloop's own.
    pub own: Vec<PathBuf>,
    pub hosts: Vec<Endpoint>,
    pub web: bool,
    pub is_watched: bool,
    pub settings: SandboxSettings,
}

/// What the system keeps from other users, such as `/etc/shadow`. It matters when mendloop runs as root.
static SYSTEM_SECRETS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let is_public =
        |entry: &walkdir::DirEntry| entry.metadata().is_ok_and(|it| it.mode() & 0o004 != 0);
    let mut walk = walkdir::WalkDir::new("/etc").max_depth(2).into_iter();
    let mut secrets = Vec::new();
    while let Some(entry) = walk.next() {
        let Some(entry) = entry.ok().filter(|it| !it.path_is_symlink() && !is_public(it)) else {
            continue;
        };
        if entry.file_type().is_dir() {
            walk.skip_current_dir();
        }
        secrets.extend(std::fs::File::open(entry.path()).map(|_| entry.into_path()));
    }
    secrets
});

impl Policy {
    /// Changes the command's variables to go with it.
    pub(super) fn new(project: &Project, cell: &Cell, command: &mut Command) -> Result<Self> {
        let settings = project.settings::<SandboxSettings>();
        let text = |(name, value): (&std::ffi::OsStr, Option<&std::ffi::OsStr>)| {
            Some((name.to_str()?.to_owned(), value?.to_str()?.to_owned()))
        };
        let mut places = Places::new(command.as_std().get_envs().filter_map(text).collect());
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&cell.private)
            .at(&cell.private)?;
        let mut view =
            View { private: cell.private.canonicalize().at(&cell.private)?, ..View::default() };
        let configured = |paths: &[String]| -> Vec<PathBuf> {
            let find = |path: &String| match path == "~" || path.starts_with("~/") {
                true => places.find(path).unwrap_or_default(),
                false => project.root.join(path),
            };
            paths.iter().map(find).collect()
        };
        let read = configured(&settings.read);
        let write = configured(&settings.write);
        let hide = configured(&settings.hide);
        let workshops = project.workshop()?.with_file_name("");

        show_machine(&mut view, &places);
        let theirs =
            [project.root.clone(), workshops.clone()].into_iter().chain(cell.repository.clone());
        for folder in theirs {
            view.set(&folder, Access::Hidden);
        }
        let writable = [&write[..], &cell.writable, std::slice::from_ref(&workshops)].concat();
        show_toolchains(&mut view, &places, cell, &project.root, writable);
        let mut hosts =
            registries::furnish(&mut view, &mut places, &project.root, &cell.passed, cell.signs_in);
        // It is run next outside the sandbox, so no wider rule may make it writable.
        if let Ok(program) = std::env::current_exe() {
            view.set(&program, Access::Read);
        }
        let in_project = [".git/config", ".env"].map(|name| project.root.join(name));
        let config = cell.repository.iter().map(|git| git.join("config"));
        for path in places.all(&CREDENTIALS).chain(in_project).chain(config) {
            if !path.join("pyvenv.cfg").exists() {
                view.set(&path, Access::Hidden);
            }
        }
        configure(&mut view, &read, &write, &hide, &project.root);
        for path in &cell.readable {
            view.set(path, Access::Read);
        }
        for path in &cell.writable {
            view.set(path, Access::Write);
        }
        let own =
            Vec::from_iter([project.data(), workshops].iter().flat_map(|it| it.canonicalize()));
        view.set(&project.data(), Access::Hidden);
        let idle = |(path, access): (&PathBuf, &Access)| {
            (*access == Access::Hidden && !path.parent().is_some_and(|above| view.shows(above)))
                .then(|| path.clone())
        };
        for path in Vec::from_iter(view.rules.iter().filter_map(idle)) {
            view.rules.remove(&path);
        }

        hosts.extend(settings.network.iter().chain(&cell.hosts).cloned());
        hosts.extend(hosts_of(&places.variables, &cell.passed));
        hosts.sort();
        hosts.dedup();
        // A cache and a checkout are never on one mount, and a hard link would be a way to write to the cache.
        command.envs(&places.variables).env("UV_LINK_MODE", "copy");
        let home = places.home.canonicalize().unwrap_or(places.home);
        Ok(Self {
            view,
            home,
            own,
            hosts,
            web: cell.web,
            is_watched: cell.is_watched,
            settings: settings.clone(),
        })
    }
}

/// The system, the command's own home and temporary folders, and the caches.
pub(super) fn show_machine(view: &mut View, places: &Places) {
    for folder in places.all(&SYSTEM) {
        view.show(&folder);
    }
    // Programs are installed there, and so are other projects.
    for entry in Path::new("/opt").read_dir().into_iter().flatten().flatten() {
        let mut folders = walkdir::WalkDir::new(entry.path()).max_depth(2).into_iter().flatten();
        let is_project = folders
            .any(|it| [".git", ".env", ".mendloop"].iter().any(|name| it.file_name() == *name));
        if !is_project && !entry.path().is_symlink() {
            view.show(&entry.path());
        }
    }
    for path in places.all(&NOT_SYSTEM).chain(SYSTEM_SECRETS.clone()) {
        view.set(&path, Access::Hidden);
    }
    for device in places.all(&DEVICES) {
        view.set(&device, Access::Device);
    }
    let homes = HOMES.iter().filter_map(|(name, _)| places.variable(name));
    for folder in places.all(&TEMPORARY).chain(homes).chain([places.home.clone()]) {
        if let Some(real) = view.reach(&folder).filter(|real| real.parent().is_some()) {
            view.rules.insert(real, Access::Private);
        }
    }
    for (cache, depth) in CACHES {
        if let Some(folder) = places.find(cache).filter(|folder| folder.is_dir()) {
            view.set(&folder, Access::Cache(depth));
        }
    }
}

fn show_toolchains(
    view: &mut View,
    places: &Places,
    cell: &Cell,
    root: &Path,
    writable: Vec<PathBuf>,
) {
    let homes = HOMES.iter().filter_map(|(name, _)| places.find(&format!("${name}")));
    let mixed = homes.chain(places.all(&TEMPORARY)).chain([root.to_owned()]);
    let mixed = mixed.flat_map(|folder| folder.canonicalize()).collect();
    let real = Vec::from_iter(writable.iter().flat_map(|folder| folder.canonicalize()));
    let mut toolchains =
        Toolchains { view, mixed, root, writable: [writable, real].concat(), seen: HashSet::new() };
    for folder in places.all(&TOOLCHAINS) {
        toolchains.named(&folder);
    }
    for (name, value) in &places.variables {
        let is_place = HOMES.iter().any(|(home, _)| home == name)
            || name.starts_with("XDG_")
            || name.starts_with("MENDLOOP_");
        for path in std::env::split_paths(value).filter(|_| !is_place) {
            match name.as_str() {
                "PATH" | "CC" | "CXX" | "SHELL" => toolchains.programs(&path),
                _ => toolchains.named(&path),
            }
        }
    }
    for program in &cell.programs {
        toolchains.programs(program);
    }
}

fn configure(view: &mut View, read: &[PathBuf], write: &[PathBuf], hide: &[PathBuf], root: &Path) {
    for path in read {
        view.set(path, Access::Read);
    }
    for path in write {
        let Some(real) = view.reach(path) else { continue };
        // Really written, so with no layer over a part of it.
        view.rules.retain(|below, access| {
            !below.starts_with(&real) || !matches!(access, Access::Cache(_) | Access::Private)
        });
        let access = if real == root { Access::Read } else { Access::Write };
        view.rules.insert(real, access);
    }
    for real in hide.iter().flat_map(|path| path.canonicalize()) {
        view.rules.retain(|below, _| !below.starts_with(&real));
        view.rules.insert(real, Access::Hidden);
    }
}

/// The hosts in the variables that are `passed`, alone or as a pair such as `PGHOST` and `PGPORT`.
fn hosts_of(variables: &BTreeMap<String, String>, passed: &[String]) -> Vec<Endpoint> {
    let of_one = |name: &String| {
        let value = variables.get(name)?;
        let port = name.strip_suffix("HOST").and_then(|stem| variables.get(&format!("{stem}PORT")));
        Some(Endpoint::all_in(&port.map_or(value.clone(), |port| format!("{value}:{port}"))))
    };
    let is_proxy = |name: &&String| name.to_lowercase().ends_with("_proxy");
    passed.iter().filter(|name| !is_proxy(name)).filter_map(of_one).flatten().collect()
}
