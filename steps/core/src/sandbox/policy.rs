//! Which paths a confined process may change, and which it may not even read.
//!
//! Every path here is real, with no links. Where two rules cover a path, the deeper one holds.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Cell, SandboxSettings};
use crate::Project;
use crate::error::{Blame, Result};

const SHARED: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];
/// Name look-ups, and the databases that tests use.
const SERVICES: [&str; 6] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/postgresql",
    "/run/mysqld",
    "/run/redis",
];

/// A tool's folder, as a variable or from the home folder, and the caches in it. Its programs and
/// settings are left out where they can be told apart.
const CACHES: [(&str, &str, &[&str]); 14] = [
    ("XDG_CACHE_HOME", ".cache", &[""]),
    ("CARGO_HOME", ".cargo", &["registry", "git", ".package-cache", ".package-cache-mutate"]),
    ("GOPATH", "go", &["pkg"]),
    ("GOCACHE", "", &[""]),
    ("GOMODCACHE", "", &[""]),
    ("UV_CACHE_DIR", "", &[""]),
    ("PNPM_HOME", ".local/share/pnpm", &["store"]),
    ("GRADLE_USER_HOME", ".gradle", &[""]),
    ("", ".npm", &[""]),
    ("", ".yarn", &["berry"]),
    ("", ".bun/install", &["cache"]),
    ("", ".m2", &["repository", "wrapper"]),
    ("", ".ivy2", &[""]),
    ("", ".nuget", &["packages"]),
];

/// Where a way to push, or to reach the forge or a shared store, is usually kept.
const CREDENTIALS: [&str; 10] = [
    ".git/config",
    ".env",
    "~/.ssh",
    "~/.git-credentials",
    "~/.netrc",
    "~/.pgpass",
    "~/.config/git/credentials",
    "~/.config/gh",
    "~/.config/hub",
    "~/.config/tea",
];

#[derive(Debug)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(super) struct Policy {
    pub(super) writable: Vec<PathBuf>,
    /// Where it may connect to a Unix socket that was made outside the sandbox.
    pub(super) sockets: Vec<PathBuf>,
    /// The user's own, which must not change in any way.
    pub(super) frozen: Vec<PathBuf>,
    /// Others that must not be written to, even if they are inside a writable place.
    pub(super) guarded: Vec<PathBuf>,
    pub(super) hidden: Vec<PathBuf>,
    pub(super) temp: PathBuf,
}

fn real(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    let mut real: Vec<PathBuf> =
        paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()).collect();
    real.sort();
    real.dedup();
    real
}

fn variable(name: &str) -> Option<PathBuf> {
    Some(name)
        .filter(|name| !name.is_empty())
        .and_then(std::env::var_os)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
}

/// The package caches of the tools that this user has. A rule needs its path to exist.
fn caches(home: &Path) -> Vec<PathBuf> {
    let mut caches = Vec::new();
    for (name, default, inner) in CACHES {
        let Some(folder) = variable(name).or((!default.is_empty()).then(|| home.join(default)))
        else {
            continue;
        };
        // These are made by their tools on first use, which would be too late.
        let is_wanted = folder.exists() || [".cache", ".npm"].contains(&default);
        for name in inner.iter().filter(|_| is_wanted) {
            let cache = folder.join(name);
            if !name.starts_with('.')
                && let Err(cause) = fs::create_dir_all(&cache)
            {
                tracing::debug!(%cause, cache = %cache.display(), "a cache stays read-only");
            }
            caches.push(cache);
        }
    }
    caches
}

impl Policy {
    pub(super) fn new(project: &Project, cell: &Cell) -> Result<Self> {
        let settings = project.settings::<SandboxSettings>();
        let home = std::env::home_dir().unwrap_or_else(|| "/nonexistent".into());
        let expand = |path: &str| match path.strip_prefix("~/").or((path == "~").then_some("")) {
            Some(rest) => home.join(rest),
            None => project.root.join(path),
        };
        let configured = |paths: &[String]| real(paths.iter().map(|path| expand(path)));
        let git_dir = cell.repository.clone();
        let shown = configured(&settings.read);
        let credentials = CREDENTIALS.map(expand).into_iter();
        let mut hidden = real(credentials.chain(git_dir.iter().map(|git| git.join("config"))));
        // `.env` is a virtual environment in some projects.
        hidden.retain(|path| !shown.contains(path) && !path.join("pyvenv.cfg").exists());
        hidden.extend(configured(&settings.hide).into_iter().chain(real([project.data()])));
        let is_within_hidden = |path: &PathBuf, hidden: &[PathBuf]| {
            hidden.iter().any(|other| path != other && path.starts_with(other))
        };
        let hidden = real(hidden.iter().filter(|path| !is_within_hidden(path, &hidden)));
        let visible = |mut paths: Vec<PathBuf>| {
            paths.retain(|path| !hidden.iter().any(|other| path.starts_with(other)));
            paths
        };

        fs::create_dir_all(&cell.temp).at(&cell.temp)?;
        let own =
            real(cell.writable.iter().chain([&cell.temp]).chain(&configured(&settings.write)));
        let git_config = [home.join(".gitconfig"), home.join(".config/git")]
            .into_iter()
            .chain(variable("GIT_CONFIG_GLOBAL").filter(|file| file.is_file()))
            .chain(variable("XDG_CONFIG_HOME").map(|folder| folder.join("git")));
        let frozen = visible(real(git_dir.into_iter().chain([project.root.clone()])));
        // Every project's checkouts, and the program that runs next.
        let workshops = project.workshop()?.parent().map(Path::to_owned);
        let guarded = visible(real(git_config.chain(workshops).chain(std::env::current_exe())));

        let common = SHARED.into_iter().chain(DEVICES).map(PathBuf::from).chain(caches(&home));
        let mut writable = real(common.chain([std::env::temp_dir()]));
        writable.retain(|path| !frozen.iter().any(|other| path.starts_with(other)));
        writable.extend(own.iter().filter(|path| !frozen.contains(path)).cloned());
        Ok(Self {
            writable: visible(writable),
            sockets: [configured(&settings.write), real(SERVICES)].concat(),
            frozen,
            guarded,
            temp: cell.temp.clone(),
            hidden,
        })
    }

    /// Every path that a writable place above it must not open up.
    #[cfg(target_os = "linux")]
    pub(super) fn protected(&self) -> impl Iterator<Item = &PathBuf> {
        self.frozen.iter().chain(&self.guarded).chain(&self.hidden)
    }
}
