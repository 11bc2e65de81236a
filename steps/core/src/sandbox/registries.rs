//! The package registries that the user's tools are set to, and those settings without their credentials.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::Endpoint;
use super::places::Places;
use super::view::{Access, View};
use crate::text::pattern;

#[rustfmt::skip]
const PUBLIC: [&str; 21] = [
    "index.crates.io", "static.crates.io", "pypi.org", "files.pythonhosted.org", "registry.npmjs.org",
    "registry.yarnpkg.com", "repo.yarnpkg.com", "jsr.io", "npm.jsr.io", "proxy.golang.org", "sum.golang.org",
    "repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org",
    "services.gradle.org", "rubygems.org", "index.rubygems.org", "api.nuget.org", "conda.anaconda.org",
    "repo.anaconda.com",
];

#[rustfmt::skip]
const SETTINGS: [&str; 19] = [
    "$CARGO_HOME/config.toml", "$CARGO_HOME/config", "~/.npmrc", "$NPM_CONFIG_USERCONFIG", "/etc/npmrc",
    "~/.yarnrc", "~/.yarnrc.yml", "$XDG_CONFIG_HOME/pnpm/rc", "$XDG_CONFIG_HOME/pip/pip.conf", "~/.pip/pip.conf",
    "/etc/pip.conf", "$PIP_CONFIG_FILE", "$XDG_CONFIG_HOME/uv/uv.toml", "/etc/uv/uv.toml",
    "$XDG_CONFIG_HOME/pypoetry/config.toml", "$XDG_CONFIG_HOME/go/env", "~/.m2/settings.xml", "~/.gemrc", "~/.condarc",
];
/// Shown in the same way. Their URLs are forges, and stay closed.
const GIT_SETTINGS: [&str; 4] =
    ["~/.gitconfig", "$XDG_CONFIG_HOME/git/config", "$GIT_CONFIG_GLOBAL", "/etc/gitconfig"];
/// Only a set-up sees these at all.
#[rustfmt::skip]
const LOGINS: [&str; 7] = [
    "$CARGO_HOME/credentials.toml", "$CARGO_HOME/credentials", "$XDG_CONFIG_HOME/pypoetry/auth.toml",
    "$XDG_DATA_HOME/uv/credentials/credentials.toml", "$GRADLE_USER_HOME/gradle.properties", "~/.bundle/config",
    "~/.nuget/NuGet/NuGet.Config",
];
const NETRC: &str = "~/.netrc";
/// Read in the user's own folder, never in a checkout, where an agent could name a host of its own.
const PROJECT_SETTINGS: [&str; 7] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".cargo/config.toml",
    "uv.toml",
    "pyproject.toml",
    "requirements.txt",
];

static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)auth|token|passw|passphrase|secret|credential|username|bearer|header|key\b|keyfile|\bproxy|_proxy",
    )
});
static LOGIN_IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://[^/ \t\n"']*@"#));
static ANY_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://[^ \t\n"']*"#));
static MAVEN_LOGINS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)<servers>.*?</servers>|<proxies>.*?</proxies>|<!--.*?-->"));

/// Whether a variable says which registry a tool uses.
fn names_registry(name: &str) -> bool {
    let name = name.to_uppercase();
    let tools = ["PIP_", "UV_", "NPM_CONFIG_", "YARN_", "COREPACK_", "CARGO_REGISTRIES_"];
    let ends = ["INDEX", "INDEX_URL", "REGISTRY", "REGISTRY_SERVER"];
    name == "GOPROXY"
        || (tools.iter().any(|tool| name.starts_with(tool))
            && ends.iter().any(|end| name.ends_with(end)))
}

fn without_credentials(text: &str) -> String {
    let text = MAVEN_LOGINS.replace_all(text, "");
    let text = LOGIN_IN_URL.replace_all(&text, "://");
    let is_plain = |line: &&str| {
        let start = line.trim_start();
        let is_heading = start.starts_with('[') && !line.contains('=');
        let is_comment = start.starts_with(['#', ';']);
        !is_comment && (is_heading || !SECRET.is_match(&ANY_URL.replace_all(line, "")))
    };
    text.split_inclusive('\n').filter(is_plain).collect()
}

/// The URLs in a tool's settings. Of a Python project's, only those that say where packages come from.
fn hosts_in(file: &Path, text: &str) -> Vec<Endpoint> {
    let mut is_wanted = !file.ends_with("pyproject.toml");
    let mut hosts = Vec::new();
    for line in text.lines().map(str::trim) {
        if file.ends_with("pyproject.toml") && line.starts_with('[') {
            let heading = line.trim_matches(['[', ']']);
            is_wanted = ["tool.uv", "tool.uv.index", "tool.poetry.source", "tool.pdm.source"]
                .contains(&heading);
        } else if file.ends_with("requirements.txt") {
            is_wanted = line.starts_with("-i ") || line.contains("index-url");
        }
        if is_wanted && line.contains("://") && !line.contains("xmlns") && !line.contains("xsd") {
            hosts.extend(Endpoint::all_in(line));
        }
    }
    hosts
}

/// This process's variables that sign in to a registry: by their names, or because a setting refers to them.
fn credential_variables(places: &Places, root: &Path) -> BTreeMap<String, String> {
    let files =
        places.all(&SETTINGS).chain(PROJECT_SETTINGS[..3].iter().map(|name| root.join(name)));
    let settings = String::from_iter(files.flat_map(fs::read_to_string));
    let signs_in = |name: &str| {
        let is_forge_s = ["GITHUB_TOKEN", "GH_TOKEN", "GITEA_TOKEN"].contains(&name);
        let tools = ["CARGO_REGISTRIES_", "UV_INDEX_", "POETRY_HTTP_BASIC_", "YARN_NPM_AUTH_"];
        let is_login = tools.iter().any(|tool| name.starts_with(tool)) && SECRET.is_match(name);
        !is_forge_s
            && !name.starts_with("MENDLOOP_")
            && (is_login || settings.contains(&format!("${{{name}}}")))
    };
    own_variables().into_iter().filter(|(name, _)| signs_in(name) && name != "HOME").collect()
}

fn own_variables() -> BTreeMap<String, String> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text).collect()
}

pub(super) fn has_credentials(root: &Path) -> bool {
    let places = Places::new(own_variables());
    let has_login = |text: String| {
        let settings = text.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
        let settings = Vec::from_iter(settings).join("\n");
        without_credentials(&settings) != settings
    };
    places.all(&SETTINGS).flat_map(fs::read_to_string).any(has_login)
        || places.all(&LOGINS).chain(places.find(NETRC)).any(|file| file.exists())
        || places
            .variables
            .iter()
            .any(|(name, value)| names_registry(name) && LOGIN_IN_URL.is_match(value))
        || !credential_variables(&places, root).is_empty()
}

/// Shows the tools their settings, and gives the registries' hosts. A variable that is `passed` stays whole.
pub(super) fn furnish(
    view: &mut View,
    places: &mut Places,
    root: &Path,
    passed: &[String],
    signs_in: bool,
) -> Vec<Endpoint> {
    let mut hosts = Vec::from(PUBLIC.map(Endpoint::https));
    let mut show = |file: &Path, whole: &str, shown: &str| {
        view.set(file, if whole == shown { Access::Read } else { Access::Text(shown.into()) });
    };
    // A variable may name a device, which could be read for ever.
    let read = |file: std::path::PathBuf| {
        Some((fs::read_to_string(Some(&file).filter(|it| it.is_file())?).ok()?, file))
    };
    for (whole, file) in places.all(&SETTINGS).filter_map(read) {
        let plain = without_credentials(&whole);
        hosts.extend(hosts_in(&file, &plain));
        show(&file, &whole, if signs_in { &whole } else { &plain });
    }
    for (whole, file) in places.all(&GIT_SETTINGS).filter_map(read) {
        show(&file, &whole, &without_credentials(&whole));
    }
    for (whole, file) in PROJECT_SETTINGS.iter().filter_map(|name| read(root.join(name))) {
        let settings =
            Vec::from_iter(whole.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])));
        hosts.extend(hosts_in(&file, &settings.join("\n")));
    }
    for (whole, file) in places.all(&LOGINS).filter_map(read) {
        show(&file, &whole, if signs_in { &whole } else { "" });
    }
    for (name, value) in places.variables.iter_mut().filter(|(name, _)| names_registry(name)) {
        hosts.extend(Endpoint::all_in(value));
        if !signs_in && !passed.contains(name) {
            *value = LOGIN_IN_URL.replace_all(value, "://").into();
        }
    }
    if let Some((whole, file)) = places.find(NETRC).and_then(read) {
        show(&file, &whole, &netrc_for(&whole, if signs_in { &hosts } else { &[] }));
    }
    if signs_in {
        let credentials = credential_variables(places, root);
        places.variables.extend(credentials);
    }
    hosts
}

/// The entries of a `.netrc` for these hosts. The others are often the forge's.
fn netrc_for(text: &str, hosts: &[Endpoint]) -> String {
    let mut words = text.split_whitespace().peekable();
    let mut is_kept = false;
    let mut kept = String::new();
    while let Some(word) = words.next() {
        if word == "machine" || word == "default" {
            let machine = words.peek().filter(|_| word == "machine");
            is_kept = machine
                .is_some_and(|name| hosts.iter().any(|it| it.covers(&Endpoint::new(name, None))));
        }
        kept.extend(is_kept.then(|| format!("{word}\n")));
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_keep_their_registries_and_lose_their_credentials() {
        for text in [
            "registry=https://r.example/\n//r.example/:_authToken=DECOY\n# _password=DECOY\nhttps-proxy=http://p.example:1",
            "[global]\nindex-url = https://user:DECOY@r.example/simple\n",
            "[registries.own]\nindex = \"sparse+https://r.example/\"\ntoken = \"DECOY\"\n[env]\nAPI_KEY = 'DECOY'",
            "npmRegistryServer: https://r.example\nnpmAuthToken: DECOY\n",
            "<settings xmlns=\"http://m.example/S\">\n<servers><server>\n<value>DECOY</value></server></servers>\n<url>https://r.example/m2</url>",
            "GOPROXY=https://r.example,direct\n",
        ] {
            let plain = without_credentials(text);
            assert!(!plain.contains("DECOY"), "{plain}");
            assert_eq!(hosts_in(Path::new("rc"), &plain), [Endpoint::https("r.example")], "{text}");
        }
    }

    #[test]
    fn a_project_s_home_page_is_no_registry_and_a_forge_s_login_no_registry_s() {
        let project = "[project.urls]\nSource = 'https://forge.example'\n[[tool.uv.index]]\nurl = 'https://r.example'";
        let hosts = hosts_in(Path::new("pyproject.toml"), project);
        assert_eq!(hosts, [Endpoint::https("r.example")]);
        let netrc =
            "machine forge.example password A\nmachine r.example\n password B\ndefault password C";
        assert_eq!(netrc_for(netrc, &hosts), "machine\nr.example\npassword\nB\n");
    }
}
