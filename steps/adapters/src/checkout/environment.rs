//! The environment of a command in a checkout: an allow-list, pointed at that checkout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mendloop_steps::Project;
use mendloop_steps::error::{Blame, Result, if_exists};

use super::moves::Moves;
use crate::repo::{RepoSettings, WITHHELD};
use crate::target::Target;

/// What tools need to find themselves, their caches and their registries. Credentials are left out.
#[rustfmt::skip]
const ALLOWED: &[&str] = &[
    "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LANGUAGE", "CI", "NO_COLOR",
    "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "SDKROOT", "DEVELOPER_DIR",
    "CARGO_HOME", "CARGO_INCREMENTAL", "CARGO_NET_OFFLINE", "CARGO_HTTP_CAINFO", "RUSTUP_HOME", "RUSTFLAGS", "RUSTDOCFLAGS", "RUST_BACKTRACE",
    "GOROOT", "GOPATH", "GOFLAGS", "GOPROXY", "GOCACHE", "GOMODCACHE", "GOTOOLCHAIN",
    "JAVA_HOME", "GRADLE_USER_HOME", "DOTNET_ROOT", "GEM_HOME", "GEM_PATH", "RBENV_ROOT", "RBENV_VERSION",
    "PYENV_ROOT", "PYTHONUSERBASE", "PYTHONHASHSEED", "PIP_INDEX_URL", "PIP_CERT", "PIP_CONFIG_FILE", "UV_DEFAULT_INDEX", "UV_CACHE_DIR",
    "NODE_OPTIONS", "NODE_ENV", "NODE_EXTRA_CA_CERTS", "NVM_DIR", "VOLTA_HOME", "PNPM_HOME", "NPM_CONFIG_REGISTRY", "ASDF_DATA_DIR",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY",
    "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_CACHE_DIR", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_NATIVE_TLS", "UV_PYTHON_INSTALL_DIR",
    "NPM_CONFIG_USERCONFIG", "NPM_CONFIG_CACHE", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE",
    "CMAKE_PREFIX_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM",
];
const ALLOWED_PREFIXES: [&str; 2] = ["LC_", "XDG_"];

pub(super) const PYTHON_HOOK: &str = "python";
pub(super) const OWN_PROGRAM: &str = "bin";
pub(super) const CARGO_BUILDS: &str = "cargo";

pub(super) type Variables = BTreeMap<String, String>;

/// This process's variables, but for those that are withheld or are not text.
pub fn inherited() -> impl Iterator<Item = (String, String)> + Send {
    let text = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    text.filter(|(name, _)| !WITHHELD.contains(&name.as_str())).collect::<Variables>().into_iter()
}

/// The variables for a checkout at `root`, whose private files go in `slot`.
pub(super) fn build(
    project: &Project,
    target: &Target,
    slot: &Path,
    root: &Path,
    moves: &Moves,
) -> Result<Variables> {
    let allowed = |name: &String| {
        ALLOWED.contains(&name.to_uppercase().as_str())
            || ALLOWED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || (name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX"))
            || project.settings::<RepoSettings>().env.contains(name)
    };
    let given = inherited().filter(|(name, _)| allowed(name)).chain(target.toolchain.clone());
    // These say where the user's own tools and caches are, even if that is in the project.
    let stays = |name: &str| name.ends_with("HOME") || name == "TMPDIR";
    let moved = given.map(
        |(name, value)| if stays(&name) { (name, value) } else { (name, moves.follow(&value)) },
    );
    let mut variables: Variables = moved.collect();

    let hook = slot.join(PYTHON_HOOK);
    std::fs::create_dir_all(&hook)
        .and_then(|()| std::fs::write(hook.join(".mendloop-hook"), ""))
        .and_then(|()| {
            std::fs::write(hook.join("sitecustomize.py"), include_str!("sitecustomize.py"))
        })
        .at(&hook)?;
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let python_path = [text(&hook)]
        .into_iter()
        .chain(variables.remove("PYTHONPATH"))
        .collect::<Vec<_>>()
        .join(":");
    let path = [text(&own_program(slot)?)]
        .into_iter()
        .chain(variables.remove("PATH").or(Some("/usr/bin:/bin".into())));
    let mut set = |name: &str, value: String| variables.insert(name.to_owned(), value);
    set("PATH", path.collect::<Vec<_>>().join(":"));
    set("PYTHONPATH", python_path);
    set("MENDLOOP_PROJECT", text(&project.root));
    set("MENDLOOP_CHECKOUT", text(root));
    // Python trusts bytecode whose source has the same size and second, as two commits' often do.
    set("PYTHONDONTWRITEBYTECODE", "1".into());
    // Outside our copy of a virtual environment, pip would change the user's own Python.
    set("PIP_REQUIRE_VIRTUALENV", "1".into());
    if shares_cargo_builds(project, target) {
        // Cargo tells builds apart by relative path and time, so checkouts would run each other's.
        let builds = slot.join(CARGO_BUILDS);
        std::fs::create_dir_all(&builds).at(&builds)?;
        set("CARGO_TARGET_DIR", text(&builds));
        set("CARGO_BUILD_BUILD_DIR", text(&builds));
    }
    Ok(variables)
}

/// A folder in which `mendloop` is the program that is running, wherever that was started from.
fn own_program(slot: &Path) -> Result<PathBuf> {
    let folder = slot.join(OWN_PROGRAM);
    let link = folder.join("mendloop");
    std::fs::create_dir_all(&folder)
        .and_then(|()| if_exists(std::fs::remove_file(&link)))
        .and_then(|_| std::os::unix::fs::symlink(std::env::current_exe()?, &link))
        .at(&link)?;
    Ok(folder)
}

fn shares_cargo_builds(project: &Project, target: &Target) -> bool {
    let home = std::env::var_os("CARGO_HOME")
        .map(Into::into)
        .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let start = project.root.join(&target.folder);
    let folders = start.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let mut configs = folders.flat_map(|folder| {
        ["config.toml", "config"].map(|name| std::fs::read_to_string(folder.join(name)))
    });
    target.toolchain.contains_key("CARGO_TARGET_DIR")
        || project
            .settings::<RepoSettings>()
            .env
            .iter()
            .any(|name| name.starts_with("CARGO_") && name.ends_with("_DIR"))
        || configs.any(|config| {
            config.is_ok_and(|config| config.contains("target-dir") || config.contains("build-dir"))
        })
}
