//! A workflow's source together with the files that it includes. A run keeps this whole.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::Problem;

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*\{%\s*include\s+['"]([^'"]+)['"]\s*%\}\s*$"#).expect("the pattern is valid")
});

/// Everything that defines a workflow, as text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Definition {
    pub(crate) file: String,
    pub(crate) text: String,
    pub(crate) includes: BTreeMap<String, String>,
    pub(crate) origin: Option<String>,
    /// It comes from a run, and was checked by the rules of its day.
    #[serde(skip)]
    pub(crate) is_stored: bool,
}

impl Definition {
    /// Reads a workflow file. What it includes is read from the same folder.
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let folder = path.parent().unwrap_or(Path::new(""));
        Self::new(&path.display().to_string(), Problem::read(path)?, |name| {
            Problem::read(&folder.join(name))
        })
    }

    /// Takes a workflow's text, and asks `include` for each file that it includes.
    pub fn new(
        file: &str,
        text: String,
        include: impl Fn(&str) -> Result<String, Problem>,
    ) -> Result<Self, Problem> {
        let mut includes = BTreeMap::new();
        if text.contains("include") {
            let mut wanted = Vec::new();
            find_includes(&Problem::parse(file, &text)?, &mut Vec::new(), &mut wanted);
            for (path, name) in wanted {
                let included = include(&name).map_err(|problem| {
                    let path: Vec<&str> = path.iter().map(String::as_str).collect();
                    Problem::in_file(
                        file,
                        format!("cannot include {problem}"),
                        "the path starts at the workflow's folder",
                    )
                    .at_key(&text, &path)
                })?;
                includes.insert(name, included);
            }
        }
        Ok(Self { file: file.to_owned(), text, includes, origin: None, is_stored: false })
    }

    /// Notes the file's path from the project's root, by which another checkout finds its own copy.
    pub fn with_origin(self, origin: Option<String>) -> Self {
        Self { origin, ..self }
    }

    /// Its file, as it was named when it was read.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// A mistake at a dotted key, that only the whole library shows.
    pub fn problem_at(&self, key: &str, cause: String, hint: String) -> Problem {
        Problem::in_file(&self.file, cause, hint)
            .at_key(&self.text, &Vec::from_iter(key.split('.')))
    }

    /// Whether the two say the same, wherever they are from.
    pub fn is_same(&self, other: &Self) -> bool {
        self.text == other.text && self.includes == other.includes
    }

    /// The template that a string stands for: an included file, or else the string itself.
    pub(super) fn template<'a>(&'a self, source: &'a str) -> &'a str {
        included_name(source)
            .and_then(|name| self.includes.get(name))
            .map_or(source, String::as_str)
    }
}

fn included_name(source: &str) -> Option<&str> {
    source.contains("{%").then(|| Some(INCLUDE.captures(source)?.get(1)?.as_str()))?
}

fn find_includes(
    value: &toml::Value,
    path: &mut Vec<String>,
    found: &mut Vec<(Vec<String>, String)>,
) {
    let children: Vec<(String, &toml::Value)> = match value {
        toml::Value::String(text) => {
            return found.extend(included_name(text).map(|name| (path.clone(), name.to_owned())));
        }
        toml::Value::Array(items) => {
            items.iter().enumerate().map(|(n, item)| (n.to_string(), item)).collect()
        }
        toml::Value::Table(table) => table.iter().map(|(key, item)| (key.clone(), item)).collect(),
        _ => return,
    };
    for (key, child) in children {
        path.push(key);
        find_includes(child, path, found);
        path.pop();
    }
}
