//! The project's workflow files, as far as the configuration needs them: what one declares a secret is one everywhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use regex::Regex;

pub(super) const FOLDER: &str = "workflows";

/// No TOML parser, since a file with a mistake elsewhere still declares its secrets.
static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^[ \t\x{feff}"']*secrets["' \t]*=[ \t]*\[(?:#.*|[^\]#])*|secret_env[ \t]*=[ \t]*["'][^"']*["']"#,
    )
});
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

/// The values of the variables that a workflow's text declares as secrets.
pub(crate) fn secrets_in(text: &str) -> Vec<String> {
    if !text.contains("secret") {
        return Vec::new();
    }
    let names = DECLARED.find_iter(text).flat_map(|list| NAME.captures_iter(list.as_str()));
    names.filter_map(|name| std::env::var(name.get(1)?.as_str()).ok()).collect()
}

pub(super) fn secrets(root: &Path) -> Vec<String> {
    let texts = toml_files(&root.join(FOLDER))
        .into_iter()
        .filter_map(|file| mendloop_engine::Problem::read(&file).ok());
    texts.flat_map(|text| secrets_in(&text)).collect()
}
