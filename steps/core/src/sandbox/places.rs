//! Where tools keep things. A place starts at `~/`, at `/`, or at a variable as in `$CARGO_HOME/git`.

use std::collections::BTreeMap;
use std::path::PathBuf;

#[rustfmt::skip]
pub(super) const SYSTEM: [&str; 15] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys", "/proc", "/nix/store", "/gnu/store",
    "/snap", "/run/current-system", "/var/cache/fontconfig", "/home/linuxbrew/.linuxbrew",
];
/// Inside the system's folders, and not the system's.
pub(super) const NOT_SYSTEM: [&str; 3] = ["/usr/src", "/usr/local/src", "/etc/environment"];
pub(super) const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
pub(super) const TEMPORARY: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "$TMPDIR"];

/// Folders that mix credentials with what a build needs, and where each is without its variable.
/// A command gets an empty one of its own, with the parts that the tables below name.
pub(super) const HOMES: [(&str, &str); 11] = [
    ("HOME", "~/"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
    ("XDG_RUNTIME_DIR", ""),
    ("CARGO_HOME", "~/.cargo"),
    ("GOPATH", "~/go"),
    ("GRADLE_USER_HOME", "~/.gradle"),
    ("PNPM_HOME", "$XDG_DATA_HOME/pnpm"),
    ("PYTHONUSERBASE", "~/.local"),
];

/// Toolchains that are found without `PATH`, and the files that choose their versions.
#[rustfmt::skip]
pub(super) const TOOLCHAINS: [&str; 32] = [
    "~/.rustup", "~/.pyenv", "~/.rbenv", "~/.nvm/versions", "~/.nvm/alias", "~/.nvm/nvm.sh", "~/.volta",
    "~/.asdf", "~/.sdkman/candidates", "~/.gem/ruby", "~/.virtualenvs", "~/sdk", "$PYTHONUSERBASE/lib",
    "$XDG_DATA_HOME/gem/ruby", "$XDG_DATA_HOME/mise", "$XDG_DATA_HOME/fnm", "$XDG_DATA_HOME/virtualenvs",
    "$PNPM_HOME/global", "$PNPM_HOME/.tools", "$PNPM_HOME/nodejs", "$GRADLE_USER_HOME/jdks",
    "$XDG_CACHE_HOME/ms-playwright", "$XDG_CACHE_HOME/Cypress", "$XDG_CACHE_HOME/puppeteer",
    "$XDG_DATA_HOME/uv/python", "$XDG_CONFIG_HOME/git/ignore", "$XDG_CONFIG_HOME/git/attributes",
    "~/.python-version", "~/.tool-versions", "~/.nvmrc", "~/.ruby-version", "~/.editorconfig",
];

/// Package and build caches. Where a cache cannot have a layer over it, a command's own starts with
/// links to what is this deep in the user's, which nothing rewrites. At 0 it starts empty.
#[rustfmt::skip]
pub(super) const CACHES: [(&str, usize); 33] = [
    ("$CARGO_HOME/registry", 3), ("$CARGO_HOME/git", 2), ("$GOPATH/pkg/mod", 0), ("$GOMODCACHE", 0),
    ("$XDG_CACHE_HOME/go-build", 0), ("$GOCACHE", 0), ("$XDG_CACHE_HOME/uv", 0), ("$UV_CACHE_DIR", 0),
    ("$XDG_CACHE_HOME/pip", 0), ("$PIP_CACHE_DIR", 0), ("$XDG_CACHE_HOME/pypoetry", 2), ("$XDG_CACHE_HOME/pdm", 0),
    ("$XDG_CACHE_HOME/pre-commit", 0), ("~/.npm/_cacache", 0), ("~/.npm/_npx", 0), ("$NPM_CONFIG_CACHE", 0),
    ("$PNPM_HOME/store", 0), ("$XDG_CACHE_HOME/pnpm", 0), ("$XDG_CACHE_HOME/yarn", 0), ("~/.yarn/berry", 2),
    ("$XDG_CACHE_HOME/node/corepack", 3), ("$XDG_CACHE_HOME/node-gyp", 1), ("~/.bun/install/cache", 0),
    ("$XDG_CACHE_HOME/deno", 0), ("~/.m2/repository", 0), ("~/.m2/wrapper", 2), ("$GRADLE_USER_HOME/caches", 0),
    ("$GRADLE_USER_HOME/wrapper", 0), ("~/.ivy2/cache", 0), ("$XDG_CACHE_HOME/coursier", 0),
    ("~/.nuget/packages", 2), ("$XDG_CACHE_HOME/composer", 0), ("$XDG_CACHE_HOME/ccache", 0),
];

/// These stay out even of a folder that the configuration shows, unless it names them.
#[rustfmt::skip]
pub(super) const CREDENTIALS: [&str; 12] = [
    "~/.ssh", "~/.aws", "~/.kube", "~/.gnupg", "~/.git-credentials", "~/.pgpass", "~/.gem/credentials",
    "~/.nvm/.npmrc", "$XDG_CONFIG_HOME/git/credentials", "$XDG_CONFIG_HOME/gh", "$XDG_CONFIG_HOME/hub",
    "$XDG_CONFIG_HOME/tea",
];

/// The environment that a command starts with.
pub(super) struct Places {
    pub home: PathBuf,
    pub variables: BTreeMap<String, String>,
}

impl Places {
    pub(super) fn new(variables: BTreeMap<String, String>) -> Self {
        Self { home: std::env::home_dir().unwrap_or_else(|| "/nonexistent".into()), variables }
    }

    pub(super) fn find(&self, place: &str) -> Option<PathBuf> {
        let (first, rest) = place.split_once('/').unwrap_or((place, ""));
        let start = match first.strip_prefix('$') {
            Some(name) => self
                .variable(name)
                .or_else(|| self.find(HOMES.iter().find(|(variable, _)| *variable == name)?.1))?,
            None if first == "~" => self.home.clone(),
            None => return place.starts_with('/').then(|| place.into()),
        };
        Some(start.join(rest).components().collect())
    }

    pub(super) fn all<'a>(&'a self, places: &'a [&str]) -> impl Iterator<Item = PathBuf> + 'a {
        places.iter().filter_map(|place| self.find(place))
    }

    pub(super) fn variable(&self, name: &str) -> Option<PathBuf> {
        let value =
            self.variables.get(name).or_else(|| self.variables.get(&name.to_lowercase()))?;
        std::env::split_paths(value).next().filter(|path| path.is_absolute())
    }
}
