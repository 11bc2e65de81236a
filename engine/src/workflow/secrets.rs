//! The secrets that a workflow names. Their values come from this process's environment, and
//! exist only in memory: a definition holds the names, and settings are never stored.

use crate::template::Scope;

#[derive(Default)]
pub(crate) struct Secrets {
    pub values: Vec<String>,
    pub scope: Scope,
    /// The first one that the environment lacks.
    pub missing: Option<String>,
    /// A `run` step may find it in the workflow's `env_file`.
    pub may_be_in_file: bool,
}

impl Secrets {
    pub(super) fn from_environment(names: &[String]) -> Self {
        let read = |name: &String| std::env::var(name).ok().filter(|value| !value.is_empty());
        let found: Vec<(&str, String)> =
            names.iter().filter_map(|name| Some((name.as_str(), read(name)?))).collect();
        Self {
            values: found.iter().map(|(_, value)| value.clone()).collect(),
            scope: Scope::from_pairs(found),
            missing: names.iter().find(|name| read(name).is_none()).cloned(),
            may_be_in_file: false,
        }
    }

    /// Very short ones occur in any text, and do not count.
    fn telling(&self) -> impl Iterator<Item = &String> {
        self.values.iter().filter(|secret| secret.len() >= 4)
    }

    /// An error's text without them. An error may quote a value, with escapes.
    pub(crate) fn hide(&self, error: String) -> String {
        let spellings = self.telling().flat_map(|it| [it.clone(), it.escape_debug().to_string()]);
        spellings.fold(error, |error, secret| error.replace(&secret, "[REDACTED]"))
    }

    /// Whether `value` holds one of them.
    pub(crate) fn are_in(&self, value: &serde_json::Value) -> bool {
        use serde_json::Value::{Array, Object, String};
        match value {
            String(text) => self.telling().any(|secret| text.contains(secret)),
            Array(items) => items.iter().any(|item| self.are_in(item)),
            Object(fields) => fields.values().any(|field| self.are_in(field)),
            _ => false,
        }
    }
}
