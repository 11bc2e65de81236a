//! The project's workflow files, as far as the configuration needs them: what one declares a secret is one everywhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use mendloop_steps::variables_in;
use regex::Regex;

pub(super) const FOLDER: &str = "workflows";

/// No TOML parser, since a file with a mistake elsewhere still declares its secrets.
static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^[ \t\x{feff}"']*secrets["' \t]*=[ \t]*\[(?:#.*|[^\]#])*|secret_env[ \t]*=[ \t]*["'][^"']*["']"#,
    )
});
static ENV_FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t\x{feff}]*env_file[ \t]*=[ \t]*(?:\[[^\]]*|.*)"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["']([^"']+)["']"#));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"#.*|["']([0-9A-Za-z_]+)["']"#));

pub(crate) fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// A folder's `*.toml`, in order. Hidden files, such as an editor's locks, are left out.
pub(crate) fn toml_files(folder: &Path) -> Vec<PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten();
    let shown = files.filter(|file| !file.file_name().as_encoded_bytes().starts_with(b"."));
    Vec::from_iter(
        shown.map(|file| file.path()).filter(|path| is_toml(path)).collect::<BTreeSet<_>>(),
    )
}

/// The values of the variables that a workflow's text declares as secrets, also in its `env_file`.
pub(crate) fn secrets_in(text: &str, root: &Path) -> Vec<String> {
    if !text.contains("secret") {
        return Vec::new();
    }
    let names = DECLARED.find_iter(text).flat_map(|list| NAME.captures_iter(list.as_str()));
    let names = Vec::from_iter(names.filter_map(|name| Some(name.get(1)?.as_str())));
    let files = ENV_FILE.find_iter(text).flat_map(|list| QUOTED.captures_iter(list.as_str()));
    let in_files = files.flat_map(|path| variables_in(&root.join(&path[1])));
    let in_files = in_files.filter(|(name, _)| names.contains(&name.as_str())).map(|(_, it)| it);
    names.iter().flat_map(std::env::var).chain(in_files).collect()
}

pub(super) fn secrets(root: &Path) -> Vec<String> {
    let texts = toml_files(&root.join(FOLDER))
        .into_iter()
        .filter_map(|file| mendloop_engine::Problem::read(&file).ok());
    texts.flat_map(|text| secrets_in(&text, root)).collect()
}
